"""Gathers Pyodide and the wheels that run on it, and builds and serves the JupyterLite site."""

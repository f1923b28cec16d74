"""NumPy on the GPU, in a browser tab."""

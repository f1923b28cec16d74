"""`webtensor lab`: builds the JupyterLite site, then serves it or writes it to a folder."""

import threading
import webbrowser
from pathlib import Path

from webtensor.site.builder import built_site
from webtensor.site.export import export
from webtensor.site.server import Server


def serve(port: int, contents: Path | None = None, *, open_browser: bool) -> None:
    """Serves the site on loopback until interrupted."""
    with Server(port) as server:
        print("Building the site...", flush=True)
        with built_site(contents) as site:
            print(f"Serving {server.url}\nPress Ctrl-C to stop.", flush=True)
            if open_browser:
                # With a terminal's browser, this call returns only when the user quits it.
                threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
            server.serve(site)


def build(folder: Path, contents: Path | None = None) -> None:
    """Writes the site into `folder`, ready for any static host."""
    with built_site(contents, folder) as site:
        export(site, folder)
    print(f"Wrote the site to {folder}. Serve it over HTTPS or from localhost.")

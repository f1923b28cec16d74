"""`webtensor lab`: builds the JupyterLite site, then serves it or writes it to a folder."""

import threading
import webbrowser
from pathlib import Path

from webtensor.site.builder import built_site
from webtensor.site.export import export
from webtensor.site.server import Server

_FIRST_PAGE = "lab/index.html?path=01_tour.ipynb"


def serve(port: int, *, open_browser: bool) -> None:
    """Serves the site on loopback until interrupted."""
    with Server(port) as server:
        print("Building the site...", flush=True)
        with built_site() as site:
            url = server.url + _FIRST_PAGE
            print(f"Serving {url}\nPress Ctrl-C to stop.", flush=True)
            if open_browser:
                # With a terminal's browser, this call returns only when the user quits it.
                threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
            server.serve(site)


def build(folder: Path) -> None:
    """Writes the site into `folder`, ready for any static host."""
    with built_site() as site:
        export(site, folder)
    print(f"Wrote the site to {folder}. Its first page is {_FIRST_PAGE}")

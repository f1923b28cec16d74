"""Serves a folder to this computer alone."""

import errno
import os
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from webtensor.site.tools import SetupError

_LOOPBACK = "127.0.0.1"


class _Handler(SimpleHTTPRequestHandler):
    def guess_type(self, path: Any) -> str:
        # Browsers insist on these types, which some systems' own tables lack or get wrong.
        strict = {".js": "text/javascript", ".mjs": "text/javascript", ".wasm": "application/wasm"}
        return strict.get(Path(path).suffix) or super().guess_type(path)

    def end_headers(self) -> None:
        # A rebuilt wheel keeps its name, so the browser must ask whether it changed.
        self.send_header("Cache-Control", "no-cache")
        super().end_headers()

    def handle(self) -> None:
        # A tab that closes in the middle of a download is no error.
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """Stays quiet: one page load is hundreds of requests."""


class Server(ThreadingHTTPServer):
    """Takes its port at once, so that a clash shows before a site is built for it."""

    # JupyterLab asks for dozens of files at a time.
    request_queue_size = 128
    # On Windows this option would share a port that is taken.
    allow_reuse_address = os.name != "nt"

    def __init__(self, port: int) -> None:
        try:
            super().__init__((_LOOPBACK, port), _Handler)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            raise SetupError(
                f"port {port} is taken. Stop what is using it, or choose another with --port."
            ) from error
        self.url = f"http://{_LOOPBACK}:{self.server_port}/"

    def serve(self, folder: Path) -> None:
        """Serves `folder` until interrupted or shut down."""
        self.RequestHandlerClass = partial(_Handler, directory=folder)
        self.serve_forever()

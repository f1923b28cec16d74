"""Model files made by hand, and a loopback server for them that can be told to misbehave."""

import gzip
import json
import threading
import zlib
from collections import Counter
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from math import prod
from urllib.parse import unquote, urlsplit

_CODES = {"float32": "F32", "float16": "F16", "uint16": "BF16", "uint8": "U8"}


def safetensors_header(layouts):
    """For a (dtype, shape) by name. The data will start at an odd offset."""
    entries, end = {}, 0
    for name, (dtype, shape) in layouts.items():
        start, end = end, end + prod(shape) * dtype.itemsize
        entries[name] = {"dtype": _CODES[dtype.name], "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(entries).encode()
    text += b" " * (1 - len(text) % 2)
    return len(text).to_bytes(8, "little") + text


def safetensors(**arrays):
    """uint16 stands for bfloat16."""
    header = safetensors_header({name: (x.dtype, x.shape) for name, x in arrays.items()})
    return b"".join([header, *(x.tobytes() for x in arrays.values())])


def contents(source):
    return {name: source.read(t, 0, t.stop - t.start) for name, t in source.tensors.items()}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site, path = self.server, unquote(urlsplit(self.path).path)
        site.requests.append((self.command, path, self.headers))
        status, headers = site.answers.get(path, (200 if path in site.files else 404, {}))
        body = site.files.get(path, b"") if status == 200 else b""
        if self.command == "HEAD" and "headless" in path:
            status = 405
        if self.command == "OPTIONS":
            status, body = 200, b""
        headers = {
            "Access-Control-Allow-Origin": "*",
            "Access-Control-Allow-Headers": "Authorization",
            "Access-Control-Expose-Headers": "ETag, X-Error-Code",
            "X-Repo-Commit": site.commit,
            **headers,
        }
        if "unstamped" not in path:
            headers["ETag"] = f'"{len(body)}x{zlib.crc32(body[:1000] + body[-1000:])}"'
        if "compressed" in path:
            body, headers["Content-Encoding"] = gzip.compress(body, 1), "gzip"
        if "unsized" not in path:
            headers["Content-Length"] = len(body)
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            if self.command == "GET":
                body = memoryview(body)[: (site.cuts | site.stalls).get(path)]
                for start in range(0, len(body), 1 << 16):
                    site.sent[path] += self.wfile.write(body[start : start + (1 << 16)])
                if path in site.stalls:
                    self.rfile.read(1)  # Until the client hangs up.

    do_HEAD = do_OPTIONS = do_GET

    def log_message(self, *arguments):
        pass


class Site(ThreadingHTTPServer):
    """Serves `files`, except as `answers` (status and headers), `cuts` and `stalls` (lengths) say.

    A word in a path changes its response: headless, unstamped, compressed or unsized.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.answers, self.cuts, self.stalls = {}, {}, {}, {}
        self.requests, self.sent = [], Counter()
        self.commit = "a" * 40

    def publish(self, folder, weights):
        """Returns the path of the weights."""
        self.files[f"{folder}/config.json"] = b"{}"
        self.files[f"{folder}/model.safetensors"] = weights
        return f"{folder}/model.safetensors"

    def go_down(self):
        self.shutdown()
        self.server_close()


@contextmanager
def serving():
    site = Site()
    threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
    try:
        yield site
    finally:
        site.go_down()

"""What a model's downloads must do under Pyodide, for the tests of Deno and of Chromium.

A host runs PROGRAM, then prints `attempt(name)` for each source.
"""

import zlib

import numpy as np

from tests.llm.hosting import safetensors

PROGRAM = """
import os, zlib
import pyodide_js
import webtensor as wt
from webtensor.llm.sources import open_source
from webtensor.llm.weights import Weights

def attempt(name):
    try:
        source = open_source(name)
        (tensor,) = source.tensors.values()
        size, checksum = tensor.stop - tensor.start, 0
        for start in range(0, size, 3_000_001):
            data = source.read(tensor, start, min(start + 3_000_001, size))
            checksum = zlib.crc32(data, checksum)
        return checksum
    except (OSError, ValueError) as error:
        return f"{type(error).__name__}: {error}"

def heap_growth(name, **options):
    before = pyodide_js._module.HEAP8.length
    with Weights(open_source(name), "webgpu", **options) as weights:
        weights.check_fits(["w"])
        matrix = weights.matrix("w")
    last = wt.nn.embedding(wt.asarray([matrix.shape[0] - 1], device="webgpu"), matrix)
    return pyodide_js._module.HEAP8.length - before, float(last[0, 0])
"""

OLD, NEW = (np.arange(2_500_000, dtype=np.float32) + start for start in (0, 1))
REPOSITORY = "/owner/name/resolve/main"
FOLDERS = ["/plain", "/unsized", "/headless", "/compressed", "/changing", "/cut", "/unsized-cut"]


def first_visit(site, store):
    """Fills the two servers. Returns the sources to try, and what each gives."""
    data, whole = safetensors(w=OLD), zlib.crc32(OLD)
    expected = {}
    for folder in FOLDERS:
        site.publish(folder, data if folder != "/compressed" else safetensors(w=OLD[:9999]))
        expected[site.url + folder] = whole if folder != "/compressed" else zlib.crc32(OLD[:9999])
    for folder, cause in ("/cut", "was interrupted"), ("/unsized-cut", "truncated"):
        site.cuts[f"{folder}/model.safetensors"] = 9_000_000
        expected[site.url + folder] = cause
    store.files["/blob"] = data
    site.answers[site.publish(REPOSITORY, b"")] = 302, {"Location": store.url + "/blob"}
    site.answers["/owner/gated/resolve/main/config.json"] = 401, {"X-Error-Code": "GatedRepo"}
    site.publish("/page", b"<!doctype html>")
    failures = {"owner/gated": "is gated", "owner/none": "no model", site.url + "/page": "HTML"}
    site.files["/api/models/owner/quants"] = b'{"siblings": [{"rfilename": "q4.gguf"}]}'
    return expected | {"owner/quants": "in it: q4.gguf", "owner/name": whole} | failures


def second_visit(site, store):
    """Checks what the first one sent, then mends the cuts and changes a file."""
    for _, path, headers in site.requests + store.requests:
        assert "Range" not in headers
        assert headers["Authorization"] is None or "/owner/" in path
    assert any(headers["Authorization"] == "Bearer made-up" for _, _, headers in site.requests)
    site.cuts.clear()
    site.requests.clear()
    store.requests.clear()
    site.publish("/changing", safetensors(w=NEW))
    expected = {site.url + each: zlib.crc32(OLD) for each in ("/plain", "/cut", "/unsized-cut")}
    return expected | {site.url + "/changing": zlib.crc32(NEW), "owner/name": zlib.crc32(OLD)}


def check_nothing_was_fetched_twice(site, store):
    fetched = {path for method, path, _ in site.requests + store.requests if method == "GET"}
    assert fetched == {f"/{each}/model.safetensors" for each in ("cut", "unsized-cut", "changing")}


def check(outcomes, expected):
    for outcome, (name, wanted) in zip(outcomes, expected.items(), strict=True):
        assert wanted in str(outcome) if isinstance(wanted, str) else outcome == wanted, name


def publish_large(site):
    """300 MB, whose last row starts with 7."""
    values = np.zeros((36_000, 4096), np.float16)
    values[-1, 0] = 7
    site.publish("/large", safetensors(w=values))
    return site.url + "/large"

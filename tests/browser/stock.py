"""Pyodide as it comes, with nothing of ours in it, and a plain page that loads it."""

import json
import shutil
from pathlib import Path

from webtensor.site import distribution


def write_page(folder):
    """Writes index.html and the folder `pyodide`. Returns the name of our wheel, beside them."""
    distribution.write(pyodide := folder / "pyodide")
    shutil.copy(Path(__file__).with_name("plain.html"), folder / "index.html")
    lock = json.loads((pyodide / "pyodide-lock.json").read_bytes())
    ours = [lock["packages"].pop(name) for name in ("webtensor", "huggingface-tokenizers")]
    (pyodide / "pyodide-lock.json").write_text(json.dumps(lock))
    for package in ours:
        shutil.move(pyodide / package["file_name"], folder)
    return ours[0]["file_name"]

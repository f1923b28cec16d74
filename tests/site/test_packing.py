"""The wheels that we make hold what Pyodide needs, and nothing else."""

import json
import subprocess
import sys
from zipfile import ZipFile

import pytest

from webtensor import resources
from webtensor.site import packing


def contents(wheel):
    with ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return packing.build(resources.CHECKOUT, tmp_path_factory.mktemp("wheel"))


def test_the_wheel_ships_every_folder_that_the_code_reads(wheel):
    names = set(contents(wheel))
    kernels = [
        path.relative_to(resources.CHECKOUT) for path in resources.folder("wgsl").rglob("*.wgsl")
    ]
    others = ["web/bridge.js", "deno_runner/deno.lock", "notebooks/01_tour.ipynb"]
    assert kernels
    assert {f"webtensor/_data/{path}" for path in [*kernels, *others]} < names
    assert "webtensor/py.typed" in names
    assert [name for name in names if "__pycache__" in name or "node_modules" in name] == []


def test_notebooks_ship_without_outputs(wheel):
    notebooks = [data for name, data in contents(wheel).items() if name.endswith(".ipynb")]
    cells = [cell for notebook in notebooks for cell in json.loads(notebook)["cells"]]
    assert cells
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)


def test_repacking_an_installation_gives_back_the_wheel(wheel, tmp_path, monkeypatch):
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index"]
    subprocess.run([*pip, "--target", tmp_path / "installed", wheel], check=True)
    monkeypatch.syspath_prepend(tmp_path / "installed")

    built, repacked = contents(wheel), contents(packing.repack("webtensor", tmp_path))
    assert repacked.keys() == built.keys()
    changed = {name.rpartition("/")[2] for name in built if repacked[name] != built[name]}
    assert changed <= {"RECORD", "WHEEL"}


def test_markupsafe_is_repacked_without_its_compiled_part(tmp_path):
    names = contents(packing.repack("markupsafe", tmp_path))
    assert "markupsafe/_native.py" in names
    assert [name for name in names if name.endswith((".so", ".pyd"))] == []

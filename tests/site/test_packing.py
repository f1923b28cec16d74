"""The wheels that we make hold what Pyodide needs, and nothing else."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

from webtensor import resources
from webtensor.site import packing, simd
from webtensor.site.tools import SetupError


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


def test_the_wheel_for_the_browser_lacks_only_the_desktops_parts(wheel, tmp_path):
    whole = contents(wheel)
    kept = contents(packing.for_browser(Path(shutil.copy(wheel, tmp_path)), None))
    package = {name: data for name, data in kept.items() if name.startswith("webtensor/")}
    assert package.items() < whole.items()
    assert {"webtensor/llm/model.py", "webtensor/_data/web/bridge.js"} < package.keys()
    assert not [name for name in package if re.search("/(cuda|metal|translator|cli|site)/", name)]

    gone = [
        name[:-3].replace("/", ".") for name in whole.keys() - kept.keys() if name[-3:] == ".py"
    ]
    gone = "|".join(re.escape(module.removesuffix(".__init__")) for module in gone)
    importing = re.compile(rf"^(from|import) ({gone})\b".encode(), re.MULTILINE)
    assert [name for name, data in package.items() if importing.search(data)] == []


def test_markupsafe_is_repacked_without_its_compiled_part(tmp_path):
    names = contents(packing.repack("markupsafe", tmp_path))
    assert "markupsafe/_native.py" in names
    assert [name for name in names if name.endswith((".so", ".pyd"))] == []


@pytest.fixture
def choose(monkeypatch):
    monkeypatch.delenv("WEBTENSOR_WHEEL", raising=False)
    return lambda choice: monkeypatch.setenv("WEBTENSOR_WHEEL", str(choice))


def test_the_compiled_wheel_is_the_pure_one_and_a_module(wheel, choose, tmp_path):
    compiled = packing.our_wheel(tmp_path)
    assert list(tmp_path.iterdir()) == [compiled]
    assert compiled.name.endswith("-cp314-abi3-pyemscripten_2026_0_wasm32.whl")
    assert contents(compiled).keys() - contents(wheel).keys() == {simd.MEMBER}
    assert contents(compiled)[simd.MEMBER].startswith(b"\0asm")
    assert wheel.name.endswith("-py3-none-any.whl")
    assert not [name for name in contents(wheel) if name.endswith(".so")]


@pytest.mark.parametrize(
    ("clang", "cause"),
    [(None, "found no clang and no wasm-ld"), ("echo no such target; exit 1", "no such target")],
)
def test_what_cannot_be_compiled_is_left_out_aloud(
    clang, cause, choose, tmp_path, monkeypatch, capsys
):
    for tool in ("clang", "wasm-ld") if clang else ():
        write_program(tmp_path / tool, clang)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert packing.our_wheel(tmp_path).name.endswith("-py3-none-any.whl")
    said = capsys.readouterr().err
    assert "leaving out the SIMD kernels" in said
    assert cause in said


def test_a_wheel_can_be_named(wheel, choose, tmp_path):
    choose(wheel)
    assert packing.our_wheel(tmp_path).read_bytes() == wheel.read_bytes()
    for wrong in ("compiled", tmp_path / "webtensor-1.whl", __file__):
        choose(wrong)
        with pytest.raises(SetupError, match="must be 'pure' or the path of a webtensor wheel"):
            packing.our_wheel(tmp_path)


def test_pyodide_build_gets_a_tagged_wheel_with_what_emcc_linked(tmp_path, monkeypatch):
    """Its environment, with a stand-in for Emscripten that writes its arguments to its output."""
    script = 'for last; do :; done; case "$last" in *.so) echo "$@" >"$last";; *) : >a.o;; esac'
    write_program(tmp_path / "emcc", script)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("_PYTHON_HOST_PLATFORM", "emscripten_5_0_3_wasm32")
    built = packing.build(resources.CHECKOUT, tmp_path)
    assert built.name.endswith(f"-cp3{sys.version_info.minor}-abi3-emscripten_5_0_3_wasm32.whl")
    assert re.search(rb"-sSIDE_MODULE=2 .*a\.o", contents(built)[simd.MEMBER])


def write_program(path, script):
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)

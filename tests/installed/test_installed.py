"""The command, the GPU and the types work from a wheel on 3.11 and from a git URL on 3.13."""

import json
import shutil
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import webtensor as wt

HERE = Path(__file__).parent
EXPECTED = [[8, 11], [16, 23]]


def run_program(installed, *command):
    shutil.copy(HERE / "program.py", installed.folder)
    values, on_gpu, *where = json.loads(installed.run(*command, "program.py"))
    assert (values, on_gpu) == (EXPECTED, True)
    return where


def test_info_names_the_gpu(installed):
    assert wt.info().gpu in installed.run(installed.programs / "webtensor", "info")


def test_a_program_computes_on_the_gpu(installed):
    _, version, package = run_program(installed, installed.programs / "python")
    assert version.startswith(f"{installed.version}.")
    assert Path(package).resolve().is_relative_to(installed.folder.resolve())


def test_it_does_so_under_deno(installed):
    platform, _, _ = run_program(installed, installed.programs / "webtensor", "deno")
    assert platform == "emscripten"


def test_lab_serves_its_page_its_notebooks_and_our_wheel(installed):
    command = [installed.programs / "webtensor", "lab", "--no-browser", "--port", "0"]
    options = {"cwd": installed.folder, "env": installed.variables, "text": True}
    with subprocess.Popen(command, stdout=subprocess.PIPE, **options) as lab:
        try:
            address = next((line.split()[1] for line in lab.stdout if "Serving" in line), None)
            assert address, "the command ended before it served anything"

            def get(path):
                connection = HTTPConnection(urlsplit(address).netloc, timeout=60)
                connection.request("GET", path)
                response = connection.getresponse()
                assert response.status == 200, path
                return response.read()

            assert b"jupyter-config-data" in get("/lab/index.html")
            assert json.loads(get("/files/01_tour.ipynb"))["cells"]
            ours = json.loads(get("/static/pyodide/pyodide-lock.json"))["packages"]["webtensor"]
            assert b"webtensor/_data/web/bridge.js" in get(f"/static/pyodide/{ours['file_name']}")
            assert ours["file_name"].endswith("wasm32.whl"), "the SIMD kernels are missing"
        finally:
            lab.terminate()


def test_a_users_file_passes_strict_mypy_and_no_public_name_is_untyped(from_wheel):
    modules = [wt, wt.distributed, wt.fft, wt.linalg, wt.llm, wt.nn, wt.optim, wt.random, wt.tree]
    prefixes = {module.__name__.replace("webtensor", "wt"): module for module in modules}
    names = [f"{prefix}.{name}" for prefix, module in prefixes.items() for name in module.__all__]
    names += [f"x.{name}" for name in dir(wt.ones(1)) if name[0] != "_"]
    lines = [f"reveal_type({name})\n" for name in names]
    (from_wheel.folder / "user.py").write_text((HERE / "typed.py").read_text() + "".join(lines))

    options = ["--strict", "--python-executable", from_wheel.programs / "python"]
    output = from_wheel.run(sys.executable, "-m", "mypy", *options, "user.py")
    revealed = [line.partition("type is ")[2] for line in output.splitlines() if "type is " in line]
    assert [name for name, kind in zip(names, revealed, strict=True) if kind == '"Any"'] == []

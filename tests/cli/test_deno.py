"""`webtensor deno` behaves like `python`. Pyodide is slow to start, so tests share runs."""

import json
import shutil
from pathlib import Path

import pytest

from webtensor import resources

ARGUMENTS = ["two words", "it's", '"quoted"', "$HOME; `x`", "", "-m", "--", "--help", "naïve\n"]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("deno")
    work, scripts = root / "my work, it's here", root / 'the "scripts"'
    work.mkdir()
    scripts.mkdir()
    (work / "given.txt").write_text("hello")
    (scripts / "sibling.py").write_text("NAME = 'next door'")
    shutil.copy(Path(__file__).with_name("probe.py"), scripts)
    return work, scripts


@pytest.fixture(scope="module")
def run(webtensor, folders):
    work, scripts = folders
    variables = {"WEBTENSOR_NOTE": "a 'b' = c", "UNRELATED": "private"}
    script = Path("..", scripts.name, "probe.py")
    return webtensor("deno", script, *ARGUMENTS, cwd=work, stdin="one\ntwö", **variables)


@pytest.fixture(scope="module")
def report(run):
    assert run.stdout, run.stderr
    return json.loads(run.stdout)


def test_the_exit_status_passes_through(run):
    assert run.returncode == 42


def test_arguments_arrive_as_typed(report):
    assert report["arguments"] == ARGUMENTS


def test_only_webtensor_variables_pass_through(report):
    assert report["variables"]["WEBTENSOR_NOTE"] == "a 'b' = c"
    assert "UNRELATED" not in report["variables"]


def test_the_streams_pass_through(run, report):
    assert report["stdin"] == "one\ntwö"
    assert run.stderr.endswith("goodbye, café\n")


def test_the_current_folder_is_shared(run, folders):
    assert (folders[0] / "written.txt").read_text() == "HELLO"


def test_the_script_is_main_and_imports_its_neighbours(report):
    assert (report["name"], report["sibling"]) == ("__main__", "next door")


def test_the_wheel_computes_on_the_gpu_in_pyodide(report):
    assert report["platform"] == "emscripten"
    assert "site-packages" in report["package"]
    assert (report["blocking"], report["total"]) == (7, 12)
    assert report["dispatches"] > 0


def test_deno_has_no_blanket_permission(report):
    assert "granted" not in report["permissions"].values()
    assert report["write beside the script"] == "PermissionError"


def test_an_exception_shows_only_the_scripts_frames(webtensor, tmp_path):
    (tmp_path / "broken.py").write_text("1 / 0")
    result = webtensor("deno", "broken.py", cwd=tmp_path)
    assert result.returncode == 1
    assert result.stderr.count('File "') == 1
    assert result.stderr.endswith("ZeroDivisionError: division by zero\n")


def test_a_failing_pytest_run_fails(webtensor, tmp_path):
    (tmp_path / "test_one.py").write_text("def test_one(): assert 1 + 1 == 3")
    result = webtensor("deno", "-m", "pytest", "-q", cwd=tmp_path)
    assert result.returncode == 1
    assert "1 failed" in result.stdout


def test_the_pure_wheel_does_all_that_the_kernels_do(webtensor):
    arguments = ["-m", "pytest", "-q", "tests/graph/test_simd.py"]
    result = webtensor("deno", *arguments, cwd=resources.CHECKOUT, WEBTENSOR_WHEEL="pure")
    assert result.returncode == 0, result.stdout + result.stderr

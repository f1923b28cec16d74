"""Under Pyodide a name is imported on first use, and no program can tell."""

import ast
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import webtensor as wt
from webtensor import _namespace


@pytest.mark.desktop
def test_any_use_can_be_the_first():
    script = Path(__file__).with_name("first_uses.py")
    command = [sys.executable, "-P", script]
    run = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert run.returncode == 0, run.stderr


def test_type_checkers_see_the_names_that_programs_get():
    tree = ast.parse(Path(wt.__file__).read_bytes())
    (block,) = (statement.body for statement in tree.body if isinstance(statement, ast.If))
    seen = {}
    exec(compile(ast.Module(block, []), "imports", "exec"), seen)
    del seen["__builtins__"]
    assert set(seen) == {*wt.__all__, *_namespace.SINGLES, "io"}
    assert [name for name in seen if seen[name] is not getattr(wt, name)] == []


def test_no_name_has_two_homes():
    assert len(set(wt.__all__)) == len(wt.__all__)
    for topic in _namespace.TOPICS:
        module = import_module(f"webtensor.{topic}")
        assert all(_namespace.attribute(x) is getattr(module, x) for x in module.__all__), topic

"""No public name disappears, and no call that worked stops working or changes its meaning."""

import warnings

import pytest

import webtensor as wt

pytestmark = pytest.mark.desktop


@pytest.fixture(scope="module")
def names():
    from tests import public_names  # It imports the command, which Pyodide's wheel lacks.

    return public_names


def faults(names):
    return names.broken(names.SNAPSHOT.read_text("utf-8"), names.describe())


def test_the_snapshot_still_holds(names):
    assert faults(names) == [], (
        "These changes break users' programs. If one is meant, delete its line from "
        "tests/public_names.txt. `python -m tests.public_names` then records what is new."
    )
    if names.SNAPSHOT.read_text("utf-8") != names.text_of(names.describe()):
        warnings.warn("Record the new names: python -m tests.public_names", stacklevel=1)


def test_a_loss_is_noticed(names, monkeypatch):
    monkeypatch.setattr(wt.fft, "__all__", [name for name in wt.fft.__all__ if name != "rfft"])
    monkeypatch.delattr(wt.Array, "tolist")
    monkeypatch.setattr(wt.nn.gelu, "__defaults__", None)
    found = [fault.split("(")[0] for fault in faults(names)]
    assert found == ["wt.Array.tolist is gone", "wt.fft.rfft is gone", "wt.nn.gelu"]


@pytest.mark.parametrize(
    ("old", "new", "compatible"),
    [
        ("(a, b=1)", "(a, b=1, c=None, *, d=2, **more)", True),
        ("(a, b)", "(a, b=1)", True),
        ("(a, /)", "(x)", True),
        ("(a, *, b=1, c=2)", "(a, c=2, *, b=1)", True),
        ("(*args)", "(*arrays, out=None)", True),
        ("(a)", "(x)", False),
        ("(a)", "(a, /)", False),
        ("(a)", "(a, b)", False),
        ("(a)", "(a, *, b)", False),
        ("(a)", "", False),
        ("(a, b=1)", "(a)", False),
        ("(a, b=1)", "(a, b)", False),
        ("(a, b=1)", "(a, b=True)", False),
        ("(a, b=1)", "(a, *, b=1)", False),
        ("(a, b=1)", "(a, c=0, b=1)", False),
        ("(a, *rest)", "(a, b=1, *rest)", False),
        ("(a, **options)", "(a)", False),
    ],
)
def test_only_changes_that_break_a_call_count(names, old, new, compatible):
    assert (names.broken(f"wt.f{old}", [f"wt.f{new}"]) == []) == compatible

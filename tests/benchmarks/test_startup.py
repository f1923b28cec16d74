"""The start-up benchmark runs, and a first result in Pyodide imports only part of the package."""

from benchmarks import startup


def test_a_first_result_in_pyodide_leaves_most_subpackages_alone(tmp_path):
    # Each hundred modules cost Pyodide about 0.4 s. Every name together needs 270.
    assert startup.session(tmp_path)["modules"] < 200

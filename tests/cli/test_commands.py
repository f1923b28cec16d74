"""`webtensor info`, and what every command does with bad input."""

import socket
import sys

import pytest

from webtensor import cli


@pytest.fixture
def main(tmp_path, monkeypatch):
    """The command in this process, which is quicker. What would be a traceback is raised."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def main(arguments):
        try:
            return cli.main(arguments)
        except SystemExit as stop:
            return stop.code

    return main


def test_info_describes_the_device(webtensor):
    import webtensor as wt

    result = webtensor("info")
    assert result.returncode == 0
    assert wt.info().gpu in result.stdout


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "required: COMMAND"),
        (["dance"], 2, "invalid choice"),
        (["deno"], 2, "required: SCRIPT"),
        (["deno", "-m"], 2, "required: SCRIPT"),
        (["deno", "absent.py"], 1, "cannot run 'absent.py': there is no such file"),
        (["lab", "--port", "65536"], 2, "not a number from 0 to 65535"),
        (["lab", "--port", "http"], 2, "not a number from 0 to 65535"),
        (["lab", "--port", "1", "--build", "site"], 2, "not allowed with"),
        (["lab", "--build", "site", "--contents", "absent"], 1, "needs a folder of notebooks"),
        (["lab", "--build", ".", "--contents", "."], 1, "a folder of its own"),
        (["lab", "--build", "..", "--contents", "."], 1, "a folder of its own"),
    ],
)
def test_bad_input_gets_a_message(main, capsys, tmp_path, arguments, status, message):
    assert main(arguments) == status
    assert message in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


def test_a_taken_port_gets_a_clear_message(main, capsys):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        assert main(["lab", "--no-browser", "--port", str(port)]) == 1
    assert capsys.readouterr().err.startswith(f"webtensor: port {port} is taken.")


def test_without_the_lab_extra_the_message_says_how_to_get_it(main, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "jupyterlite_core", None)
    assert main(["lab"]) == 1
    assert 'pip install ".[lab]"' in capsys.readouterr().err

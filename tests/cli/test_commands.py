"""`webtensor info`, and what every command does with bad input."""

import sys

import pytest

from webtensor import cli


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
    ],
)
def test_bad_input_gets_a_message(webtensor, tmp_path, arguments, status, message):
    result = webtensor(*arguments, cwd=tmp_path)
    assert result.returncode == status
    assert message in result.stderr
    assert "Traceback" not in result.stderr


def test_without_the_lab_extra_the_message_says_how_to_get_it(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "jupyterlite_core", None)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    assert cli.main(["lab"]) == 1
    assert 'pip install ".[lab]"' in capsys.readouterr().err

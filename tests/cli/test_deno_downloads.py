"""Models on a server, from Deno. Each run is a new process, as a reload is a new page."""

import ast
import subprocess

import pytest

from tests.llm import visits
from tests.llm.hosting import serving
from webtensor.cli import deno


@pytest.fixture
def evaluate(tmp_path, monkeypatch, capfd):
    """Runs the runner, with Deno allowed to reach these servers and to keep its cache."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    call = subprocess.call

    def evaluate(expression, *servers):
        hosts = ",".join(server.url.removeprefix("http://") for server in servers)
        flags = [f"--allow-net={hosts}", "--location=https://webtensor.invalid"] if hosts else []
        monkeypatch.setattr(subprocess, "call", lambda c, env: call(c[:2] + flags + c[2:], env=env))
        settings = {"HF_ENDPOINT": servers[0].url, "HF_TOKEN": "made-up"} if servers else {}
        script = tmp_path / "visit.py"
        script.write_text(f"{visits.PROGRAM}os.environ.update({settings})\nprint({expression})")
        status = deno.run_script(script, [])
        printed = capfd.readouterr()
        assert status == 0, printed.err
        return ast.literal_eval(printed.out)

    return evaluate


def test_downloads_are_whole_current_and_kept_between_runs(evaluate):
    with serving() as site, serving() as store, serving() as forbidden:
        expected = visits.first_visit(site, store) | {forbidden.url: "Deno has no permission"}
        visits.check(evaluate(f"[*map(attempt, {list(expected)})]", site, store), expected)
        expected = visits.second_visit(site, store)
        visits.check(evaluate(f"[*map(attempt, {list(expected)})]", site, store), expected)
        visits.check_nothing_was_fetched_twice(site, store)

"""`make gpu-check`, rehearsed on a software adapter. No test here looks at a time."""

import os
import subprocess
import sys
import time

import psutil
import pytest

import webtensor as wt
from benchmarks.hardware import report, stages
from benchmarks.hardware.stages import Stage
from benchmarks.hardware.targets import TARGETS
from benchmarks.install import ROOT
from benchmarks.race import WrongResult

pytestmark = pytest.mark.webgpu

CARD = "NVIDIA H100"


def check(tmp_path, *options, **variables):
    output = tmp_path / "report.md"
    command = [sys.executable, "-m", "benchmarks.hardware", "--output", output, *options]
    result = subprocess.run(command, cwd=ROOT, env=os.environ | variables, capture_output=True)
    assert output.exists(), result.stderr
    return result.returncode, output.read_text("utf-8")


def stage(*findings, status=0):
    return Stage(list(findings), 7.0, status, "Segmentation fault")


def on_a_card(**others):
    probe = stage({"adapter": f"{CARD}, sm_90", "software": False, "driver": "NVIDIA 580"})
    return {"cuda": {"probe": probe, **others}}


@pytest.mark.skipif(sys.platform != "linux", reason="only Vulkan's adapters can be hidden")
def test_without_a_gpu_nothing_is_measured(tmp_path):
    nowhere = dict.fromkeys(["VK_ICD_FILENAMES", "VK_DRIVER_FILES"], str(tmp_path / "none.json"))
    status, text = check(tmp_path, "--backends", "webgpu", **nowhere)
    assert status == 2
    assert "No real GPU was found" in text and "Install your GPU's driver" in text
    assert text.count("not measured: no GPU") == 2 * len(TARGETS)


def test_a_rehearsal_runs_tests_and_claims_no_hardware(tmp_path):
    status, text = check(tmp_path, "--rehearse", "--backends", "webgpu", "--stages", "parity")
    assert status == 0, text
    assert "| WebGPU, parity | 1 | 0 | 0 | 0 | 0 |" in text
    assert "A rehearsal" in text and report.RECORD not in text


@pytest.mark.parametrize("name", TARGETS)
def test_each_target_can_be_timed(engine, name):
    from benchmarks.hardware import speed

    with wt.use("gpu"), wt.profile() as profile:
        assert speed.rates(name, "cpu", small=True).keys() == {"ours", "torch", "yardstick"}
    assert profile.dispatches


def test_a_product_as_rough_as_tf32_is_refused(engine, monkeypatch):
    from benchmarks.hardware import speed

    def rough(a, b):
        return a.astype("float16").astype("float32") @ b

    monkeypatch.setitem(speed.our_worker.OPERATIONS, "matmul", rough)
    with wt.use("gpu"), pytest.raises(WrongResult, match="webtensor"):
        speed.rates("float32", "cpu", small=True)


def test_a_stage_that_overruns_keeps_its_findings_and_loses_its_children(tmp_path, monkeypatch):
    def wait_for_the_finding(process, timeout=None):
        monkeypatch.undo()
        while not (tmp_path / "journal.jsonl").read_text() and process.poll() is None:
            time.sleep(0.01)
        raise subprocess.TimeoutExpired("stage", timeout)

    code = """if True:
        import subprocess, sys
        from benchmarks.hardware.stages import note
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        note(child=child.pid)
        child.wait()
    """
    monkeypatch.setattr(subprocess.Popen, "wait", wait_for_the_finding)
    result = stages.run(["-c", code], 1, tmp_path)
    assert result.ending.startswith("cut short")
    (child,) = result.values("child")
    with pytest.raises(psutil.NoSuchProcess):
        for _ in range(3000):
            if psutil.Process(child).status() == psutil.STATUS_ZOMBIE:
                raise psutil.ZombieProcess(child)
            time.sleep(0.01)


@pytest.mark.parametrize(
    ("peer", "verdicts"), [(CARD, ["0.74 **missed**", "0.50 met"]), ("NVIDIA T4", ["0.74", "0.50"])]
)
def test_targets_are_judged_beside_torch_on_the_same_card(peer, verdicts):
    speed = stage(
        {"peer": peer},
        {"case": "float32", "rates": {"ours": 749, "torch": 1000, "yardstick": 1000}},
        {"case": "bfloat16", "rates": {"ours": 1, "torch": 2, "yardstick": 2}},
        {"case": "gelu", "error": "3 values wrong"},
        status=None,
    )
    text = report.render(on_a_card(speed=speed), rehearsal=False)
    last_cells = [line.split(" | ")[-1][:-2] for line in text.split("\n") if "| CUDA | " in line]
    unreached = ["not measured: cut short after 7 s"] * 3
    assert last_cells[1:] == [*verdicts, "**failed:** 3 values wrong", *unreached]
    assert "Something failed" in text


def test_tests_that_did_not_run_are_counted_and_explained():
    tests = stage(
        {"collected": 5},
        {"test": "a.py", "outcome": "not run", "missing": "gguf"},
        {"test": "b.py::one", "outcome": "passed"},
        status=None,
    )
    text = report.render(on_a_card(tests=tests), rehearsal=False)
    assert "| CUDA, tests | 1 | 0 | 0 | 0 | 4 |" in text
    assert "`gguf` (for some tests)" in text and "cut short after 7 s" in text
    assert "Something failed" not in text


@pytest.mark.parametrize("status", [0, None, -11])
def test_only_a_whole_parity_run_counts_as_hardware(status):
    results = on_a_card(parity=stage({"right": [["add", "int8"]]}, status=status))
    text = report.render(results, rehearsal=False)
    assert (report.RECORD in text) == (status == 0)
    assert ("Segmentation fault" in text) == report.failed(results) == (status == -11)

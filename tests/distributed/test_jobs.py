"""Real jobs, under the mpiexec of this Python's environment."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.desktop

SCRIPT = Path(__file__).with_name("on_each_rank.py")
CHECKS = re.findall(r"^def (check_\w+)", SCRIPT.read_text(), re.MULTILINE)


def launch(*arguments, seconds=60, **variables):
    """mpiexec itself ends a job that overruns, with all its processes."""
    return subprocess.run(
        [Path(sys.executable).with_name("mpiexec"), "-n", "2", sys.executable, *arguments],
        env=os.environ | {"MPIEXEC_TIMEOUT": str(seconds), "OMP_NUM_THREADS": "1"} | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=seconds + 30,
    )


def test_two_ranks_pass_every_check():
    job = launch(SCRIPT, *CHECKS, seconds=400)
    assert (job.returncode, job.stdout.split()) == (0, CHECKS), job.stderr


@pytest.mark.parametrize(
    ("before", "failure", "message"),
    [
        ("dist.barrier()", "1 / 0", "Traceback.*ZeroDivisionError"),
        ("dist.barrier()", "sys.exit(1)", "Traceback.*rank 0 calls all_reduce.*rank 1 has exited"),
        ("", "1 / 0", "Traceback.*ZeroDivisionError"),
        ("", "sys.exit(1)", "Timeout.*wait_for_every_rank_to_start"),
    ],
)
def test_a_rank_that_fails_ends_the_job(before, failure, message):
    script = f"""
import os, sys
from webtensor import distributed as dist
{before}
if os.environ["PMI_RANK"] == "1":
    {failure}
dist.all_reduce(1.0)
print("went on")
"""
    patience = "1" if "Timeout" in message else "300"
    job = launch("-c", script, WEBTENSOR_MPI_START_SECONDS=patience)
    assert job.returncode != 0
    assert re.search(message, job.stderr, re.DOTALL), job.stderr
    assert not re.search("went on|(?i:timed out)", job.stdout + job.stderr)


def test_one_process_is_a_world_of_one_and_mpi_starts_only_when_used():
    script = """
import sys, pytest, webtensor as wt
from webtensor import distributed as dist
assert "mpi4py" not in sys.modules
sys.modules["mpi4py"] = None
with pytest.raises(ImportError, match="pip install"):
    dist.rank()
del sys.modules["mpi4py"]
assert (dist.rank(), dist.size(), dist.barrier()) == (0, 1, None)
x = wt.asarray([1, 2], wt.int8)
assert (dist.all_reduce(x).dtype, dist.all_reduce(x, "mean").dtype) == (wt.int64, wt.float32)
assert dist.all_gather(x).tolist() == [[1, 2]]
dist.broadcast(x)[0] = 5
assert x.tolist() == [1, 2]
assert wt.jit(wt.grad(lambda x: dist.average_gradients(x * x)))(3.0) == 6
for call, message in [
    (lambda: dist.all_reduce(x, "prod"), "op must be one of"),
    (lambda: dist.all_reduce(1j, "max"), "complex"),
    (lambda: dist.broadcast(x, 1), "ranks are 0 to 0"),
    (lambda: dist.average_gradients({"step": x}), "step is int8"),
    (lambda: dist.average_gradients(x, 0), "positive"),
]:
    with pytest.raises((TypeError, ValueError), match=message):
        call()
"""
    job = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert job.returncode == 0, job.stderr


def test_one_rank_may_go_on_alone():
    script = """
import time
from webtensor import distributed as dist
total = dist.all_reduce(1.5)
if dist.rank() == 0:
    time.sleep(0.3)
    print(total.item())
"""
    job = launch("-c", script)
    assert (job.returncode, job.stdout) == (0, "3.0\n"), job.stderr

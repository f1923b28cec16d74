"""The job that this process is part of: joining it, keeping in step with it, and leaving it."""

import atexit
import faulthandler
import os
import signal
import sys
import time
from collections import defaultdict
from functools import cache
from hashlib import blake2b
from importlib import import_module
from typing import Any

_LEAVING = "has exited"
_DIGEST_BYTES = 16
_SECONDS_TO_START = 300
_SECONDS_TO_FORWARD_OUTPUT = 0.2
_STDERR = 2


def rank() -> int:
    """This process's number, from 0."""
    return int(communicator().rank)


def size() -> int:
    """How many processes the job has. Without mpiexec, that is 1."""
    return int(communicator().size)


@cache
def mpi() -> Any:
    """mpi4py's MPI module. Importing it starts MPI."""
    if sys.platform == "emscripten":
        raise ImportError("webtensor.distributed needs MPI, which a browser or Deno does not have")
    try:
        return import_module("mpi4py.MPI")
    except (ImportError, RuntimeError) as error:
        raise ImportError(
            "webtensor.distributed needs mpi4py and an MPI library: "
            f"pip install 'webtensor[mpi]' mpich ({error})"
        ) from error


@cache
def communicator() -> Any:
    """A communicator of our own, so that the user's messages never meet ours."""
    joined = _wait_for_every_rank_to_start()
    if joined.size > 1:
        _abort_on_uncaught_errors()
        atexit.register(_leave)
    return joined


def agree(step: str) -> None:
    """Waits for every rank, and raises on all of them unless they describe the same step."""
    if not (steps := _disagreement(step)):
        return
    ranks = defaultdict(list)
    for number, each in enumerate(steps):
        ranks[each].append(number)
    lines = [
        f"\n  rank {first}{f' (and {len(more)} more)' if more else ''} {each}"
        for each, (first, *more) in ranks.items()
    ]
    if _LEAVING in ranks:
        raise RuntimeError("a rank left the job early:" + "".join(lines))
    raise ValueError("the ranks disagree on their next collective:" + "".join(lines))


def digest(text: str) -> bytes:
    return blake2b(text.encode(errors="replace"), digest_size=_DIGEST_BYTES).digest()


def _disagreement(step: str) -> list[str] | None:
    """Each rank's step, unless all are the same. Only then does the text itself travel."""
    own, everyone = digest(step), bytearray(_DIGEST_BYTES * size())
    communicator().Allgather(own, everyone)
    return None if everyone == own * size() else list(communicator().allgather(step))


def _leave() -> None:
    """Answers every collective that the others still try, which would otherwise wait for ever."""
    if not mpi().Is_finalized():
        _flush()
        while _disagreement(_LEAVING):
            pass


def guard_launch() -> None:
    """Covers the time before MPI starts, when MPICH's mpiexec overlooks a rank that fails."""
    if os.environ.get("PMI_SIZE", "1") != "1":
        _abort_on_uncaught_errors()


def _wait_for_every_rank_to_start() -> Any:
    """A rank that has exited never will, and MPI would wait for ever while holding the GIL."""
    if os.environ.get("PMI_SIZE", "1") == "1":
        return mpi().COMM_WORLD.Dup()
    seconds = float(os.environ.get("WEBTENSOR_MPI_START_SECONDS", _SECONDS_TO_START))
    faulthandler.dump_traceback_later(seconds, exit=True, file=_STDERR)
    try:
        return mpi().COMM_WORLD.Dup()
    finally:
        faulthandler.cancel_dump_traceback_later()


def _abort_on_uncaught_errors() -> None:
    report = sys.excepthook

    def abort(*error: Any) -> None:
        try:
            report(*error)
            _flush()
            time.sleep(_SECONDS_TO_FORWARD_OUTPUT)  # mpiexec drops what it has not read by then.
        finally:
            if "mpi4py.MPI" not in sys.modules or not mpi().Is_initialized():
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
                signal.raise_signal(signal.SIGTERM)  # mpiexec does notice a death by a signal.
            elif not mpi().Is_finalized():
                mpi().COMM_WORLD.Abort(1)

    sys.excepthook = abort


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        if stream and not stream.closed:
            stream.flush()

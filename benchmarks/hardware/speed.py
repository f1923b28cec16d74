"""The stage that times one backend beside torch. They take turns, and every result is checked."""

import argparse
import math
import time
import traceback
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch

import webtensor as wt
from benchmarks.cases import Case, Target
from benchmarks.hardware.stages import note
from benchmarks.hardware.targets import TARGETS
from benchmarks.race import TOLERANCE, check_result, check_work
from benchmarks.workers import torch as their_worker, webtensor as our_worker

ROUNDS = 5
#: Twice what rounding a right result to bfloat16 can cost. TF32 fails float32's tolerance.
BFLOAT16_TOLERANCE = 2**-7


class Runner:
    """Repeats a step, which does not wait for the GPU, in batches that hide the one final wait."""

    def __init__(self, step: Callable[[], Any], wait: Callable[[], object]) -> None:
        self.step, self.wait = step, wait
        self.repetitions, self.best = 1, math.inf
        self.result = step()
        wait()

    def take_turn(self, batch_seconds: float) -> None:
        start = time.perf_counter()
        for _ in range(self.repetitions):
            self.result = self.step()
        self.wait()
        self.best = min(self.best, (time.perf_counter() - start) / self.repetitions)
        self.repetitions = math.ceil(batch_seconds / self.best)


def our_runners(function: Callable[..., wt.Array], arrays: list[wt.Array]) -> dict[str, Runner]:
    def step(form: Callable[..., wt.Array]) -> wt.Array:
        wt.eval(result := form(*arrays))
        return result

    runners = {}
    for name, form in {"eager": function, "jit": wt.jit(function)}.items():
        runners[name] = Runner(partial(step, form), wt.synchronize)
        with wt.profile() as profile:
            runners[name].step()
        check_work(f"webtensor, {name}", len(profile.dispatches), len(profile.fallbacks), None)
    return runners


def race(
    operation: str, shapes: list[tuple[int, ...]], dtype: str, peer: str, batch_seconds: float
) -> dict[str, float]:
    """The seconds that webtensor takes, that torch takes, and that torch takes to copy an input."""
    case = Case(operation, operation, operation, shapes, Target(1))
    tensors = [torch.from_numpy(x).to(getattr(torch, dtype)) for x in case.inputs()]
    inputs = [tensor.float().numpy() for tensor in tensors]
    tensors = [tensor.to(peer) for tensor in tensors]
    arrays = [wt.asarray(x, dtype) for x in inputs]
    wt.synchronize(arrays)

    wait = torch.get_device_module(peer).synchronize
    ours = our_runners(our_worker.OPERATIONS[operation], arrays)
    theirs = Runner(partial(their_worker.OPERATIONS[operation], *tensors), wait)
    copy = Runner(partial(torch.empty_like(tensors[0]).copy_, tensors[0]), wait)
    for _ in range(1 + ROUNDS):
        for runner in (*ours.values(), theirs, copy):
            runner.take_turn(batch_seconds)

    expected = case.reference(inputs)
    tolerance = TOLERANCE if dtype == "float32" else BFLOAT16_TOLERANCE
    for name, runner in ours.items():
        check_result(f"webtensor, {name}", runner.result.numpy(), expected, tolerance)
    check_result("torch", theirs.result.float().cpu().numpy(), expected, tolerance)
    best = min(runner.best for runner in ours.values())
    return {"ours": best, "torch": theirs.best, "copy": copy.best}


def rates(name: str, peer: str, small: bool) -> Mapping[str, float]:
    """Of webtensor, of torch and of the yardstick, in the target's unit."""
    if name == "decode":
        from benchmarks.hardware import decode

        return decode.rates(peer, small)
    # 256 MiB an array is several times the largest cache of any GPU.
    side, rows, batch_seconds = (64, 16, 0.001) if small else (4096, 1 << 16, 0.1)
    if name in ("float32", "bfloat16"):
        seconds = race("matmul", [(side, side)] * 2, name, peer, batch_seconds)
        ours, theirs = (2 * side**3 / 1e12 / seconds[who] for who in ("ours", "torch"))
        return {"ours": ours, "torch": theirs, "yardstick": theirs}
    reads, writes = {"gelu": (3, 1), "softmax": (1, 1), "sum": (1, 0)}[name]
    seconds = race(name, [(rows, 1024)] * reads, "float32", peer, batch_seconds)
    gigabytes = 4 * rows * 1024 / 1e9
    ours, theirs = ((reads + writes) * gigabytes / seconds[who] for who in ("ours", "torch"))
    return {"ours": ours, "torch": theirs, "yardstick": 2 * gigabytes / seconds["copy"]}


def main(backend: str, rehearse: bool) -> None:
    peer = "cpu" if rehearse else their_worker.DEVICE
    if peer is None:
        for name in TARGETS:
            note(case=name, absent=f"torch {torch.__version__} finds neither CUDA nor MPS")
        return
    note(peer="the CPU" if rehearse else their_worker.Torch().describe()["adapter"])
    torch.set_float32_matmul_precision("highest")
    warnings.simplefilter("error", wt.FallbackWarning)
    wt.use(backend)
    for name in TARGETS:
        try:
            note(case=name, rates=rates(name, peer, rehearse))
        except ModuleNotFoundError as error:
            note(case=name, absent=f"the package {error.name} is missing", missing=error.name)
        except Exception as error:
            traceback.print_exc()
            note(case=name, error=f"{type(error).__name__}: {error}"[:300])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend")
    parser.add_argument("--rehearse", action="store_true")
    main(**vars(parser.parse_args()))

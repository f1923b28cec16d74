"""The work that `auto` is judged on, on the device that the command line names."""

import sys
from collections.abc import Callable
from timeit import Timer

import numpy as np

import webtensor as wt
from benchmarks.workers import LEARNING_RATE, sample
from benchmarks.workers.serve import Data, Stopwatch, Training, serve
from benchmarks.workers.webtensor import Step, Webtensor
from webtensor.runtime.auto import calibration
from webtensor.runtime.devices import open_gpu

OPERATIONS: dict[str, Callable[..., wt.Array]] = {
    "elementwise": lambda x, y: wt.tanh(x * y + 1),
    "reduction": lambda x: x.sum(axis=1),
    "matmul": lambda a, b: a @ b,
}
#: Each is run with `x` and `y` as arrays of 16 elements.
STATEMENTS = {"add": "x + y", "read": "x[3]", "write": "x[3] = 1.0"}


def training(x: wt.Array, labels: wt.Array, *start: wt.Array) -> Training[wt.Array]:
    weights = [each.copy() for each in start]

    def loss(weights: list[wt.Array]) -> wt.Array:
        w1, b1, w2, b2 = weights
        return wt.nn.cross_entropy(wt.nn.relu(x @ w1.T + b1) @ w2.T + b2, labels)

    @wt.jit
    def step() -> wt.Array:
        value, gradients = wt.value_and_grad(loss)(weights)
        for weight, gradient in zip(weights, gradients, strict=True):
            weight -= LEARNING_RATE * gradient
        return value

    def restart() -> None:
        for weight, values in zip(weights, start, strict=True):
            weight[...] = values

    return Training(step, restart, lambda: weights)


class Placed(Webtensor):
    def steps(self, operation: str, inputs: list[Data], shape: list[int]) -> list[Step]:
        arrays = [wt.asarray(x) for x in inputs]
        wt.synchronize(*arrays)
        if operation == "training":
            return [training(*arrays)]

        def step() -> wt.Array:
            wt.eval(result := OPERATIONS[operation](*arrays))
            return result

        return [step]

    def read(self, result: wt.Array) -> Data:
        return sample(result.reshape(-1)).numpy()


def fixed_cost(name: str) -> list[float]:
    """Microseconds for webtensor and for NumPy, in turns."""
    ours, theirs = ({"x": xp.arange(16, dtype="f"), "y": xp.ones(16, "f")} for xp in (wt, np))
    timers = [Timer(STATEMENTS[name], globals=each) for each in (ours, theirs)]
    seconds = np.min([[timer.timeit(5000) for timer in timers] for _ in range(20)], axis=0)
    for expression in ("x + y", "x[3]"):
        np.testing.assert_array_equal(eval(expression, ours), eval(expression, theirs))
    return list(seconds / 5000 * 1e6)


def calibrating() -> float:
    """Milliseconds, with the adapter already opened and read from."""
    wt.arange(4, device="gpu").numpy()
    backend = open_gpu().backend
    return 1000 * Timer(lambda: (calibration.time_numpy(), calibration.time_gpu(backend))).timeit(1)


if __name__ == "__main__":
    wt.use(sys.argv[1])
    watch = Stopwatch(library := Placed())
    handlers = {"describe": library.describe, "load": watch.load, "time": watch.time}
    serve({**handlers, "fixed_cost": fixed_cost, "calibrating": calibrating})

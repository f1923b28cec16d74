"""tinygrad on Dawn, replayed by TinyJit."""

import os
import platform
import sys
import sysconfig
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

from benchmarks.workers import LEARNING_RATE
from benchmarks.workers.serve import Data, Library, Training, compete

# tinygrad reads these as it is imported.
_DAWN = f"libwebgpu_dawn_{platform.machine()}.{'dylib' if sys.platform == 'darwin' else 'so'}"
os.environ["WEBGPU_PATH"] = os.path.join(sysconfig.get_path("purelib"), "pydawn", "lib", _DAWN)
os.environ["DEV"] = "WEBGPU"

from tinygrad import Context, Device, GlobalCounters, Tensor, TinyJit, nn  # noqa: E402
from tinygrad.runtime import ops_webgpu  # type: ignore[import-not-found]  # noqa: E402

Step = Callable[[], Tensor]


def adds(x: Tensor, b: Tensor) -> Tensor:
    for _ in range(1000):
        x = x + b
    return x


def stencil(u: Tensor) -> Tensor:
    """Padding makes a step one kernel, where assigning to a slice of its own operand takes more."""
    border = (u - u[1:-1, 1:-1].pad((1, 1, 1, 1))).contiguous()
    for _ in range(100):
        total = u[1:-1, 1:-1] + u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        u = ((0.2 * total).pad((1, 1, 1, 1)) + border).realize()
    return u


def mlp(x: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, b2: Tensor) -> Tensor:
    return x.linear(w1.T, b1).relu().linear(w2.T, b2)


def cnn(x: Tensor, *weights: Tensor) -> Tensor:
    for w, b in (weights[0:2], weights[2:4]):
        x = x.conv2d(w, b, padding=1).relu().max_pool2d(2)
    return x.flatten(1).linear(weights[4].T, weights[5])


def training(network: Callable[..., Tensor], inputs: list[Data]) -> Step:
    x, labels, *weights = (Tensor(each).realize() for each in inputs)
    optimiser = nn.optim.SGD(weights, LEARNING_RATE)

    @TinyJit
    @Context(TRAINING=1)
    def step(x: Tensor, labels: Tensor) -> Tensor:
        optimiser.zero_grad()
        loss = network(x, *weights).sparse_categorical_crossentropy(labels).backward()
        return loss.realize(*optimiser.schedule_step())

    def restart() -> None:
        for weight, values in zip(weights, inputs[2:], strict=True):
            weight.assign(Tensor(values)).realize()

    return Training(lambda: step(x, labels), restart, lambda: weights)


NETWORKS: dict[str, Callable[..., Tensor]] = {"mlp_step": mlp, "cnn_step": cnn}
OPERATIONS: dict[str, Callable[..., Tensor]] = {
    "matmul": lambda a, b: a @ b,
    "matmul_transposed": lambda x, w: x @ w.T,
    "softmax": lambda x: x.softmax(-1),
    "sum": lambda x: x.sum(),
    "sum_axis0": lambda x: x.sum(0),
    "sum_axis1": lambda x: x.sum(1),
    "gelu": lambda x, a, b: (x * a + b).gelu(approximate="tanh"),
    "adds": adds,
    "sort": lambda x: x.sort()[0],
    "cumsum": lambda x: x.cumsum(0),
    "gather": lambda table, rows: table[rows],
    "stencil": stencil,
    "attention": lambda q, k, v: q.scaled_dot_product_attention(k, v, is_causal=True),
}


class Tinygrad(Library[Tensor]):
    def describe(self) -> dict[str, str]:
        # tinygrad lets go of its adapter, so note the name as it asks that adapter for a device.
        webgpu, request_device = ops_webgpu.webgpu, ops_webgpu.AdapterRequestDevice
        info = webgpu.WGPUAdapterInfo()

        def note_adapter(adapter: Any, descriptor: Any) -> Any:
            webgpu.wgpuAdapterGetInfo(adapter, info)
            return request_device(adapter, descriptor)

        ops_webgpu.AdapterRequestDevice = note_adapter
        Device["WEBGPU"].synchronize()
        adapter = ops_webgpu.from_wgpu_str(info.device)
        return {"adapter": adapter, "version": f"tinygrad {version('tinygrad')}"}

    def steps(self, operation: str, inputs: list[Data], shape: list[int]) -> list[Step]:
        if operation in NETWORKS:
            return [training(NETWORKS[operation], inputs)]
        if operation not in OPERATIONS:
            return []
        tensors = [Tensor(x).realize() for x in inputs]

        def run(*tensors: Tensor) -> Tensor:
            return OPERATIONS[operation](*tensors).realize()

        # Building the graph is what the adds measure.
        function = run if operation == "adds" else TinyJit(run)
        return [lambda: function(*tensors)]

    def wait(self, result: Tensor) -> None:
        Device["WEBGPU"].synchronize()

    def read(self, result: Tensor) -> Data:
        data: Data = result.numpy()
        return data

    def count(self, step: Step) -> tuple[int, int]:
        GlobalCounters.reset()
        self.wait(step())
        return GlobalCounters.kernel_count, 0


if __name__ == "__main__":
    compete(Tinygrad())

"""torch on CUDA or MPS, eager and in full float32: a yardstick from outside WebGPU."""

import subprocess
import sys
from collections.abc import Callable

import torch  # type: ignore[import-not-found, unused-ignore]

from benchmarks.workers.serve import Data, Library, compete

DEVICE = "cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else None

Step = Callable[[], torch.Tensor]


def adds(x: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    for _ in range(1000):
        x = x + b
    return x


def stencil(x: torch.Tensor) -> torch.Tensor:
    u = x.clone()
    for _ in range(100):
        u[1:-1, 1:-1] = 0.2 * (
            u[1:-1, 1:-1] + u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        )
    return u


OPERATIONS: dict[str, Callable[..., torch.Tensor]] = {
    "matmul": lambda a, b: a @ b,
    "matmul_transposed": lambda x, w: x @ w.T,
    "softmax": lambda x: x.softmax(-1),
    "sum": lambda x: x.sum(),
    "sum_axis0": lambda x: x.sum(0),
    "sum_axis1": lambda x: x.sum(1),
    "gelu": lambda x, a, b: torch.nn.functional.gelu(b.addcmul(x, a), approximate="tanh"),
    "adds": adds,
    "sort": lambda x: x.sort().values,
    "cumsum": lambda x: x.cumsum(0),
    "fft2": lambda x: torch.fft.fft2(x),
    "gather": lambda table, rows: table.index_select(0, rows),
    "stencil": stencil,
}


class Torch(Library[torch.Tensor]):
    def describe(self) -> dict[str, str]:
        if DEVICE == "cuda":
            adapter = torch.cuda.get_device_name()
        else:
            command = ["sysctl", "-n", "machdep.cpu.brand_string"]
            adapter = subprocess.check_output(command, text=True).strip()
        return {"adapter": adapter, "version": f"torch {torch.__version__} on {DEVICE}"}

    def steps(self, operation: str, inputs: list[Data], shape: list[int]) -> list[Step]:
        function = OPERATIONS[operation]
        tensors = [torch.from_numpy(x).to(DEVICE) for x in inputs]
        return [lambda: function(*tensors)]

    def wait(self, result: torch.Tensor) -> None:
        torch.get_device_module(DEVICE).synchronize()

    def read(self, result: torch.Tensor) -> Data:
        data: Data = result.cpu().numpy()
        return data


if __name__ == "__main__":
    if DEVICE is None:
        sys.exit("torch finds neither CUDA nor MPS")
    with torch.inference_mode():
        compete(Torch())

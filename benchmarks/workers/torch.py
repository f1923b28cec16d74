"""torch on CUDA or MPS, eager and in full float32: a yardstick from outside WebGPU."""

import subprocess
import sys
from collections.abc import Callable

import torch  # type: ignore[import-not-found, unused-ignore]
from torch.nn import functional

from benchmarks.workers import LEARNING_RATE
from benchmarks.workers.serve import Data, Library, Training, compete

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


def mlp(x: torch.Tensor, *weights: torch.Tensor) -> torch.Tensor:
    return functional.linear(functional.linear(x, *weights[:2]).relu(), *weights[2:])


def cnn(x: torch.Tensor, *weights: torch.Tensor) -> torch.Tensor:
    for w, b in (weights[0:2], weights[2:4]):
        x = functional.max_pool2d(functional.conv2d(x, w, b, padding=1).relu(), 2)
    return functional.linear(x.flatten(1), *weights[4:])


@torch.inference_mode(False)
def training(network: Callable[..., torch.Tensor], inputs: list[Data]) -> Step:
    x, labels, *initial = (torch.from_numpy(each).to(DEVICE) for each in inputs)
    labels, weights = labels.long(), [w.clone().requires_grad_() for w in initial]
    optimiser = torch.optim.SGD(weights, LEARNING_RATE, fused=True)

    @torch.inference_mode(False)
    def step() -> torch.Tensor:
        optimiser.zero_grad()
        loss = functional.cross_entropy(network(x, *weights), labels)
        loss.backward()
        optimiser.step()
        return loss.detach()

    def restart() -> None:
        for weight, values in zip(weights, initial, strict=True):
            weight.copy_(values)

    return Training(step, restart, lambda: [w.detach() for w in weights])


NETWORKS: dict[str, Callable[..., torch.Tensor]] = {"mlp_step": mlp, "cnn_step": cnn}
OPERATIONS: dict[str, Callable[..., torch.Tensor]] = {
    "matmul": lambda a, b: a @ b,
    "matmul_transposed": lambda x, w: x @ w.T,
    "softmax": lambda x: x.softmax(-1),
    "sum": lambda x: x.sum(),
    "sum_axis0": lambda x: x.sum(0),
    "sum_axis1": lambda x: x.sum(1),
    "gelu": lambda x, a, b: functional.gelu(b.addcmul(x, a), approximate="tanh"),
    "adds": adds,
    "sort": lambda x: x.sort().values,
    "cumsum": lambda x: x.cumsum(0),
    "fft2": lambda x: torch.fft.fft2(x),
    "gather": lambda table, rows: table.index_select(0, rows),
    "stencil": stencil,
    "attention": lambda *qkv: functional.scaled_dot_product_attention(*qkv, is_causal=True),
    "attention_decode": lambda *qkv: functional.scaled_dot_product_attention(*qkv, enable_gqa=True),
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
        if operation in NETWORKS:
            return [training(NETWORKS[operation], inputs)]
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
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    with torch.inference_mode():
        compete(Torch())

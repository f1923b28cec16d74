"""What is timed on hardware, and what each backend should reach on an NVIDIA GPU."""

from typing import NamedTuple

BACKENDS = {"cuda": "CUDA", "webgpu": "WebGPU", "metal": "Metal"}


class Target(NamedTuple):
    title: str
    #: What the ratio is taken against.
    yardstick: str
    unit: str
    goals: dict[str, float]


_STREAMING = {"cuda": 0.8, "webgpu": 0.7}
TARGETS = {
    "float32": Target(
        "float32 matmul 4096³", "torch, TF32 off", "TFLOP/s", {"cuda": 0.75, "webgpu": 0.5}
    ),
    "bfloat16": Target("bfloat16 matmul 4096³", "torch", "TFLOP/s", {"cuda": 0.5}),
    "gelu": Target("`gelu(x*a+b)` on 64M", "a copy", "GB/s", _STREAMING),
    "softmax": Target("softmax 65536x1024", "a copy", "GB/s", _STREAMING),
    "sum": Target("sum of 64M", "a copy", "GB/s", _STREAMING),
    "decode": Target(
        "SmolLM2-shaped decode", "transformers, eager", "tokens/s", {"cuda": 5, "webgpu": 2}
    ),
}

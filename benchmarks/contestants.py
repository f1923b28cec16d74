"""Who is timed, and how each one's worker is started."""

import sys
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Literal

from benchmarks import install

# The interpreters that webtensor is measured in. Both take `-m module`.
HOSTS = {"desktop": [sys.executable], "deno": [sys.executable, "-m", "webtensor", "deno"]}


@dataclass(frozen=True)
class Contestant:
    name: str
    title: str
    role: Literal["subject", "peer", "yardstick"]
    command: list[str]
    environment: dict[str, str] = field(default_factory=dict)
    needs: Literal["python", "javascript"] | None = None


def _python(interpreter: list[str], worker: str) -> list[str]:
    return [*interpreter, "-m", f"benchmarks.workers.{worker}"]


def _python_peer(name: str, title: str, **environment: str) -> Contestant:
    command = _python([str(install.PEERS_PYTHON)], name)
    return Contestant(name, title, "peer", command, environment, needs="python")


def _javascript_peer(name: str, title: str) -> Contestant:
    permissions = ["--allow-read", f"--allow-write={install.BUILD}", "--allow-env"]
    script = install.JAVASCRIPT / f"{name}.ts"
    command = [*install.DENO, "run", "--quiet", "--frozen", *permissions, str(script)]
    return Contestant(name, title, "peer", command, install.DENO_ENVIRONMENT, needs="javascript")


CONTESTANTS = [
    Contestant("desktop", "webtensor", "subject", _python(HOSTS["desktop"], "webtensor")),
    Contestant("deno", "webtensor, Deno", "subject", _python(HOSTS["deno"], "webtensor")),
    _javascript_peer("jax-js", "jax-js"),
    _javascript_peer("tfjs", "TF.js"),
    _python_peer("tinygrad", "tinygrad"),
    _python_peer("onnxruntime", "ONNX Runtime", ORT_DISABLE_TELEMETRY="1"),
    Contestant("torch", "torch", "yardstick", _python(HOSTS["desktop"], "torch")),
]


def everyone(hardware: bool) -> list[Contestant]:
    """The contestants of a full run. torch joins where it is installed and can use the GPU."""
    with_torch = hardware and find_spec("torch") is not None and _torch_sees_a_gpu()
    return [c for c in CONTESTANTS if c.name != "torch" or with_torch]


def _torch_sees_a_gpu() -> bool:
    from benchmarks.workers.torch import DEVICE

    return DEVICE is not None

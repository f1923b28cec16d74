"""Installs the pinned peers, and a software adapter that all of them accept, under build/."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "benchmarks"
JAVASCRIPT = ROOT / "benchmarks" / "js"

PEERS_PYTHON = BUILD / "peers" / "bin" / "python"
DENO = [sys.executable, "-m", "deno"]
DENO_ENVIRONMENT = {"DENO_DIR": str(BUILD / "deno"), "DENO_NO_UPDATE_CHECK": "1"}
LAVAPIPE = "mesa-lavapipe=26.2.3"
LLAMA_CPP = "llama.cpp=9222"


def python_peers() -> None:
    requirements = ROOT / "benchmarks" / "requirements.txt"

    def create(folder: Path) -> None:
        _run(sys.executable, "-m", "venv", folder)
        _run(PEERS_PYTHON, "-m", "pip", "install", "--quiet", "--requirement", requirements)

    once("peers", f"{sys.version}\n{requirements.read_text()}", create)


def javascript_peers() -> None:
    arguments = ["--quiet", "--frozen", f"--config={JAVASCRIPT / 'deno.json'}"]
    _run(*DENO, "install", *arguments, environment=DENO_ENVIRONMENT)


def llama_cpp() -> Path:
    """The prefix of conda-forge's build. Its Linux "cpu" variant has the Vulkan backend too."""
    return _conda("llama.cpp", LLAMA_CPP)


def has_hardware_gpu() -> bool:
    import wgpu

    kinds = {adapter.info["adapter_type"] for adapter in wgpu.gpu.enumerate_adapters_sync()}
    return bool(kinds & {"DiscreteGPU", "IntegratedGPU"})


def software_adapter() -> dict[str, str]:
    """The environment that puts every worker on one recent lavapipe, where that can be had."""
    if sys.platform != "linux":
        return {}
    if chosen := os.environ.get("VK_DRIVER_FILES") or os.environ.get("VK_ICD_FILENAMES"):
        print(f"No hardware GPU: using the Vulkan driver that the environment names, {chosen}.")
        return {}
    if not shutil.which("micromamba"):
        print(
            f"No hardware GPU, and no micromamba on PATH to install {LAVAPIPE}: using the "
            "system's software adapter instead. Some peers refuse an old one."
        )
        return {}
    folder = _conda("lavapipe", LAVAPIPE)
    print(f"No hardware GPU: using conda-forge's {LAVAPIPE}.")
    return {"VK_ICD_FILENAMES": str(next(folder.glob("share/vulkan/icd.d/lvp_icd*.json")))}


def once(name: str, recipe: str, create: Callable[[Path], None]) -> Path:
    """Creates a folder, unless a finished one was made from the same recipe."""
    folder = BUILD / name
    stamp = folder / "recipe.txt"
    if not stamp.exists() or stamp.read_text() != recipe:
        print(f"Installing {folder.relative_to(ROOT)}", flush=True)
        shutil.rmtree(folder, ignore_errors=True)
        create(folder)
        stamp.write_text(recipe)
    return folder


def _conda(name: str, package: str) -> Path:
    def create(folder: Path) -> None:
        channel = ["--override-channels", "--channel", "conda-forge"]
        _run("micromamba", "create", "--yes", "--quiet", "--prefix", folder, *channel, package)

    return once(name, package, create)


def _run(*command: str | Path, environment: Mapping[str, str] = {}) -> None:
    subprocess.run(command, check=True, env={**os.environ, **environment})

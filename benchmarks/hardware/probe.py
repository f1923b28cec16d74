"""The stage that opens one backend, and says what it found or why it found nothing."""

import platform
import shutil
import subprocess
import sys

from benchmarks.hardware.stages import note


def driver(backend: str, adapter: str) -> str:
    if "NVIDIA" in adapter and shutil.which("nvidia-smi"):
        query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
        answer = subprocess.run(query, capture_output=True, text=True)
        if answer.returncode == 0:
            return f"NVIDIA {answer.stdout.split()[0]}"
    if sys.platform == "darwin":
        return f"macOS {platform.mac_ver()[0]}"
    return "as the adapter says" if backend == "webgpu" else "unknown"


def main(backend: str) -> None:
    try:
        from webtensor.runtime import devices

        found = devices.find_gpu(backend)
    except ModuleNotFoundError as error:
        found = f"The package {error.name} is missing."
    if isinstance(found, str):
        note(absent=found)
    else:
        name, software = found.backend.adapter.description, found.backend.adapter.software
        note(adapter=name, software=software, driver=driver(backend, name))


if __name__ == "__main__":
    main(sys.argv[1])

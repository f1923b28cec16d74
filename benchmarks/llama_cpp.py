"""llama.cpp as a contestant: its server on loopback, with every layer on the Vulkan device."""

import json
import os
import re
import subprocess
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, Self

from benchmarks import install
from benchmarks.process import BenchmarkError

NAME = "llama.cpp"
CONTEXT = 256


def vulkan_adapter(log: str) -> str:
    """The device that a server's log names, if that runs the whole model."""
    device = re.search(r"using device Vulkan0 \((.+)\) \(.*\) - ", log)
    # It always looks embeddings up on the CPU, which makes two parts. A third would be a fallback.
    splits = re.findall(r"graph splits = (.*)", log)
    if not device or not re.search(r"offloaded (\d+)/\1 layers", log) or set(splits) != {"2"}:
        raise BenchmarkError(f"{NAME} does not run the whole model on Vulkan:\n{log[-2000:]}")
    return device[1]


class Server:
    """Answers the requests of workers/language.py that a race makes."""

    name = NAME

    def __init__(self, model: Path, flash_attention: str, folder: Path) -> None:
        self._log = folder / f"{NAME}-{flash_attention}.log"
        command = [
            *(install.llama_cpp() / "bin" / "llama-server", "--model", model, "--offline"),
            *("--host", "127.0.0.1", "--port", "0", "--parallel", "1", "--ctx-size", str(CONTEXT)),
            *("--device", "Vulkan0", "--gpu-layers", "all", "--flash-attn", flash_attention),
            # Threads that poll would take cores from a software adapter.
            *("--poll", "0", "--fit", "off", "--cache-ram", "0", "--no-warmup", "--verbosity", "4"),
        ]
        # It passes over a software adapter unless that is named.
        environment = {"GGML_VK_VISIBLE_DEVICES": "0", **os.environ}
        with self._log.open("w") as log:
            self._process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)

    def ask(self, request: str, **arguments: Any) -> Any:
        return {"describe": self._describe, "generate": self._generate}[request](**arguments)

    def _describe(self) -> dict[str, str]:
        self._port()
        release = install.LLAMA_CPP.replace("=", " b")
        return {
            "adapter": vulkan_adapter(self._log.read_text(errors="replace")),
            "version": release,
        }

    def _generate(self, prompt: list[int], count: int) -> dict[str, Any]:
        request = {"prompt": prompt, "n_predict": count, "cache_prompt": False}
        request |= {"temperature": 0, "samplers": ["temperature"], "return_tokens": True}
        with closing(HTTPConnection("127.0.0.1", self._port())) as connection:
            connection.request("POST", "/completion", json.dumps(request))
            reply = json.load(connection.getresponse())
        if "error" in reply:
            raise BenchmarkError(f"{NAME}: {reply['error']}")
        # Its own clock, which leaves HTTP out.
        milliseconds = reply["timings"]["prompt_ms"] + reply["timings"]["predicted_ms"]
        return {"tokens": reply["tokens"], "seconds": milliseconds / 1000}

    def _port(self) -> int:
        """Waits for the model to load."""
        while self._process.poll() is None:
            log = self._log.read_text(errors="replace")
            if listening := re.search(r"listening on http://127\.0\.0\.1:(\d+)\s", log):
                return int(listening[1])
            time.sleep(0.1)
        last_words = self._log.read_text(errors="replace")[-2000:]
        raise BenchmarkError(f"{NAME} exited with {self._process.returncode}:\n{last_words}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()

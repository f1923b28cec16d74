"""webtensor generating from a GGUF file, on the desktop or under Deno."""

import time
import warnings
from typing import Any

import webtensor as wt
from benchmarks.workers.serve import serve
from benchmarks.workers.webtensor import Webtensor


class Generator:
    def load(self, path: str, device: str = "webgpu") -> None:
        wt.use(device)
        self.model = wt.llm.load(path, device=device, progress=False)

    def generate(self, prompt: list[int], count: int) -> dict[str, Any]:
        start = time.perf_counter()
        tokens = list(self.model.generate(prompt, max_tokens=count, stop=()))
        wt.synchronize()
        return {"tokens": tokens, "seconds": time.perf_counter() - start}


if __name__ == "__main__":
    warnings.simplefilter("error", wt.FallbackWarning)
    generator = Generator()
    serve(
        {
            "describe": Webtensor().describe,
            "load": generator.load,
            "generate": generator.generate,
            "peak": lambda: wt.memory().peak,
        }
    )

"""The networks, each written with the public API, by their `model_type`."""

from collections.abc import Callable

from webtensor.llm.architectures.bloom import Bloom
from webtensor.llm.architectures.gpt2 import GPT2
from webtensor.llm.architectures.llama import Llama
from webtensor.llm.checkpoint import Checkpoint
from webtensor.llm.config import Config
from webtensor.llm.layers import Network

ARCHITECTURES: dict[str, Callable[[Config, Checkpoint], Network]] = {
    "llama": Llama,
    "qwen2": Llama,
    "qwen3": Llama,
    "gpt2": GPT2,
    "bloom": Bloom,
}

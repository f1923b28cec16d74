"""The frequencies of rotary position embeddings, under each scaling that extends the context."""

import math
from collections.abc import Callable

import numpy as np

from webtensor import Array, nn
from webtensor.graph.dtypes import HostArray
from webtensor.llm.checkpoint import Checkpoint
from webtensor.llm.config import LARGEST, Config

_ORIGINAL = "original_max_position_embeddings"
_COMMON = ("rope_type", "type", "rope_theta", "partial_rotary_factor", _ORIGINAL)


class Rotary(nn.Module):
    """`nn.rope` as a configuration describes it. `context` is the longest that it is meant for."""

    _settings = ("scaling", "base", "interleaved")

    def __init__(self, config: Config, files: Checkpoint, dim: int, interleaved: bool) -> None:
        self.context = config.size("max_position_embeddings")
        options = _options(config)
        options.refuse(partial_rotary_factor=1)
        self.scaling = options.choice(options.spelling("rope_type", "type"), _SCALINGS, "default")
        self.base, self.interleaved = options.number("rope_theta", above=1), interleaved
        plain = self.base ** (-np.arange(0, dim, 2) / dim)
        scaled, self.scale = _SCALINGS[self.scaling](plain, options)
        if self.scaling == "yarn":
            extended = int(options.number("factor") * options.size(_ORIGINAL))
            self.context = max(self.context, min(extended, LARGEST))
        # llama.cpp's converter stores the llama3 scaling as a divisor of each frequency.
        if "rope_freqs.weight" in files:
            divisors = files.array("rope_freqs.weight", dim // 2).numpy()
            if not (divisors > 0).all():
                raise ValueError(f"{config.origin}: rope_freqs.weight must be positive")
            scaled = scaled / divisors
        # As settings and not an array, they keep their float64 precision under every transform.
        self.frequencies = tuple(scaled.tolist())

    def forward(self, x: Array, positions: Array) -> Array:
        return nn.rope(
            x,
            positions,
            frequencies=np.array(self.frequencies),
            interleaved=self.interleaved,
            scale=self.scale,
        )


def _options(config: Config) -> Config:
    """transformers 5 keeps them all in rope_parameters. Before, some were outside rope_scaling."""
    key = "rope_scaling" if config.values.get("rope_scaling") else "rope_parameters"
    origin = f"{config.origin}: {key}"
    given = Config(config.values.get(key, {}), origin).values
    defaults = {
        "rope_theta": config.values.get("rope_theta", 10000.0),
        "partial_rotary_factor": config.values.get("partial_rotary_factor"),
        _ORIGINAL: config.values["max_position_embeddings"],
    }
    overrides = {_ORIGINAL: config.values[_ORIGINAL]} if _ORIGINAL in config else {}
    return Config(defaults | given | overrides, origin)


def _unscaled(plain: HostArray, options: Config) -> tuple[HostArray, float]:
    options.refuse(factor=1)
    options.refuse_all_but((*_COMMON, "factor"))
    return plain, 1.0


def _linear(plain: HostArray, options: Config) -> tuple[HostArray, float]:
    options.refuse_all_but((*_COMMON, "factor"))
    return plain / options.number("factor"), 1.0


def _llama3(plain: HostArray, options: Config) -> tuple[HostArray, float]:
    """Pairs that turn seldom in the original context are slowed, and fast ones are kept."""
    options.refuse_all_but((*_COMMON, "factor", "low_freq_factor", "high_freq_factor"))
    low = options.number("low_freq_factor")
    high = options.number("high_freq_factor", above=low)
    turns = plain * options.size(_ORIGINAL) / (2 * math.pi)
    slowed = np.clip((high - turns) / (high - low), 0, 1)
    return plain * (1 - slowed + slowed / options.number("factor")), 1.0


def _yarn(plain: HostArray, options: Config) -> tuple[HostArray, float]:
    """Like llama3, but the ramp is linear in a pair's index, and the vectors are lengthened."""
    ramp = ("beta_fast", "beta_slow", "truncate")
    length = ("attention_factor", "mscale", "mscale_all_dim")
    options.refuse_all_but((*_COMMON, "factor", "finetuned", *ramp, *length))
    factor = options.number("factor")

    def pair_that_makes(turns: float) -> float:
        slowness = options.size(_ORIGINAL) / (2 * math.pi * turns)
        return plain.size * math.log(slowness, options.number("rope_theta"))

    def lengthening(strength: float) -> float:
        return 1 + 0.1 * strength * math.log(max(factor, 1))

    first = pair_that_makes(options.number("beta_fast", 32))
    last = pair_that_makes(options.number("beta_slow", 1))
    if options.flag("truncate", True):
        first, last = math.floor(first), math.ceil(last)
    first, last = max(first, 0), min(last, 2 * plain.size - 1)
    slowed = np.clip((np.arange(plain.size) - first) / (last - first or 0.001), 0, 1)
    scale = lengthening(1)
    if options.values.get("mscale") and options.values.get("mscale_all_dim"):
        scale = lengthening(options.number("mscale"))
        scale /= lengthening(options.number("mscale_all_dim"))
    return plain * (1 - slowed + slowed / factor), options.number("attention_factor", scale)


_SCALINGS: dict[str, Callable[[HostArray, Config], tuple[HostArray, float]]] = {
    "default": _unscaled,
    "linear": _linear,
    "llama3": _llama3,
    "yarn": _yarn,
}

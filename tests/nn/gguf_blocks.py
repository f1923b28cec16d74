"""Blocks of each packed format, with the weights that the `gguf` package reads from them.

Pyodide lacks that package, so they are kept in a file, which running this module writes.
"""

from functools import cache
from pathlib import Path

import numpy as np

FLOATS = {"float32": "F32", "float16": "F16", "bfloat16": "BF16"}
ENCODED = [*FLOATS, "q8_0", "q4_0", "q4_1", "q5_0", "q5_1"]
NAMES = [*ENCODED, "q4_k", "q5_k", "q6_k"]

_FILE = Path(__file__).with_suffix(".npz")
#: Where a block's float16 factors are, if it has not just one at its start.
_HALVES = {"q4_1": [0, 2], "q5_1": [0, 2], "q4_k": [0, 2], "q5_k": [0, 2], "q6_k": [208]}


def gguf_type(name):
    import gguf

    return gguf.GGMLQuantizationType[FLOATS.get(name, name.upper())]


def awkward_weights(rows):
    """Rows of 32 over many magnitudes, with zeros, ties of sign, and halves to round."""
    rng = np.random.default_rng(0)
    values = rng.standard_normal((rows, 32)) * 10.0 ** rng.integers(-8, 3, (rows, 1))
    values[:4] = [[0] * 32, [3] * 32, [1, -1] * 16, [127, *np.arange(-15, 16) + 0.5]]
    return values.astype(np.float32)


def random_blocks(name, weights):
    """Random bits with finite factors. Those of every fourth block are subnormal."""
    import gguf

    rng, kind = np.random.default_rng(1), gguf_type(name)
    block, size = gguf.GGML_QUANT_SIZES[kind]
    count = weights // block
    halves = rng.standard_normal((count, 2)) * np.resize([1e-5, 0.1, 0.2, 0.1], (count, 1))
    if name in FLOATS:
        return gguf.quantize(halves[:, :1].astype(np.float32), kind).view(np.uint8)
    blocks = rng.integers(0, 256, (count, size), np.uint8)
    for i, at in enumerate(_HALVES.get(name, [0])):
        blocks[:, at : at + 2] = halves[:, i : i + 1].astype(np.float16).view(np.uint8)
    return blocks


def made_by_gguf():
    import gguf

    arrays = {"awkward": awkward_weights(16)}
    for name in NAMES:
        arrays[name] = random_blocks(name, 256 if name in ENCODED else 1024)
        arrays[f"{name} weights"] = gguf.dequantize(arrays[name], gguf_type(name))
    for name in ENCODED:
        arrays[f"{name} awkward"] = gguf.quantize(arrays["awkward"], gguf_type(name)).view(np.uint8)
    return arrays


@cache
def stored():
    with np.load(_FILE) as arrays:
        return dict(arrays)


def sample(name, rows, columns):
    """The bytes of a matrix of the stored blocks in random order, and its weights in float64."""
    blocks, weights = stored()[name], stored()[f"{name} weights"]
    order = np.random.default_rng(2).integers(0, len(blocks), (rows, columns // weights.shape[1]))
    return blocks[order].reshape(rows, -1), weights[order].reshape(rows, -1).astype(np.float64)


if __name__ == "__main__":
    np.savez_compressed(_FILE, **made_by_gguf())

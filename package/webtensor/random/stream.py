"""A generator's state, and the random words that it stands for."""

import os
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from webtensor.api.array import Array, wrap
from webtensor.graph import functions, random
from webtensor.graph.dtypes import UINT64
from webtensor.graph.elementwise import cast
from webtensor.graph.movement import iota, reshaped
from webtensor.graph.node import apply
from webtensor.graph.view import Shape
from webtensor.runtime import LOCK


@dataclass
class Stream:
    """The words `threefry(key, position)`, `threefry(key, position + 1)` and so on.

    Both numbers enter a graph as scalars, so they are no part of its plan. A draw advances the
    position by its size, whatever the values drawn.
    """

    key: int
    position: int = 0

    @classmethod
    def seeded(cls, seed: Any) -> "Stream":
        if seed is None:  # This spares `import webtensor` the import of numpy.random.
            return cls(int.from_bytes(os.urandom(8)))
        if not isinstance(seed, np.random.SeedSequence):
            seed = np.random.SeedSequence(seed.tolist() if isinstance(seed, Array) else seed)
        return cls(int(seed.generate_state(1, np.uint64)[0]))

    def take(self, shape: Shape, device: str) -> Array:
        """The next words, in C order. They are computed inside the kernel that uses them."""
        offsets = cast(reshaped(iota(prod(shape), device), shape), UINT64)
        with LOCK:
            key, start = self.key, self.position
            self.position = (start + prod(shape)) % 2**64
        counters = apply(functions.add, offsets, cast(start, UINT64))
        return wrap(apply(random.threefry, cast(key, UINT64), counters))

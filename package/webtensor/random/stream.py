"""A generator's state, and the random words that it stands for."""

import os
from math import prod
from typing import Any
from weakref import WeakSet

import numpy as np

from webtensor.api.array import Array, wrap
from webtensor.api.tracing import each_call
from webtensor.graph import functions, interpreters, random
from webtensor.graph.dtypes import UINT64
from webtensor.graph.elementwise import cast
from webtensor.graph.movement import iota, reshaped
from webtensor.graph.node import apply
from webtensor.graph.view import Shape
from webtensor.runtime import LOCK


class Stream:
    """The words `threefry(key, position)`, `threefry(key, position + 1)` and so on.

    Both numbers enter a graph as scalars, so they are no part of its plan. A draw advances the
    position by its size, whatever the values drawn. A key of None is a new random one.
    """

    key: int
    position: int

    def __init__(self, key: int | None, position: int = 0) -> None:
        self._set(key, position)
        self.restart(key, position)

    def restart(self, key: int | None, position: int = 0) -> None:
        self._started_under = WeakSet(interpreters.stack())
        each_call(lambda: self._set(key, position))

    def take(self, shape: Shape, device: str) -> Array:
        """The next words, in C order. They are computed inside the kernel that uses them."""
        count = prod(shape)
        offsets = cast(reshaped(iota(count, device), shape), UINT64)
        for interpreter in reversed(interpreters.stack()):
            # Under vmap, each call takes the next words in turn.
            if interpreter not in self._started_under and (lanes := interpreter.lanes()):
                size, lane = lanes
                offsets, count = offsets + cast(lane, UINT64) * count, count * size
        key, start = each_call(lambda: self._advance(count), UINT64, UINT64)
        return wrap(apply(random.threefry, key, apply(functions.add, offsets, start)))

    def _set(self, key: int | None, position: int) -> None:
        key = int.from_bytes(os.urandom(8)) if key is None else key
        with LOCK:
            self.key, self.position = key, position

    def _advance(self, count: int) -> tuple[int, int]:
        with LOCK:
            start, self.position = self.position, (self.position + count) % 2**64
            return self.key, start


def key_of(seed: Any) -> int | None:
    if seed is None:  # This spares `import webtensor` the import of numpy.random.
        return None
    if not isinstance(seed, np.random.SeedSequence):
        seed = np.random.SeedSequence(seed.tolist() if isinstance(seed, Array) else seed)
    return int(seed.generate_state(1, np.uint64)[0])

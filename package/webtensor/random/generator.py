"""NumPy's current interface: `default_rng` and its `Generator`."""

from typing import Any

import numpy as np

from webtensor.api.arguments import as_array, as_shape, deliver, writable
from webtensor.api.array import Array, value_of
from webtensor.api.elementwise import less
from webtensor.api.gathering import take_along_axis
from webtensor.api.sorting import argsort
from webtensor.graph.dtypes import INT64
from webtensor.random import selection
from webtensor.random.distributions import Distributions
from webtensor.random.parameters import unless
from webtensor.random.stream import Stream


class Generator(Distributions):
    """A source of random arrays. Make one with `default_rng`, and save one with `pickle`."""

    __module__ = "webtensor.random"

    def __repr__(self) -> str:
        return "Generator(Threefry)"

    def integers(
        self,
        low: Any,
        high: Any = None,
        size: Any = None,
        dtype: Any = INT64,
        endpoint: bool = False,
    ) -> Array:
        """Equally likely integers from `low` up to `high`, or from 0 up to `low`."""
        return selection.integers(self._stream, low, high, size, dtype, endpoint)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Array:
        """Uniform in [low, high). Unlike `RandomState`, it refuses bounds in the wrong order."""
        if not isinstance(low, Array) and not isinstance(high, Array):
            return super().uniform(low, unless(np.less(high, low), "high - low < 0", high), size)
        values = super().uniform(low, high, size)
        checked: Array = unless(less(high, low), "high - low < 0", values)
        return checked

    def choice(
        self,
        a: Any,
        size: Any = None,
        replace: bool = True,
        p: Any = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Any:
        """A sample of `a` along an axis, or of `arange(a)`, with the probabilities `p`.

        `shuffle=False` allows any order, and here it is random still. A sample of what no array
        can hold, such as strings, is NumPy's.
        """
        return selection.choice(self._stream, a, size, replace, p, axis)

    def permutation(self, x: Any, axis: int = 0) -> Any:
        """A copy of `x`, or `arange(x)`, with its slices along an axis in a random order."""
        return selection.permutation(self._stream, x, axis)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        """`permutation` in place, of an array, an ndarray or a list."""
        selection.shuffle(self._stream, x, axis)

    def permuted(self, x: Any, *, axis: int | None = None, out: Array | None = None) -> Array:
        """Each line along an axis in a random order of its own, or all of the elements in one."""
        x = as_array(x)
        if out is not None and writable("permuted", out).shape != x.shape:
            raise ValueError(f"permuted: out must have the shape of x, {x.shape}")
        order = argsort(self._stream.take(x.shape, x.device), axis)
        return deliver("permuted", value_of(take_along_axis(x, order, axis).reshape(x.shape)), out)

    def spawn(self, n_children: int) -> list["Generator"]:
        """Independent generators, whose keys are this one's next words."""
        keys = self._stream.take(as_shape([n_children]), "cpu").tolist()
        return [_over(Stream(key)) for key in keys]


def default_rng(seed: Any = None) -> Generator:
    """A generator for a seed: an integer, a sequence of them, a `SeedSequence`, or None.

    A `Generator` is returned as it is, and a `RandomState` shares its stream with the result.
    """
    if isinstance(seed, Generator):
        return seed
    return _over(seed._stream) if isinstance(seed, Distributions) else Generator(seed)


def _over(stream: Stream) -> Generator:
    generator = Generator()
    generator._stream = stream
    return generator

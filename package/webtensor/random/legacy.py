"""NumPy's older interface, `RandomState`. The functions of `wt.random` are the methods of one."""

from typing import Any

import numpy as np

from webtensor.api.array import Array
from webtensor.graph.dtypes import INT64
from webtensor.random import selection
from webtensor.random.distributions import Distributions
from webtensor.random.stream import key_of

_ALGORITHM = "Threefry2x32"


class RandomState(Distributions):
    """Gives the values that `default_rng` gives for the same seed."""

    __module__ = "webtensor.random"

    def __repr__(self) -> str:
        return "RandomState(Threefry)"

    def seed(self, seed: Any = None) -> None:
        self._stream.restart(key_of(seed))

    def get_state(self) -> tuple[str, int, int]:
        """The algorithm's name, the key and the position, for `set_state`."""
        return _ALGORITHM, self._stream.key, self._stream.position

    def set_state(self, state: tuple[str, int, int]) -> None:
        if not isinstance(state, tuple | list) or len(state) != 3 or state[0] != _ALGORITHM:
            raise ValueError("set_state: the state must come from webtensor's get_state")
        self._stream.restart(*(int(number) % 2**64 for number in state[1:]))

    def rand(self, *shape: int) -> Array:
        """`random`, with a length for each argument."""
        return self.random(shape)

    def randn(self, *shape: int) -> Array:
        """`standard_normal`, with a length for each argument."""
        return self.standard_normal(shape)

    def random_sample(self, size: Any = None) -> Array:
        """Uniform in [0, 1)."""
        return self.random(size)

    def randint(self, low: Any, high: Any = None, size: Any = None, dtype: Any = INT64) -> Array:
        """Equally likely integers from `low` up to `high`, or from 0 up to `low`."""
        return selection.integers(self._stream, low, high, size, dtype, endpoint=False)

    def choice(self, a: Any, size: Any = None, replace: bool = True, p: Any = None) -> Any:
        """A sample of `a`, or of `arange(a)`, with the probabilities `p`."""
        if np.ndim(a) > 1:
            raise ValueError(f"choice: a must be 1-dimensional, not of shape {np.shape(a)}")
        return selection.choice(self._stream, a, size, replace, p, 0)

    def permutation(self, x: Any) -> Any:
        """A copy of `x`, or `arange(x)`, with its rows in a random order."""
        return selection.permutation(self._stream, x, 0)

    def shuffle(self, x: Any) -> None:
        """`permutation` in place, of an array, an ndarray or a list."""
        selection.shuffle(self._stream, x, 0)

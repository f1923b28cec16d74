"""The keys and values of the tokens that attention has already seen."""

from __future__ import annotations

from collections.abc import Callable
from copy import deepcopy
from typing import Any
from weakref import WeakSet, ref

import numpy as np

from webtensor.api.array import Array, Cell, value_of, wrap, write
from webtensor.api.creation import zeros
from webtensor.api.operands import as_arrays
from webtensor.api.tracing import Watched, each_call
from webtensor.graph import interpreters
from webtensor.graph.dtypes import FLOAT32, INT32, INT64, DType, as_dtype
from webtensor.graph.elementwise import cast
from webtensor.graph.movement import iota, reshaped
from webtensor.graph.node import Node
from webtensor.graph.scatter import offset_dtype, scatter
from webtensor.graph.view import contiguous
from webtensor.nn.operands import whole
from webtensor.runtime.evaluation import evaluate
from webtensor.transforms.recording import Recorder

_MOST_TOKENS = 2**31 - 1


class KVCache:
    """Room for `capacity` tokens of one attention layer, filled in place.

    A jitted function may close over it or take it as an argument. Each replay then sees the length
    as it is now, and only `reserve` causes another trace.
    """

    _capacity = Watched(0)

    def __init__(
        self,
        batch: int,
        heads: int,
        capacity: int,
        dim: int,
        value_dim: int | None = None,
        dtype: Any = FLOAT32,
        device: str | None = None,
    ) -> None:
        rows = whole("KVCache", "batch", batch, 1), whole("KVCache", "heads", heads, 1)
        dim = whole("KVCache", "dim", dim, 1)
        value_dim = dim if value_dim is None else whole("KVCache", "value_dim", value_dim, 1)
        if as_dtype(dtype) not in (FLOAT32, np.dtype(np.float16)):
            raise TypeError(f"KVCache: dtype must be float32 or float16, not {as_dtype(dtype)}")
        self._capacity = capacity = _checked_capacity("KVCache", capacity)
        self._arrays = [zeros((*rows, capacity, n), dtype, device=device) for n in (dim, value_dim)]
        self._counter = counter = _Counter(0)
        counter.run(lambda: counter.truncate(0))  # One made inside jit starts empty in each call.

    def __repr__(self) -> str:
        keys, values = self._arrays
        batch, heads, capacity, dim = keys.shape
        return (
            f"KVCache({batch=}, {heads=}, {capacity=}, {dim=}, value_dim={values.shape[3]}, "
            f"dtype={keys.dtype}, device={keys.device!r})"
        )

    def __copy__(self) -> KVCache:
        """Two caches cannot share memory, so this is a deep copy."""
        return deepcopy(self)

    @property
    def capacity(self) -> int:
        return self._capacity

    @property
    def keys(self) -> Array:
        """A read-only view of [batch, heads, capacity, dim]. From `length` on, it is leftovers."""
        return _read_only(self._current()[0])

    @property
    def values(self) -> Array:
        """A read-only view of [batch, heads, capacity, value_dim]."""
        return _read_only(self._current()[1])

    @property
    def length(self) -> int:
        """The number of tokens held."""
        return self._counter.settled()

    @property
    def lengths(self) -> Array:
        """`length` as an int32 of rank 0, for attention's `kv_lengths`."""
        return wrap(self._counter.node(INT32))

    def positions(self, tokens: int) -> Array:
        """The positions of the next tokens, as int32."""
        steps = iota(whole("KVCache.positions", "tokens", tokens), self._arrays[0].device)
        return wrap(cast(steps, INT32) + self._counter.node(INT32))

    def append(self, k: Any, v: Any) -> None:
        """Adds k and v, [batch, heads, tokens, dim]. If they do not fit, nothing changes."""
        arrays, counter, capacity = self._arrays, self._counter, self._capacity
        new = [x if isinstance(x, Array) else as_arrays(arrays[0], x)[1] for x in (k, v)]
        tokens = _tokens(new, arrays)
        if not tokens:
            return
        index_dtype = INT64 if any(offset_dtype(value_of(x)) == INT64 for x in arrays) else INT32
        (start,) = counter.run(lambda: [counter.start_of(tokens, capacity)], index_dtype)
        written = [_appended(value_of(old), x, start) for old, x in zip(arrays, new, strict=True)]
        for array in arrays:
            write(array, written.pop(0))
        cell = ref(arrays[0]._cell) if _recorder() else None
        counter.run(lambda: counter.advance(tokens, cell))

    def truncate(self, n: int) -> None:
        """Keeps the first n tokens."""
        n, counter = whole("KVCache.truncate", "n", n), self._counter
        counter.run(lambda: counter.truncate(n))

    def reserve(self, capacity: int) -> None:
        """Makes room for this many tokens in all. If that takes more memory, the tokens move."""
        capacity = _checked_capacity("KVCache.reserve", capacity)
        if capacity <= self._capacity:
            return
        _refuse_in_jit("reserve cannot change the shapes of a trace; call it outside")
        length, arrays = self.length, []
        for old in self._arrays:
            batch, heads, _, dim = old.shape
            arrays.append(zeros((batch, heads, capacity, dim), old.dtype, device=old.device))
            arrays[-1][:, :, :length] = old[:, :, :length]
        evaluate(map(value_of, arrays))
        self._arrays, self._capacity = arrays, capacity

    def _current(self) -> list[Array]:
        _ = self._capacity  # A trace that reads the arrays holds only until they are replaced.
        return self._arrays


class _Counter:
    """The length. It holds no array, since traces keep it.

    A replay runs all of its host code before it writes anything, and may fail in between. So what
    a replay appends counts only once the keys' memory is seen to have changed.
    """

    def __init__(self, count: int) -> None:
        self._count = self._before_replay = count
        #: The keys' memory, and what it held before the last replay that appended.
        self._unconfirmed: tuple[ref[Cell], ref[Node]] | None = None
        self._traces: WeakSet[Recorder] = WeakSet()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Counter, (self.settled(),)

    def run(self, compute: Callable[[], Any], *dtypes: DType) -> list[Node]:
        """`each_call`, after the previous call's appends are settled."""
        recorder = _recorder()
        if recorder is None:
            self._begin()
        elif recorder not in self._traces:
            self._traces.add(recorder)
            each_call(self._begin)
        return each_call(compute, *dtypes)

    def node(self, dtype: DType) -> Node:
        return self.run(lambda: [self._count], dtype)[0]

    def settled(self) -> int:
        _refuse_in_jit("length would be fixed by the trace; use .lengths or .positions(tokens)")
        self._begin()
        return self._count

    def start_of(self, tokens: int, capacity: int) -> int:
        if self._count + tokens > capacity:
            raise ValueError(
                f"KVCache.append: {tokens} more tokens do not fit beside {self._count} in a "
                f"capacity of {capacity}; call reserve() or truncate() first"
            )
        return self._count

    def advance(self, tokens: int, keys: ref[Cell] | None) -> None:
        self._count += tokens
        if keys and (cell := keys()):
            self._unconfirmed = keys, ref(cell.stored)

    def truncate(self, n: int) -> None:
        if n > self._count:
            raise ValueError(f"KVCache.truncate: cannot keep {n} tokens of {self._count}")
        self._count = n

    def _begin(self) -> None:
        if self._unconfirmed:
            cell, old = (each() for each in self._unconfirmed)
            if isinstance(cell, Cell) and cell.stored is old:
                self._count = self._before_replay
        self._unconfirmed, self._before_replay = None, self._count


def _appended(old: Node, new: Array, start: Node) -> Node:
    """A scatter, since its offsets can come from a value that a replay supplies."""
    batch, heads, capacity, dim = old.shape
    rows, run = batch * heads, new.shape[2] * dim
    # Taken in the shape that it is computed in, such as rope's pairs, it fuses into the write.
    is_whole = new._view == contiguous(new.shape) and new.size == new._cell.node.size
    values = new._cell.node if is_whole else value_of(new)
    row, within = (cast(iota(n, old.device), start.dtype) for n in (rows, run))
    offsets = reshaped(row, (rows, 1)) * (capacity * dim) + within + start * dim
    return scatter(old, reshaped(offsets, values.shape), cast(values, old.dtype), None, True)


def _tokens(new: list[Array], arrays: list[Array]) -> int:
    for name, x, array in zip("kv", new, arrays, strict=True):
        batch, heads, _, dim = array.shape
        if x.dtype.kind == "c":
            raise TypeError(f"KVCache.append: {name} must be real numbers, not {x.dtype}")
        if x.ndim != 4 or (*x.shape[:2], x.shape[3]) != (batch, heads, dim):
            raise ValueError(
                f"KVCache.append: {name} must have shape ({batch}, {heads}, tokens, {dim}), "
                f"not {x.shape}"
            )
    keys, values = (x.shape[2] for x in new)
    if keys != values:
        raise ValueError(f"KVCache.append: k has {keys} tokens, but v has {values}")
    return keys


def _checked_capacity(name: str, capacity: int) -> int:
    if (capacity := whole(name, "capacity", capacity)) > _MOST_TOKENS:
        raise ValueError(f"{name}: capacity must be at most {_MOST_TOKENS}, not {capacity}")
    return capacity


def _read_only(array: Array) -> Array:
    return Array(array._cell, array._view, writeable=False)


def _recorder() -> Recorder | None:
    return next((each for each in interpreters.stack() if isinstance(each, Recorder)), None)


def _refuse_in_jit(reason: str) -> None:
    if _recorder():
        raise TypeError(f"KVCache: inside jit, {reason}")

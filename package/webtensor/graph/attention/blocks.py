"""Attention in NumPy, for a block of queries at a time and only the keys that they may see."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from webtensor.graph import simd
from webtensor.graph.attention.formula import precision
from webtensor.graph.attention.terms import Operands, Role, Rules
from webtensor.graph.dtypes import HostArray

_MOST_SCORES = 1 << 20
#: Longer blocks would compute more of what causality hides.
_MOST_QUERIES = 128


class _Block(NamedTuple):
    samples: slice
    groups: slice
    heads: slice
    queries: slice
    keys: slice
    length: int

    def rows(self, x: HostArray) -> HostArray:
        return x[self.samples, self.heads, self.queries]

    def columns(self, x: HostArray) -> HostArray:
        return x[self.samples, self.groups, self.keys]

    def part(self, x: HostArray) -> HostArray:
        """Of an operand that broadcasts to the scores."""
        wanted = zip(x.shape, (self.samples, self.heads, self.queries, self.keys), strict=True)
        return x[tuple(slice(None) if length == 1 else each for length, each in wanted)]


def in_blocks(role: Role, rules: Rules, x: Operands[HostArray]) -> HostArray:
    result = np.zeros(role.shape(x.q.shape, x.k.shape, x.v.shape), precision(x.q.dtype))
    by_head = result.swapaxes(1, 2)
    for block in _blocks(rules, x):
        place = block.columns(by_head) if role.is_by_key else block.rows(by_head)
        place += _result(role, rules, x, block).reshape(place.shape)
    return result


def _blocks(rules: Rules, x: Operands[HostArray]) -> Iterator[_Block]:
    (batch, heads, queries, _), (_, groups, keys, _) = x.q.shape, x.k.shape
    given = [keys] if x.lengths is None else x.lengths.ravel().tolist()
    lengths, sharing = [int(min(max(0, each), keys)) for each in given], heads // groups
    rows = max(1, _MOST_SCORES // (sharing * max(1, *lengths)))
    tall = min(rows, queries, _MOST_QUERIES)
    wide = min(groups, rows // tall)
    deep = rows // (tall * wide) if len(set(lengths)) == 1 else 1
    for samples in _runs(batch, deep):
        length = lengths[samples.start % len(lengths)]
        shift = length - queries if rules.causal == "bottom_right" else 0
        for some in _runs(groups, wide):
            readers = slice(some.start * sharing, some.stop * sharing)
            for run in _runs(queries, tall):
                end = max(0, min(length, run.stop + shift)) if rules.causal else length
                start = min(
                    end, max(0, run.start + shift - rules.window + 1) if rules.window else 0
                )
                yield _Block(samples, some, readers, run, slice(start, end), length)


def _runs(count: int, step: int) -> Iterator[slice]:
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def _result(role: Role, rules: Rules, x: Operands[HostArray], block: _Block) -> Any:
    dtype = precision(x.q.dtype)
    q, k, v = (
        part.astype(dtype, copy=False)
        for part in (block.rows(x.q), block.columns(x.k), block.columns(x.v))
    )

    def grouped(rows: HostArray) -> HostArray:
        samples, heads, queries, width = rows.shape
        return rows.reshape(samples, k.shape[1], heads // k.shape[1] * queries, width)

    scores = simd.matmul(grouped(q), k.mT).reshape(*q.shape[:3], k.shape[2])
    scores *= rules.scale
    steepness: HostArray | float = rules.scale
    if rules.softcap:
        scores /= rules.softcap
        if role.is_gradient:
            steepness = rules.scale / np.cosh(scores) ** 2
        scores = simd.tanh(scores) * rules.softcap
    hidden = _bias_and_hide(scores, rules, x, block)

    if x.peaks is None:
        sinks = -np.inf if x.sinks is None else block.part(x.sinks)
        peaks = np.maximum(scores.max(3, keepdims=True, initial=np.finfo(dtype).min), sinks)
    else:
        peaks = block.part(x.peaks)
    scores -= peaks
    weights = simd.exp(scores, out=scores)
    if x.totals is None:
        totals = weights.sum(3, keepdims=True) + np.exp(sinks - peaks)
    else:
        totals = block.part(x.totals)
    if role == Role.STATISTICS:
        return np.concatenate([peaks, totals], 3)
    weights /= np.where(totals == 0, 1, totals)
    if role == Role.OUTPUT:
        return simd.matmul(grouped(weights), v)

    assert x.g is not None and x.means is not None
    g = grouped(block.rows(x.g))
    if role != Role.VALUE_GRADIENT:
        weights *= simd.matmul(g, v.mT).reshape(weights.shape) - block.part(x.means)
        weights *= steepness
    for each in hidden:
        np.copyto(weights, 0, where=each)
    if role == Role.QUERY_GRADIENT:
        return simd.matmul(grouped(weights), k)
    return simd.matmul(grouped(weights).mT, grouped(q) if role == Role.KEY_GRADIENT else g)


def _bias_and_hide(
    scores: HostArray, rules: Rules, x: Operands[HostArray], block: _Block
) -> list[HostArray]:
    """Changes the scores, and returns the masks of those that it has hidden."""
    key = np.arange(block.keys.start, block.keys.stop, dtype=np.int32)

    def position(alignment: str) -> HostArray:
        query = np.arange(block.queries.start, block.queries.stop, dtype=np.int32)[:, None]
        return query if alignment == "top_left" else query + (block.length - x.q.shape[2])

    hidden = [] if x.mask is None else [~block.part(x.mask)]
    if x.bias is not None:
        scores += block.part(x.bias)
        hidden.append(block.part(x.bias) == -np.inf)
    if x.slopes is not None:
        mode = rules.alibi_mode
        distances = key if mode == "vertical" else -abs(position(mode) - key)
        scores += block.part(x.slopes) * distances.astype(scores.dtype)
    if rules.causal and block.queries.stop - block.queries.start > 1:
        hidden.append(key > position(rules.causal))
        if rules.window:
            hidden.append(key <= position(rules.causal) - rules.window)
    for each in hidden:
        np.copyto(scores, -np.inf, where=each)
    return hidden

"""Attention written with other primitives. It stores the scores, and every transform follows it."""

from functools import cached_property
from math import inf

import numpy as np

from webtensor.graph import functions
from webtensor.graph.attention.terms import Operands, Role, Rules
from webtensor.graph.dtypes import FLOAT32, INT32, DType, promote
from webtensor.graph.elementwise import cast, where
from webtensor.graph.matmul import matmul, transposed
from webtensor.graph.movement import StopGradient, concatenate, iota, permuted, reshaped
from webtensor.graph.node import Node, apply
from webtensor.graph.reduction import reduce
from webtensor.graph.view import contiguous


def precision(q: DType) -> DType:
    """The dtype of the sums and the results."""
    return promote(q, FLOAT32)


def heads_and_tokens_swapped(x: Node) -> Node:
    return permuted(x, (0, 2, 1, 3))


class Formula:
    def __init__(self, rules: Rules, operands: Operands[Node]) -> None:
        self._rules, self._x = rules, operands
        self._dtype = precision(operands.q.dtype)
        self._queries, self._keys = operands.q.shape[2], operands.k.shape[2]
        self._query = reshaped(cast(iota(self._queries), INT32), (self._queries, 1))
        self._key = cast(iota(self._keys), INT32)
        self._length: Node | int = self._keys
        if operands.lengths:
            within = functions.minimum(functions.maximum(operands.lengths, 0), self._keys)
            self._length = cast(within, INT32)
        self._q = cast(operands.q, self._dtype)
        self._k, self._v = self._cleared(operands.k), self._cleared(operands.v)

    def result(self, role: Role) -> Node:
        if role == Role.STATISTICS:
            result = concatenate(self._statistics, 3)
        elif role == Role.OUTPUT:
            result = self._by_query(self._weights, self._v)
        elif role == Role.QUERY_GRADIENT:
            result = self._by_query(self._product_gradient(), self._k)
        elif role == Role.KEY_GRADIENT:
            result = self._by_key(self._product_gradient(), self._q)
        else:
            assert self._x.g
            result = self._by_key(self._weights, self._x.g)
        return heads_and_tokens_swapped(result)

    def score_gradient(self) -> Node:
        assert self._x.g and self._x.means
        through_values = self._by_query(self._x.g, transposed(self._v))
        return self._where_visible(self._weights * (through_values - self._x.means), 0)

    def distances(self) -> Node:
        """What ALiBi multiplies by the slopes."""
        if self._rules.alibi_mode == "vertical":
            return cast(self._key, self._dtype)
        apart = self._position(self._rules.alibi_mode) - self._key
        return cast(-functions.abs(apart), self._dtype)

    @cached_property
    def _products(self) -> Node:
        products = self._by_query(self._q, transposed(self._k)) * self._rules.scale
        return self._where_visible(products, 0)

    @cached_property
    def _scores(self) -> Node:
        scores, cap = self._products, self._rules.softcap
        if cap:
            scores = functions.tanh(scores / cap) * cap
        if self._x.bias:
            scores = scores + self._x.bias
        if self._x.slopes:
            scores = scores + self._x.slopes * self.distances()
        return self._where_visible(scores, -inf)

    @cached_property
    def _statistics(self) -> tuple[Node, Node]:
        if self._x.peaks and self._x.totals:
            return self._x.peaks, self._x.totals
        sinks, lowest = self._x.sinks, float(np.finfo(self._dtype).min)
        peaks = functions.maximum(reduce("max", self._scores, (3,), keepdims=True), lowest)
        peaks = functions.maximum(peaks, sinks) if sinks else peaks
        peaks = apply(StopGradient(contiguous(peaks.shape)), peaks)
        totals = reduce("sum", functions.exp(self._scores - peaks), (3,), keepdims=True)
        return peaks, totals + functions.exp(sinks - peaks) if sinks else totals

    @cached_property
    def _weights(self) -> Node:
        return self.share(self._scores)

    def share(self, scores: Node) -> Node:
        """The softmax's weight for these scores."""
        peaks, totals = self._statistics
        return functions.exp(scores - peaks) / where(functions.equal(totals, 0), 1, totals)

    def _product_gradient(self) -> Node:
        gradient, cap = self.score_gradient() * self._rules.scale, self._rules.softcap
        return gradient * functions.sech_squared(self._products / cap) if cap else gradient

    def _position(self, alignment: str) -> Node:
        """The key that each query lines up with."""
        if alignment == "top_left":
            return self._query
        return self._query + (self._length - self._queries)

    def _where_visible(self, values: Node, otherwise: float) -> Node:
        tests = [self._x.mask] if self._x.mask else []
        if self._x.bias:
            tests.append(functions.not_equal(self._x.bias, -inf))
        if self._x.lengths:
            tests.append(self._key < self._length)
        if self._rules.causal:
            behind = self._position(self._rules.causal) - self._key
            tests.append(behind >= 0)
            if self._rules.window:
                tests.append(behind < self._rules.window)
        for test in tests:
            values = where(test, values, otherwise)
        return values

    def _cleared(self, x: Node) -> Node:
        """Keys or values, with zeros past the length: a weight of zero would not cancel a NaN."""
        x = cast(x, self._dtype)
        if not self._x.lengths:
            return x
        return where(reshaped(self._key, (self._keys, 1)) < self._length, x, 0)

    def _grouped(self, x: Node) -> Node:
        """With the queries of the heads that share keys as the rows of one matrix."""
        batch, heads, queries, width = x.shape
        groups = self._k.shape[1]
        return reshaped(x, (batch, groups, heads // groups * queries, width))

    def _by_query(self, rows: Node, shared: Node) -> Node:
        return reshaped(matmul(self._grouped(rows), shared), (*rows.shape[:3], shared.shape[3]))

    def _by_key(self, weights: Node, rows: Node) -> Node:
        return matmul(transposed(self._grouped(weights)), self._grouped(rows))

"""Einstein summation: reading its subscripts. `networks` does the arithmetic."""

import operator
import re
from collections import Counter
from collections.abc import Sequence
from string import ascii_lowercase, ascii_uppercase
from typing import Any

import numpy as np

from webtensor.api.array import Array
from webtensor.api.networks import Labels, Term, contract
from webtensor.api.operands import as_views, deliver_exactly
from webtensor.graph.dtypes import as_dtype, host_dtype, promote

_LETTERS = ascii_uppercase + ascii_lowercase
_SUBSCRIPT = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")


def einsum(
    *operands: Any,
    out: Array | None = None,
    dtype: Any = None,
    casting: Any = "safe",
    optimize: Any = False,
) -> Array:
    """Sums products over labelled axes: `einsum("ij,jk->ik", a, b)`, or with lists of integers,
    `einsum(a, [0, 1], b, [1, 2], [0, 2])`.

    Whatever `optimize` says, operands are contracted in pairs, in a greedy order.
    """
    if len(operands) < 2:
        raise ValueError("einsum: needs subscripts and at least one operand")
    if not isinstance(operands[0], str):
        operands = _from_interleaved(operands)
    arrays = _in_one_dtype(as_views(operands[1:]), dtype, casting, out)
    inputs, output = _parse(operands[0], [a.ndim for a in arrays])
    result = contract("einsum", list(map(Term, arrays, inputs)), output)
    return result if out is None and output else deliver_exactly("einsum", result, out)


def _in_one_dtype(arrays: list[Array], dtype: Any, casting: Any, out: Any) -> list[Array]:
    if dtype is None:
        wanted = promote(*{a.dtype for a in (*arrays, out) if isinstance(a, Array)})
    else:
        wanted = as_dtype(dtype)
        for a in arrays:
            if not np.can_cast(host_dtype(a.dtype), host_dtype(wanted), casting):
                raise TypeError(f"einsum: cannot cast {a.dtype} to {wanted} by rule {casting!r}")
    return [a.astype(wanted, copy=False) for a in arrays]


def _from_interleaved(operands: Sequence[Any]) -> tuple[Any, ...]:
    def letter(label: Any) -> str:
        if label is ...:
            return "..."
        if not 0 <= operator.index(label) < len(_LETTERS):
            raise ValueError(f"einsum: subscript {label} is not within the range [0, 52)")
        return _LETTERS[operator.index(label)]

    text = ",".join("".join(map(letter, labels)) for labels in operands[1::2])
    if len(operands) % 2:
        text += "->" + "".join(map(letter, operands[-1]))
    return text, *operands[:-1:2]


def _parse(text: str, ranks: list[int]) -> tuple[list[Labels], Labels]:
    """The labels of each operand and of the result. Those of an ellipsis count back from -1."""
    left, arrow, right = text.replace(" ", "").partition("->")
    subscripts = left.split(",")
    if len(subscripts) != len(ranks):
        raise ValueError(f"einsum: {text!r} names {len(subscripts)} operands, not {len(ranks)}")
    spans = [rank - len(x.replace("...", "")) for x, rank in zip(subscripts, ranks, strict=True)]
    inputs = list(map(_labels, subscripts, spans))
    for subscript, labels, rank in zip(subscripts, inputs, ranks, strict=True):
        if len(labels) != rank:
            raise ValueError(f"einsum: {subscript!r} does not fit an operand of {rank} dimensions")
    if not arrow:
        once = [letter for letter, n in Counter(left).items() if n == 1 and letter in _LETTERS]
        right = "..." + "".join(sorted(once))
    if max(spans) and "..." not in right:
        raise ValueError(f"einsum: the output of {text!r} needs '...' for the broadcast axes")
    output = _labels(right, max(spans))
    for label in output:
        if output.count(label) > 1:
            raise ValueError(f"einsum: output subscript {label!r} appears multiple times")
        if not any(label in labels for labels in inputs):
            raise ValueError(f"einsum: output subscript {label!r} never appears in an input")
    return inputs, output


def _labels(subscript: str, span: int) -> Labels:
    match = _SUBSCRIPT.fullmatch(subscript)
    if not match:
        raise ValueError(f"einsum: {subscript!r} may hold only letters and one '...'")
    before, ellipsis, after = match.groups()
    return (*before, *(range(-span, 0) if ellipsis else ()), *after)

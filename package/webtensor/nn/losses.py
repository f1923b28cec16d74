"""Loss functions, with torch's definitions. Each computes in at least 32 bits."""

import operator
from math import prod
from typing import Any, Literal, TypeAlias

from webtensor.api.arguments import as_array
from webtensor.api.array import Array, value_of, wrap
from webtensor.api.creation import arange
from webtensor.api.elementwise import exp, log, log1p, logaddexp, maximum
from webtensor.api.operands import as_arrays, ensure
from webtensor.api.selecting import where
from webtensor.graph.dtypes import INT32, INT64, DType
from webtensor.graph.node import apply
from webtensor.graph.surprise import Surprise
from webtensor.graph.view import broadcasts_to
from webtensor.nn.activations import log_softmax
from webtensor.nn.operands import floats, positions, whole, within

Reduction: TypeAlias = Literal["mean", "sum", "none"]

_IGNORED = -100


def one_hot(labels: Any, num_classes: int = -1) -> Array:
    """int64 ones at the labels, along a new last axis. Without `num_classes`, they are read."""
    x = as_array(labels)
    if whole("one_hot", "num_classes", num_classes, -1) == -1:
        if not x.size:
            raise ValueError("one_hot: there are no labels to count classes from; give num_classes")
        num_classes = max(int(x.max()), 0) + 1
    x = positions("one_hot", "labels", x, num_classes)
    return (x[..., None] == arange(num_classes, device=x.device)).astype(INT64)


def cross_entropy(
    input: Any,
    target: Any,
    weight: Any = None,
    *,
    ignore_index: int = _IGNORED,
    reduction: Reduction = "mean",
    label_smoothing: float = 0.0,
) -> Array:
    """The loss of logits, whose classes are on axis 1, or on their only axis.

    `target` has integer labels, without that axis, or probabilities, with it. `weight` has a
    factor for each class.
    """
    name = "cross_entropy"
    smoothing = within(name, "label_smoothing", label_smoothing, 1)
    dtype, logits, target, weight, axis = _classified(name, input, target, weight, reduction)
    scores = log_softmax(logits, axis)
    if target.shape != logits.shape:
        labels = _labels(name, target, scores, ignore_index)
        if weight is None and not smoothing:
            terms = wrap(apply(Surprise(axis), *map(value_of, (logits, scores, labels))))
        else:
            costs = -_weighted(scores, weight)
            terms = _picked(costs, labels, scores)
            if smoothing:
                spread = where(labels >= 0, costs, 0) * (smoothing / scores.shape[axis])
                terms = (1 - smoothing) * terms + spread
        return _over_labels(terms, labels, weight, scores, reduction).astype(dtype, copy=False)
    if ignore_index != _IGNORED:
        raise ValueError(f"{name}: ignore_index is for labels, but the target has probabilities")
    shares = floats(name, target)[1][0].astype(scores.dtype, copy=False)
    if smoothing:
        shares = shares * (1 - smoothing) + smoothing / scores.shape[axis]
    terms = -(shares * _weighted(scores, weight))
    loss: Array = terms.sum(axis if reduction == "none" else None)
    if reduction == "mean":
        loss = loss / (scores.size // scores.shape[axis])
    return loss.astype(dtype, copy=False)


def nll_loss(
    input: Any,
    target: Any,
    weight: Any = None,
    *,
    ignore_index: int = _IGNORED,
    reduction: Reduction = "mean",
) -> Array:
    """`cross_entropy` of integer labels, for an input that holds log-probabilities already."""
    dtype, scores, labels, weight, _ = _classified("nll_loss", input, target, weight, reduction)
    labels = _labels("nll_loss", labels, scores, ignore_index)
    terms = _picked(-_weighted(scores, weight), labels, scores)
    return _over_labels(terms, labels, weight, scores, reduction).astype(dtype, copy=False)


def mse_loss(input: Any, target: Any, *, reduction: Reduction = "mean") -> Array:
    """The squared difference."""
    dtype, (x, y) = _paired("mse_loss", reduction, input, target=target)
    return _reduced((x - y) ** 2, reduction, dtype)


def l1_loss(input: Any, target: Any, *, reduction: Reduction = "mean") -> Array:
    """The absolute difference."""
    dtype, (x, y) = _paired("l1_loss", reduction, input, target=target)
    return _reduced(abs(x - y), reduction, dtype)


def huber_loss(input: Any, target: Any, reduction: Reduction = "mean", delta: float = 1.0) -> Array:
    """Half the squared difference up to `delta`, and a straight line from there."""
    if not (delta := within("huber_loss", "delta", delta)):
        raise ValueError("huber_loss: delta must be above 0")
    dtype, (x, y) = _paired("huber_loss", reduction, input, target=target)
    error = x - y
    distance = abs(error)
    losses = where(distance < delta, 0.5 * error * error, delta * (distance - 0.5 * delta))
    return _reduced(losses, reduction, dtype)


def binary_cross_entropy(
    input: Any, target: Any, weight: Any = None, *, reduction: Reduction = "mean"
) -> Array:
    """The loss of probabilities. Their logarithms stop at -100, so it is always finite."""
    name = "binary_cross_entropy"
    dtype, (p, y, weight) = _paired(name, reduction, input, target=target, weight=weight)
    error = ValueError(f"{name}: the input must be from 0 to 1; for logits, use {name}_with_logits")
    p = ensure(p, lambda p: (p >= 0) & (p <= 1), error)
    # At 0 and 1 a steep line stands in for the logarithm, so the gradient is finite but not zero.
    yes = where(p > 0, maximum(log(where(p > 0, p, 1)), -100), 1e12 * p - 100)
    no = where(p < 1, log1p(-where(p < 1, p, 0)), 1e12 * (1 - p) - 100)
    return _reduced(_weighted(-(y * yes + (1 - y) * no), weight), reduction, dtype)


def binary_cross_entropy_with_logits(
    input: Any,
    target: Any,
    weight: Any = None,
    *,
    reduction: Reduction = "mean",
    pos_weight: Any = None,
) -> Array:
    """`binary_cross_entropy` of `sigmoid(input)`, but accurate for logits of any size."""
    others = {"target": target, "weight": weight, "pos_weight": pos_weight}
    dtype, (x, y, weight, pos_weight) = _paired(
        "binary_cross_entropy_with_logits", reduction, input, **others
    )
    losses = _weighted(y, pos_weight) * logaddexp(-x, 0) + (1 - y) * logaddexp(x, 0)
    return _reduced(_weighted(losses, weight), reduction, dtype)


def kl_div(
    input: Any,
    target: Any,
    *,
    reduction: Reduction | Literal["batchmean"] = "mean",
    log_target: bool = False,
) -> Array:
    """target * (log(target) - input), for an input of log-probabilities.

    "batchmean" divides the sum by the length of axis 0, which gives the divergence proper.
    """
    plain = "sum" if reduction == "batchmean" else reduction
    dtype, (x, y) = _paired("kl_div", plain, input, target=target)
    share, logarithm = (exp(y), y) if log_target else (y, log(where(y == 0, 1, y)))
    losses = share * where(share == 0, 0, logarithm - x)
    if reduction == "batchmean":
        return (losses.sum() / prod(x.shape[:1])).astype(dtype, copy=False)
    return _reduced(losses, plain, dtype)


def _classified(
    name: str, input: Any, target: Any, weight: Any, reduction: str
) -> tuple[DType, Array, Array, Array | None, int]:
    """The result's dtype, the scores, the target, weights that broadcast, and the classes' axis."""
    _check_reduction(name, reduction)
    input, target = as_arrays(input, target)
    dtype, (x,) = floats(name, input)
    axis = _class_axis(x)
    if not x.ndim or not x.shape[axis]:
        raise ValueError(f"{name}: an input of shape {x.shape} has no classes")
    if weight is not None:
        weight = as_arrays(weight, x)[0]
        if weight.shape != (x.shape[axis],):
            raise ValueError(
                f"{name}: weight has shape {weight.shape}, but there are {x.shape[axis]} classes"
            )
        weight = _along(floats(name, weight)[1][0].astype(x.dtype, copy=False), x)
    return dtype, x, target, weight, axis


def _labels(name: str, labels: Array, scores: Array, ignore_index: int) -> Array:
    """As int32, negative for those to ignore, and an axis of length 1 for the classes."""
    axis, ignored = _class_axis(scores), operator.index(ignore_index)
    before, classes, after = scores.shape[:axis], scores.shape[axis], scores.shape[axis + 1 :]
    if labels.shape != before + after:
        raise ValueError(
            f"{name}: an input of shape {scores.shape} has its classes on axis {axis}, so the "
            f"labels must have shape {before + after}, not {labels.shape}"
        )
    labels = positions(name, "labels", labels, classes, ignored).reshape(*before, 1, *after)
    narrow = labels.astype(INT32)
    return narrow if -(2**31) <= ignored < 0 else where(labels == ignored, -1, narrow)


def _picked(values: Array, labels: Array, scores: Array) -> Array:
    """The values at the labels, and zeros. Unlike indexing, a mask needs no scatter backwards."""
    classes = arange(scores.shape[_class_axis(scores)], dtype=INT32, device="auto")
    return where(labels == _along(classes, scores), values, 0)


def _over_labels(
    terms: Array, labels: Array, weight: Array | None, scores: Array, reduction: Reduction
) -> Array:
    """The mean is over the labels that are not ignored, by their weights."""
    if reduction != "mean":
        return terms.sum(_class_axis(scores) if reduction == "none" else None)
    shares = (
        (labels >= 0).astype(terms.dtype) if weight is None else _picked(weight, labels, scores)
    )
    # The reciprocal fuses into the count's kernel, and serves the backward pass too.
    return terms.sum() * (1 / shares.sum())


def _class_axis(scores: Array) -> int:
    return min(scores.ndim - 1, 1)


def _along(values: Array, scores: Array) -> Array:
    """A value for each class, which broadcasts against the scores."""
    return values.reshape(-1, *(1,) * (scores.ndim - 2))


def _weighted(x: Array, weight: Array | None) -> Array:
    return x if weight is None else x * weight


def _paired(name: str, reduction: str, input: Any, **others: Any) -> tuple[DType, list[Any]]:
    """`floats`. The input may not be broadcast: (n, 1) against (n,) would compare all pairs."""
    _check_reduction(name, reduction)
    dtype, (x, *rest) = floats(name, input, *others.values())
    for what, other in zip(others, rest, strict=True):
        if other is not None and not broadcasts_to(other.shape, x.shape):
            raise ValueError(
                f"{name}: a {what} of shape {other.shape} does not fit an input of shape {x.shape}"
            )
    return dtype, [x, *rest]


def _check_reduction(name: str, reduction: str) -> None:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"{name}: reduction must be 'mean', 'sum' or 'none', not {reduction!r}")


def _reduced(losses: Array, reduction: Reduction, dtype: DType) -> Array:
    if reduction != "none":
        losses = losses.mean() if reduction == "mean" else losses.sum()
    return losses.astype(dtype, copy=False)

"""Convolution and pooling, with torch's layouts and arguments."""

import operator
from collections.abc import Sequence
from math import prod
from typing import Any, Literal, TypeAlias

from webtensor.api.arguments import as_node, as_nodes
from webtensor.api.array import Array, wrap
from webtensor.api.operands import inexact
from webtensor.graph import conv2d as recording
from webtensor.graph.dtypes import promote, widened
from webtensor.graph.elementwise import cast
from webtensor.graph.movement import reshaped
from webtensor.graph.node import Node, apply
from webtensor.graph.pooling import Pool
from webtensor.graph.sliding import Slide, Window

__all__ = ["avg_pool1d", "avg_pool2d", "conv1d", "conv2d", "max_pool1d", "max_pool2d"]

#: One number for all spatial axes, or one for each.
Sizes: TypeAlias = int | Sequence[int]
Padding: TypeAlias = Sizes | Literal["same", "valid"]

#: Kernels compute coordinates in 32 bits, a few strides past the edge.
_LARGEST_SIZE = 1 << 27
#: The kernel for the input gradient multiplies two remainders by the stride.
_LARGEST_STRIDE = 1 << 16
#: A sequence is an image of one row.
_ONE_ROW = Slide(length=1, stops=1, taps=1, stride=1, dilation=1, padding=0)


def conv1d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Array:
    """`conv2d` for `x` of ([batch,] channels, length), and a `weight` of three axes."""
    return _convolved("conv1d", 1, x, weight, bias, stride, padding, dilation, groups)


def conv2d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Array:
    """Slides filters, unflipped, over `x` of ([batch,] channels, height, width).

    `weight` is (out_channels, channels / groups, height, width), and `bias` is (out_channels,).
    `padding` counts the zeros on each side, or is "valid" for none, or "same" to keep the size.
    """
    return _convolved("conv2d", 2, x, weight, bias, stride, padding, dilation, groups)


def max_pool1d(
    x: Any, kernel_size: Sizes, stride: Sizes | None = None, padding: Sizes = 0
) -> Array:
    """`max_pool2d` for `x` of ([batch,] channels, length)."""
    return _pooled("max_pool1d", 1, x, kernel_size, stride, padding)


def max_pool2d(
    x: Any, kernel_size: Sizes, stride: Sizes | None = None, padding: Sizes = 0
) -> Array:
    """The maximum of each window of `x`, which is ([batch,] channels, height, width).

    `stride` defaults to `kernel_size`. NaN wins and padding never does. The gradient goes to the
    first of equal maxima.
    """
    return _pooled("max_pool2d", 2, x, kernel_size, stride, padding)


def avg_pool1d(
    x: Any, kernel_size: Sizes, stride: Sizes | None = None, padding: Sizes = 0
) -> Array:
    """`avg_pool2d` for `x` of ([batch,] channels, length)."""
    return _pooled("avg_pool1d", 1, x, kernel_size, stride, padding)


def avg_pool2d(
    x: Any, kernel_size: Sizes, stride: Sizes | None = None, padding: Sizes = 0
) -> Array:
    """The mean of each window of `x`, which is ([batch,] channels, height, width).

    `stride` defaults to `kernel_size`. Padding counts as zeros.
    """
    return _pooled("avg_pool2d", 2, x, kernel_size, stride, padding)


def _convolved(
    name: str,
    rank: int,
    x: Any,
    weight: Any,
    bias: Any,
    stride: Sizes,
    padding: Padding,
    dilation: Sizes,
    groups: int,
) -> Array:
    nodes = as_nodes((x, weight) if bias is None else (x, weight, bias))
    _check_input(name, rank, *nodes)
    dtype = inexact(promote(*(node.dtype for node in nodes)))
    # Widened here, so that a 16-bit result is rounded once, after the bias.
    images, filters, *offsets = (cast(node, widened(dtype)) for node in nodes)
    groups = _size(name, "groups", groups, least=1)
    _check_filters(name, rank, images, filters, groups)
    if offsets and offsets[0].shape != filters.shape[:1]:
        raise ValueError(
            f"{name}: bias must have shape {filters.shape[:1]}, one for each output channel, "
            f"not {offsets[0].shape}"
        )
    strides = _sizes(name, "stride", stride, rank, least=1)
    if max(strides) > _LARGEST_STRIDE:
        raise ValueError(f"{name}: stride must be from 1 to 2**16, not {max(strides)}")
    dilations = _sizes(name, "dilation", dilation, rank, least=1)
    taps = filters.shape[2:]
    if not isinstance(padding, str):
        margins = [2 * each for each in _sizes(name, "padding", padding, rank, least=0)]
    elif padding not in ("same", "valid"):
        raise ValueError(f"{name}: padding must be integers, 'same' or 'valid', not {padding!r}")
    elif padding == "same" and max(strides) > 1:
        raise ValueError(f"{name}: padding='same' needs a stride of 1, not {stride}")
    else:
        margins = [(n - 1) * d * (padding == "same") for n, d in zip(taps, dilations, strict=True)]
    window = _window(name, images.shape[-rank:], taps, strides, dilations, margins)
    result = recording.conv2d(_as_images(images, rank), _as_images(filters, rank), window, groups)
    if offsets:
        result += reshaped(offsets[0], (filters.shape[0], 1, 1))
    return _like(images, rank, cast(result, dtype))


def _pooled(
    name: str, rank: int, x: Any, kernel_size: Sizes, stride: Sizes | None, padding: Sizes
) -> Array:
    node = as_node(x)
    _check_input(name, rank, node)
    taps = _sizes(name, "kernel_size", kernel_size, rank, least=1)
    strides = taps if stride is None else _sizes(name, "stride", stride, rank, least=1)
    margins = [2 * each for each in _sizes(name, "padding", padding, rank, least=0)]
    if any(map(operator.gt, margins, taps)):
        raise ValueError(
            f"{name}: padding {padding} is more than half of kernel_size {kernel_size}"
        )
    window = _window(name, node.shape[-rank:], taps, strides, [1] * rank, margins)
    images = _as_images(node, rank)
    if name.startswith("max"):
        return _like(node, rank, apply(Pool(window, "max"), images))
    dtype = inexact(node.dtype)
    total = apply(Pool(window, "sum"), cast(images, widened(dtype)))
    return _like(node, rank, cast(total / prod(taps), dtype))


def _check_input(name: str, rank: int, x: Node, *others: Node) -> None:
    if x.ndim not in (rank + 1, rank + 2):
        axes = "channels, height, width" if rank == 2 else "channels, length"
        raise ValueError(f"{name}: x must have shape (batch, {axes}) or ({axes}), not {x.shape}")
    if 0 in x.shape[-rank:]:
        raise ValueError(f"{name}: x of shape {x.shape} has an empty spatial axis")
    for node in (x, *others):
        if node.dtype.kind == "c":
            raise TypeError(f"{name}: expected real numbers, got {node.dtype}")


def _check_filters(name: str, rank: int, x: Node, weight: Node, groups: int) -> None:
    if weight.ndim != rank + 2 or 0 in weight.shape[2:]:
        raise ValueError(
            f"{name}: weight must have shape (out_channels, channels / groups, "
            f"{'height, width' if rank == 2 else 'length'}) with a kernel that is not empty, "
            f"not {weight.shape}"
        )
    if weight.shape[0] % groups:
        raise ValueError(
            f"{name}: groups={groups} does not divide the {weight.shape[0]} output channels "
            f"of a weight of shape {weight.shape}"
        )
    if x.shape[-rank - 1] != weight.shape[1] * groups:
        raise ValueError(
            f"{name}: x of shape {x.shape} has {x.shape[-rank - 1]} channels, but a weight of "
            f"shape {weight.shape} with groups={groups} expects {weight.shape[1] * groups}"
        )


def _size(name: str, argument: str, value: Any, least: int) -> int:
    try:
        size = operator.index(value)
    except TypeError:
        raise TypeError(f"{name}: {argument} takes integers, not {value!r}") from None
    if not least <= size <= _LARGEST_SIZE:
        raise ValueError(f"{name}: {argument} must be from {least} to 2**27, not {size}")
    return size


def _sizes(name: str, argument: str, value: Any, rank: int, least: int) -> list[int]:
    values = list(value) if isinstance(value, tuple | list) else [value]
    if len(values) not in (1, rank):
        raise ValueError(
            f"{name}: {argument} must be one integer{' or two' * (rank == 2)}, not {value!r}"
        )
    return [_size(name, argument, each, least) for each in values] * (rank // len(values))


def _window(name: str, *axes: Sequence[int]) -> Window:
    """A margin is the padding of both sides. If it is odd, the far side gets more."""
    slides = [_ONE_ROW]
    for length, taps, stride, dilation, margin in zip(*axes, strict=True):
        reach = (taps - 1) * dilation + 1
        if reach > length + margin:
            raise ValueError(
                f"{name}: the kernel spans {reach} elements, but an input of size "
                f"{tuple(axes[0])} has only {length + margin} along that axis, with its padding"
            )
        stops = (length + margin - reach) // stride + 1
        slides.append(Slide(length, stops, taps, stride, dilation, margin // 2))
    return Window(*slides[-2:])


def _as_images(x: Node, rank: int) -> Node:
    samples, channels = (1, *x.shape[:-rank])[-2:]
    return reshaped(x, (samples, channels, *(1, *x.shape[-rank:])[-2:]))


def _like(x: Node, rank: int, images: Node) -> Array:
    """Without the axes that `_as_images` added to `x`."""
    return wrap(reshaped(images, (*x.shape[: -rank - 1], images.shape[1], *images.shape[-rank:])))

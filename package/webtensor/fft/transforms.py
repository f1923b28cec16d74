"""The transforms. Results have single precision, unless the input is float64 or complex128."""

import math
import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from webtensor.api.arguments import as_node, finish
from webtensor.api.array import Array
from webtensor.graph import functions
from webtensor.graph.dtypes import COMPLEX64, FLOAT32
from webtensor.graph.elementwise import cast
from webtensor.graph.fourier import Fft
from webtensor.graph.movement import concatenate, constant, strided
from webtensor.graph.node import Node, apply
from webtensor.graph.view import Shape, contiguous

Ints: TypeAlias = Sequence[int] | None
Norm: TypeAlias = str | None
Out: TypeAlias = Array | None


def fft(a: Any, n: int | None = None, axis: int = -1, norm: Norm = None, out: Out = None) -> Array:
    """The transform of `n` points along an axis, which is cut or padded with zeros to fit.

    `norm` says which direction divides by `n`: "backward" (the default), "forward", or "ortho"
    for its square root in both.
    """
    return finish("fft", _along("fft", as_node(a), n, axis, norm), out)


def ifft(a: Any, n: int | None = None, axis: int = -1, norm: Norm = None, out: Out = None) -> Array:
    """The inverse of `fft`."""
    return finish("ifft", _along("ifft", as_node(a), n, axis, norm, inverse=True), out)


def rfft(a: Any, n: int | None = None, axis: int = -1, norm: Norm = None, out: Out = None) -> Array:
    """The first `n // 2 + 1` terms of the transform of real input. The others mirror them."""
    return finish("rfft", _along("rfft", as_node(a), n, axis, norm, real=True), out)


def irfft(
    a: Any, n: int | None = None, axis: int = -1, norm: Norm = None, out: Out = None
) -> Array:
    """The inverse of `rfft`. The result has `n` points, an even number by default."""
    result = _along("irfft", as_node(a), n, axis, norm, inverse=True, real=True)
    return finish("irfft", result, out)


def hfft(a: Any, n: int | None = None, axis: int = -1, norm: Norm = None, out: Out = None) -> Array:
    """The real spectrum of a Hermitian signal, from the first half of the signal."""
    x = _conjugate(as_node(a))
    result = _along("hfft", x, n, axis, _opposite(norm), inverse=True, real=True)
    return finish("hfft", result, out)


def ihfft(
    a: Any, n: int | None = None, axis: int = -1, norm: Norm = None, out: Out = None
) -> Array:
    """The inverse of `hfft`."""
    result = _along("ihfft", as_node(a), n, axis, _opposite(norm), real=True)
    return finish("ihfft", _conjugate(result), out)


def fftn(a: Any, s: Ints = None, axes: Ints = None, norm: Norm = None, out: Out = None) -> Array:
    """`fft` along each of `axes`, with the lengths `s`. A length of -1 is the input's."""
    return _over("fftn", a, s, axes, norm, out)


def ifftn(a: Any, s: Ints = None, axes: Ints = None, norm: Norm = None, out: Out = None) -> Array:
    """The inverse of `fftn`."""
    return _over("ifftn", a, s, axes, norm, out, inverse=True)


def rfftn(a: Any, s: Ints = None, axes: Ints = None, norm: Norm = None, out: Out = None) -> Array:
    """`fftn` of real input, with half of the terms along the last of `axes`."""
    return _over("rfftn", a, s, axes, norm, out, real=True)


def irfftn(a: Any, s: Ints = None, axes: Ints = None, norm: Norm = None, out: Out = None) -> Array:
    """The inverse of `rfftn`."""
    return _over("irfftn", a, s, axes, norm, out, inverse=True, real=True)


def fft2(
    a: Any, s: Ints = None, axes: Ints = (-2, -1), norm: Norm = None, out: Out = None
) -> Array:
    """`fftn` along the last two axes."""
    return _over("fft2", a, s, axes, norm, out)


def ifft2(
    a: Any, s: Ints = None, axes: Ints = (-2, -1), norm: Norm = None, out: Out = None
) -> Array:
    """The inverse of `fft2`."""
    return _over("ifft2", a, s, axes, norm, out, inverse=True)


def rfft2(
    a: Any, s: Ints = None, axes: Ints = (-2, -1), norm: Norm = None, out: Out = None
) -> Array:
    """`rfftn` along the last two axes."""
    return _over("rfft2", a, s, axes, norm, out, real=True)


def irfft2(
    a: Any, s: Ints = None, axes: Ints = (-2, -1), norm: Norm = None, out: Out = None
) -> Array:
    """The inverse of `rfft2`."""
    return _over("irfft2", a, s, axes, norm, out, inverse=True, real=True)


def _over(
    name: str,
    a: Any,
    s: Ints,
    axes: Ints,
    norm: Norm,
    out: Out,
    *,
    inverse: bool = False,
    real: bool = False,
) -> Array:
    x = as_node(a)
    if axes is None:
        axes = range(-(x.ndim if s is None else len(s)), 0)
    axes = [normalize_axis_index(axis, x.ndim, name) for axis in axes]
    if s is not None and len(s) != len(axes):
        raise ValueError(f"{name}: shape {tuple(s)} and axes {tuple(axes)} have different lengths")
    if real and not axes:
        raise IndexError(f"{name}: needs at least one axis")
    lengths: list[int | None] = [x.shape[axis] for axis in axes]
    if s is not None:
        lengths = [own if n == -1 else n for n, own in zip(s, lengths, strict=True)]
    elif real and inverse:
        lengths[-1] = None
    steps = range(len(axes))
    for i in steps if real and inverse else reversed(steps):
        x = _along(
            name, x, lengths[i], axes[i], norm, inverse=inverse, real=real and i == steps[-1]
        )
    return finish(name, x, out)


def _along(
    name: str,
    x: Node,
    n: int | None,
    axis: int,
    norm: Norm,
    *,
    inverse: bool = False,
    real: bool = False,
) -> Node:
    axis = normalize_axis_index(axis, x.ndim, name)
    given, from_half, from_real = x.shape[axis], real and inverse, real and not inverse
    n = operator.index(n) if n is not None else 2 * (given - 1) if from_half else given
    if n < 1:
        raise ValueError(f"{name}: Invalid number of FFT data points ({n}) specified.")
    if from_real and x.dtype.kind == "c":
        raise TypeError(f"{name}: the input must be real, not {x.dtype}")
    scale = _scale(name, norm, n, inverse)

    precision = x.dtype if x.dtype.kind in "fc" and x.dtype.itemsize > 4 else FLOAT32
    x = cast(x, precision if from_real else np.promote_types(precision, COMPLEX64))
    used = n // 2 + 1 if from_half else n
    if given > used:
        x = strided(x, contiguous(x.shape).part(axis, 0, used))
    elif given < used and (from_half or not given):
        zeros = constant(_resized(x.shape, axis, used - given), np.zeros((), x.dtype), x.device)
        x = concatenate([x, zeros], axis) if given else zeros
    return apply(Fft(axis, n, inverse, real, scale), x)


def _scale(name: str, norm: Norm, n: int, inverse: bool) -> float:
    if norm == "ortho":
        return 1 / math.sqrt(n)
    if norm not in (None, "backward", "forward"):
        raise ValueError(
            f'{name}: Invalid norm value {norm}; should be "backward", "ortho" or "forward".'
        )
    return 1.0 if inverse == (norm == "forward") else 1 / n


def _opposite(norm: Norm) -> Norm:
    return {None: "forward", "backward": "forward", "forward": "backward"}.get(norm, norm)


def _conjugate(x: Node) -> Node:
    return apply(functions.conj, x) if x.dtype.kind == "c" else x


def _resized(shape: Shape, axis: int, length: int) -> Shape:
    return (*shape[:axis], length, *shape[axis + 1 :])

"""The discrete Fourier transform along one axis."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import prod

import numpy as np

from webtensor.graph import functions
from webtensor.graph.dtypes import COMPLEX64, FLOAT32, DType, HostArray
from webtensor.graph.elementwise import cast, where
from webtensor.graph.movement import Concatenate, filled, iota, reshaped, strided, update
from webtensor.graph.node import Node, apply
from webtensor.graph.primitive import Composite, Primitive, Pullbacks, Tangents
from webtensor.graph.view import Shape, View, contiguous


@dataclass(frozen=True)
class Fft(Composite):
    """`scale` times the transform of `length` points. A shorter operand is continued with zeros.

    A `real` transform keeps only the first half of its spectrum, whose second half mirrors it.
    The inverse of one takes that whole half. Every other operand is complex.
    """

    axis: int
    length: int
    inverse: bool = False
    real: bool = False
    scale: float = 1.0

    name = "fft"

    @property
    def outputs(self) -> int:
        return self.length // 2 + 1 if self.real and not self.inverse else self.length

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        (x,) = operands
        shape = (*x.shape[: self.axis], self.outputs, *x.shape[self.axis + 1 :])
        if self.real and self.inverse:
            return shape, np.finfo(x.dtype).dtype
        return shape, np.promote_types(x.dtype, COMPLEX64)

    def numpy(self, *operands: HostArray) -> HostArray:
        result: HostArray
        if self.inverse:
            backward = np.fft.irfft if self.real else np.fft.ifft
            result = backward(operands[0], self.length, self.axis, norm="forward")
        else:
            result = (np.fft.rfft if self.real else np.fft.fft)(operands[0], self.length, self.axis)
        if self.scale != 1:
            # A complex product would spread an infinity into the other part as NaN.
            for part in (result.real, result.imag) if result.dtype.kind == "c" else (result,):
                part *= self.scale
        return result

    def decompose(self, *operands: Node) -> Node:
        """Bluestein's method, in complex64: a convolution with a chirp, at a convenient length."""
        (x,), axis = operands, self.axis
        x = self._whole_spectrum(x) if self.real and self.inverse else cast(x, COMPLEX64)
        size = _convenient(2 * self.length - 1)
        chirp = apply(Chirp(self.length, size, self.inverse))

        def times(values: Node, factors: Node) -> Node:
            along = contiguous((values.shape[axis],) + (1,) * (values.ndim - axis - 1))
            return apply(functions.multiply, values, strided(factors, along))

        response = apply(Fft(0, size, scale=self.scale / size), apply(functions.conj, chirp))
        spectrum = times(apply(Fft(axis, size), times(x, chirp)), response)
        convolved = apply(Fft(axis, size, inverse=True), spectrum)
        result = times(strided(convolved, self._part(convolved, 0, self.outputs)), chirp)
        if not self.real:
            return result
        return cast(result, FLOAT32) if self.inverse else self._with_real_ends(result)

    def work(self, result: Shape, *operands: Shape) -> int:
        return prod(result) * self.length.bit_length()

    def pushforward(self, tangents: Tangents, result: Node, *operands: Node) -> Node | None:
        return apply(self, *filled(tangents, operands))

    def pullbacks(self, result: Node, *operands: Node) -> Pullbacks:
        return [partial(self._transposed, operands[0].shape[self.axis])]

    def batched(self, mapped: Sequence[bool], *operands: Node) -> Node:
        return apply(replace(self, axis=self.axis + 1), *operands)

    def _transposed(self, given: int, g: Node) -> Node:
        """The transform's matrix is symmetric. The operand had `given` points."""
        if not (self.real and self.inverse):
            whole = apply(replace(self, real=False), g)
            return strided(whole, self._part(whole, 0, given))
        half = functions.conj(apply(replace(self, inverse=False), g))
        # Each term stood for its mirror image too, unless it is its own.
        k = reshaped(iota(given, g.device), (given,) + (1,) * (g.ndim - self.axis - 1))
        return where((k > 0) & (k < (self.length + 1) // 2), half + half, half)

    def _whole_spectrum(self, half: Node) -> Node:
        missing = self.length - half.shape[self.axis]
        mirrored = apply(functions.conj, strided(half, self._part(half, missing, missing, -1)))
        return self._with_real_ends(Concatenate(self.axis).decompose(half, mirrored))

    def _with_real_ends(self, spectrum: Node) -> Node:
        """Drops the imaginary parts of the terms that are their own mirror images."""
        ends = self._part(spectrum, 0, 2 - self.length % 2, self.length // 2)
        return update(spectrum, ends, cast(cast(strided(spectrum, ends), FLOAT32), COMPLEX64))

    def _part(self, x: Node, start: int, count: int, step: int = 1) -> View:
        return contiguous(x.shape).part(self.axis, start, count, step)


@dataclass(frozen=True)
class Chirp(Primitive):
    """exp(-i pi k^2 / length) for |k| < length, and otherwise 0, around a circle of `size` points.

    The `inverse` is its conjugate.
    """

    length: int
    size: int
    inverse: bool

    name = "chirp"

    def infer(self, *operands: Node) -> tuple[Shape, DType]:
        return (self.size,), COMPLEX64

    def numpy(self, *operands: HostArray) -> HostArray:
        k = np.arange(self.size, dtype=np.int64)
        k = np.minimum(k, self.size - k)
        angles = (k * k % (2 * self.length)) * (np.pi / self.length)
        values = np.exp((1j if self.inverse else -1j) * angles)
        return np.where(k < self.length, values, 0).astype(COMPLEX64)


def _convenient(least: int) -> int:
    """A length of at least this, from few enough kinds that they share kernels."""
    return min(odd << ((least - 1) // odd).bit_length() for odd in (1, 3, 5))

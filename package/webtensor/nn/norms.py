"""Layers that normalise."""

from collections.abc import Sequence
from math import prod
from typing import Any

from webtensor.api.array import Array
from webtensor.api.creation import zeros
from webtensor.api.operands import as_arrays, working
from webtensor.graph.dtypes import FLOAT32, INT64, as_dtype
from webtensor.graph.view import Shape
from webtensor.nn.module import Module
from webtensor.nn.normalisation import layer_norm, rescaled, rms_norm
from webtensor.nn.operands import floats, lengths, whole, within
from webtensor.nn.parameters import filled
from webtensor.transforms import stop_gradient


class LayerNorm(Module):
    """`layer_norm` over the last axes, which must have `normalized_shape`."""

    _settings = ("normalized_shape", "eps", "elementwise_affine")

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: str | None = None,
        dtype: Any = None,
    ) -> None:
        self.normalized_shape = shape = lengths("LayerNorm", "normalized_shape", normalized_shape)
        self.eps, self.elementwise_affine = within("LayerNorm", "eps", eps), elementwise_affine
        self.weight = filled(shape, 1, device, dtype) if elementwise_affine else None
        self.bias = filled(shape, 0, device, dtype) if elementwise_affine and bias else None

    def forward(self, x: Any) -> Array:
        x, rows = _rows("LayerNorm", x, self.normalized_shape, self.weight)
        return layer_norm(rows, self.weight, self.bias, self.eps).reshape(x.shape)


class RMSNorm(Module):
    """`rms_norm` over the last axes, which must have `normalized_shape`."""

    _settings = ("normalized_shape", "eps", "elementwise_affine")

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: str | None = None,
        dtype: Any = None,
    ) -> None:
        self.normalized_shape = shape = lengths("RMSNorm", "normalized_shape", normalized_shape)
        self.eps = None if eps is None else within("RMSNorm", "eps", eps)
        self.elementwise_affine = elementwise_affine
        self.weight = filled(shape, 1, device, dtype) if elementwise_affine else None

    def forward(self, x: Any) -> Array:
        x, rows = _rows("RMSNorm", x, self.normalized_shape, self.weight)
        return rms_norm(rows, self.weight, self.eps).reshape(x.shape)


class BatchNorm(Module):
    """Normalises each channel, on axis 1, over all other axes.

    Training uses the batch's statistics, and moves the running ones towards them by `momentum`
    (None averages all batches). Evaluation uses the running ones.
    """

    _settings = ("num_features", "eps", "momentum", "affine", "track_running_stats")
    #: The numbers of axes that an input may have, if not just any from two.
    _ranks: tuple[int, ...] = ()

    running_mean: Array
    running_var: Array
    num_batches_tracked: Array

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: str | None = None,
        dtype: Any = None,
    ) -> None:
        name = type(self).__name__
        self.num_features = whole(name, "num_features", num_features)
        self.eps = within(name, "eps", eps)
        self.momentum = None if momentum is None else within(name, "momentum", momentum, 1)
        self.affine, self.track_running_stats = affine, track_running_stats
        shape = (self.num_features,)
        self.weight = filled(shape, 1, device, dtype) if affine else None
        self.bias = filled(shape, 0, device, dtype) if affine else None
        wide = FLOAT32 if dtype is None else working(as_dtype(dtype))
        statistics = {
            "running_mean": filled(shape, 0, device, wide),
            "running_var": filled(shape, 1, device, wide),
            "num_batches_tracked": zeros((), INT64, device=device),
        }
        for key, array in statistics.items():
            self.register_buffer(key, array if track_running_stats else None)

    def forward(self, x: Any) -> Array:
        dtype, (x, weight, bias) = floats(type(self).__name__, x, self.weight, self.bias)
        self._check(x)
        if self.training or self.running_mean is None:
            centred, variance = self._from_batch(x)
        else:
            centred, variance = x - _per_channel(self.running_mean, x), self.running_var
        variance, weight, bias = (_per_channel(each, x) for each in (variance, weight, bias))
        return rescaled(centred, variance, self.eps, weight, bias).astype(dtype, copy=False)

    def _check(self, x: Array) -> None:
        name = type(self).__name__
        if self._ranks and x.ndim not in self._ranks:
            ranks = " or ".join(map(str, self._ranks))
            raise ValueError(f"{name}: expected an input with {ranks} axes, got shape {x.shape}")
        if x.shape[1:2] != (self.num_features,):
            raise ValueError(
                f"{name}: expected {self.num_features} channels on axis 1, got shape {x.shape}"
            )

    def _from_batch(self, x: Array) -> tuple[Array, Array]:
        """The deviations from the mean, and the variance."""
        axes, count = (0, *range(2, x.ndim)), x.shape[0] * prod(x.shape[2:])
        if count == 1:
            raise ValueError(
                f"{type(self).__name__}: a batch of shape {x.shape} has one value for each "
                "channel, and so no variance; use a larger batch, or call eval()"
            )
        mean = x.mean(axes)
        centred = x - _per_channel(mean, x)
        variance = (centred * centred).mean(axes)
        if self.training and self.track_running_stats and count:
            self._track(stop_gradient(mean), stop_gradient(variance) * (count / (count - 1)))
        return centred, variance

    def _track(self, mean: Array, variance: Array) -> None:
        batches = self.num_batches_tracked
        batches[...] = batches + 1
        share = 1 / batches.astype(mean.dtype) if self.momentum is None else self.momentum
        for running, seen in ((self.running_mean, mean), (self.running_var, variance)):
            running[...] = (1 - share) * running + share * seen


class BatchNorm1d(BatchNorm):
    """`BatchNorm` of (batch, channels) or (batch, channels, length)."""

    _ranks = (2, 3)


class BatchNorm2d(BatchNorm):
    """`BatchNorm` of (batch, channels, height, width)."""

    _ranks = (4,)


def _per_channel(values: Array | None, x: Array) -> Any:
    return None if values is None else values.reshape(x.shape[1], *(1,) * (x.ndim - 2))


def _rows(name: str, x: Any, shape: Shape, weight: Array | None) -> tuple[Array, Array]:
    """The input, and what to normalise. With no weight to name the axes, they become one."""
    x = as_arrays(x)[0] if weight is None else as_arrays(x, weight)[0]
    if x.shape[-len(shape) :] != shape:
        raise ValueError(f"{name}: expected a shape that ends in {shape}, got {x.shape}")
    return x, x.reshape(*x.shape[: -len(shape)], prod(shape)) if weight is None else x

"""Convolution and pooling as modules."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, ClassVar, TypeAlias

from webtensor.api.array import Array
from webtensor.nn import convolutions, parameters
from webtensor.nn.module import Module
from webtensor.nn.operands import lengths, whole

Lengths: TypeAlias = int | Sequence[int]


class _Spatial(Module):
    _rank: ClassVar[int]
    _function: ClassVar[Callable[..., Array]]


class _Conv(_Spatial):
    _settings = (
        "in_channels", "out_channels", "kernel_size", "stride", "padding", "dilation", "groups",
    )  # fmt: skip

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Lengths,
        stride: Lengths = 1,
        padding: Lengths | str = 0,
        dilation: Lengths = 1,
        groups: int = 1,
        bias: bool = True,
        *,
        device: str | None = None,
        dtype: Any = None,
    ) -> None:
        name, rank = type(self).__name__, self._rank
        self.in_channels = whole(name, "in_channels", in_channels, 1)
        self.out_channels = whole(name, "out_channels", out_channels, 1)
        self.kernel_size = lengths(name, "kernel_size", kernel_size, rank)
        self.stride = lengths(name, "stride", stride, rank)
        if (named := isinstance(padding, str)) and padding not in ("same", "valid"):
            raise ValueError(
                f"{name}: padding must be integers, 'same' or 'valid', not {padding!r}"
            )
        self.padding = padding if named else lengths(name, "padding", padding, rank, 0)
        self.dilation = lengths(name, "dilation", dilation, rank)
        self.groups = whole(name, "groups", groups, 1)
        if self.in_channels % self.groups or self.out_channels % self.groups:
            raise ValueError(
                f"{name}: {groups} groups must divide both in_channels ({in_channels}) "
                f"and out_channels ({out_channels})"
            )
        shape = (self.out_channels, self.in_channels // self.groups, *self.kernel_size)
        fan_in = prod(shape[1:])
        self.weight = parameters.uniform(shape, fan_in, device, dtype)
        self.bias = parameters.uniform(shape[:1], fan_in, device, dtype) if bias else None

    def forward(self, x: Any) -> Array:
        settings = self.stride, self.padding, self.dilation, self.groups
        return type(self)._function(x, self.weight, self.bias, *settings)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, bias={self.bias is not None}"


class _Pool(_Spatial):
    _settings = ("kernel_size", "stride", "padding")

    def __init__(
        self, kernel_size: Lengths, stride: Lengths | None = None, padding: Lengths = 0
    ) -> None:
        name, rank = type(self).__name__, self._rank
        self.kernel_size = lengths(name, "kernel_size", kernel_size, rank)
        self.stride = self.kernel_size if stride is None else lengths(name, "stride", stride, rank)
        self.padding = lengths(name, "padding", padding, rank, 0)

    def forward(self, x: Any) -> Array:
        return type(self)._function(x, self.kernel_size, self.stride, self.padding)


class Conv1d(_Conv):
    """`conv1d` with a weight of shape (out_channels, in_channels / groups, kernel_size)."""

    _rank, _function = 1, convolutions.conv1d


class Conv2d(_Conv):
    """`conv2d` with a weight of shape (out_channels, in_channels / groups, *kernel_size)."""

    _rank, _function = 2, convolutions.conv2d


class MaxPool1d(_Pool):
    """`max_pool1d` as a module."""

    _rank, _function = 1, convolutions.max_pool1d


class MaxPool2d(_Pool):
    """`max_pool2d` as a module."""

    _rank, _function = 2, convolutions.max_pool2d


class AvgPool1d(_Pool):
    """`avg_pool1d` as a module."""

    _rank, _function = 1, convolutions.avg_pool1d


class AvgPool2d(_Pool):
    """`avg_pool2d` as a module."""

    _rank, _function = 2, convolutions.avg_pool2d

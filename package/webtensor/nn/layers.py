"""Linear and embedding layers, dropout, and activations as modules."""

from math import prod
from typing import Any, Literal

from numpy.lib.array_utils import normalize_axis_index

from webtensor.api import elementwise
from webtensor.api.arguments import as_array
from webtensor.api.array import Array
from webtensor.api.operands import as_arrays
from webtensor.api.selecting import where
from webtensor.nn import activations, parameters
from webtensor.nn.module import Module
from webtensor.nn.operands import floats, whole, within
from webtensor.nn.projections import looked_up, projected
from webtensor.transforms import stop_gradient


class Linear(Module):
    """x @ weight.T + bias, with a weight of shape (out_features, in_features)."""

    _settings = ("in_features", "out_features")

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: str | None = None,
        dtype: Any = None,
    ) -> None:
        self.in_features = inputs = whole("Linear", "in_features", in_features)
        self.out_features = outputs = whole("Linear", "out_features", out_features)
        self.weight = parameters.uniform((outputs, inputs), inputs, device, dtype)
        self.bias = parameters.uniform((outputs,), inputs, device, dtype) if bias else None

    def forward(self, x: Any) -> Array:
        return projected("Linear", x, self.weight, self.bias)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, bias={self.bias is not None}"


class Embedding(Module):
    """Looks up rows of a weight. The row `padding_idx` starts at zero, and gets no gradient."""

    _settings = ("num_embeddings", "embedding_dim", "padding_idx")

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        *,
        device: str | None = None,
        dtype: Any = None,
    ) -> None:
        self.num_embeddings = rows = whole("Embedding", "num_embeddings", num_embeddings, 1)
        self.embedding_dim = whole("Embedding", "embedding_dim", embedding_dim)
        if padding_idx is not None:
            if whole("Embedding", "padding_idx", padding_idx, -rows) >= rows:
                raise ValueError(f"Embedding: padding_idx {padding_idx} is past the {rows} rows")
            padding_idx = int(padding_idx) % rows
        self.padding_idx = padding_idx
        self.weight = parameters.normal((rows, self.embedding_dim), device, dtype)
        if padding_idx is not None:
            self.weight[padding_idx] = 0

    def forward(self, indices: Any) -> Array:
        rows = looked_up("Embedding", "indices", indices, self.weight)
        if self.padding_idx is None:
            return rows
        is_padding = as_arrays(indices, rows)[0] == self.padding_idx
        return where(is_padding[..., None], stop_gradient(rows), rows)


def dropout(x: Any, p: float = 0.5, training: bool = True) -> Array:
    """Zeroes each element with probability `p`, drawn from `wt.random`, and scales up the rest."""
    p = within("dropout", "p", p, 1)
    if not training or not p:
        return as_array(x)
    dtype, (x,) = floats("dropout", x)
    kept = parameters.fractions(x.shape, x.device) >= p
    return where(kept, x * (1 / (1 - p) if p < 1 else 0), 0).astype(dtype, copy=False)


class Dropout(Module):
    """`dropout` while training, and nothing after `eval()`."""

    _settings = ("p",)

    def __init__(self, p: float = 0.5) -> None:
        self.p = within("Dropout", "p", p, 1)

    def forward(self, x: Any) -> Array:
        return dropout(x, self.p, self.training)


class Flatten(Module):
    """Merges the axes from `start_dim` to `end_dim`: by default, all but the batch's."""

    _settings = ("start_dim", "end_dim")

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, x: Any) -> Array:
        array = as_array(x)
        shape = array.shape or (1,)
        start = normalize_axis_index(self.start_dim, len(shape), "Flatten")
        stop = normalize_axis_index(self.end_dim, len(shape), "Flatten") + 1
        if start >= stop:
            raise ValueError(f"Flatten: start_dim comes after end_dim in shape {array.shape}")
        return array.reshape(*shape[:start], prod(shape[start:stop]), *shape[stop:])


class ReLU(Module):
    """`relu` as a module."""

    def forward(self, x: Any) -> Array:
        return activations.relu(x)


class GELU(Module):
    """`gelu` as a module."""

    _settings = ("approximate",)

    def __init__(self, approximate: Literal["none", "tanh"] = "none") -> None:
        if approximate not in ("none", "tanh"):
            raise ValueError(f"GELU: approximate must be 'none' or 'tanh', not {approximate!r}")
        self.approximate = approximate

    def forward(self, x: Any) -> Array:
        return activations.gelu(x, self.approximate)


class SiLU(Module):
    """`silu` as a module."""

    def forward(self, x: Any) -> Array:
        return activations.silu(x)


class Sigmoid(Module):
    """`sigmoid` as a module."""

    def forward(self, x: Any) -> Array:
        return activations.sigmoid(x)


class Tanh(Module):
    """`tanh` as a module."""

    def forward(self, x: Any) -> Array:
        result: Array = elementwise.tanh(x)
        return result

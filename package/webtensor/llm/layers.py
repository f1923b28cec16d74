"""The parts that architectures share."""

from itertools import pairwise
from typing import Any

import webtensor as wt
from webtensor import Array, nn


class Linear(nn.Module):
    """A linear layer whose weight stays packed."""

    def __init__(self, weight: nn.PackedMatrix, bias: Array | None = None) -> None:
        self.weight, self.bias = weight, bias

    def forward(self, x: Array) -> Array:
        return nn.linear(x, self.weight, self.bias)

    def extra_repr(self) -> str:
        rows, columns = self.weight.shape
        return f"{columns} -> {rows}, {self.weight.format}, bias={self.bias is not None}"


class Stacked(nn.Module):
    """Several linear layers of one input. Each of the `parts` computes a run of them at once."""

    def __init__(self, parts: list[Linear], bounds: list[tuple[int, ...]]) -> None:
        self.parts, self.bounds = parts, bounds

    def forward(self, x: Array) -> list[Array]:
        runs = zip((part(x) for part in self.parts), self.bounds, strict=True)
        return [y[..., start:stop] for y, bounds in runs for start, stop in pairwise(bounds)]


class Embedding(nn.Module):
    """Looks up rows of a packed matrix."""

    def __init__(self, weight: nn.PackedMatrix) -> None:
        self.weight = weight

    def forward(self, ids: Array) -> Array:
        return nn.embedding(ids, self.weight)

    def extra_repr(self) -> str:
        return f"{self.weight.shape[0]} x {self.weight.shape[1]}, {self.weight.format}"


class Network(nn.Module):
    """A decoder: `embed`, then each of the `layers`, then `norm` and `head`.

    A layer takes the states [tokens, width], their positions, and its `KVCache` or None.
    """

    vocabulary: int
    context: int
    kv_heads: int
    head_dim: int
    embedding: Embedding
    layers: list[Any]
    norm: nn.Module
    head: Linear

    def embed(self, ids: Array, positions: Array) -> Array:
        states: Array = self.embedding(ids)
        return states

    def forward(self, ids: Array, caches: list[nn.KVCache] | None = None) -> Array:
        """The logits [tokens, vocabulary]. With `caches`, the ids follow what those hold."""
        tokens = len(ids)
        positions = caches[0].positions(tokens) if caches else wt.arange(tokens, device=ids.device)
        x = self.embed(ids, positions)
        for number, layer in enumerate(self.layers):
            x = layer(x, positions, caches[number] if caches else None)
        logits: Array = self.head(self.norm(x))
        return logits


def as_heads(x: Array, dim: int) -> Array:
    """[tokens, heads * dim] as [1, heads, tokens, dim]."""
    tokens, width = x.shape
    return x.reshape(1, tokens, width // dim, dim).swapaxes(1, 2)


def thirds(qkv: Array) -> list[Array]:
    """Heads that are all of q's, then k's, then v's, as those three."""
    heads = qkv.shape[1] // 3
    return [qkv[:, n * heads : (n + 1) * heads] for n in range(3)]


def attend(q: Array, k: Array, v: Array, cache: nn.KVCache | None, **options: Any) -> Array:
    """Causal attention to these keys and the cached ones, as [tokens, heads * dim]."""
    if cache is not None:
        cache.append(k, v)
        k, v, options["kv_lengths"] = cache.keys, cache.values, cache.lengths
    _, heads, tokens, dim = q.shape
    return nn.attention(q, k, v, causal=True, **options).swapaxes(1, 2).reshape(tokens, heads * dim)

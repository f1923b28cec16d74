"""Makes layers from a source's tensors, which an architecture asks for by transformers' names."""

import re
from itertools import accumulate
from typing import Any

import webtensor as wt
from webtensor import Array, nn
from webtensor.llm import conversion
from webtensor.llm.layers import Embedding, Linear, Stacked
from webtensor.llm.sources import Source
from webtensor.llm.weights import Weights

_HEAD = "lm_head.weight"
_PREFIX = re.compile(r"^(model|transformer)\.")
#: Constants that older versions of transformers saved among the weights.
_BUFFERS = re.compile(r"\.(attn\.bias|attn\.masked_bias|rotary_emb\.inv_freq)$")


class Checkpoint:
    """Without `weights` it only checks names and shapes, and its layers cannot run.

    So building a network that way first finds every mistake before anything is allocated.
    """

    def __init__(self, source: Source, device: str, weights: Weights | None = None) -> None:
        self._source, self._weights = source, weights
        self.device = device
        #: llama.cpp's converter rearranges some matrices.
        self.is_gguf = source.metadata is not None
        #: The names in the file of what was asked for.
        self.used: list[str] = []
        self._redundant = {name for name in source.tensors if _BUFFERS.search(f".{name}")}
        self._names = {_PREFIX.sub("", name): name for name in source.tensors}

    def __contains__(self, name: str) -> bool:
        return self._spelled(name) in self._source.tensors

    def array(self, name: str, size: int) -> Array:
        found = self._find(name, size)
        if self._weights is None:
            return wt.ones(size, device="cpu")
        return self._weights.array(found)

    def linear(
        self, name: str, columns: int, rows: int, bias: bool = True, transposed: bool = False
    ) -> Linear:
        shape = (columns, rows) if transposed else (rows, columns)
        weight = self._matrix(self._find(f"{name}.weight", *shape), transposed=transposed)
        return Linear(weight, self.array(f"{name}.bias", rows) if bias else None)

    def stacked(self, prefix: str, columns: int, bias: bool, **rows: int) -> Stacked:
        """Linear layers by name and size. Neighbours of one format become one matrix."""
        found = {name: self._find(f"{prefix}.{name}.weight", rows[name], columns) for name in rows}
        runs: list[list[str]] = []
        for name in rows:
            if runs and self._weights and self._weights.can_stack(found[runs[-1][0]], found[name]):
                runs[-1].append(name)
            else:
                runs.append([name])
        parts = []
        for run in runs:
            biases = [self.array(f"{prefix}.{name}.bias", rows[name]) for name in run if bias]
            weight = self._matrix(*(found[name] for name in run))
            parts.append(Linear(weight, wt.concatenate(biases) if bias else None))
        return Stacked(parts, [(0, *accumulate(rows[name] for name in run)) for run in runs])

    def embedding(self, name: str, rows: int, columns: int, precise: bool = True) -> Embedding:
        """`precise` keeps at least 8 bits, as llama.cpp does where fewer would cost the most."""
        return Embedding(self._matrix(self._find(f"{name}.weight", rows, columns), precise=precise))

    def ends(self, name: str, vocabulary: int, width: int, tied: bool) -> tuple[Embedding, Linear]:
        """The token embedding and the output layer. Tied, they share one matrix."""
        # A file may hold a tied matrix under either name, or both.
        if tied and f"{name}.weight" not in self and _HEAD in self:
            name = "lm_head"
        embedding = self.embedding(name, vocabulary, width, precise=tied)
        if not tied:
            return embedding, Linear(self.embedding("lm_head", vocabulary, width).weight)
        self._redundant.add(self._spelled(_HEAD))
        return embedding, Linear(embedding.weight)

    def rms_norm(self, name: str, width: int, eps: float) -> nn.RMSNorm:
        norm = nn.RMSNorm(width, eps)
        norm.weight = self.array(f"{name}.weight", width)
        return norm

    def layer_norm(self, name: str, width: int, eps: float) -> nn.LayerNorm:
        norm = nn.LayerNorm(width, eps)
        norm.weight, norm.bias = (self.array(f"{name}.{x}", width) for x in ("weight", "bias"))
        return norm

    def check_all_used(self) -> None:
        if extra := sorted(self._source.tensors.keys() - self._redundant - set(self.used)):
            more = f" and {len(extra) - 1} more" if len(extra) > 1 else ""
            raise ValueError(
                f"{self._source.name}: the configuration has no place for "
                f"the tensor {extra[0]!r}{more}"
            )

    def _spelled(self, name: str) -> str:
        return conversion.tensor_name(name) if self.is_gguf else self._names.get(name, name)

    def _find(self, name: str, *shape: int) -> str:
        found = self._spelled(name)
        if found not in self._source.tensors:
            raise ValueError(f"{self._source.name}: the tensor {found!r} is missing")
        if (actual := tuple(self._source.tensors[found].shape)) != shape:
            raise ValueError(
                f"{self._source.name}: the tensor {found!r} has shape {actual}, "
                f"but the configuration needs {shape}"
            )
        self.used.append(found)
        return found

    def _matrix(self, *names: str, **options: bool) -> Any:
        return None if self._weights is None else self._weights.matrix(*names, **options)

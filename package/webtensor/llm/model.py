"""A loaded model: logits, generated tokens and chat."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

import webtensor as wt
from webtensor import Array, nn
from webtensor.llm.layers import Network
from webtensor.llm.sampling import check_settings
from webtensor.llm.session import Request, Sampler, Sessions
from webtensor.llm.tokenizer import Tokenizer
from webtensor.nn.operands import whole


class Model(nn.Module):
    """A language model and its tokenizer. Make one with `load`."""

    __module__ = "webtensor.llm"
    _settings = ("name", "device", "context")

    def __init__(
        self,
        name: str,
        network: Network,
        tokenizer: Tokenizer,
        device: str,
        cache_dtype: str,
    ) -> None:
        self.name, self.network, self.device = name, network, device
        self.context, self.vocabulary = network.context, network.vocabulary
        self.tokenizer = tokenizer
        self._sessions = Sessions(device, cache_dtype)

    def forward(self, ids: Any) -> Array:
        """The logits of the token after each of the ids, as [tokens, vocabulary]."""
        if isinstance(ids, Array):  # It may be traced, so the device checks its values.
            self._check_shape("model", ids)
        else:
            ids = self._prompt("model", ids)
        if not len(ids):
            return wt.zeros((0, self.vocabulary), device=self.device)
        logits: Array = self.network(wt.asarray(ids, wt.int64, device=self.device))
        return logits

    def generate(
        self,
        ids: Any,
        max_tokens: int | None = None,
        *,
        temperature: float = 0.0,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: Any = None,
        stop: Iterable[int] | None = None,
    ) -> Iterator[int]:
        """Yields the ids that follow these. A temperature of 0 picks the likeliest each time.

        It ends after `max_tokens`, when the context is full, or after yielding one of the `stop`
        ids. Those default to the tokenizer's `eos_ids`, so `stop=()` goes past the end of the text.
        """
        sampler = _sampler("generate", temperature, top_k, top_p)
        request = self._request("generate", ids, max_tokens, sampler, seed, stop)
        return self._sessions.generate(self.network, request)

    def chat(
        self,
        messages: str | Sequence[Mapping[str, Any]],
        max_tokens: int | None = None,
        *,
        temperature: float = 0.0,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: Any = None,
        stop: Iterable[int] | None = None,
        variables: Mapping[str, Any] | None = None,
    ) -> Iterator[str]:
        """Yields the text of the reply to a string, or to a list of {"role": ..., "content": ...}.

        `variables` go to the chat template, and the other arguments are those of `generate`.
        """
        sampler = _sampler("chat", temperature, top_k, top_p)
        if isinstance(messages, str):
            messages = [{"role": "user", "content": messages}]
        text = self.tokenizer.render(messages, **(variables or {}))
        ids = self.tokenizer.encode(text, add_special_tokens=False)
        request = self._request("chat", ids, max_tokens, sampler, seed, stop)
        reply = self._sessions.generate(self.network, request)
        return self.tokenizer.stream(token for token in reply if token not in request.stop)

    def clear_cache(self) -> None:
        """Frees the keys and values that were kept for the next call."""
        self._sessions.clear()

    def _request(
        self, name: str, ids: Any, max_tokens: Any, sampler: Sampler, seed: Any, stop: Any
    ) -> Request:
        prompt = self._prompt(name, ids)
        if not prompt:
            raise ValueError(f"{name}: the prompt is empty, and needs at least one token")
        count = self.context - len(prompt)
        if not count:
            raise ValueError(
                f"{name}: the prompt fills the model's context of {self.context:,} tokens"
            )
        if max_tokens is not None:
            count = min(count, whole(name, "max_tokens", max_tokens))
        if stop is None:
            stop = self.tokenizer.eos_ids
        elif isinstance(stop, str) or not isinstance(stop, Iterable):
            raise TypeError(f"{name}: stop must be a list of token ids, not {stop!r}")
        try:
            wt.random.RandomState(seed)
        except (TypeError, ValueError) as error:
            raise type(error)(f"{name}: the seed {seed!r} is not usable: {error}") from None
        stop = {whole(name, "an id in stop", each) for each in stop}
        return Request(prompt, count, stop, sampler, seed)

    def _prompt(self, name: str, ids: Any) -> list[int]:
        if isinstance(ids, str):
            raise TypeError(f"{name}: expected token ids; use model.tokenizer.encode(text)")
        array = np.asarray(ids)
        self._check_shape(name, array)
        if (outside := array[(array < 0) | (array >= self.vocabulary)]).size:
            raise IndexError(
                f"{name}: the token id {outside[0]} is not from 0 to {self.vocabulary - 1}"
            )
        prompt: list[int] = array.tolist()
        return prompt

    def _check_shape(self, name: str, ids: Any) -> None:
        if ids.size and ids.dtype.kind not in "iu":
            raise TypeError(f"{name}: token ids must be integers, not {ids.dtype}")
        if ids.ndim != 1:
            raise ValueError(f"{name}: expected one list of token ids, not the shape {ids.shape}")
        if ids.size > self.context:
            raise ValueError(
                f"{name}: the prompt has {ids.size:,} tokens, "
                f"but the model's context is {self.context:,}"
            )


def _sampler(name: str, temperature: Any, top_k: Any, top_p: Any) -> Sampler:
    check_settings(name, temperature, top_k, top_p)
    # All greedy settings share one trace.
    return Sampler(temperature, top_k, top_p) if temperature else Sampler(0.0, None, None)

"""Decoding: the KV caches of one sequence, and the traced step that extends it."""

import sys
from collections.abc import Callable, Collection, Iterator
from functools import partial
from operator import is_
from typing import Any, NamedTuple

import webtensor as wt
from webtensor import Array, nn
from webtensor.api import trees
from webtensor.llm.layers import Network
from webtensor.llm.sampling import sample

#: A prompt goes through the network this many tokens at a time, which bounds its activations.
_CHUNK = 256
#: The caches start with room for the prompt and this many more tokens, and then double.
_ROOM = 128


class Sampler(NamedTuple):
    temperature: float
    top_k: int | None
    top_p: float | None


class Request(NamedTuple):
    prompt: list[int]
    max_tokens: int
    stop: Collection[int]
    sampler: Sampler
    seed: Any


class Sessions:
    """Lends each generator a session of its own, and keeps the last one that came back."""

    def __init__(self, device: str, dtype: str) -> None:
        self._device, self._dtype = device, dtype
        self._idle: list[Session] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Sessions, (self._device, self._dtype)

    def clear(self) -> None:
        self._idle = []

    def generate(self, network: Network, request: Request) -> Iterator[int]:
        if not request.max_tokens:
            return
        session = self._take(network)
        # After any other exception, a step may have been half done, so the session is dropped.
        for token in session.generate(request):
            try:
                yield token
            except GeneratorExit:
                break
        self._idle[:] = [session]

    def _take(self, network: Network) -> "Session":
        try:
            session = self._idle.pop()
        except IndexError:
            pass
        else:
            if session.suits(network):
                return session
        return Session(network, self._device, self._dtype)


class Session:
    def __init__(self, network: Network, device: str, dtype: str) -> None:
        self._network, self._device = network, device
        self._parts = list(_parts(network))
        shape = (1, network.kv_heads, 0, network.head_dim)
        self._caches = [nn.KVCache(*shape, dtype=dtype, device=device) for _ in network.layers]
        if device != "cpu":
            _rehearse_growth(network, device, dtype)
        #: The tokens that the caches hold.
        self._ids: list[int] = []
        self._random = wt.random.RandomState()

    def suits(self, network: Network) -> bool:
        """False once the user has replaced a layer or written to a weight."""
        parts = list(_parts(network))
        return len(parts) == len(self._parts) and all(map(is_, parts, self._parts))

    def generate(self, request: Request) -> Iterator[int]:
        *known, last = request.prompt
        self._reserve(len(known) + min(request.max_tokens, _ROOM))
        self._prefill(known)
        self._random.seed(request.seed)
        following = self._step(self._array([last]), request.sampler)
        self._ids.append(last)
        for left in reversed(range(request.max_tokens)):
            token, read = following, _start_reading(following)
            # The GPU works on the next token while this one travels, and while the caller has it.
            ahead = left > 0 and self._device != "cpu"
            if ahead:
                following = self._step(token, request.sampler)
            value = read()
            if ahead:
                self._ids.append(value)
            yield value
            if value in request.stop:
                return
            if left and not ahead:
                following = self._step(token, request.sampler)
                self._ids.append(value)

    def _prefill(self, ids: list[int]) -> None:
        """Leaves the caches holding these ids. No logits are needed of them."""
        pairs = enumerate(zip(ids, self._ids, strict=False))
        shared = next((i for i, (a, b) in pairs if a != b), min(len(ids), len(self._ids)))
        for cache in self._caches:
            cache.truncate(shared)
        for start in range(shared, len(ids), _CHUNK):
            chunk = self._array(ids[start : start + _CHUNK])
            positions = self._caches[0].positions(len(chunk))
            x = self._network.embed(chunk, positions)
            wt.eval(x)
            # Layers are alike, so one small Program is planned for a new length, and serves all.
            for layer, cache in zip(self._network.layers, self._caches, strict=True):
                x = layer(x, positions, cache)
                wt.eval(x, cache.keys, cache.values)
        self._ids = ids

    def _step(self, token: Array, sampler: Sampler) -> Array:
        self._reserve(self._caches[0].length + 1)
        following: Array = self._decode(token, sampler)
        return following

    def _reserve(self, tokens: int) -> None:
        if tokens > self._caches[0].capacity:
            capacity = min(1 << (max(tokens, 2 * _ROOM) - 1).bit_length(), self._network.context)
            for cache in self._caches:
                cache.reserve(capacity)
            # Traces of the old shapes would keep the old memory.
            self._decode = _decoder(self._network, self._caches, self._random)

    def _array(self, ids: list[int]) -> Array:
        array = wt.asarray(ids, device=self._device)
        wt.eval(array)  # Uploaded, it looks like a sampled token, and shares its Program.
        return array


def _decoder(network: Network, caches: list[nn.KVCache], random: wt.random.RandomState) -> Any:
    rng = wt.random.default_rng(random)  # It shares the stream, so a new seed needs no new trace.

    def decode(token: Array, sampler: Sampler) -> Array:
        return sample(network(token, caches), rng, *sampler)

    if caches[0].keys.device != "cpu":
        return wt.jit(decode)

    # On NumPy, a replay of the whole step would copy the caches in case its last check failed.
    pairs = zip(network.layers, caches, strict=True)
    layers = [wt.jit(partial(layer, cache=cache)) for layer, cache in pairs]

    def decode_by_layers(token: Array, sampler: Sampler) -> Array:
        positions = caches[0].positions(1)
        x = network.embed(token, positions)
        for layer in layers:
            x = layer(x, positions)
        return sample(network.head(network.norm(x)), rng, *sampler)

    return decode_by_layers


def _rehearse_growth(network: Network, device: str, dtype: str) -> None:
    """Compiles what doubling a full cache needs, which would otherwise stall a reply."""
    shape = (1, network.kv_heads, _ROOM, network.head_dim)
    cache = nn.KVCache(*shape, dtype=dtype, device=device)
    cache.append(*[wt.zeros(shape, device=device)] * 2)
    wt.eval(cache.keys, cache.values)
    cache.reserve(2 * _ROOM)


def _start_reading(token: Array) -> Callable[[], int]:
    """Queues the read ahead of any later work. A browser answers milliseconds after the GPU."""
    if sys.platform == "emscripten" and token.device != "cpu":
        import asyncio

        from pyodide.ffi import can_run_sync, run_sync

        if can_run_sync():
            loop = asyncio.get_event_loop()
            task = asyncio.Task(token.numpy_async(), loop=loop, eager_start=True)
            return lambda: run_sync(task).item()
    value: int = token.item()
    return lambda: value


def _parts(tree: Any) -> Iterator[object]:
    """Objects that stay the same ones for as long as nothing in the tree changes."""
    yield tree._cell.node if isinstance(tree, Array) else tree
    for child in (trees.children(tree) or {}).values():
        yield from _parts(child)

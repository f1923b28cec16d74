"""`jit`: the cache of a function's traces, and the choice of one for each call."""

import warnings
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from webtensor.api.products import tf32_is_allowed
from webtensor.graph import interpreters
from webtensor.runtime import LOCK, devices
from webtensor.runtime.callers import caller
from webtensor.transforms.leaves import like
from webtensor.transforms.signatures import Arguments
from webtensor.transforms.traces import Trace

_SIGNATURES_KEPT = 64
_TRACES_OF_A_SIGNATURE = 4


def jit(
    fun: Callable[..., Any] | None = None,
    /,
    *,
    static_argnums: int | Sequence[int] | None = None,
    static_argnames: str | Iterable[str] | None = None,
    donate_argnums: int | Sequence[int] | None = None,
    donate_argnames: str | Iterable[str] | None = None,
) -> Any:
    """The same function. It runs once for each signature, and later calls replay its operations.

    JAX's options are accepted, and ask for what always happens: an argument that is not an array is
    part of the signature, and memory that nothing else refers to is reused.
    """
    if fun is None:
        return jit
    decorate = like("jit", fun)
    cache = _Cache(fun)

    @decorate
    def jitted(*args: Any, **kwargs: Any) -> Any:
        if interpreters.running and interpreters.stack():
            return fun(*args, **kwargs)  # The outer transform has to see every operation.
        return cache.call(args, kwargs)

    return jitted


class _Cache:
    def __init__(self, fun: Callable[..., Any]) -> None:
        self._fun = fun
        self._traces: OrderedDict[Hashable, list[Trace]] = OrderedDict()
        self._escapes = 0

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        tree = (args, kwargs) if kwargs else (args,)
        arguments = Arguments(tree)
        key = (devices.resolve(None), tf32_is_allowed(), *arguments.key)
        trace = self._found(key, arguments) or self._trace(key, tree, arguments)
        return trace(arguments) if trace.can_write(arguments.arrays) else self._fun(*args, **kwargs)

    def _found(self, key: Hashable, arguments: Arguments) -> Trace | None:
        with LOCK:
            for trace in self._traces.get(key, ()):
                if trace.suits(arguments.arrays):
                    self._traces.move_to_end(key)
                    return trace
        return None

    def _trace(self, key: Hashable, tree: Any, arguments: Arguments) -> Trace:
        trace = Trace(lambda given: self._fun(*given[0], **dict(*given[1:])), tree, arguments)
        self._escapes = self._escapes + 1 if trace.escaped else 0
        if self._escapes == 3:
            warnings.warn(
                f"jit: {getattr(self._fun, '__name__', 'the function')} stores new arrays outside "
                "itself, so it is traced on every call. Return them in lists, tuples or dicts, "
                "and update state in place, as in `w -= step`.",
                stacklevel=caller()[1],
            )
        if not trace.escaped:
            with LOCK:
                others = self._traces.pop(key, [])
                self._traces[key] = [trace, *others][:_TRACES_OF_A_SIGNATURE]
                if len(self._traces) > _SIGNATURES_KEPT:
                    self._traces.popitem(last=False)
        return trace

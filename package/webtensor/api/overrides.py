"""NumPy's functions, called on our arrays: ours run where they can, and NumPy's own otherwise."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from webtensor.api.array import Array
from webtensor.graph.dtypes import DEFAULTS
from webtensor.runtime import devices
from webtensor.runtime.fallbacks import count_fallback

_Function = Callable[..., Any]

#: These change their first argument.
_IN_PLACE = {np.copyto, np.fill_diagonal, np.place, np.put, np.put_along_axis, np.putmask}
#: These compute nothing, so no work misses the GPU. matplotlib broadcasts its data with None.
_READS = {
    np.array2string, np.array_repr, np.array_str, np.broadcast_arrays, np.save, np.savetxt,
    np.savez, np.savez_compressed,
}  # fmt: skip
_UFUNC_DEFAULTS = {"casting": "same_kind", "order": "K", "subok": True, "where": True}


class _Call(NamedTuple):
    """A call to NumPy. `changed` is the operand that it updates, and `outs` are where it stores."""

    name: str
    function: _Function
    args: Sequence[Any]
    options: dict[str, Any]
    changed: Any
    outs: Sequence[Any]


def array_ufunc(self: Array, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    """Serves `np.exp(x)`, `ndarray + x` and `np.add.reduce(x)`."""
    name, ours, outs = ufunc.__name__, _counterparts().get(ufunc), options.get("out", ())
    if method != "__call__":
        name, ours = f"{name}.{method}", getattr(ours, method, None)
    updates = method == "at" or any(out is inputs[0] for out in outs)
    call = _Call(
        name, getattr(ufunc, method), inputs, options, inputs[0] if updates else None, outs
    )
    needed = {k: v for k, v in options.items() if not _same(v, _UFUNC_DEFAULTS.get(k, ...))}
    return _run(call, ours, needed | {"out": outs[0]} if len(outs) == 1 else needed)


def array_function(
    self: Array, function: _Function, types: Any, args: Sequence[Any], options: dict[str, Any]
) -> Any:
    """Serves `np.sum(x)`, `np.concatenate([x, y])` and the rest of NumPy's functions."""
    parameters = _parameters(function)
    named = dict(zip(_positional(parameters), args, strict=False)) | options
    in_place = function in _IN_PLACE or (function is np.nan_to_num and not named.get("copy", True))
    changed = (args[0] if args else named.get(next(iter(parameters), ""))) if in_place else None
    call = _Call(function.__name__, function, args, options, changed, [named.get("out")])
    ours = _counterparts().get(function)
    taken = _parameters(ours) if ours else {}
    idle = {name for name in options if name in parameters and name not in taken}
    needed = {
        name: value
        for name, value in options.items()
        if name not in idle or not _same(value, parameters[name].default)
    }
    return _run(call, ours, needed)


def _run(call: _Call, ours: _Function | None, options: dict[str, Any]) -> Any:
    foreign = [x for x in _leaves([call.args, list(call.options.values())]) if _is_foreign(x)]
    if ours is None:
        reason = f"webtensor has no {call.name}"
    elif foreign:
        reason = f"webtensor does not compute with this {type(foreign[0]).__name__}"
    elif any(isinstance(each, np.ndarray) for each in (call.changed, *call.outs)):
        reason = "the output is a NumPy array"
    else:
        try:
            return ours(*call.args, **options)
        except (TypeError, ValueError, NotImplementedError) as refusal:
            # Either a form that ours lacks or a mistake, which NumPy will raise in its own words.
            reason = str(refusal)
    return _on_numpy(call, reason)


def _on_numpy(call: _Call, reason: str) -> Any:
    """Runs NumPy's own function on the values, and stores back what it wrote."""
    given = _leaves([call.args, list(call.options.values())])
    arrays = {id(x): x for x in given if isinstance(x, Array)}
    written = {id(x) for x in (call.changed, *call.outs)} & arrays.keys()
    hosts = {key: array.numpy() for key, array in arrays.items()}
    for key, host in hosts.items():
        # Any other write to a copy, also through a view that NumPy returns, would be lost.
        host.flags.writeable = key in written and arrays[key]._writeable
    options = {name: _replaced(value, hosts) for name, value in call.options.items()}
    result = call.function(*_replaced(call.args, hosts), **options)
    belongs_on_host = call.function in _READS or isinstance(call.changed, np.ndarray)
    if not belongs_on_host and any(devices.is_gpu(x.device) for x in arrays.values()):
        count_fallback(f"numpy.{call.name}", reason)
    for key in written:
        arrays[key][...] = hosts[key]
    return _replaced(result, {id(hosts[key]): arrays[key] for key in written})


@cache
def _counterparts() -> dict[Any, _Function]:
    """Our function for each of NumPy's. Built on first use, since it imports every topic."""
    found: dict[Any, _Function] = {}
    for package in ("", ".linalg", ".fft"):
        ours, theirs = import_module(f"webtensor{package}"), vars(import_module(f"numpy{package}"))
        for name in getattr(ours, "__all__", ()):
            function = theirs.get(name)
            # Of several names for one function, its own has the fullest signature.
            if callable(function) and (function not in found or function.__name__ == name):
                found[function] = getattr(ours, name)
    return found


@cache
def _parameters(function: _Function) -> dict[str, inspect.Parameter]:
    try:
        return dict(inspect.signature(function).parameters)
    except ValueError:  # Before NumPy 2.4, functions written in C have no signature.
        return {}


def _positional(parameters: dict[str, inspect.Parameter]) -> list[str]:
    return [name for name, each in parameters.items() if each.kind < each.VAR_POSITIONAL]


def _same(value: Any, default: Any) -> bool:
    return value is default or (isinstance(value, str) and value == default)


def _is_foreign(value: Any) -> bool:
    """Text, dates, masked arrays and data frames, which converting would spoil."""
    if type(value) is np.ndarray or isinstance(value, np.generic):
        return value.dtype.kind not in DEFAULTS
    return not isinstance(value, Array | type) and hasattr(value, "__array_ufunc__")


def _is_container(value: Any) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes | range | memoryview)


def _leaves(value: Any) -> Iterator[Any]:
    if _is_container(value):
        for item in value:
            yield from _leaves(item)
    else:
        yield value


def _replaced(value: Any, replacements: dict[int, Any]) -> Any:
    """Nested sequences, with some leaves swapped by their identity."""
    if not _is_container(value):
        return replacements.get(id(value), value)
    items = [_replaced(item, replacements) for item in value]
    if all(new is old for new, old in zip(items, value, strict=True)):
        return value
    return tuple(items) if isinstance(value, tuple) else items

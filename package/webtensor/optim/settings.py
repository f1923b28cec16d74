"""Hyperparameters: attributes that are checked when assigned, and may change between steps."""

from collections.abc import Callable
from math import inf
from numbers import Real
from typing import Any

from webtensor.api.tracing import Watched
from webtensor.graph import interpreters


class Setting(Watched[Any]):
    """An optimiser reads one as each step runs, so under `jit` a new value needs no new trace."""

    def __init__(self, check: Callable[[str, Any], Any]) -> None:
        super().__init__(None)
        self._check = check

    def __set__(self, instance: Any, value: Any) -> None:
        name = f"{type(instance).__name__}.{self._name}"
        outside_traces(f"{name} cannot be assigned")
        instance._configure({self._name: value})

    def checked(self, instance: object, value: Any) -> Any:
        return self._check(f"{type(instance).__name__}: {self._name}", value)


def outside_traces(complaint: str) -> None:
    if any(interpreter.abstracts for interpreter in interpreters.stack()):
        raise RuntimeError(f"{complaint} inside jit or vmap; do that between calls")


def amount(name: str, value: Any) -> float:
    if not isinstance(value, Real):
        raise TypeError(f"{name} must be a Python number, not {type(value).__name__}")
    if not 0 <= float(value) < inf:
        raise ValueError(f"{name} must be finite and at least 0, not {value}")
    return float(value)


def rate(name: str, value: Any) -> float | Callable[[int], float]:
    return value if callable(value) else amount(name, value)


def flag(name: str, value: Any) -> bool:
    if value not in (True, False):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def decay_rates(name: str, value: Any) -> tuple[float, float]:
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise TypeError(f"{name} must be a pair of numbers, not {value!r}")
    first, second = (amount(name, each) for each in value)
    if max(first, second) >= 1:
        raise ValueError(f"{name} must be below 1, not {value}")
    return first, second

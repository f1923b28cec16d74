"""`numpy.testing`, whose assertions take our arrays. Its slow import waits for their use."""

from importlib import import_module as _import
from typing import Any as _Any


def __getattr__(name: str) -> _Any:
    if name.startswith("__") and name != "__all__":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_import("numpy.testing"), name)


def __dir__() -> list[str]:
    return dir(_import("numpy.testing"))

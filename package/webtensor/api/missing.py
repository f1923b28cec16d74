"""Errors for the parts of NumPy that webtensor lacks, which say how to run that step on NumPy."""

from importlib import import_module
from typing import Any, NoReturn

import numpy as np

from webtensor.api.array import Array


def absent(module: str, attribute: str) -> AttributeError:
    """The error for one of our modules that has a namesake in NumPy."""
    namesake = module.replace("webtensor", "numpy", 1)
    message = f"module {module!r} has no attribute {attribute!r}"
    if not attribute.startswith("_") and attribute in import_module(namesake).__all__:
        theirs = f"{namesake}.{attribute}"
        found = getattr(import_module(namesake), attribute)
        if callable(found) and not isinstance(found, type):
            example = f"webtensor.asarray({theirs}(...))"
        else:
            example = theirs
        message += (
            f". Run this step on NumPy: `import numpy`, then `{example}`. "
            "`x.numpy()` hands an array to NumPy, and `webtensor.asarray` takes one back."
        )
    return AttributeError(message)


def explain_in(module: str) -> None:
    """Gives the module a `__getattr__` that raises that error, unseen by type checkers."""

    def explain(attribute: str) -> NoReturn:
        raise absent(module, attribute)

    vars(import_module(module))["__getattr__"] = explain


def array_members() -> dict[str, Any]:
    """Stand-ins for ndarray's other attributes. `Array.__getattr__` would slow every lookup."""
    names = {name for name in dir(np.ndarray) if name[0] != "_" and not hasattr(Array, name)}
    members: dict[str, Any] = {name: _Absent(name) for name in names}
    unlisted = {*names, "__cuda_array_interface__"}  # Most arrays lack that too.
    return members | {"__dir__": lambda self: sorted(set(object.__dir__(self)) - unlisted)}


class _Absent:
    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, array: Array | None, owner: type) -> NoReturn:
        raise AttributeError(
            f"webtensor arrays have no attribute {self._name!r}. Run this step on NumPy, with "
            f"`x.numpy().{self._name}`. That works on a copy, which `webtensor.asarray` takes back."
        )

"""All that a training run needs to resume, as one flat dict of arrays."""

from collections.abc import Mapping
from typing import Any, Protocol

from webtensor import random
from webtensor.api import states, trees
from webtensor.api.array import Array
from webtensor.api.creation import asarray
from webtensor.graph.dtypes import UINT64
from webtensor.optim.settings import outside_traces
from webtensor.random.distributions import Distributions


class _Stateful(Protocol):
    def state_dict(self) -> dict[str, Array]: ...

    def load_state_dict(self, state_dict: Mapping[str, Any], /) -> Any: ...


class TrainingState:
    """Named modules, optimisers, generators and trees of arrays, and `wt.random` as "random"."""

    def __init__(self, **parts: Any) -> None:
        if bad := [name for name in parts if name == "random" or "." in name]:
            raise ValueError(f"TrainingState: a part cannot be named {bad[0]!r}")
        parts["random"] = random._shared
        self._parts = {name: _stateful(part) for name, part in parts.items()}

    def state_dict(self) -> dict[str, Array]:
        """Copies of every part's state, under names such as "model.0.weight", for `wt.save`."""
        return {
            f"{name}.{key}" if key else name: value
            for name, part in self._parts.items()
            for key, value in part.state_dict().items()
        }

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Restores every part in place. If one does not fit, all stay as they were."""
        states.check_state(state_dict)
        shares: dict[str, dict[str, Any]] = {name: {} for name in self._parts}
        for key, value in state_dict.items():
            name, _, rest = str(key).partition(".")
            if name not in shares:
                raise ValueError(f"load_state_dict: unexpected {key!r}; the parts are {[*shares]}")
            shares[name][rest] = value
        loaded = []
        try:
            for name, part in self._parts.items():
                loaded.append((part, part.state_dict()))
                part.load_state_dict(shares[name])
        except BaseException as error:
            error.add_note(f"This concerns the part {name!r}.")
            for part, before in reversed(loaded):
                part.load_state_dict(before)
            raise


class _Arrays:
    def __init__(self, tree: Any) -> None:
        self._tree = tree
        self._arrays()

    def state_dict(self) -> dict[str, Array]:
        return states.copies(self._arrays())

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        states.load(self._arrays(), state_dict)

    def _arrays(self) -> dict[str, Array]:
        return states.writable("TrainingState", trees.named(self._tree))


class _Generator:
    def __init__(self, generator: Distributions) -> None:
        self._stream = generator._stream

    def state_dict(self) -> dict[str, Array]:
        outside_traces("a generator's state cannot be saved or loaded")
        numbers = {"key": self._stream.key, "position": self._stream.position}
        return {name: asarray(number, UINT64, device="cpu") for name, number in numbers.items()}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        values, _ = states.checked(self.state_dict(), state_dict)
        self._stream.restart(int(values["key"]), int(values["position"]))


def _stateful(part: Any) -> _Stateful:
    if isinstance(part, Distributions):
        return _Generator(part)
    return part if hasattr(part, "load_state_dict") else _Arrays(part)

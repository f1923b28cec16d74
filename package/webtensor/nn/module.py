"""The base class of layers and models."""

from collections.abc import Callable, Iterator, Mapping
from textwrap import indent
from typing import Any, ParamSpec, Protocol, Self, TypeVar

from webtensor.api import states, trees
from webtensor.api.arguments import as_array
from webtensor.api.array import Array
from webtensor.api.tracing import Watched

_Taken = ParamSpec("_Taken")
_Given = TypeVar("_Given", covariant=True)


class _Forwards(Protocol[_Taken, _Given]):
    """Lets a type checker give a call to a module the types of its `forward`."""

    def forward(self, *args: _Taken.args, **kwargs: _Taken.kwargs) -> _Given: ...


class Module(trees.Branch):
    """A model, or a part of one. Subclass it, set attributes, and define `forward`.

    Its parameters are the float and complex arrays among its attributes, at any depth of lists,
    tuples, dicts and other modules. `super().__init__()` is optional.
    """

    training = Watched(True)

    #: The attributes that `repr` shows.
    _settings: tuple[str, ...] = ()
    #: The buffers that `state_dict` leaves out.
    _unsaved: frozenset[str] = frozenset()

    def __call__(
        self: _Forwards[_Taken, _Given], *args: _Taken.args, **kwargs: _Taken.kwargs
    ) -> _Given:
        return self.forward(*args, **kwargs)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define forward")

    def parameters(self) -> list[Array]:
        """The arrays to train. A tied one is listed once."""
        return list(states.distinct(trees.trainable(self)).values())

    def named_parameters(self) -> list[tuple[str, Array]]:
        """`parameters`, each with a name such as "layers.0.weight"."""
        return list(states.by_name(states.distinct(trees.trainable(self))).items())

    def modules(self) -> list["Module"]:
        """This module and all those within it, each once."""
        return list({id(module): module for _, module in _within(self)}.values())

    def register_buffer(self, name: str, tensor: Any, persistent: bool = True) -> None:
        """Sets an attribute to an array that is not trained. Update it in place."""
        if not isinstance(name, str) or not name or "." in name:
            raise ValueError(f"register_buffer: {name!r} is not the name of an attribute")
        if hasattr(self, name) and name not in self._buffers:
            raise ValueError(f"register_buffer: the attribute {name!r} exists already")
        setattr(self, name, None if tensor is None else as_array(tensor))
        self._buffers |= {name}
        self._unsaved = self._unsaved - {name} if persistent else self._unsaved | {name}

    def train(self, mode: bool = True) -> Self:
        """Sets `training`, which Dropout and BatchNorm read, here and in every module within."""
        if not isinstance(mode, bool):
            raise TypeError(f"train: mode must be True or False, not {mode!r}")
        trees.named(self)  # This refuses a module that contains itself.
        self.training = mode
        for _, child in _children(self):
            child.train(mode)
        return self

    def eval(self) -> Self:
        """`train(False)`."""
        return self.train(False)

    def state_dict(self) -> dict[str, Array]:
        """Copies of the parameters and buffers by name. No data moves until one is written to."""
        trees.check_nothing_sealed(self)
        return states.copies(self._saved_arrays())

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True
    ) -> states.Unmatched:
        """Checks every name, shape and dtype, and then writes the values in place."""
        return states.load(self._saved_arrays(), state_dict, strict)

    def extra_repr(self) -> str:
        """What `repr` shows of this module itself."""
        return ", ".join(f"{name}={getattr(self, name)!r}" for name in self._settings)

    def __repr__(self) -> str:
        trees.named(self)  # This refuses a module that contains itself.
        lines = [f"({name}): {text}" for name, text in self._described()]
        own = self.extra_repr()
        if not lines:
            return f"{type(self).__name__}({own})"
        body = indent("\n".join(filter(None, [own, *lines])), "  ")
        return f"{type(self).__name__}(\n{body}\n)"

    def _described(self) -> list[tuple[str, str]]:
        return [(trees.spelled(path), repr(child)) for path, child in _children(self)]

    def _saved_arrays(self) -> dict[str, Array]:
        unsaved = {(*path, name) for path, module in _within(self) for name in module._unsaved}
        return states.by_name({p: x for p, x in trees.named(self).items() if p not in unsaved})


class Sequential(Module):
    """Calls modules or plain functions in turn. They are named "0", "1"..., or by one dict."""

    _names: tuple[str, ...] = ()

    def __init__(self, *layers: Callable[..., Any] | Mapping[str, Callable[..., Any]]) -> None:
        named = layers[0] if len(layers) == 1 and isinstance(layers[0], Mapping) else None
        for name, layer in enumerate(layers) if named is None else named.items():
            self._add(str(name), layer)

    def forward(self, x: Any) -> Any:
        for layer in self:
            x = layer(x)
        return x

    def append(self, layer: Callable[..., Any]) -> Self:
        self._add(str(len(self)), layer)
        return self

    def __len__(self) -> int:
        return len(self._names)

    def __iter__(self) -> Iterator[Any]:
        return (getattr(self, name) for name in self._names)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            part = Sequential({name: getattr(self, name) for name in self._names[index]})
            part.training = self.training
            return part
        return getattr(self, self._names[index])

    def __setitem__(self, index: int, layer: Callable[..., Any]) -> None:
        setattr(self, self._names[index], _callable(layer))

    def _add(self, name: str, layer: Any) -> None:
        if hasattr(self, name):
            raise ValueError(f"Sequential: the name {name!r} is taken")
        setattr(self, name, _callable(layer))
        self._names += (name,)

    def _described(self) -> list[tuple[str, str]]:
        texts = (
            repr(x) if isinstance(x, Module) else getattr(x, "__name__", repr(x)) for x in self
        )
        return list(zip(self._names, texts, strict=True))


def _callable(layer: Any) -> Any:
    if isinstance(layer, type) and issubclass(layer, Module):
        raise TypeError(f"Sequential: {layer.__name__} is a class; write {layer.__name__}(...)")
    if not callable(layer):
        hint = "; write Sequential(*layers)" if isinstance(layer, list | tuple) else ""
        raise TypeError(
            f"Sequential takes modules and functions, not a {type(layer).__name__}{hint}"
        )
    return layer


def _children(tree: Any, path: trees.Path = ()) -> Iterator[tuple[trees.Path, Module]]:
    """The nearest modules below a branch."""
    trees.check_depth(len(path))
    for key, child in (trees.children(tree) or {}).items():
        if isinstance(child, Module):
            yield (*path, key), child
        else:
            yield from _children(child, (*path, key))


def _within(module: Module, path: trees.Path = ()) -> Iterator[tuple[trees.Path, Module]]:
    yield path, module
    for place, child in _children(module, path):
        yield from _within(child, place)

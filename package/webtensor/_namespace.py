"""Where each name of `webtensor` comes from.

Pyodide compiles every module from source on every start, so there a name is imported on first use.
"""

import sys
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

SUBPACKAGES = ("distributed", "fft", "linalg", "llm", "nn", "optim", "random", "tree")

#: Names, and the module that has each.
SINGLES = {
    "Array": "api.array",
    "DeviceError": "errors",
    "FallbackWarning": "errors",
    "__array_api_version__": "api.inspection",
    "__array_namespace_info__": "api.inspection",
    "info": "runtime.status",
    "memory": "runtime.status",
    "profile": "runtime.profiling",
    "progress": "notebook",
    "show": "notebook",
    "use": "runtime.devices",
}

#: Modules that give all of their `__all__`. Looking for a name imports them in this order, so
#: those that Array needs anyway come first, and then the small and the much used.
TOPICS = (
    "api.creation", "api.elementwise", "api.reductions", "api.shapes", "api.products",
    "api.contractions", "api.cumulative", "api.diagonals", "api.gathering", "api.indexing",
    "api.inspection", "api.interop", "api.joining", "api.searching", "api.sorting",
    "api.splitting", "api.stacking", "api.tiling", "api.constants", "api.control", "api.comparing",
    "api.datatypes", "api.statistics", "api.grids", "api.nans", "api.padding", "api.quantiles",
    "api.sets", "api.windows", "api.calculus", "api.histograms", "api.kernels", "transforms", "io",
)  # fmt: skip


def start() -> None:
    """On the desktop, imports the core now: threads that import a package can deadlock."""
    if "IPython" in sys.modules and (shell := sys.modules["IPython"].get_ipython()):
        shell.magics_manager.register_lazy("wgsl", "webtensor.notebook.magic")
    if sys.platform != "emscripten":
        names = vars(sys.modules["webtensor"])
        for topic in map(_module, TOPICS):
            names.update({name: getattr(topic, name) for name in topic.__all__})
        for name in (*SINGLES, *SUBPACKAGES):
            if name not in ("llm", "progress", "show"):
                attribute(name)


def attribute(name: str) -> object:
    value = _find(name)
    setattr(sys.modules["webtensor"], name, value)
    return value


def listing() -> list[str]:
    return [*_public_names(), *(name for name in SINGLES if name[0] == "_"), "__version__"]


def _find(name: str) -> object:
    if name in SINGLES:
        return getattr(_module(SINGLES[name]), name)
    if name == "__all__":
        return _public_names()
    # Python and IPython probe every module for such names.
    if name.startswith("_") or not name.isidentifier():
        raise AttributeError(f"module 'webtensor' has no attribute {name!r}")
    # `from webtensor import resources` asks here first, perhaps halfway through a topic's import.
    if find_spec(f"webtensor.{name}"):
        return _module(name)
    for topic in map(_module, TOPICS):
        if name in topic.__all__:
            return getattr(topic, name)
    raise _module("api.missing").absent("webtensor", name)


def _public_names() -> list[str]:
    names = [*SUBPACKAGES, *(name for name in SINGLES if name[0] != "_")]
    return sorted([*names, *(name for topic in TOPICS for name in _module(topic).__all__)])


def _module(name: str) -> ModuleType:
    return import_module(f"webtensor.{name}")

"""Run by test_importing.py: each use below, as the first thing that a program in Pyodide does."""

import pickle
import sys

import numpy as np

import webtensor
from webtensor import _namespace


def loaded():
    return {
        name.removeprefix("webtensor.") for name in sys.modules if name.startswith("webtensor.")
    }


def fresh():
    """The package as Pyodide imports it, with nothing loaded ahead of its use."""
    for name in loaded() - {"_namespace"}:
        del sys.modules[f"webtensor.{name}"]
    del sys.modules["webtensor"]
    _namespace.start = lambda: None
    return __import__("webtensor")


def probing_loads_nothing(wt):
    assert not hasattr(wt, "__wrapped__") and not hasattr(wt, "_repr_html_")
    assert loaded() == {"_namespace", "version"}


def arithmetic_loads_no_subpackage(wt):
    assert wt.sum(wt.ones(3, wt.float32) * 2).item() == 6
    assert not loaded() & {"nn", "optim", "transforms", "random", "linalg", "fft", "io", "llm"}
    assert "notebook" not in loaded()


def a_star_import_gives_every_name(wt):
    names = {}
    exec("from webtensor import *", names)
    assert set(names) - {"__builtins__"} == set(NAMES) <= set(dir(wt))


def a_pickle_opens(wt):
    assert (pickle.loads(PICKLED_ARRAY) + 1).tolist() == [1, 2]


def a_pickled_layer_opens_and_its_arrays_have_methods(wt):
    assert pickle.loads(PICKLED_LAYER).weight.T.sum(axis=0).shape == (3,)


def numpy_finds_our_functions(wt):
    assert type(np.nanmedian(wt.ones(3))) is wt.Array


def a_missing_name_is_explained(wt):
    for module, name in [(wt, "polyfit"), (wt.random, "zipf")]:
        try:
            getattr(module, name)
        except AttributeError as error:
            assert "Run this step on NumPy" in str(error)
        else:
            raise AssertionError(f"{name} exists")


def random_numbers_differ_between_lanes(wt):
    assert len(set(wt.vmap(lambda x: x + wt.random.rand())(wt.zeros(4)).tolist())) > 1


def random_numbers_under_jit_follow_the_seed(wt):
    draw = wt.jit(lambda x: x + wt.random.rand(4))
    draw(wt.zeros(4))
    wt.random.seed(1)
    jitted = draw(wt.zeros(4)).tolist()
    wt.random.seed(1)
    assert jitted == wt.random.rand(4).tolist()


NAMES = webtensor.__all__
PICKLED_ARRAY = pickle.dumps(webtensor.arange(2))
PICKLED_LAYER = pickle.dumps(webtensor.nn.Linear(2, 3))

probing_loads_nothing(fresh())
arithmetic_loads_no_subpackage(fresh())
a_star_import_gives_every_name(fresh())
a_pickle_opens(fresh())
a_pickled_layer_opens_and_its_arrays_have_methods(fresh())
numpy_finds_our_functions(fresh())
a_missing_name_is_explained(fresh())
random_numbers_differ_between_lanes(fresh())
random_numbers_under_jit_follow_the_seed(fresh())
# A cycle of imports may show from one end only.
for name in (*_namespace.SINGLES, *_namespace.SUBPACKAGES, "io", "transforms"):
    getattr(fresh(), name)

"""Every public function under every transform. A new one fails here until it has an example."""

import ast
import sys

import numpy as np
import pytest

import webtensor as wt
from tests.transforms.examples import ARRAYS, NEED_VALUES, NO_DERIVATIVE, REFUSED, TRANSFORMABLE
from tests.transforms.oracles import check_derivatives, check_vmap, outputs

IN_PYODIDE = sys.platform == "emscripten"
NAMESPACE = {name: getattr(wt, name) for name in wt.__all__} | {"np": np}


class Example:
    """Source as a function of the arrays that it names. The last statement is the result."""

    def __init__(self, source):
        *steps, result = source.split("; ")
        self.steps = compile("\n".join(steps), source, "exec")
        self.result = compile(result, source, "eval")
        self.seeded = "rng" in source
        found = {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}
        self.names = [name for name in ARRAYS if name in found]

    def __call__(self, *arrays):
        scope = NAMESPACE | {name: x.copy() for name, x in zip(self.names, arrays, strict=True)}
        if self.seeded:
            scope["rng"] = wt.random.default_rng(0)
        exec(self.steps, scope)
        return eval(self.result, scope)

    def draw(self, seed):
        return [ARRAYS[name](np.random.default_rng([seed, ord(name)])) for name in self.names]

    def of_floats(self):
        """The function of its float arrays alone, and values for them."""
        values = self.draw(0)

        def function(*floats):
            given = iter(floats)
            return self(*(next(given) if x.dtype.kind in "fc" else wt.asarray(x) for x in values))

        return function, [x for x in values if x.dtype.kind in "fc"]


@pytest.fixture(autouse=True)
def on_the_cpu():
    with wt.use("cpu"):
        yield


def public_names():
    names = set()
    for module in (wt, wt.linalg, wt.fft, wt.nn, wt.random):
        prefix = module.__name__.removeprefix("webtensor").lstrip(".")
        for name in module.__all__:
            if callable(member := getattr(module, name)) and not isinstance(member, type):
                names.add(f"{prefix}.{name}".lstrip("."))
    names |= {f"random.{name}" for name in dir(wt.random.Generator) if name[0] != "_"}
    for name, member in vars(wt.Array).items():
        if (callable(member) or isinstance(member, property)) and (name[0] != "_" or "__" in name):
            names.add(f".{name}")
    return names


def names_in(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Name):
            yield node.id
        elif isinstance(node, ast.Attribute):
            owner = ast.unparse(node.value).replace("rng", "random")
            yield f"{'' if owner in ARRAYS else owner}.{node.attr}"


def assert_same(results, expected):
    assert [(y.shape, y.dtype) for y in results] == [(y.shape, y.dtype) for y in expected]
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(result, wanted, rtol=1e-12, atol=1e-14)


def check_differentiated(example):
    function, values = example.of_floats()
    if values:
        primal = outputs(lambda *args: wt.vjp(function, *args)[0], *values)
        assert_same(primal, outputs(function, *values))
        if any(y.dtype.kind in "fc" for y in primal):
            check_derivatives(function, *values, order=1 if IN_PYODIDE else 2)


def test_every_public_function_has_an_example_or_a_reason():
    shown = {name for source in TRANSFORMABLE + NEED_VALUES + REFUSED for name in names_in(source)}
    excused = {name for names in NO_DERIVATIVE.values() for name in names.split()}
    assert sorted(public_names() - shown - excused) == []
    assert sorted(excused - public_names()) == []


@pytest.mark.parametrize("source", TRANSFORMABLE)
def test_transforms_agree_with_the_plain_call(source):
    example = Example(source)
    check_differentiated(example)
    first, second = example.draw(1), example.draw(2)
    check_vmap(example, *map(np.stack, zip(first, second, strict=True)))
    compiled = wt.jit(example)
    for values in (first, second):
        assert_same(outputs(compiled, *values), outputs(example, *values))


@pytest.mark.parametrize("source", NEED_VALUES)
def test_what_reads_values_is_differentiated_but_not_traced(source):
    example = Example(source)
    check_differentiated(example)
    values = example.draw(1)
    with pytest.raises(TypeError, match="needs the value"):
        outputs(wt.jit(example), *values)
    with pytest.raises(TypeError, match="needs the value"):
        outputs(wt.vmap(example), *(x[None] for x in values))


@pytest.mark.parametrize("source", REFUSED)
def test_a_derivative_that_would_be_lost_is_refused(source):
    function, values = Example(source).of_floats()
    function(*map(wt.asarray, values))

    def in_part(*args):
        """The output has another path from the input, so losing this one would not show."""
        return wt.sum(function(*args)).real + args[0].real.sum()

    with pytest.raises((TypeError, NotImplementedError), match=r"differentiated|no derivative"):
        wt.jvp(in_part, values, values)
    with pytest.raises((TypeError, NotImplementedError), match=r"differentiated|no derivative"):
        wt.grad(lambda args: in_part(*args))(values)

"""What a `%%wgsl` cell defines. tests/browser/test_display.py runs one in IPython."""

import pytest

import webtensor as wt
from webtensor.notebook.magic import define

COPY = "fn main(i: u32) { y[i] = x[i]; }"


def test_the_heading_gives_inputs_params_outputs_and_options(gpu):
    variables = {"wt": wt, "extra": 1}
    define(
        "mix(a, b, scale: float, shift: wt.int32) -> y, z, dtype={'z': wt.int32}, "
        "shape=lambda a, b, **_: (a.size - extra,)  # a remark",
        "fn main(i: u32) { y[i] = params.scale * a[i]; z[i] = i32(b[i]) + params.shift; }",
        variables,
    )
    y, z = variables["mix"]([1.0, 2.0, 3.0], [4.0, 5.0, 6.0], 0.5, shift=-1)
    assert (y.tolist(), z.tolist(), z.dtype) == ([0.5, 1], [3, 4], wt.int32)


def test_an_error_names_the_cells_own_line(gpu, pytestconfig):
    broken = define("broken(x) -> y", "fn main(i: u32) {\n    y[i] = w[i];\n}\n", {})
    with pytest.raises(wt.KernelError, match=r'line 3 .*"%%wgsl broken".*\n    y\[i\] = w\[i\];'):
        broken(wt.ones(2))
    assert pytestconfig.pluginmanager.get_plugin("census").errors.pop().startswith("compile")


def test_without_a_gpu_the_reference_runs():
    copy = define("copy(x) -> y, reference=lambda x: x + 1", COPY, {})
    assert copy(wt.ones(1, device="cpu")).tolist() == [2]


@pytest.mark.parametrize(
    "heading",
    ["", "f", "f(x)", "f(x) ->", "class(x) -> y", "f(*x) -> y", "f(x, a: float = 1) -> y"],
)
def test_a_bad_heading_shows_a_good_one(heading):
    with pytest.raises(ValueError, match=r"%%wgsl scaled\(x, factor: float\) -> y"):
        define(heading, COPY, variables := {})
    assert variables == {}


def test_params_follow_the_inputs():
    with pytest.raises(ValueError, match="the inputs come first"):
        define("f(a: float, x) -> y", COPY, {})

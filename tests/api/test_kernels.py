"""Users' own kernels."""

import re
from pathlib import Path

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, normal, whole
from webtensor.runtime import devices

AXPY = wt.kernel(
    "fn main(i: u32) { z[i] = params.a * x[i] + y[i]; }",
    ["x", "y"],
    "z",
    params={"a": float},
    reference=lambda x, y, a: a * x + y,
    name="axpy",
)
COPY = wt.kernel("fn main(i: u32) { y[i] = x[i]; }", "x", "y", name="copy")
SPLIT = wt.kernel(
    """
    fn main(i: u32) {
        halves[i] = x[i] / 2.0;
        floors[i] = i32(floor(x[i]));
        if (x[i] > 0.0) { atomicAdd(&positive[0], 1u); }
    }
    """,
    "x",
    ["halves", "floors", "positive"],
    shape={"positive": ()},
    dtype={"floors": wt.int32, "positive": wt.uint32},
    atomic="positive",
    reference=lambda x: (x / 2, np.floor(x), (x > 0).sum()),
    name="split",
)


@pytest.fixture
def on_gpu(engine):
    """A user's kernel is the same for each class of adapter."""
    with wt.use("gpu"):
        yield engine


@pytest.fixture
def refused(on_gpu, pytestconfig):
    """Calls a kernel that should not compile, and gives the message."""
    census = pytestconfig.pluginmanager.get_plugin("census")

    def refused(kernel):
        with pytest.raises(wt.KernelError) as caught:
            kernel(wt.ones(3))
        assert census.errors.pop().startswith("compile")
        return str(caught.value)

    return refused


def test_a_kernel_joins_other_operations(device):
    (x, a), (y, b) = normal(7, 9), normal(7, 9, seed=1)
    assert_close(wt.tanh(AXPY(x + 1, y, 0.5)) - y, np.tanh(0.5 * (a + 1) + b) - b)
    x[1:3] = AXPY(x=x[2:4], y=y[:2], a=-2)
    a[1:3] = -2 * a[2:4] + b[:2]
    assert_close(x, a)


@pytest.mark.kernels
def test_several_outputs_take_one_dispatch_even_if_read_apart(device):
    x, a = whole(5, 3)
    with wt.profile() as profile:
        halves, floors, positive = SPLIT(x)
        assert_equal(floors, a.astype(np.int32))
        assert_equal(halves, a / 2)
        assert_equal(positive, np.uint32((a > 0).sum()))
    assert sum("split" in each.ops for each in profile.dispatches) == (device != "cpu")


@pytest.mark.kernels
def test_a_barrier_works_with_a_last_workgroup_that_is_not_full(on_gpu):
    sums = wt.kernel(
        """
        var<workgroup> tile: array<i32, 32>;
        fn item(i: u32) -> i32 { if (i < params.x_size) { return x[i]; } return 0; }
        fn main(i: u32, local: u32, group: u32) {
            tile[local] = item(i);
            for (var step = 16u; step > 0u; step /= 2u) {
                workgroupBarrier();
                if (local < step) { tile[local] += tile[local + step]; }
            }
            if (local == 0u) { y[group] = tile[0]; }
        }
        """,
        "x",
        "y",
        shape=lambda x: -(-x.size // 32),
        threads=lambda x: x.size,
        workgroup_size=32,
    )
    x, a = whole(70, dtype="int32")
    assert_equal(sums(x), np.add.reduceat(a, [0, 32, 64], dtype=np.int32))


@pytest.mark.parametrize(
    "view", ["x.T", "x[1]", "x[3]", "x[:2]", "x[::-1, ::2]", "x[2, 3]", "x[:0]", "(x + 1)[2:]"]
)
def test_views_and_the_same_array_twice(on_gpu, view):
    x, a = whole(4, 5)
    part = eval(view, {"x": x})
    assert_equal(AXPY(part, part, 2), 3 * eval(view, {"x": a}))
    assert_equal(x, a)


def test_python_and_numpy_data(on_gpu):
    assert_equal(AXPY(2.0, np.float32(1), 3), np.float32(7))
    assert_equal(COPY([[1, -2]]), np.array([[1, -2]], np.int32))
    assert_equal(COPY(wt.full(3, 2.5)), np.full(3, 2.5, np.float32))
    assert_equal(COPY(wt.arange(3, dtype=wt.uint32)), np.arange(3, dtype=np.uint32))
    with pytest.raises(OverflowError):
        COPY([2**31])


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "float16"])
def test_narrow_dtypes_are_converted_both_ways(on_gpu, dtype):
    x, a = whole(7, dtype=dtype)
    assert_equal(COPY(x), a)


def test_new_sizes_and_values_do_not_compile(on_gpu):
    describe = wt.kernel(
        """fn main() {
            for (var axis = 0; axis < 4; axis++) { y[axis] = i32(params.x_shape[axis]); }
            y[4] = i32(params.x_size); y[5] = i32(params.x_ndim); y[6] = params.n;
        }""",
        "x",
        "y",
        params={"n": int},
        shape=7,
        dtype=int,
        threads=1,
    )
    assert_equal(describe(np.ones((2, 3), "f"), 1), [2, 3, 1, 1, 6, 2, 1])
    with wt.profile() as profile:
        assert_equal(describe(np.ones((5, 2, 3, 4), "f"), -(2**31)), [5, 2, 3, 4, 120, 4, -(2**31)])
        assert_equal(describe(np.ones((3, 0), "f"), 0), [3, 0, 1, 1, 0, 2, 0])
    assert not profile.compiles
    with pytest.raises(ValueError, match="x_shape holds 4 axes"):
        describe(wt.ones((1,) * 5), 0)


def test_unwritten_elements_are_zero_in_reused_memory(on_gpu):
    x = wt.asarray(np.full(50, 7, np.float32))
    for threads in (50, 3, 0):
        assert_equal(COPY(x, threads=threads), [7] * threads + [0] * (50 - threads))


def test_each_thread_runs_once_past_65535_workgroups(on_gpu):
    source = "fn main(i: u32) { atomicAdd(&y[i % 70001u], 1u); } // No workgroupBarrier() here."
    count = wt.kernel(source, [], "y", dtype=wt.uint32, atomic="y", workgroup_size=2)
    assert_equal(count(shape=70001, threads=3 * 70001), np.full(70001, 3, np.uint32))


def test_an_empty_output_beside_others(on_gpu):
    halves, floors, positive = SPLIT(wt.zeros((0, 2)))
    assert (halves.shape, floors.shape, int(positive)) == ((0, 2), (0, 2), 0)


def test_the_source_is_no_template_and_shares_no_names_with_the_library(on_gpu):
    source = "fn opaque() -> f32 { return 4.0; } fn main(i: u32) {{ y[i] = opaque(); }} // {% {#"
    assert_equal(wt.kernel(source, [], "y", shape=2)(), [4, 4])


def test_without_a_gpu_there_is_the_reference_or_an_error(monkeypatch):
    with pytest.raises(wt.DeviceError, match=r"'copy'.*on 'cpu'.*reference="):
        COPY(wt.ones(2, device="cpu"))
    monkeypatch.setattr(devices, "_found", dict.fromkeys(devices.GPUS, "It is unplugged."))
    x = wt.ones(2, device="auto")
    assert_equal(AXPY(x, x, 2), np.full(2, 3, np.float32))
    with pytest.raises(wt.DeviceError, match="unplugged"):
        COPY(x)


def test_a_reference_cannot_change_its_input_or_return_the_wrong_shape():
    x = wt.ones(2, device="cpu")
    doubled = wt.kernel("fn main() {}", "x", "y", reference=lambda x: np.add(x, x, out=x))
    assert_equal(doubled(x) + x, [3, 3])
    with pytest.raises(ValueError, match=r"returned shapes \[\(2,\)\], not shapes \[\(3,\)\]"):
        doubled(x, shape=3).numpy()


def test_limits_are_checked_at_the_call(on_gpu):
    on_gpu.target = on_gpu.target._replace(max_buffers=3, max_bytes=4096)
    with pytest.raises(wt.DeviceError, match="has 4 arrays, and this GPU binds at most 3"):
        SPLIT(wt.ones(2))
    on_gpu.target = on_gpu.target._replace(max_buffers=8)
    with pytest.raises(wt.DeviceError, match="x would take 4,100 bytes"):
        COPY(wt.ones(1025))
    with pytest.raises(wt.DeviceError, match="the outputs together"):
        SPLIT(wt.ones(600))
    x, a = whole(3000)
    assert_equal(COPY((x + 1)[700:1400]), a[700:1400] + 1)


@pytest.mark.kernels
@pytest.mark.parametrize(
    "mistake", ["y[i] = w[i];", "y[i] = i;", "x[i] = 1.0;", "y[i] = x[i] + i;"]
)
def test_a_compile_error_shows_the_line_and_the_device_survives(refused, mistake):
    message = refused(wt.kernel(f"fn main(i: u32) {{\n let one = 1;\n {mistake}\n}}", "x", "y"))
    assert re.match(rf".* at line 3 of its source .*:\n    {re.escape(mistake)}\n", message)
    assert_equal(COPY(wt.ones(2)), [1, 1])


def test_a_compile_error_names_the_line_of_the_python_file(refused):
    source = """
    fn main(i: u32) {
        y[i] = undefined;
    }
    """
    line = Path(__file__).read_text().split("\n").index("        y[i] = undefined;") + 1
    assert f'test_kernels.py", line {line})' in refused(wt.kernel(source, "x", "y"))


def test_an_error_past_the_end_of_the_source_says_what_to_look_for(refused):
    assert "unclosed bracket" in refused(wt.kernel("fn main(i: u32) {", "x", "y"))
    assert "is a reserved keyword" in refused(wt.kernel("fn main(i: u32) {}", "target", "y"))


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"inputs": "x, w"}, ValueError, "not a name"),
        ({"inputs": "{{ 1 }}"}, ValueError, "not a name"),
        ({"inputs": "y"}, ValueError, "used twice"),
        ({"inputs": {"a", "b"}}, TypeError, "list of names"),
        ({"params": {"x_size": int}}, ValueError, "reserved"),
        ({"params": {"a": "float64"}}, TypeError, "float32, int32 or uint32"),
        ({"params": ["a"]}, TypeError, "maps names to dtypes"),
        ({"outputs": []}, ValueError, "at least one output"),
        ({"atomic": "x"}, ValueError, "only outputs"),
        ({"workgroup_size": 257}, ValueError, "from 1 to 256"),
        ({"source": "/* /* */ fn main() {} */"}, wt.KernelError, "must define `fn main"),
        ({"source": "@compute fn main() {}"}, wt.KernelError, "leave out @compute"),
    ],
)
def test_a_bad_definition_is_refused(change, error, message):
    with pytest.raises(error, match=message):
        wt.kernel(**{"source": "fn main() {}", "inputs": "x", "outputs": "y"} | change)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: AXPY(x, x), TypeError, "'axpy': missing a required argument: 'a'"),
        (lambda x: AXPY(x, x, x[0]), TypeError, "belongs among the inputs"),
        (lambda x: COPY(x, out=x), TypeError, "unexpected keyword"),
        (lambda x: COPY(wt.arange(3)), TypeError, r"no int64.*astype\(wt.int32\)"),
        (lambda x: COPY(np.ones(3)), TypeError, r"no float64.*astype\(wt.float32\)"),
        (lambda x: COPY(x, shape={"z": 3}), ValueError, "no output 'z'"),
        (lambda x: COPY(x, threads=-1), ValueError, "threads must be"),
        (lambda x: SPLIT(x, dtype=wt.float32), TypeError, "no atomics for float32"),
    ],
)
def test_a_bad_call_is_refused(call, error, message):
    with pytest.raises(error, match=message):
        call(wt.ones(3))


def test_a_replay_reads_new_inputs_and_compiles_nothing(device):
    step = wt.jit(lambda x: SPLIT(AXPY(x.T, x.T, 2) + 1))
    for seed in range(3):
        x, a = whole(4, 5, seed=seed)
        with wt.profile() as profile:
            halves, floors, positive = step(x)
            assert_equal(halves, (3 * a.T + 1) / 2)
            assert_equal(floors, (3 * a.T + 1).astype(np.int32))
            assert_equal(positive, np.uint32((a >= 0).sum()))
        assert not (seed and profile.compiles)


def test_without_a_reference_a_small_replay_on_auto_runs_on_the_gpu(engine):
    step = wt.jit(lambda x: COPY(x + 1) * 2)
    for n in range(3):
        assert_equal(step(wt.full(2, float(n), device="auto")), [2 * n + 2] * 2)


def test_vmap_calls_it_for_each_item(device):
    (x, a), (y, b) = whole(3, 5), whole(5)
    assert_equal(wt.vmap(lambda row: AXPY(row, y, 2))(x), 2 * a + b)
    _, floors, positive = wt.vmap(SPLIT)(x)
    assert_equal(floors, a.astype(np.int32))
    assert_equal(positive, (a > 0).sum(1, np.uint32))


def test_a_custom_vjp_gives_it_a_derivative(device):
    thrice = wt.custom_vjp(lambda x: AXPY(x, x, 2))
    thrice.defvjp(lambda x: (thrice(x), None), lambda _, g: (AXPY(g, g, 2),))
    x, a = normal(6)
    gradient = wt.grad(lambda x: wt.sin(thrice(x)).sum())
    assert_close(gradient(x), 3 * np.cos(3 * a))
    assert_close(wt.jit(gradient)(x), 3 * np.cos(3 * a))


@pytest.mark.parametrize(
    "differentiate",
    [
        lambda f, x: wt.grad(f)(x),
        lambda f, x: wt.jvp(f, (x,), (x,)),
        lambda f, x: wt.grad(wt.jit(f))(x),
        lambda f, x: wt.grad(lambda x: wt.vmap(f)(x).sum())(x),
    ],
)
def test_without_a_rule_the_error_names_the_kernel_and_the_remedy(differentiate):
    with pytest.raises(NotImplementedError, match=r"'split' has no derivative.*custom_vjp"):
        differentiate(lambda x: SPLIT(x)[0].sum(), wt.ones(2, device="cpu"))


def test_a_kernel_that_the_gradient_does_not_pass_through_needs_no_rule():
    x = wt.ones(2, device="cpu")
    gradient, aux = wt.grad(lambda x: ((x * SPLIT(x)[1]).sum(), AXPY(x, x, 2)), has_aux=True)(x)
    assert_equal(gradient, [1, 1])
    assert_equal(aux, [3, 3])

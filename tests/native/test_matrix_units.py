"""Products on tensor cores and SIMD-group matrices, and the permission to use TF32.

They run on the emulator, or on the GPU itself if it is the one that `--backend` names.
"""

from contextlib import contextmanager
from functools import cache

import ml_dtypes
import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, normal
from tests.native.emulator import ORDERS, EmulatedBackend, build
from webtensor import nn
from webtensor.compiler import variants
from webtensor.runtime import devices
from webtensor.runtime.gpu import Gpu

pytestmark = pytest.mark.hardware

FEATURES = {"cuda": {"mma.f16", "mma.bf16", "mma.tf32"}, "metal": {"simdgroup"}}
DTYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "tf32": np.float32, "f32": np.float32}
BOTH = [pytest.param(name, marks=getattr(pytest.mark, name)) for name in FEATURES]

#: (variant, operands, (rows, depth, columns), how A and B lie). See `laid_out`.
PRODUCTS = [
    ("mma_bf16_128", "bf16", (136, 160, 132), "rows8 rows8"),
    ("mma_f16_128", "f16", (129, 133, 136), "columns8 columns4"),
    ("mma_tf32_128", "tf32", (130, 70, 132), "columns4 rows4"),
    ("mma_bf16_64", "bf16", (530, 3, 68), "rows8 rows4"),
    ("mma_f16_64", "f16", (67, 139, 61), "rows1 reversed"),
    ("mma_f16_64", "f16", (21, 37, 68), "columns4 columns8"),
    ("mma_tf32_64", "tf32", (67, 70, 68), "rows4 columns4"),
    ("mma_tf32_64", "tf32", (13, 53, 69), "columns1 rows1"),
    ("simdgroup", "f32", (530, 48, 68), "rows4 rows4"),
    ("simdgroup", "bf16", (67, 37, 68), "columns4 columns4"),
    ("simdgroup", "f16", (13, 53, 69), "rows1 reversed"),
]


class Edited(EmulatedBackend):
    """Changes the translated source of each kernel that uses tensor cores."""

    def __init__(self, order, features, old, new):
        super().__init__("cuda", order, frozenset(features))
        self.old, self.new = old, new

    def compile(self, source, *layout):
        number = super().compile(source, *layout)
        _, translation, guarded = self._pipelines[number]
        if "mma_" in source:
            assert self.old in translation.source
            edited = build(translation.source.replace(self.old, self.new), "cuda")
            self._pipelines[number] = edited, translation, guarded
        return number


EDITS = {
    "turing": ({"mma.f16"}, "__CUDA_ARCH__", "750"),
    "impatient": (FEATURES["cuda"], "wait_group 1", "wait_group 2"),
}


@cache
def emulated(name, order):
    if name in EDITS:
        return Gpu(Edited(order, *EDITS[name]), "cuda")
    return Gpu(EmulatedBackend(name, order, frozenset(FEATURES[name])), name)


@pytest.fixture
def running_on(request, monkeypatch):
    """Gives a context in which work runs there, and which yields the list of its kernels."""
    monkeypatch.setattr(variants, "LARGE_PRODUCT", 128 * 128)
    real = None if request.config.getoption("--emulated") else request.config.getoption("--backend")

    @contextmanager
    def context(name, order="forward"):
        gpu = request.getfixturevalue("adapter") if name == real else emulated(name, order)
        if name == real and not FEATURES[name] <= gpu.target.features:
            pytest.skip(f"{gpu.backend.adapter.description} lacks some matrix units")
        monkeypatch.setattr(devices, "_found", {gpu.name: gpu})
        kernels = []
        with wt.use(gpu.name), wt.profile() as profile:
            yield kernels
        assert not profile.fallbacks
        kernels += [dispatch.kernel for dispatch in profile.dispatches]

    return context


def integers(element, *shape):
    """Their sums are exact in float32, in any order, but too long for 16 bits."""
    return np.random.default_rng(shape).integers(-30, 31, shape).astype(DTYPES[element])


def laid_out(values, layout):
    """A view of these values amid NaN. In "rows4" the rows start at multiples of 4, and not 8."""
    if layout == "reversed":
        return wt.asarray(values[::-1, ::-1])[::-1, ::-1]
    if layout.startswith("columns"):
        return laid_out(values.T, layout.replace("columns", "rows")).T
    (rows, columns), multiple = values.shape, int(layout[-1])
    pitch = (columns // multiple + 1 | 1) * multiple
    padded = np.full((rows + 1, pitch), np.nan, values.dtype)
    padded[:rows, :columns] = values
    return wt.asarray(padded)[:rows, :columns]


def rounded_product(a, b):
    return (a.astype(np.float64) @ b.astype(np.float64)).astype(a.dtype)


def assert_same(result, expected):
    assert result.dtype.name == expected.dtype.name
    np.testing.assert_array_equal(result.numpy().astype(np.float64), expected.astype(np.float64))


def as_tf32(x):
    """To 11 significant bits, with halves away from zero."""
    fraction, exponent = np.frexp(x)
    return np.ldexp(np.trunc(fraction * 2048 + np.copysign(0.5, x)), exponent - 11)


def cases():
    for variant, element, shape, layouts in PRODUCTS:
        name = "metal" if variant == "simdgroup" else "cuda"
        label = f"{variant}-{element}-{layouts.replace(' ', '-')}"
        marks = getattr(pytest.mark, name)
        yield pytest.param(name, variant, element, shape, layouts, id=label, marks=marks)
    turing = "turing", "mma_f16_64", "f16", (21, 133, 68), "rows8 columns4"
    yield pytest.param(*turing, id="turing", marks=pytest.mark.cuda)


def test_every_variant_is_among_the_products():
    listed = {each.name for pair in variants.MATRIX_UNITS.values() for each in pair}
    assert {f"matmul/{product[0]}" for product in PRODUCTS} == listed


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(("name", "variant", "element", "shape", "layouts"), list(cases()))
def test_a_product_is_one_kernel_and_rounds_once(
    running_on, name, order, variant, element, shape, layouts
):
    a, b = integers(element, *shape[:2]), integers(element, *shape[1:])
    with running_on(name, order) as kernels, wt.allow_tf32(element == "tf32"):
        x, y = map(laid_out, (a, b), layouts.split())
        assert_same(x @ y, rounded_product(a, b))
    assert kernels == [f"matmul/{variant}"]


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("name", BOTH)
def test_a_batch_with_a_fused_ending_rounds_after_each_operation(running_on, name, order):
    a, b, bias = (integers("bf16", *s) for s in ((3, 2, 1, 9, 24), (3, 24, 12), (12,)))
    with running_on(name, order) as kernels:
        result = wt.maximum(wt.asarray(a)[1] @ wt.asarray(b) + wt.asarray(bias), 0)
        assert_same(result, np.maximum(rounded_product(a[1], b) + bias, a.dtype.type(0)))
    assert len(kernels) == 1


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("name", BOTH)
def test_the_parts_of_a_deep_product_stay_float32(running_on, name, order):
    a, b = integers("bf16", 9, 1048), integers("bf16", 1048, 8)
    with running_on(name, order) as kernels:
        assert_same(wt.asarray(a) @ wt.asarray(b), rounded_product(a, b))
    assert kernels[1:] == ["reduce/team"]


@pytest.mark.cuda
def test_extreme_values_reach_only_their_own_rows_and_columns(running_on):
    a, b = integers("f16", 21, 37), integers("f16", 37, 68)
    a[20, 36], a[3, 0], b[36, 67], a[5], a[7] = np.inf, np.nan, -np.inf, 2.0**-24, 2048
    with running_on("cuda"), np.errstate(all="ignore"):
        assert_same(laid_out(a, "columns4") @ laid_out(b, "columns8"), rounded_product(a, b))


@pytest.mark.cuda
@pytest.mark.parametrize(("rows", "kernel"), [(21, "matmul/mma_f16_64"), (2, "packed/matvec_team")])
def test_linear_uses_them_unless_it_has_few_rows(running_on, rows, kernel):
    a, b = integers("f16", rows, 40), integers("f16", 68, 40)
    with running_on("cuda") as kernels:
        assert_same(nn.linear(wt.asarray(a), wt.asarray(b)), rounded_product(a, b.T))
    assert kernels[-1] == kernel


@pytest.mark.cuda
def test_turing_widens_bfloat16_and_has_no_tf32(running_on):
    a, b = integers("bf16", 12, 20), integers("bf16", 20, 12)
    with running_on("turing") as kernels, wt.allow_tf32():
        assert_same(wt.asarray(a) @ wt.asarray(b), rounded_product(a, b))
        (x, a), (y, b) = normal(12, 20), normal(20, 12)
        assert_close(x @ y, a @ b, 1e-6)
    assert set(kernels) == {"map/single", "matmul/tiled64"}


@pytest.mark.cuda
class TestTf32:
    """Rounding the operands moves these products a hundred times further than the tolerance."""

    @pytest.fixture(autouse=True)
    def operands(self, running_on):
        with running_on("cuda"):
            (self.x, self.a), (self.y, self.b) = normal(12, 20), normal(12, 20, seed=1)
            self.true, self.rounded = self.a @ self.b.T, as_tf32(self.a) @ as_tf32(self.b).T
            yield

    def test_a_product_keeps_the_setting_under_which_it_was_written(self):
        before = self.x @ self.y.T
        with wt.allow_tf32(True):
            inside = self.x @ self.y.T
            assert_close(before, self.true, 2e-6)
            with wt.allow_tf32(False):
                assert_close(self.x @ self.y.T, self.true, 2e-6)
            turned = (self.x @ self.y.T).T.copy()
        assert_close(inside, self.rounded, 2e-6)
        assert_close(turned, self.rounded.T, 2e-6)
        assert_close(self.x @ self.y.T, self.true, 2e-6)

    def test_a_statement_lasts(self):
        with wt.allow_tf32(False):
            wt.allow_tf32(True)
            assert_close(nn.linear(self.x, self.y), self.rounded, 2e-6)

    def test_jit_traces_once_for_each_setting(self):
        product = wt.jit(lambda x, y: x @ y.T)
        for allowed in (False, True, False, True):
            with wt.allow_tf32(allowed):
                assert_close(product(self.x, self.y), self.rounded if allowed else self.true, 2e-6)

    @pytest.mark.parametrize("allowed", [False, True])
    def test_transforms_follow_the_product_and_not_the_setting_around_them(self, allowed):
        def times(x, y):
            with wt.allow_tf32(allowed):
                return x @ y

        x, y, expected = self.x, self.y, self.rounded if allowed else self.true
        with wt.allow_tf32(not allowed):
            _, pullback = wt.vjp(lambda u: times(u, y), wt.zeros((12, 12)))
            assert_close(pullback(x)[0], expected, 2e-6)
            _, pullback = wt.vjp(lambda v: times(x.T, v), wt.zeros((12, 12)))
            assert_close(pullback(y.T)[0], expected, 2e-6)
            assert_close(wt.jvp(lambda u: times(u, y.T), (y,), (x,))[1], expected, 2e-6)
            assert_close(wt.vmap(lambda row: times(row, y.T))(x), expected, 2e-6)
            assert_close(wt.vmap(lambda row: times(y, row))(x), expected, 2e-6)
            assert_close(wt.vmap(times)(x[None], y.T[None])[0], expected, 2e-6)


@pytest.mark.webgpu
def test_other_devices_ignore_tf32(device):
    (x, a), (y, b) = normal(12, 20), normal(20, 12)
    with wt.allow_tf32():
        assert_close(x @ y, a @ b, 2e-6)


@pytest.mark.cuda
def test_the_emulator_shows_a_copy_that_is_not_awaited(running_on):
    a, b = integers("bf16", 64, 128), integers("bf16", 128, 64)
    with running_on("impatient"), pytest.raises(AssertionError, match="not equal"):
        assert_same(wt.asarray(a) @ wt.asarray(b), rounded_product(a, b))


def test_the_setting_is_a_bool():
    with pytest.raises(TypeError, match="allow_tf32 takes True or False, not 'off'"):
        wt.allow_tf32("off")

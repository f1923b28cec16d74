"""What `auto` decides, given the figures of a fast discrete GPU or of a slow software one."""

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_equal, whole
from webtensor.runtime import placement
from webtensor.runtime.auto import advisor, calibration
from webtensor.runtime.auto.costs import GpuRates, Work

# A laptop's NumPy: 10 GB/s, 2 ns for a tanh, 100 GFLOP/s.
NUMPY = Work(steps=2e-6, traffic=1e-10, functions=2e-9, products=2e-11)
# 500 GB/s and 10 TFLOP/s, behind PCIe at 8 GB/s and a browser's 2 ms for a read.
DISCRETE = GpuRates(
    Work(steps=5e-6, traffic=2e-12, functions=1e-11, products=2e-13),
    submit=1e-4, latency=2e-3, upload=1.25e-10, download=1.25e-10, compile=0.02,
)  # fmt: skip
SOFTWARE = GpuRates(
    Work(steps=5e-5, traffic=2e-10, functions=3e-9, products=6e-11),
    submit=2e-4, latency=3e-4, upload=2e-10, download=2e-10, compile=0.1,
)  # fmt: skip
NO_COMPILING = DISCRETE._replace(compile=0)


@pytest.fixture
def given(engine, monkeypatch):
    """Sets the GPU's figures. Whichever adapter is present does the work."""

    def inject(rates):
        monkeypatch.setattr(advisor, "current", advisor.Advisor(NUMPY, rates))

    monkeypatch.setattr(placement, "_loads", {})
    with wt.use("auto"):
        yield inject


def sides_of(action, times):
    """A "c" or a "g" for each decision, and the profile."""
    with wt.profile() as profile:
        for _ in range(times):
            action()
    large = (each for each in profile.decisions if "small" not in each.reason)
    return "".join("c" if each.device == "cpu" else "g" for each in large), profile


def test_small_host_arrays_are_computed_at_once(given):
    given(NO_COMPILING)
    x, a = whole(4, 4)
    with wt.profile() as profile:
        result = (x @ x + 1).sum(0)
    assert {(each.device, "at once" in each.reason) for each in profile.decisions} == {
        ("cpu", True)
    }
    with wt.profile() as profile:
        assert_equal(result, (a @ a + 1).sum(0))
    assert not (profile.decisions or profile.dispatches)


def test_heavy_work_goes_to_the_gpu_and_what_follows_it_stays(given):
    given(NO_COMPILING)
    x, a = whole(512, 512)
    with wt.profile() as profile:
        product = x @ x
        wt.eval(product)
        assert_equal(product.max(), (a @ a).max())
    assert [each.direction for each in profile.transfers] == ["upload", "download"]
    assert profile.decisions[0].gpu_seconds < profile.decisions[0].cpu_seconds
    assert "auto chose" in repr(profile)


def test_a_convolution_counts_as_a_product(given):
    given(NO_COMPILING)
    with wt.profile() as profile:
        y = wt.nn.conv2d(wt.ones((8, 512, 8, 8)), wt.ones((512, 512, 1, 1)))
        wt.eval(y)
    assert any("conv" in each.ops for each in profile.dispatches)
    assert_equal(y, np.full((8, 512, 8, 8), 512, "float32"))


def test_a_software_adapter_gets_nothing_that_numpy_does_faster(given):
    given(SOFTWARE)
    x, _ = whole(256, 256)
    sides, _ = sides_of(lambda: wt.eval(wt.tanh(x @ x).sum(0)), 100)
    assert sides == "c" * 100


def test_waiting_for_the_result_counts(given):
    given(NO_COMPILING)
    x, _ = whole(320, 320)
    assert sides_of(lambda: (x @ x).numpy(), 5)[0] == "ccccc"
    assert sides_of(lambda: wt.eval(x @ x.T), 5)[0] == "ggggg"


def test_compiling_waits_until_it_has_paid_for_itself(given):
    given(DISCRETE)
    x, _ = whole(512, 512)  # 3 ms on NumPy, against 20 ms to compile.
    sides, _ = sides_of(lambda: wt.eval(x @ x), 12)
    assert 4 <= sides.count("c") <= 10
    assert sides == "".join(sorted(sides))


def test_data_that_is_used_again_is_uploaded_once(given):
    given(NO_COMPILING)
    x, _ = whole(1 << 20)
    sides, profile = sides_of(lambda: wt.eval(x.sum()), 20)
    assert sides.startswith("c") and sides.endswith("g" * 15)
    assert len(profile.transfers) == 1


def test_data_that_is_new_each_time_is_tried_ever_more_seldom(given):
    given(NO_COMPILING)
    _, a = whole(1 << 20)
    sides, _ = sides_of(lambda: wt.eval(wt.asarray(a).sum()), 100)
    assert sides.count("g") <= 7 and sides[50:].count("g") <= 1


def test_a_graph_does_not_take_turns_with_numpy_for_little_gain(given):
    given(NO_COMPILING)
    x, a = whole(1 << 18)

    def alternating(x):
        for _ in range(4):
            x = (x + 1).astype("float64").astype("float32")
        return x

    _, profile = sides_of(lambda: wt.eval(alternating(x)), 5)
    assert not profile.transfers
    assert_equal(alternating(x), a + 4)


@pytest.mark.parametrize("reads", [False, True])
def test_a_jitted_step_moves_once_and_allows_for_reading_its_loss(given, reads):
    given(DISCRETE._replace(compile=0.001, latency=0.05))
    (x, a), (w, b) = whole(256, 256), whole(256, 256)

    @wt.jit
    def step():
        w[...] += x @ x
        return w.max()

    sides, profile = sides_of(lambda: float(step()) if reads else step(), 40)
    if reads:
        assert sides.endswith("c" * 20) and sides.count("g") <= 3
    else:
        assert sides == "".join(sorted(sides)) and sides.endswith("g" * 20)
        assert [each.direction for each in profile.transfers] == ["upload"] * 2
    assert_equal(w, b + 40 * (a @ a))


def test_work_that_the_gpu_has_no_room_for_goes_to_numpy(given, engine, monkeypatch):
    def refuse(*_):
        raise MemoryError

    given(NO_COMPILING)
    monkeypatch.setattr(engine.pool, "take", refuse)
    x, a = whole(512, 512)
    with wt.profile() as profile:
        assert_equal(x @ x, a @ a)
    assert [each.device for each in profile.decisions] == [engine.name, "cpu"]


def test_float64_that_keeps_large_work_off_a_gpu_warns(given, engine, monkeypatch):
    given(DISCRETE)
    monkeypatch.setattr(engine.backend, "adapter", engine.backend.adapter._replace(software=False))
    x, a = whole(2048, 2048, dtype="float64")
    with pytest.warns(wt.FallbackWarning, match="astype"):
        assert_equal(x * 2, a * 2)


def test_figures_are_measured_only_once_there_is_enough_work(engine, monkeypatch):
    monkeypatch.setattr(advisor, "current", fresh := advisor.Advisor(cpu=NUMPY))
    with wt.use("auto"):
        x, _ = whole(512, 512)
        sides, profile = sides_of(lambda: wt.eval(x @ x), 20)
        assert (sides, fresh.gpu) == ("c" * 20, None)
        assert "too little work" in profile.decisions[0].reason
        sides_of(lambda: wt.eval(x @ x), 20)
    figures = np.array([*fresh.gpu.work, *fresh.gpu[1:-1], *calibration.time_numpy()])
    assert ((figures > 0) & (figures < 1)).all()

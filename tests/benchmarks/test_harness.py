"""The benchmark harness's own logic. Nothing here needs a GPU or a peer, or depends on speed."""

import re
import sys
from dataclasses import replace

import numpy as np
import pytest

if sys.platform == "emscripten":
    pytest.skip("the harness starts processes", allow_module_level=True)

from benchmarks import models, race, report
from benchmarks.__main__ import PAGE, TABLES, choose
from benchmarks.cases import CASES
from benchmarks.contestants import CONTESTANTS
from benchmarks.process import BenchmarkError, Worker

CASE = {case.name: case for case in CASES}
TIMES = {
    "desktop": 10,
    "deno": 20,
    "jax-js": 50,
    "tfjs": 40,
    "tinygrad": 90,
    "onnxruntime": 30,
    "torch": 1,
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Races a NumPy worker with the given flaw on a small sum."""
    monkeypatch.setattr(race, "BATCH_SECONDS", 0.001)
    case = replace(CASE["sum-axis0"], shapes=[(3, 4)], max_dispatches=1)

    def run(flaw, subject=True):
        command = [sys.executable, "-m", "tests.benchmarks.numpy_worker", flaw]
        with Worker("numpy", command, tmp_path) as worker:
            return race.race(case, [worker], {"numpy"} if subject else set(), 2, tmp_path)

    return run


def test_a_right_result_gets_a_time(run):
    assert 0 < run("none")["numpy"] < np.inf


@pytest.mark.parametrize(
    ("flaw", "message"),
    [
        ("wrong", "numpy on sum-axis0 got 4 of 4 values wrong"),
        ("falls back", "fell back to the CPU"),
        ("caches", "dispatched nothing"),
        ("unfused", "took 2 dispatches; the limit is 1"),
        ("lacks it", "numpy has no sum_axis0"),
        ("crashes", "(?s)numpy exited with 1 during 'load'.*out of memory"),
    ],
)
def test_a_flawed_contestant_is_refused(run, flaw, message):
    with pytest.raises(BenchmarkError, match=message):
        run(flaw)


def test_only_a_peer_with_a_right_form_is_forgiven_a_wrong_one(run, capsys):
    assert "numpy" in run("one form wrong", subject=False)
    assert "Leaving out form 0" in capsys.readouterr().out
    for flaw, subject in [("one form wrong", True), ("wrong", False)]:
        with pytest.raises(BenchmarkError, match="values wrong"):
            run(flaw, subject)


@pytest.mark.parametrize(("name", "rows"), [("causal", 5), ("gqa-decode", 1)])
def test_the_attention_reference_agrees_with_torch(name, rows):
    import torch

    case = replace(CASE[name], shapes=[(1, 4, rows, 8), (1, 2, 5, 8), (1, 2, 5, 8)])
    expected = torch.nn.functional.scaled_dot_product_attention(
        *(torch.tensor(x).double() for x in case.inputs()), is_causal=rows > 1, enable_gqa=True
    )
    np.testing.assert_allclose(case.reference(case.inputs()), expected.numpy(), atol=1e-12)


def test_a_peer_may_take_any_number_of_dispatches(run):
    assert "numpy" in run("unfused", subject=False)


def test_a_peer_without_the_operation_gets_a_dash_and_no_part_in_the_ratio(run):
    assert run("lacks it", subject=False) == {}
    times = {name: time for name, time in TIMES.items() if name != "onnxruntime"}
    row = report.speed_table([(CASE["sort"], times)], CONTESTANTS).splitlines()[-1]
    assert row.endswith("| 90 | - | 1 | 1.5 | 4.00 met | 2.00 met |")


def test_a_complex_answer_is_compared_as_pairs_of_floats():
    impulse = np.array([[1j, 0], [0, 0]], np.complex64)
    assert CASE["fft2"].reference([impulse]).tolist() == [[[0, 1]] * 2] * 2


def test_the_tolerance_admits_rounding_but_not_a_missing_add():
    x, b = CASE["adds"].inputs()
    expected = CASE["adds"].reference([x, b])
    for _ in range(999):
        x = x + b
    race.check_result("all", x + b, expected)
    with pytest.raises(BenchmarkError):
        race.check_result("one short", x, expected)


@pytest.mark.parametrize("result", [[1, np.nan], [1, np.inf], [0, 0], [1], [1, 2, 3]])
def test_nan_zeros_and_the_wrong_size_are_refused(result):
    with pytest.raises(BenchmarkError):
        race.check_result("peer", np.array(result, np.float32), np.array([1.0, 2.0]))


def test_different_adapters_are_not_compared():
    with_driver = "RTX 4070, 580.65 (Vulkan)"
    assert race.common_adapter({"a": "RTX 4070", "b": with_driver}) == with_driver
    with pytest.raises(BenchmarkError, match="b: RTX 4070 Ti"):
        race.common_adapter({"a": "RTX 4070", "b": "RTX 4070 Ti"})


def test_ratios_are_to_the_fastest_peer_and_torch_is_no_peer():
    row = report.speed_table([(CASE["matmul"], TIMES)], CONTESTANTS).splitlines()[-1]
    assert row.endswith("| 10 | 20 | 50 | 40 | 90 | 30 | 1 | 2 | 3.00 met | 1.50 **missed** |")


def test_under_deno_the_adds_face_only_the_javascript_peers():
    assert report.verdict(CASE["adds"], "deno", TIMES, CONTESTANTS) == "2.00 met"
    assert report.verdict(CASE["adds"], "desktop", TIMES, CONTESTANTS) == "3.00 met"


def test_a_near_miss_is_not_rounded_up_to_its_target():
    times = TIMES | {"desktop": 15.001}
    assert report.verdict(CASE["matmul"], "desktop", times, CONTESTANTS) == "1.99 **missed**"


def test_there_is_no_verdict_without_a_peer():
    assert report.verdict(CASE["matmul"], "desktop", TIMES, CONTESTANTS[:1]) == ""


@pytest.mark.parametrize("name", ["mlp-step", "cnn-step"])
def test_a_step_that_leaves_any_weights_as_they_were_is_refused(name):
    inputs = CASE[name].inputs()
    expected, start = CASE[name].reference(inputs), 1
    for weights in inputs[2:]:
        stale = expected.copy()
        stale[start : start + weights.size] = weights.ravel()
        with pytest.raises(BenchmarkError):
            race.check_result("lazy", stale, expected)
        start += weights.size


def test_the_stencil_reference_takes_a_step_as_worked_by_hand():
    # The centre becomes 0.2 * 5 - 0.01.
    energy, gradient = models.stencil_gradient(np.ones((3, 3)), 1)
    assert energy == pytest.approx(0.99**2)
    assert gradient[1] == pytest.approx(2 * 0.99 * np.array([0.2, 0.17, 0.2]))


def test_replays_gradients_and_peaks_are_judged_against_their_limits():
    replays = report.replay_table({"step": {"desktop": (200, 20), "deno": (200.02, 20)}})
    assert "| 10 | 10.00 met |" in replays and "| 10 | 10.01 **missed** |" in replays
    assert report.gradient_table({"MLP": {"deno": (2, 9)}}).endswith("| 4 | 4.50 **missed** |")
    for peaks, ending in [([5, 9.9, 19.9], "0.50 met |"), ([5, 20, 79], "1.00 **missed** |")]:
        assert report.checkpoint_table({("with `checkpoint`", "deno"): peaks}).endswith(ending)


def test_only_the_tables_that_were_measured_are_rewritten():
    page = f"Before\n{report.START}{report.END}\nAfter"
    page = report.with_results(page, {"a": "kept", "c": "stale"}, "abc")
    page = report.with_results(page, {"c": "fresh", "b": "new"}, "abc")
    assert re.sub("<!--.*?-->", "", page).split() == ["Before", "kept", "new", "fresh", "After"]


def test_the_page_loses_nothing_when_no_table_is_rewritten():
    page = PAGE.read_text("utf-8")
    assert report.with_results(page, {}, TABLES) == page


def test_a_page_without_markers_is_an_error():
    with pytest.raises(BenchmarkError, match="needs"):
        report.with_results("# Performance\n", {"a": "table"}, "a")


def test_recording_a_row_runs_the_rest_of_its_table():
    assert choose(["decode"], whole_tables=False) == {"model-speed": ["decode"]}
    assert choose(["decode"], whole_tables=True) == {"model-speed": ["decode", "prefill"]}
    assert list(choose(["attention"], False)) == ["attention-speed", "attention-memory"]

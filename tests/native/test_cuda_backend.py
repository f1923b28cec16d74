"""The backend by itself, on a driver that runs nothing until it has to."""

import asyncio
import gc
from collections import Counter

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, normal
from tests.native.cuda_driver import in_use, installed, library
from tests.native.cuda_driver.results import Result
from webtensor.backends.cuda import connect, staging

pytestmark = pytest.mark.cuda

#: target = source * 3 + step, which shows the order of dispatches as well as their arguments.
SCALE = """
struct Params { step: u32 }
@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> source: array<u32>;
@group(0) @binding(2) var<storage, read_write> result: array<u32>;
@compute @workgroup_size(4)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    result[id.x] = source[id.x] * 3u + params.step;
}
"""
WAITS = ("cuStreamSynchronize", "cuEventSynchronize", "cuCtxSynchronize")


@pytest.fixture
def driver():
    with installed() as stand_in:
        yield stand_in


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr(staging, "_PAGE_BYTES", 1024)


def holding(backend, values):
    buffer = backend.allocate(values.nbytes)
    backend.write(buffer, values)
    return buffer


def words(backend, buffer, count=8):
    return backend.read([(buffer, 4 * count)]).view(np.uint32).tolist()


class Chain:
    """A Program that takes slot 0 through each other slot in turn."""

    def __init__(self, backend, length=4):
        self.backend, self.length = backend, length
        kernel = backend.compile(SCALE, (False, True))
        self.commands = [(kernel, (i, i + 1), 256 * i, (2, 1, 1)) for i in range(length)]
        self.prepared = backend.prepare(self.commands)
        self.spare = [backend.allocate(32) for _ in range(length - 1)]

    def run(self, start, spare=None, padding=0):
        """Returns the result's buffer, and what it should come to hold."""
        values, steps = np.arange(8, dtype=np.uint32) + start, np.arange(self.length) + start
        parameters = np.zeros(64 * self.length + padding, np.uint32)
        parameters[: 64 * self.length : 64] = steps
        ends = holding(self.backend, values), self.backend.allocate(32)
        self.backend.run(self.prepared, [ends[0], *(spare or self.spare), ends[1]], parameters)
        parameters[:] = 0
        for step in steps.tolist():
            values = values * 3 + step
        return ends[1], values.tolist()


def test_transfers_of_any_size_come_round_the_ring_intact(driver, small_pages):
    backend, random = connect(), np.random.default_rng(0)
    sizes = [1, 255, 256, 257, 3000, *random.integers(1, 400, 30)]
    sent = [random.integers(0, 1 << 32, size, np.uint32) for size in sizes]
    scratch, buffers = np.empty(3000, np.uint32), []
    for values in sent:
        scratch[: values.size] = values
        buffers.append(holding(backend, scratch[: values.size]))
    backend.write(buffers[4], sent[1], 40)
    sent[4][10:265] = sent[1]
    received = backend.read([(n, x.nbytes) for n, x in zip(buffers, sent, strict=True)])
    np.testing.assert_array_equal(received.view(np.uint32), np.concatenate(sent))
    assert driver.calls["cuMemHostAlloc"] == 4


def test_the_stand_in_shows_a_page_that_is_reused_too_soon(driver, small_pages, monkeypatch):
    monkeypatch.setattr(library.bindings(), "cuEventSynchronize", lambda event: (0,))
    backend, values = connect(), np.arange(2048, dtype=np.uint32)
    assert words(backend, holding(backend, values), 8) != values[:8].tolist()


def test_runs_are_queued_without_waiting_and_each_keeps_its_arguments(driver):
    backend = connect()
    chain = Chain(backend)
    runs = [chain.run(start) for start in range(20)]
    assert driver.kernels_run == sum(driver.calls[name] for name in WAITS) == 0
    for buffer, expected in runs:
        assert words(backend, buffer) == expected
    assert (driver.calls["cuLaunchKernel"], driver.calls["cuGraphLaunch"]) == (4, 19)
    # Only the first and last kernels have other buffers each time.
    assert driver.calls["cuGraphInstantiateWithFlags"] == 1
    assert driver.calls["cuGraphExecKernelNodeSetParams"] == 2 * 18


def test_sets_of_buffers_that_take_turns_each_get_a_graph_up_to_a_limit(driver):
    backend = connect()
    chain = Chain(backend)
    sets = [[backend.allocate(32) for _ in range(3)] for _ in range(5)]
    runs = [chain.run(start, sets[start % 2]) for start in range(7)]
    assert driver.alive["Executable"] == 2
    runs += [chain.run(start, sets[start % 5]) for start in range(10)]
    assert driver.alive["Executable"] == 3
    for buffer, expected in runs:
        assert words(backend, buffer) == expected


def test_a_short_program_needs_no_graph(driver):
    chain = Chain(connect(), 2)
    for buffer, expected in [chain.run(start) for start in range(3)]:
        assert words(chain.backend, buffer) == expected
    assert not driver.calls["cuGraphCreate"]


def test_a_graph_follows_the_parameters_to_a_larger_buffer(driver):
    chain = Chain(connect())
    runs = [chain.run(0), chain.run(1), chain.run(2, padding=1 << 18), chain.run(3)]
    assert driver.calls["cuMemFree"] == 1
    for buffer, expected in runs:
        assert words(chain.backend, buffer) == expected


def test_graphs_go_with_their_program_even_while_queued(driver):
    backend = connect()
    chain = Chain(backend)
    *_, (buffer, expected) = [chain.run(start) for start in range(3)]
    assert (driver.alive["Graph"], driver.alive["Executable"]) == (1, 1)
    del chain
    gc.collect(0)
    Chain(backend).run(0)
    assert (driver.alive["Graph"], driver.alive["Executable"], driver.kernels_run) == (0, 0, 0)
    assert words(backend, buffer) == expected


def test_a_graph_that_could_not_be_made_leaves_nothing_behind(driver):
    chain = Chain(connect())
    chain.run(0)
    driver.fail("cuGraphInstantiateWithFlags", Result.OUT_OF_MEMORY)
    with pytest.raises(MemoryError):
        chain.run(1)
    buffer, expected = chain.run(2)
    assert (words(chain.backend, buffer), driver.alive["Graph"]) == (expected, 1)


def test_a_graph_that_was_half_updated_is_not_taken_for_what_it_was(driver):
    backend = connect()
    chain, parameters = Chain(backend), np.zeros(256, np.uint32)
    ones, twos, result, unused = (holding(backend, np.full(8, n, np.uint32)) for n in (1, 2, 0, 0))
    for _ in range(2):
        backend.run(chain.prepared, [ones, *chain.spare, result], parameters)
    driver.fail("cuGraphExecKernelNodeSetParams", Result.OUT_OF_MEMORY, after=1)
    with pytest.raises(MemoryError):
        backend.run(chain.prepared, [twos, *chain.spare, unused], parameters)
    backend.run(chain.prepared, [ones, *chain.spare, result], parameters)
    assert words(backend, result) == [3**4] * 8


def test_a_buffer_is_freed_after_the_work_that_uses_it(driver):
    chain = Chain(connect())
    buffer, expected = chain.run(1)
    used = driver.memory.used
    chain.backend.free(chain.spare[0])
    assert (words(chain.backend, buffer), driver.memory.used) == (expected, used - 32)


def test_reading_can_be_awaited(driver):
    chain = Chain(connect())
    buffer, expected = chain.run(1)
    data = asyncio.run(chain.backend.read_async([(buffer, 32)]))
    assert data.view(np.uint32).tolist() == expected


def everything():
    backend = connect()
    chain = Chain(backend)
    buffer, _ = [chain.run(start) for start in range(3)][-1]
    backend.copy(backend.address(buffer), backend.address(chain.spare[0]), 32)
    backend.order(backend.stream, 1)
    backend.allocation_at(backend.address(buffer))
    words(backend, buffer)
    backend.run_timed(chain.commands[:1], chain.spare, np.zeros(1024, np.uint32))
    del chain
    backend.free(buffer)
    backend.wait()
    backend.wait_for_all()


def test_every_return_code_is_checked(small_pages):
    with installed() as driver:
        everything()
    made = Counter(driver.calls)
    assert {name for name in dir(driver) if name.startswith("cu")} == made.keys()
    for function, count in made.items():
        for after in {0, count - 1}:
            with installed() as driver, pytest.raises(wt.DeviceError, match="CUDA_ERROR_UNKNOWN"):
                driver.fail(function, Result.UNKNOWN, after)
                everything()


def test_a_jitted_step_is_replayed_as_a_graph_in_flat_memory():
    with in_use() as driver:
        (x, a), (w, b) = normal(8, 4), normal(4)

        @wt.jit
        def step(x, rate):
            w[...] -= rate * (x * wt.tanh((x * w).sum(1, keepdims=True))).sum(0)
            return (w * w).sum()

        def steps(count):
            nonlocal b
            for i in range(count):
                loss = step(x, wt.asarray(0.01 * i))
                b = b - 0.01 * i * np.tanh(a @ b) @ a
            assert_close(loss, b @ b)
            return driver.calls["cuLaunchKernel"], driver.calls["cuMemAlloc"], driver.alive

        assert steps(8) == steps(8)
        assert driver.calls["cuGraphLaunch"] >= 12


def test_a_users_kernel_is_kept_in_range_when_launched_and_when_replayed():
    reach = wt.kernel(
        "fn main(i: u32) { y[i] = x[i] + 1.0 + 0.0 * f32(n[i + 9999u]); }", ["x", "n"], "y"
    )
    with in_use() as driver:
        x, n = wt.asarray([0.0, 1.0]), wt.asarray([1, 2], wt.uint32)
        thrice = wt.jit(lambda x: reach(reach(reach(x, n), n), n))
        for _ in range(4):
            x = thrice(x)
        assert x.tolist() == [12, 13] and driver.calls["cuGraphLaunch"]

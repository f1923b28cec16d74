"""Metal's host code on the stand-in device: the order of work, memory, and every way to fail."""

import asyncio
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_equal
from tests.native.metal_device import Misuse, installed
from webtensor.backends import metal
from webtensor.runtime import devices
from webtensor.runtime.gpu import Gpu

pytestmark = [pytest.mark.metal, pytest.mark.filterwarnings("error::webtensor.FallbackWarning")]

SCALE = """
struct Parameters { factor: u32 }
@group(0) @binding(0) var<uniform> parameters: Parameters;
@group(0) @binding(1) var<storage, read> x: array<u32>;
@group(0) @binding(2) var<storage, read_write> y: array<u32>;
@compute @workgroup_size(2) fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    y[id.x] = x[id.x] * parameters.factor;
}
"""
WORKING_SET = 1 << 20


@pytest.fixture
def machine():
    with installed(working_set=WORKING_SET) as machine:
        yield machine


@pytest.fixture
def backend(machine):
    return metal.connect()


@pytest.fixture
def on_metal(backend, monkeypatch):
    monkeypatch.setattr(devices, "_found", {"metal": Gpu(backend, "metal")})
    with wt.use("metal"):
        yield


@pytest.fixture
def scale(backend):
    """Queues `y = x * factor` on four words."""
    prepared = backend.prepare([(backend.compile(SCALE, (False, True)), (0, 1), 0, (2, 1, 1))])
    return lambda x, y, factor: backend.run(prepared, [x, y], np.full(64, factor, np.uint32))


@pytest.fixture
def buffers(backend):
    """Three buffers, of which the first holds 1, 2, 3, 4."""
    x, y, z = (backend.allocate(256) for _ in range(3))
    backend.write(x, words(1, 2, 3, 4))
    return x, y, z


def words(*values):
    return np.array(values, np.uint32)


def read(backend, *buffers):
    return backend.read([(buffer, 16) for buffer in buffers]).view(np.uint32).tolist()


@pytest.mark.parametrize(
    ("platform", "remedy"), [("darwin", r'install ".\[metal\]"'), ("linux", "macOS.*'gpu'")]
)
def test_without_pyobjc_the_error_names_the_remedy(platform, remedy, monkeypatch):
    monkeypatch.setattr(devices, "_found", {})
    with monkeypatch.context() as patch, pytest.raises(wt.DeviceError, match=remedy):
        patch.setitem(sys.modules, "objc", None)
        patch.setattr(sys, "platform", platform)
        wt.use("metal")


@pytest.mark.parametrize(
    ("knobs", "message"),
    [
        ({"pyobjc": "12.2.2"}, "pyobjc 12.2.2 leaks.*pip install"),
        ({"default_device": None, "devices": ()}, "no Metal device.*'cpu'"),
    ],
)
def test_a_mac_that_cannot_be_used_says_why(knobs, message):
    with installed(**knobs), pytest.raises(wt.DeviceError, match=message):
        metal.connect()


def test_with_no_default_device_the_stronger_one_is_chosen():
    with installed(default_device=None, devices=("Intel UHD", "AMD Radeon")):
        assert metal.connect().adapter.description == "AMD Radeon (Metal)"


@pytest.mark.parametrize(
    ("family", "features"), [(5, set()), (7, {"simdgroup"}), (9, {"simdgroup"})]
)
def test_matrix_units_come_with_the_m1(family, features):
    with installed(apple_family=family):
        assert metal.connect().adapter.features == features


def test_fast_maths_is_turned_off_before_macos_15_too():
    with installed(macos=14) as machine:
        metal.connect().compile(SCALE, (False, True))
    assert (machine.calls["setFastMathEnabled_"], machine.calls["setMathMode_"]) == (1, 0)


def test_a_program_is_one_command_buffer_and_each_dispatch_has_its_parameters(
    machine, backend, buffers
):
    kernel = backend.compile(SCALE, (False, True))
    prepared = backend.prepare([(kernel, (0, 1), 0, (2, 1, 1)), (kernel, (1, 2), 256, (2, 1, 1))])
    parameters = np.repeat(words(2, 5), 64)
    backend.run(prepared, buffers, parameters)
    parameters[:] = 0
    assert (machine.committed, machine.completed) == (1, 0)
    assert read(backend, *buffers[1:]) == [2, 4, 6, 8, 10, 20, 30, 40]


def test_a_write_comes_between_the_work_before_and_after_it(machine, backend, scale, buffers):
    x, y, z = buffers
    scale(x, y, 2)
    backend.write(x, words(7, 8), 4)
    backend.write(x, words(9), 8)
    backend.write(y, words(0), 12)
    scale(x, z, 10)
    assert machine.completed == 0
    assert read(backend, x) == [1, 7, 9, 4]
    assert read(backend, y, z) == [2, 4, 6, 0, 10, 70, 90, 40]


def test_a_write_does_not_overtake_one_that_is_queued(backend, scale, buffers):
    x, y, _ = buffers
    scale(x, y, 2)
    backend.write(x, words(7))
    assert read(backend, y) == [2, 4, 6, 8]
    backend.write(x, words(8))
    assert read(backend, x) == [8, 2, 3, 4]


def test_a_buffer_that_no_work_uses_is_written_in_place(machine, backend, scale, buffers):
    x, y, z = buffers
    scale(x, y, 2)
    backend.write(z, words(5, 6, 7, 8))
    assert (read(backend, z), machine.committed, machine.completed) == ([5, 6, 7, 8], 1, 0)
    backend.wait()
    backend.write(x, words(9))
    assert (read(backend, x), machine.committed) == ([9, 2, 3, 4], 1)


def test_a_read_waits_only_for_the_work_that_writes_its_buffer(machine, backend, scale, buffers):
    x, y, z = buffers
    scale(x, y, 2)
    scale(y, z, 3)
    assert (read(backend, x), machine.completed) == ([1, 2, 3, 4], 0)
    assert (read(backend, y), machine.completed) == ([2, 4, 6, 8], 1)
    assert (read(backend, z), machine.completed) == ([6, 12, 18, 24], 2)


def test_what_was_read_is_a_copy(backend, buffers):
    data = backend.read([(buffers[0], 8)])
    backend.free(buffers[0])
    assert data.view(np.uint32).tolist() == [1, 2]


def test_with_no_room_for_a_copy_transfers_wait_instead(machine, backend, scale, buffers):
    x, y, z = buffers
    backend.allocate(WORKING_SET - 3 * 256)
    scale(x, y, 2)
    backend.write(x, words(5))
    scale(x, z, 2)
    data = asyncio.run(backend.read_async([(y, 8), (z, 8)]))
    assert data.view(np.uint32).tolist() == [2, 4, 10, 4]
    assert machine.allocated == WORKING_SET


def test_an_awaited_read_sees_nothing_that_other_tasks_do_meanwhile(
    machine, backend, scale, buffers
):
    x, y, z = buffers

    async def main():
        # The thread that would wait for the GPU is kept busy until all else is done.
        loop, done = asyncio.get_running_loop(), threading.Event()
        loop.set_default_executor(ThreadPoolExecutor(1))
        loop.run_in_executor(None, done.wait)
        reading = asyncio.create_task(backend.read_async([(y, 8), (z, 4)]))
        try:
            await asyncio.sleep(0)
            assert machine.completed == 0
            assert read(backend, z) == [3, 6, 9, 12]
            backend.write(z, words(0))
            backend.free(z)
            scale(x, y, 100)
            backend.wait()
        finally:
            done.set()
        return await reading

    scale(x, y, 2)
    scale(x, z, 3)
    assert asyncio.run(main()).view(np.uint32).tolist() == [2, 4, 3]
    assert machine.allocated == 2 * 256


def test_a_freed_buffer_lasts_as_long_as_the_work_on_it(machine, backend, scale, buffers):
    x, y, _ = buffers
    scale(x, y, 2)
    backend.free(x)
    assert machine.allocated == 3 * 256
    assert (read(backend, y), machine.allocated) == ([2, 4, 6, 8], 2 * 256)


def test_a_loop_that_never_reads_holds_a_bounded_amount(machine, backend, scale, buffers):
    x, y, _ = buffers
    for step in range(200):
        backend.write(x, words(step))
        scale(x, y, 2)
    assert machine.allocated <= 3 * 256 + 64 * 4
    assert read(backend, y) == [398, 4, 6, 8]


def test_an_interrupted_program_is_dropped_whole(machine, backend, scale, buffers, monkeypatch):
    x, y, _ = buffers
    scale(x, y, 2)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(sys.modules[type(backend).__module__], "_bind", interrupt)
        scale(x, y, 3)
    assert machine.calls["endEncoding"] == 2
    backend.wait()
    assert read(backend, y) == [2, 4, 6, 8]


def interrupt(*arguments):
    raise KeyboardInterrupt


def test_another_thread_has_its_own_autorelease_pool(backend, scale, buffers):
    x, y, _ = buffers
    with ThreadPoolExecutor(1) as thread:
        thread.submit(scale, x, y, 2).result()
        assert thread.submit(read, backend, y).result() == [2, 4, 6, 8]


def test_the_stand_in_notices_a_call_outside_a_pool(machine):
    with pytest.raises(Misuse, match="autorelease pool"):
        sys.modules["Metal"].MTLCreateSystemDefaultDevice().name()


@pytest.mark.parametrize(
    ("failure", "error", "remedy"),
    [
        ("Timeout", wt.DeviceError, "wt.eval more often"),
        ("PageFault", wt.DeviceError, "use 'gpu'"),
        ("OutOfMemory", MemoryError, "smaller arrays"),
    ],
)
def test_a_failed_command_buffer_fails_every_later_read(
    failure, error, remedy, machine, backend, scale, buffers
):
    x, y, z = buffers
    machine.next_failure = failure
    scale(x, y, 2)
    scale(y, z, 2)
    for attempt in (lambda: read(backend, z), backend.wait, lambda: read(backend, x)):
        with pytest.raises(error, match=f"{failure}.*{remedy}"):
            attempt()


def test_arrays_may_be_replaced_while_work_on_them_is_queued(machine, on_metal):
    """The pool gives each new array the buffer that the last one's work is yet to read."""
    values = np.arange(40, dtype=np.float32).reshape(5, 8)
    results = []
    for row in values:
        results.append(wt.asarray(row) * 2)
        wt.eval(results[-1])
    assert (machine.calls["blitCommandEncoder"], machine.completed) == (4, 0)
    for result, row in zip(results, values, strict=True):
        assert_equal(result, row * 2)


def test_exhausted_memory_is_a_memory_error_and_can_be_recovered_from(machine, on_metal):
    values = np.arange(8, dtype=np.float32)
    with pytest.raises(MemoryError, match="cannot allocate"):
        (wt.asarray(np.ones(WORKING_SET // 4, np.float32)) * 2).numpy()
    machine.refuses_buffers = True
    with pytest.raises(MemoryError, match="cannot allocate"):
        (wt.asarray(values) * 2).numpy()
    machine.refuses_buffers = False
    assert_equal(wt.asarray(values) * 2, values * 2)


@pytest.mark.parametrize("stage", ["library_error", "pipeline_error"])
def test_a_kernel_that_metal_refuses_reports_the_log(stage, machine, backend):
    setattr(machine, stage, "no such thing")
    with pytest.raises(wt.DeviceError, match=r"(?s)Use 'gpu'.*no such thing"):
        backend.compile(SCALE, (False, True))


def test_a_pipeline_that_cannot_run_its_workgroup_is_refused(machine, backend):
    machine.max_threads = 1
    with pytest.raises(wt.DeviceError, match=r"1 threads .* workgroup has 2"):
        backend.compile(SCALE, (False, True))


def summing(count):
    names = [f"x{i}" for i in range(count)]
    source = f"fn main(i: u32) {{ y[i] = {' + '.join(f'{x}[i]' for x in names)}; }}"
    return wt.kernel(source, inputs=names, outputs=["y"])


def test_a_line_of_the_metal_source_is_not_taken_for_the_users(machine, on_metal):
    machine.library_error = "program_source:1:5: error: no such thing"
    with pytest.raises(wt.KernelError, match="line 1 of the Metal source") as caught:
        summing(1)(wt.asarray(np.ones(4, np.float32))).numpy()
    assert "line 1 of its source" not in str(caught.value)


def test_a_users_kernel_may_fill_the_table_of_arguments_but_no_more(on_metal):
    values = np.arange(29 * 4, dtype=np.float32).reshape(29, 4)
    arrays = [wt.asarray(row) for row in values]
    assert_equal(summing(28)(*arrays[:28]), values[:28].sum(0))
    with pytest.raises(wt.DeviceError, match="29"):
        summing(29)(*arrays)


def test_a_users_kernel_stays_inside_its_buffers(on_metal):
    source = "fn main(i: u32) { y[i] = x[i] + 0.0 * f32(x[i + 100000u] > 0.0); }"
    values = np.arange(4, dtype=np.float32)
    assert_equal(wt.kernel(source, inputs=["x"], outputs=["y"])(wt.asarray(values)), values)

"""DLPack and `__cuda_array_interface__`, with another library on the stand-in card."""

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_equal
from tests.native.cuda_driver import in_use
from tests.native.cuda_driver.neighbour import Library, OnlyInterface
from webtensor.runtime import devices

pytestmark = pytest.mark.cuda

VALUES = np.arange(24, dtype=np.float32).reshape(4, 6)
READ_ONLY, IS_COPIED = 1, 2
VIEWS = {
    "whole": lambda a: a,
    "transposed": lambda a: a.T,
    "unaligned": lambda a: a.reshape(-1)[3:14],
    "gaps": lambda a: a[1::2, 1:4],
}


@pytest.fixture
def other():
    with in_use() as driver:
        yield Library(driver)


@pytest.fixture(params=["to dlpack", "to interface", "from dlpack", "from interface"])
def pair(request, other):
    """Makes our array and the other library's, of the same memory."""

    def make(values=VALUES):
        if request.param.startswith("to"):
            x = wt.asarray(values)
            return x, (other.from_dlpack if "dlpack" in request.param else other.from_interface)(x)
        t = other.tensor(values)
        if "dlpack" in request.param:
            return wt.from_dlpack(t), t
        return wt.asarray(OnlyInterface(t), copy=False), t

    return make


def assert_holds(tensor, expected):
    np.testing.assert_array_equal(tensor.numpy(), expected, strict=True)


def copies(other):
    return other.driver.calls["cuMemcpyDtoDAsync"]


def test_each_side_sees_the_others_writes(pair, other):
    x, t = pair()
    assert_equal(x, VALUES)
    assert (x.device, copies(other)) == ("cuda", 0)
    t.assign(VALUES + 1)
    assert_equal(x, VALUES + 1)
    x += 1
    assert_holds(t, VALUES + 2)
    x[...] = VALUES
    x[1:] = x[:-1]
    assert_holds(t, VALUES[[0, 0, 1, 2]])


def test_results_and_copies_keep_the_values_that_they_were_made_from(pair):
    x, t = pair()
    assigned = wt.zeros((4, 6))
    assigned[...] = x
    kept = [x + 0, x.copy(), x.to_device("cpu"), wt.jit(wt.copy)(x), assigned]
    bits, element = x.view(wt.uint32), x[3, 5]
    copied_bits = bits.copy()
    t.assign(-VALUES)
    for each in kept:
        assert_equal(each, VALUES)
    assert_equal(copied_bits, VALUES.view(np.uint32))
    assert_equal(bits, (-VALUES).view(np.uint32))
    assert float(element) == 23


def test_an_operation_reads_shared_memory_where_it_is(pair, other):
    x, _ = pair()
    with wt.profile() as p:
        y = x + 1
    assert (len(p.dispatches), p.transfers, copies(other)) == (1, [], 0)
    assert_equal(y, VALUES + 1)
    with wt.profile() as p:
        x += 1
    assert (len(p.dispatches), p.transfers, copies(other)) == (1, [], 1)


@pytest.mark.parametrize("closed_over", [False, True])
def test_jit_reads_and_writes_shared_memory_on_every_call(pair, closed_over):
    x, t = pair()
    bump = wt.jit((lambda: x.__iadd__(1) + 0) if closed_over else (lambda a: a.__iadd__(1) + 0))
    for n in range(3):
        t.assign(VALUES * n)
        result = bump() if closed_over else bump(x)
        assert_holds(t, VALUES * n + 1)
        t.assign(VALUES)
        assert_equal(result, VALUES * n + 1)


def test_jit_knows_when_two_imports_are_one_memory(other):
    t = other.tensor(VALUES)

    @wt.jit
    def write_then_read(a, b):
        a += 1
        return b + 0

    assert_equal(write_then_read(wt.from_dlpack(t), wt.from_dlpack(t)), VALUES + 1)


def test_derivatives_pass_through_reads_and_are_never_lost_in_a_write(other):
    x = wt.from_dlpack(other.tensor(VALUES))
    assert_equal(wt.grad(lambda a: (a * x).sum())(x), VALUES)
    with pytest.raises(TypeError, match="lose its derivative"):
        wt.jvp(lambda a: x.__iadd__(a), (x + 0,), (x + 0,))
    with pytest.raises(TypeError, match="lose its derivative"):
        wt.grad(lambda a: other.from_dlpack(a))(x)
    with pytest.raises(BufferError, match="inside grad, vmap or jit"):
        wt.jit(lambda: wt.from_dlpack(other.tensor(VALUES), copy=False))()


def test_exporting_leaves_earlier_copies_and_pending_results_alone(other):
    x = wt.asarray(VALUES)
    copy, pending = x.copy(), x + 1
    other.from_dlpack(x).assign(-VALUES)
    y = wt.asarray(VALUES) + 0
    twin = y.to_device("auto")
    other.from_dlpack(y).assign(-VALUES)
    for array, expected in [(x, -VALUES), (copy, VALUES), (pending, VALUES + 1), (twin, VALUES)]:
        assert_equal(array, expected)


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_views_are_shared_with_their_strides(other, view):
    expected = VALUES.copy()
    view(expected)[...] = -1
    x, t = wt.asarray(VALUES), other.tensor(VALUES)
    for export in (other.from_dlpack, other.from_interface):
        assert_holds(export(view(x)), view(VALUES))
    other.from_dlpack(view(x), copy=False).assign(-1)
    assert_equal(x, expected)

    imported = wt.from_dlpack(t.view(view), copy=False)
    assert_equal(imported + 0, view(VALUES))
    imported[...] = -1
    assert_holds(t, expected)


def test_a_view_that_runs_backwards_is_shared_on_the_way_in(other):
    t = other.tensor(VALUES)
    assert_equal(wt.from_dlpack(t.view(lambda a: a[::-1, ::-2]), copy=False), VALUES[::-1, ::-2])


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int64", "float16", "complex64"])
@pytest.mark.parametrize("shape", [(), (0, 2), (3,)])
def test_dtypes_and_shapes_cross_unchanged(pair, dtype, shape):
    values = np.full(shape, 7, dtype)
    x, t = pair(values)
    assert_equal(x, values)
    assert_holds(t, values)


def test_a_write_touches_no_byte_beside_the_array(other, monkeypatch):
    t, backend = other.tensor(np.arange(9, dtype=np.uint8)), devices.open_gpu("cuda").backend
    copy = backend.copy

    def neighbours_change_first(*arguments):
        t.assign(9)
        copy(*arguments)

    monkeypatch.setattr(backend, "copy", neighbours_change_first)
    wt.from_dlpack(t.view(lambda a: a[1:6]), copy=False)[...] = np.zeros(5, np.uint8)
    assert_holds(t, np.array([9, 0, 0, 0, 0, 0, 9, 9, 9], np.uint8))


def test_bfloat16_is_shared_through_dlpack(other):
    bits = np.array([0x3FC0, 0xC000], np.uint16)
    x = wt.from_dlpack(other.tensor(bits, bfloat16=True), copy=False)
    assert (x.dtype, x.tolist()) == (wt.bfloat16, [1.5, -2])
    t = other.from_dlpack(wt.asarray([1.5, -2], wt.bfloat16), copy=False)
    assert t.bfloat16
    assert_holds(t, bits)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda xp: xp.asarray(VALUES > 9), "bool"),
        (lambda xp: xp.asarray(VALUES)[::-1], "backwards"),
        (lambda xp: xp.asarray(VALUES).view("int32"), "no memory of its own"),
    ],
)
def test_what_cannot_be_shared_is_exported_as_a_copy(other, make, reason):
    x = make(wt)
    t = other.from_dlpack(x)
    assert_holds(t, make(np))
    t.assign(False)
    assert_equal(x, make(np))
    assert t.flags == IS_COPIED and not hasattr(x, "__cuda_array_interface__")
    with pytest.raises(BufferError, match=reason):
        other.from_dlpack(x, copy=False)


def misaligned(a):
    return a.reshape(-1).view(np.uint8)[2:10].view(np.float32)


def records(a):
    return np.lib.stride_tricks.as_strided(a, (3,), (6,))


@pytest.mark.parametrize(
    ("values", "view", "rounding", "reason"),
    [
        (VALUES > 9, np.transpose, 512, "bool"),
        (VALUES.astype(np.float64), np.transpose, 512, "no float64"),
        (VALUES, np.transpose, 1, "the allocation ends"),
        (VALUES, misaligned, 512, "the address"),
        (VALUES, records, 512, "the strides"),
    ],
)
def test_what_cannot_be_shared_is_imported_as_a_copy(other, values, view, rounding, reason):
    t = other.tensor(values, rounding)
    source = OnlyInterface(t.view(view))
    with pytest.raises(BufferError, match=reason):
        wt.asarray(source, copy=False)
    x = wt.asarray(source) if view is records else wt.from_dlpack(t.view(view))
    t.assign(False)
    assert_equal(x, view(values))


def test_an_array_past_the_size_of_a_buffer_crosses_through_the_host(other):
    gpu, values = devices.open_gpu("cuda"), np.arange(4096, dtype=np.float32)
    gpu.target = gpu.target._replace(max_bytes=4096)
    x = wt.from_dlpack(other.tensor(values))
    assert x.__dlpack_device__() == (1, 0)
    np.testing.assert_array_equal(np.from_dlpack(x), values)


def test_a_copy_is_made_on_request_and_by_asarray(other):
    t, x = other.tensor(VALUES), wt.asarray(VALUES)
    assert_holds(t, VALUES)
    arrays = [wt.from_dlpack(t, copy=True), wt.asarray(t), wt.asarray(OnlyInterface(t)), x]
    with other.side_stream():
        t.assign(0)
        assert not t.numpy().any()
    other.from_dlpack(x, copy=True).assign(0)
    for array in arrays:
        assert_equal(array, VALUES)


def test_read_only_memory_stays_so(other):
    t = other.tensor(VALUES)
    t.place = t.place.view()
    t.place.flags.writeable = False
    for x in (wt.from_dlpack(t), wt.asarray(OnlyInterface(t), copy=False)):
        with pytest.raises(ValueError, match="read-only"):
            x += 1
        assert other.from_dlpack(x).flags == READ_ONLY
        assert x.__cuda_array_interface__["data"] == (t.address, True)
        assert other.from_dlpack(x, max_version=None).address != t.address


def test_streams_wait_for_each_other_at_the_handover(other):
    with other.side_stream():
        x = wt.from_dlpack(other.tensor(VALUES))
        assert_holds(other.from_dlpack(x + 1), VALUES + 1)
        assert not other.driver.calls["cuStreamSynchronize"]
        wt.memory()  # Taking memory back waits for every stream, so let that be now.
        y = wt.asarray(OnlyInterface(other.tensor(VALUES)), copy=False)
        assert_holds(other.from_interface(y + 2), VALUES + 2)
        assert np.isnan(other.from_dlpack(wt.asarray(np.ones(999, "f")), stream=-1).numpy()).all()
    with pytest.raises(ValueError, match="stream must be"):
        x.__dlpack__(stream="default")


def test_our_memory_is_not_reused_until_the_other_librarys_work_on_it_is_done(other):
    with other.side_stream():
        t = other.from_dlpack(wt.asarray(VALUES))
        wt.synchronize(wt.asarray(-VALUES))
        assert wt.memory().live == 256
        result = t.read_later()
    del t
    wt.synchronize([wt.asarray(-VALUES) for _ in range(3)])
    np.testing.assert_array_equal(result(), VALUES)
    assert wt.memory().live == 0


def test_a_capsule_that_is_never_used_lets_go(other):
    wt.asarray(VALUES).__dlpack__()
    assert wt.memory().live == 0


def test_borrowed_memory_goes_back_after_our_work_on_it_and_never_to_the_pool(other):
    t = other.tensor(VALUES)
    assert_holds(t, VALUES)
    address, x = t.address, wt.from_dlpack(t)
    del t
    y = x + 1
    assert (wt.memory().live, other.freed) == (256, [])
    del x
    assert (wt.memory().pooled, other.freed) == (0, [address])
    assert_equal(y, VALUES + 1)


def test_an_array_is_lazy_again_once_the_other_library_lets_go(other):
    x = wt.asarray(VALUES)
    other.from_dlpack(x).assign(-VALUES)
    wt.memory()
    with wt.profile() as p:
        y = x + 1
    assert not p.dispatches
    assert_equal(y, 1 - VALUES)


def test_an_index_out_of_range_is_raised_before_another_library_sees_the_result(other):
    x, wrong = wt.asarray(VALUES), wt.asarray([3, 1], wt.int32) + 1
    with pytest.raises(IndexError):
        other.from_dlpack(x[wrong])
    t = other.from_dlpack(x)
    with pytest.raises(IndexError):
        x[wrong] = 0
    assert_holds(t, VALUES)


def test_the_host_and_other_cards_are_reached_by_copying(other):
    t = other.tensor(VALUES)
    np.testing.assert_array_equal(np.from_dlpack(wt.asarray(VALUES), device="cpu"), VALUES)
    assert wt.from_dlpack(t, device="cpu").device == "cpu"
    t.card = other.driver.ordinal = 1
    assert_equal(wt.from_dlpack(t), VALUES)
    with pytest.raises(ValueError, match="CUDA_VISIBLE_DEVICES"):
        wt.asarray(OnlyInterface(t))
    with pytest.raises(BufferError, match="own card"):
        wt.asarray(VALUES).__dlpack__(dl_device=(2, 1))


@pytest.mark.parametrize("change", [{"mask": object()}, {"typestr": ">f4"}, {"typestr": "|V2"}])
def test_an_interface_that_we_cannot_follow_is_refused(other, change):
    with pytest.raises(TypeError):
        wt.asarray(OnlyInterface(other.tensor(VALUES), **change))


def test_only_arrays_on_the_card_have_the_interface(other):
    for dtype, device in [("f4", "cpu"), ("f4", "auto"), ("f8", "cuda"), ("bfloat16", "cuda")]:
        assert not hasattr(wt.asarray(VALUES, dtype, device=device), "__cuda_array_interface__")

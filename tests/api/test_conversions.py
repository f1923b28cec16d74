import struct

import numpy as np

import webtensor as wt
from tests.checks import assert_equal, whole


def test_ascontiguousarray_copies_only_what_is_not_in_c_order(device):
    x, host = whole(3, 4)
    assert wt.ascontiguousarray(x) is wt.asanyarray(x) is x
    columns = wt.ascontiguousarray(x.T)
    assert_equal(columns, host.T)
    assert not wt.shares_memory(columns, x)
    assert_equal(wt.ascontiguousarray(2, "int32"), np.ascontiguousarray(2, "int32"))


def test_fromiter():
    assert_equal(wt.fromiter((i * i for i in range(9)), int, 3), np.array([0, 1, 4], np.int64))
    assert wt.fromiter([1.5], wt.bfloat16).dtype is wt.bfloat16


def test_frombuffer_reads_bytes_as_numpy_does():
    assert_equal(wt.frombuffer(struct.pack("=2d", 0.1, 2)), np.array([0.1, 2]))
    assert_equal(wt.frombuffer(b"\xff\x01\x02\x03\x04", ">u2", 1, 1), np.array([0x102], np.uint16))
    halves = wt.frombuffer(struct.pack("=2H", 0x3F80, 0xC020), wt.bfloat16)
    assert (halves.dtype, halves.tolist()) == (wt.bfloat16, [1, -2.5])

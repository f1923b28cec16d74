import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_equal, whole


class Foreign:
    """Offers nothing but DLPack, so that no other protocol can serve."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class Legacy(Foreign):
    """A producer from before DLPack 1, which takes no version."""

    def __init__(self, array):
        super().__init__(array)
        self.__dlpack__ = lambda stream=None: array.__dlpack__()


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "float64", "complex64"])
@pytest.mark.parametrize("shape", [(), (0, 2), (3, 4)])
def test_numpy_exchanges_arrays_with_us(device, dtype, shape):
    x, host = whole(*shape, dtype=dtype)
    host = np.asarray(host)
    np.testing.assert_array_equal(np.from_dlpack(x, device="cpu"), host, strict=True)
    assert_equal(wt.from_dlpack(Foreign(host.T)), host.T)
    assert wt.from_dlpack(host).device == device


@pytest.mark.parametrize("producer", [Foreign, Legacy])
@pytest.mark.parametrize("values", [[1.5, -2.0, 2.0**100], 3.0])
def test_bfloat16_keeps_its_dtype(producer, values):
    x = wt.from_dlpack(producer(wt.asarray(values, wt.bfloat16)))
    assert (x.dtype, x.tolist()) == (wt.bfloat16, values)


@pytest.mark.webgpu
def test_both_directions_copy_and_refuse_to_pretend_otherwise(device):
    host = np.zeros(2, np.float32)
    x = wt.from_dlpack(host)
    host[0] = np.from_dlpack(x)[1] = 1
    assert_equal(x, [0, 0])
    for xp, array in ((wt, host), (np, x)):
        with pytest.raises(BufferError, match="copy=False"):
            xp.from_dlpack(array, copy=False)
    with pytest.raises(BufferError, match="only to the CPU"):
        x.__dlpack__(dl_device=(2, 0))
    with pytest.raises(AttributeError, match="__dlpack__"):
        wt.from_dlpack([1, 2])


def test_our_own_arrays_need_no_copy(gpu):
    x = wt.zeros(2)
    assert wt.shares_memory(wt.from_dlpack(x, copy=False), x)
    assert not wt.shares_memory(wt.from_dlpack(x, copy=True), x)
    assert wt.from_dlpack(x, device="cpu").device == "cpu"
    with pytest.raises(BufferError, match="copy=False"):
        wt.from_dlpack(x, device="cpu", copy=False)

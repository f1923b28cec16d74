import pytest

import webtensor as wt

pytestmark = pytest.mark.desktop

DTYPES = ["bool", "uint8", "int32", "int64", "float16", "bfloat16", "float32", "complex64"]


@pytest.mark.webgpu
@pytest.mark.parametrize("name", DTYPES)
def test_dlpack_keeps_values_and_dtypes_both_ways(name):
    import torch

    tensor = torch.arange(12).reshape(3, 4).to(getattr(torch, name))
    x = wt.from_dlpack(tensor.T)
    assert (x.dtype, x.device, x.tolist()) == (
        getattr(wt, name),
        wt.info().device,
        tensor.T.tolist(),
    )
    back = torch.from_dlpack((x * x)[::-1])
    assert back.dtype == tensor.dtype
    assert torch.equal(back, (tensor * tensor).T.flip(0))


@pytest.mark.webgpu
def test_neither_side_sees_the_others_later_writes():
    import torch

    tensor = torch.zeros(2)
    x = wt.from_dlpack(tensor)
    tensor += 1
    torch.from_dlpack(x).add_(1)
    assert x.tolist() == [0, 0]


def test_a_refusal_by_the_producer_is_passed_on():
    import torch

    with pytest.raises(BufferError, match="detach"):
        wt.from_dlpack(torch.zeros(2, requires_grad=True))

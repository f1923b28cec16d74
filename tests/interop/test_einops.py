import numpy as np
import pytest

from tests.checks import assert_equal, whole

pytestmark = pytest.mark.desktop


@pytest.mark.parametrize(
    ("name", "arguments", "lengths"),
    [
        ("rearrange", ["b h (w p) -> (b p) w h"], {"p": 2}),
        ("reduce", ["b h (w p) -> b w", "sum"], {"p": 2}),
        ("reduce", ["b h w -> w 1 b", "max"], {}),
        ("repeat", ["b h w -> b (h n) w c"], {"n": 2, "c": 3}),
    ],
)
def test_patterns(name, arguments, lengths):
    import einops.array_api

    x, host = whole(2, 3, 4)
    result = getattr(einops.array_api, name)(x, *arguments, **lengths)
    assert_equal(result, getattr(einops, name)(host, *arguments, **lengths))


def test_lists_are_stacked_packed_and_unpacked():
    from einops.array_api import pack, rearrange, unpack

    (x, host_x), (y, host_y) = whole(2, 3, 4), whole(2, 5)
    assert_equal(rearrange([y, y], "n b w -> b w n"), np.stack([host_y, host_y], axis=-1))
    packed, shapes = pack([x, y], "b *")
    assert_equal(packed, np.concatenate([host_x.reshape(2, 12), host_y], axis=1))
    for part, expected in zip(unpack(packed, shapes, "b *"), (host_x, host_y), strict=True):
        assert_equal(part, expected)

"""The host's encoders and decoders, against the `gguf` package."""

import numpy as np
import pytest

from tests.nn import gguf_blocks
from tests.nn.gguf_blocks import ENCODED, NAMES, stored
from webtensor.graph.packing import decode, encode


@pytest.mark.parametrize("name", NAMES)
def test_decoding_gives_the_stored_weights(name):
    np.testing.assert_array_equal(
        decode(stored()[name], name), stored()[f"{name} weights"], strict=True
    )


@pytest.mark.parametrize("name", ENCODED)
def test_encoding_gives_the_stored_bytes(name):
    np.testing.assert_array_equal(
        encode(stored()["awkward"], name), stored()[f"{name} awkward"], strict=True
    )


@pytest.mark.desktop
def test_many_blocks_and_the_stored_ones_agree_with_gguf():
    import gguf

    np.testing.assert_equal(stored(), gguf_blocks.made_by_gguf())
    values = gguf_blocks.awkward_weights(2000)
    for name in NAMES:
        blocks, kind = gguf_blocks.random_blocks(name, 1 << 15), gguf_blocks.gguf_type(name)
        assert decode(blocks, name).tobytes() == gguf.dequantize(blocks, kind).tobytes()
        if name in ENCODED:
            assert encode(values, name).tobytes() == gguf.quantize(values, kind).tobytes()
    special = np.array([[np.nan, -np.nan, np.inf, -0.0, 3.4e38, 1e-40]], np.float32)
    expected = gguf.quantize(special, gguf_blocks.gguf_type("bfloat16"))
    assert encode(special, "bfloat16").tobytes() == expected.tobytes()


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e9])
@pytest.mark.parametrize("name", ["q8_0", "q4_0", "q5_1"])
def test_a_weight_that_no_scale_can_hold_is_refused(name, value):
    with pytest.raises(ValueError, match="cannot hold these weights"):
        encode(np.array([[1.0] * 31 + [value]]), name)

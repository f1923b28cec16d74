import io
import random
import struct

import numpy as np
import pytest

from webtensor.io.gguf import read_header


def string(text):
    data = text if isinstance(text, bytes) else text.encode()
    return struct.pack("<Q", len(data)) + data


def key(name, kind, payload):
    return string(name) + struct.pack("<I", kind) + payload


def array(kind, count, payload=b""):
    return struct.pack("<IQ", kind, count) + payload


def tensor(name="w", axes=(32, 2), kind=8, offset=0):
    return string(name) + struct.pack(f"<I{len(axes)}QIQ", len(axes), *axes, kind, offset)


def build(keys=(), tensors=(), data=0, version=3, counts=None):
    """A file laid out as the specification says."""
    counts = counts or (len(tensors), len(keys))
    head = b"".join([b"GGUF", struct.pack("<IQQ", version, *counts), *keys, *tensors])
    return head + bytes(-len(head) % 32 + data)


def parse(data, size=None):
    return read_header(io.BytesIO(data).read, size or len(data))


SAMPLE = build(
    [
        key("name", 8, string("café")),
        key("tokens", 9, array(8, 3, string("a") + string("") + string("日本"))),
        key("nested", 9, array(9, 2, array(3, 1, b"\xff\xff") + array(7, 2, b"\1\0"))),
        key("rate", 6, struct.pack("<f", 0.5)),
    ],
    [tensor(), tensor("b", (3,), 0, 96)],
    data=108,
)


@pytest.mark.parametrize("version", [2, 3])
def test_a_file_is_read_as_the_specification_lays_it_out(version):
    tensors, metadata = parse(SAMPLE[:4] + struct.pack("<I", version) + SAMPLE[8:])
    nested = [[-1], [True, False]]
    assert metadata == {"name": "café", "tokens": ["a", "", "日本"], "nested": nested, "rate": 0.5}
    origin = len(SAMPLE) - 108
    assert tensors["w"] == ("w", "q8_0", (2, 32), origin, origin + 68)
    assert tensors["b"] == ("b", "float32", (3,), origin + 96, origin + 108)


def test_a_large_vocabulary_is_read_without_the_weights():
    tokens = [f"tök{index}" * (index % 4) for index in range(150_000)]
    vocabulary = key("tokens", 9, array(8, len(tokens), b"".join(map(string, tokens))))
    header = build([vocabulary], [tensor(axes=(1 << 16, 1 << 16), kind=0)])
    stream = io.BytesIO(header + bytes(1 << 21))
    tensors, metadata = read_header(stream.read, len(header) + (1 << 34))
    assert metadata["tokens"] == tokens
    assert tensors["w"].stop == len(header) + (1 << 34)
    assert stream.tell() < len(header) + (1 << 20)


@pytest.mark.desktop
@pytest.mark.parametrize("alignment", [None, 64])
def test_it_agrees_with_the_gguf_package(tmp_path, alignment):
    import gguf

    writer = gguf.GGUFWriter(tmp_path / "a.gguf", "llama")
    if alignment:
        writer.add_custom_alignment(alignment)
    for kind in ("int8", "int16", "int32", "int64"):
        getattr(writer, f"add_{kind}")(kind, np.iinfo(kind).min)
        getattr(writer, f"add_u{kind}")(f"u{kind}", np.iinfo(f"u{kind}").max)
    writer.add_float32("single", 0.1)
    writer.add_float64("double", 0.1)
    writer.add_bool("flag", True)
    writer.add_token_list(["a", "ĠΩ", "\0"])
    writer.add_token_scores([0.25, -1e9, 0.0])
    names = {"F32": "float32", "F16": "float16", "BF16": "bfloat16"}
    for name in [*names, "Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q4_K", "Q5_K", "Q6_K"]:
        kind = gguf.GGMLQuantizationType[name]
        shape = gguf.quant_shape_to_byte_shape((3, 256), kind)
        writer.add_tensor(name, np.zeros(shape, np.uint8), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()

    tensors, metadata = parse((tmp_path / "a.gguf").read_bytes())
    theirs = gguf.GGUFReader(tmp_path / "a.gguf")
    fields = [field for field in theirs.fields.values() if not field.name.startswith("GGUF.")]
    assert metadata == {field.name: field.contents() for field in fields}
    assert list(tensors.values()) == [
        (t.name, names.get(t.name, t.name.lower()), (3, 256), at, at + t.n_bytes)
        for t in theirs.tensors
        for at in [t.data_offset]
    ]
    for kind in gguf.GGMLQuantizationType:
        if kind.name not in tensors:
            with pytest.raises(ValueError, match=f"quantisation {kind.name},"):
                parse(build(tensors=[tensor(kind=kind.value)]))


DAMAGED = {
    "it is empty": b"",
    "LFS pointer": b"version https://git-lfs.github.com/spec/v1\n",
    "HTML": b"<!DOCTYPE html><title>404</title>",
    "not a GGUF file": b"something else",
    "before GGUF": b"tjgg\3\0\0\0",
    "version 1,": build(version=1),
    "big-endian": b"GGUF" + struct.pack(">IQQ", 3, 0, 0),
    "split in 3": build([key("split.count", 2, b"\3\0")]),
    "claims 1,152,921,504,606,846,976 tensors": build(counts=(1 << 60, 0)),
    "claims 1,000 keys": build(counts=(0, 1000)),
    "4,611,686,018,427,387,904 bytes.*key 'a'": build([key("a", 8, struct.pack("<Q", 1 << 62))]),
    "claims 1,099,511,627,776 elements": build([key("a", 9, array(8, 1 << 40))]),
    "nested": build([key("a", 9, array(9, 1) * 5000)]),
    "type of value numbered 13": build([key("a", 13, b"")]),
    "a boolean is 2": build([key("a", 7, b"\2")]),
    "not UTF-8": build([key("a", 8, string(b"\xff"))]),
    "'a' occurs twice": build([key("a", 0, b"\0")] * 2),
    "alignment is 0": build([key("general.alignment", 4, bytes(4))]),
    "quantisation Q2_K": build(tensors=[tensor(kind=10)]),
    "quantisation numbered 999": build(tensors=[tensor(kind=999)]),
    "5 axes": build(tensors=[tensor(axes=(1,) * 5)]),
    "claims the shape": build(tensors=[tensor(axes=(1 << 63, 0))]),
    "whole blocks": build(tensors=[tensor(axes=(16, 2))], data=34),
    "not aligned": build(tensors=[tensor(offset=2)], data=100),
    "overlaps": build(tensors=[tensor(), tensor("v", offset=32)], data=200),
    "after a gap": build(tensors=[tensor(offset=32)], data=200),
}


@pytest.mark.parametrize("cause", DAMAGED)
def test_a_bad_file_is_refused_with_its_cause(cause):
    with pytest.raises(ValueError, match=cause):
        parse(DAMAGED[cause])


@pytest.mark.parametrize(
    "claim", [key("a", 8, struct.pack("<Q", 1 << 30)), key("a", 9, array(0, 1 << 24))]
)
def test_an_absurd_length_is_refused_even_if_the_file_is_that_long(claim):
    with pytest.raises(ValueError, match="limit"):
        parse(build([claim]), 1 << 33)


def test_every_truncation_is_called_one():
    for size in range(4, len(SAMPLE)):
        with pytest.raises(ValueError, match="truncated"):
            parse(SAMPLE[:size])


def test_random_damage_gives_an_error_or_tensors_within_the_file():
    rng = random.Random(5)
    for _ in range(3000):
        data = bytearray(SAMPLE)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(SAMPLE) - 108)
            edge = struct.pack("<Q", (1 << rng.randrange(64)) - rng.randrange(2))
            patch = rng.choice([rng.randbytes(1), bytes([rng.randrange(14)]), edge, b""])
            data[at : at + (len(patch) or 1)] = patch
        try:
            tensors, _ = parse(bytes(data))
        except ValueError as error:
            assert type(error) is ValueError and len(str(error)) < 500
        else:
            assert all(0 < each.start <= each.stop <= len(data) for each in tensors.values())

"""A bad file gets an error that names it and the cause, before much is allocated."""

import io
import json
import pickle
import random
import struct
import tracemalloc
import warnings
import zipfile
from contextlib import suppress
from math import prod

import numpy as np
import pytest

import webtensor as wt
from webtensor.io import safetensors


def tensors(header, data=0):
    text = (header if isinstance(header, str) else json.dumps(header)).encode()
    return struct.pack("<Q", len(text)) + text + bytes(data)


def entry(start, stop, shape=(1,), dtype="F32"):
    return {"dtype": dtype, "shape": shape, "data_offsets": [start, stop]}


def npy(descr="'<f4'", shape="(1,)", data=4):
    text = f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}\n".encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(text)) + text + bytes(data)


def zipped(*members, method=zipfile.ZIP_STORED, **lies):
    """An archive whose directory has false values for the last member."""
    with warnings.catch_warnings(action="ignore"):
        with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
            for name, data in members:
                archive.writestr(name, data)
            for field, value in lies.items():
                setattr(archive.filelist[-1], field, value)
        return file.getvalue()


A = ("a.npy", npy())
BAD = {
    "format is unknown": b"1,2,3\n4,5,6\n7,8,9\n",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 9\n",
    "HTML": b"\n<!DOCTYPE html><html><title>404</title>",
    "JSON text": b'{"error": "Invalid username or password."}',
    "is a pickle": pickle.dumps({"a": 1}, 2),
    "PyTorch pickle": zipped(("model/data.pkl", b"."), ("model/data/0", b"")),
    "claims 1,152,921,504,606,846,976 bytes": struct.pack("<Q", 1 << 60) + b"{}",
    "truncated: the header takes 20,000,008": struct.pack("<Q", 20_000_000) + b"{}",
    "not valid JSON": tensors('{"a": }'),
    "nested over 16": tensors('{"a\\\\":' + "[" * 20_000 + "]" * 20_000 + "}"),
    "'a' occurs twice": tensors('{"a": {}, "\\u0061": {}}'),
    "metadata is not": tensors({"__metadata__": {"a": 1}}),
    "'a': it needs a dtype": tensors({"a": [1]}),
    "no dtype 'F8_E4M3'": tensors({"a": entry(0, 1, dtype="F8_E4M3")}, 1),
    "not made of whole numbers": tensors({"a": entry(0, 4, [-1, -1])}, 4),
    "65 axes": tensors({"a": entry(0, 4, [1] * 65)}, 4),
    "larger than this host": tensors({"a": entry(0, 0, [0, 2**62, 2**62])}),
    "not a range": tensors({"a": entry(-4, 0)}),
    "takes 4 bytes, but its offsets span 8": tensors({"a": entry(0, 8)}, 8),
    "truncated: tensor 'a'": tensors({"a": entry(0, 1 << 30, [1 << 28])}, 4),
    "'b' overlaps": tensors({"a": entry(0, 4), "b": entry(2, 6)}, 6),
    "after a gap": tensors({"a": entry(4, 8)}, 8),
    "3 bytes at its end": tensors({"a": entry(0, 4)}, 7),
    "takes 1,600,000,000 bytes, and 4 follow": npy(shape="(20000, 20000)"),
    "claims 4,294,967,295 bytes": b"\x93NUMPY\2\0\xff\xff\xff\xff{",
    "version 9.0": b"\x93NUMPY\x09\0\0\0",
    "header is corrupt": npy(shape="(" * 4000 + ")" * 4000),
    "pickled Python objects": npy("'|O'"),
    "structured": npy("[('a', '<f4')]"),
    "dtype '<f3' is unknown": npy("'<f3'"),
    "raw bytes": npy("'<U0'", "(1000000000,)"),
    "zip archive is truncated": zipped(A)[:-30],
    "Bad CRC": zipped(A, CRC=0),
    "name 'a' occurs twice": zipped(A, A),
    "'b.npy' overlaps": zipped(A, ("b.npy", npy()), header_offset=0),
    "zip bombs": zipped(A, method=zipfile.ZIP_DEFLATED, file_size=1 << 40),
    "bytes cannot hold": zipped(A, method=zipfile.ZIP_DEFLATED, file_size=1 << 29),
    "encrypted": zipped(A, flag_bits=1),
    "other than deflate": zipped(A, compress_type=zipfile.ZIP_BZIP2),
    "'notes.txt': it is not an npy": zipped(("notes.txt", b"hello")),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_file_is_refused_in_little_memory(cause, tmp_path):
    (path := tmp_path / "weights").write_bytes(BAD[cause])
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=f"cannot load '.*weights': .*{cause}"):
            wt.load(path, allow_pickle=True)
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


def test_names_and_max_bytes_limit_what_is_unpacked():
    data = zipped(A, ("b.npy", npy("'|O'")), ("c.npy", npy(shape="(1000,)", data=4000)))
    assert wt.load(io.BytesIO(data), names=["a"], max_bytes=1000).files == ["a"]
    with pytest.raises(ValueError, match=r"pass max_bytes=40\d\d"):
        wt.load(io.BytesIO(data), names=["c"], max_bytes=1000)
    with pytest.raises(KeyError, match="no array named 'd'"):
        wt.load(io.BytesIO(data), names=["d"])


def test_mistakes_in_the_arguments(tmp_path):
    (path := tmp_path / "x.npy").touch()
    with pytest.raises(EOFError, match=r"x\.npy': it is empty"):
        wt.load(path)
    with pytest.raises(NotImplementedError, match="mmap_mode"):
        wt.load(path, "r")
    with pytest.raises(TypeError, match="BytesIO"):
        wt.load(npy())
    with pytest.raises(ValueError, match="no names"):
        wt.load(io.BytesIO(npy()), names=["a"])


def sound(format):
    file, arrays = io.BytesIO(), {"a": np.ones((2, 3), "f4"), "b": np.arange(3, dtype="u1")}
    if format == "compressed":
        wt.savez_compressed(file, **arrays)
    else:
        wt.save(file, arrays["a"] if format == "npy" else arrays, format=format)
    return file.getvalue()


def mutated(data, rng, alphabet):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        data[rng.randrange(len(data))] = rng.choice(alphabet)
    return bytes(data)


@pytest.mark.parametrize("format", ["safetensors", "npy", "npz", "compressed"])
def test_any_truncation_is_refused_and_any_damage_is_loaded_or_refused(format, tmp_path):
    data, rng, path = sound(format), random.Random(0), tmp_path / "x"
    for length in range(1, len(data)):
        with pytest.raises(ValueError, match="cannot load this BytesIO"):
            wt.load(io.BytesIO(data[:length]))
    for _ in range(400):
        path.write_bytes(mutated(data, rng, range(256)))
        with suppress(ValueError):
            wt.load(path)


def test_whatever_header_is_accepted_describes_the_file_exactly():
    data, rng, accepted = sound("safetensors"), random.Random(1), 0
    junk = [None, True, -1, 0, 3, 24, 2**64, 1.0, float("nan"), "", "U8", [], [0], [[1]], {}]
    for _ in range(3000):
        header = {"a": entry(0, 24, [2, 3]), "b": entry(24, 27, [3], "U8")}
        place = rng.choice([header, header["a"], header["b"]["shape"], header["b"]["data_offsets"]])
        place[rng.choice(list(place) if isinstance(place, dict) else [0, -1])] = rng.choice(junk)
        for file in (tensors(header, 27), mutated(data, rng, b'0123456789{}[]",:-.e\\ \0\xff')):
            with suppress(ValueError):
                found = safetensors.parse_header(file, len(file)).tensors.values()
                covered = sorted(byte for x in found for byte in range(x.start, x.stop))
                assert covered == list(range(8 + struct.unpack_from("<Q", file)[0], len(file)))
                assert all(x.stop - x.start == prod(x.shape) * x.dtype.itemsize for x in found)
                accepted += 1
    assert accepted > 100

"""What is saved comes back, here and in each format's own library."""

import gzip
import io
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_equal, whole
from webtensor.api.trees import Branch
from webtensor.io import safetensors

DTYPES = ["bool", "float16", "float32", "float64", "complex64"]
DTYPES += [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
SAVED = Path(__file__).parent / "saved"


def samples():
    arrays = {name: (np.arange(15).reshape(3, 5) * 37 % 101).astype(name) for name in DTYPES}
    return arrays | {
        "complex64": np.array([1 + 2j, -3j], np.complex64),
        "int64": np.array([-(2**63), 2**53 + 1], np.int64),
        "special": np.array([np.nan, -np.inf, -0.0, 1e-45], np.float32),
        "rank 0": np.array(2.5, np.float32),
        "empty": np.zeros((2, 0, 3), np.int16),
        'poids/é "重" \\[': np.ones(1, np.uint8),
    }


def assert_same_bits(loaded, expected):
    assert set(loaded) == set(expected)
    for name, values in expected.items():
        found = np.asarray(loaded[name])
        assert (found.dtype, found.shape) == (values.dtype, values.shape)
        assert found.tobytes() == values.tobytes()


def reloaded(data, **options):
    wt.save(file := io.BytesIO(), data, **options)
    return wt.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("suffix", ["safetensors", "npz"])
def test_every_dtype_comes_back_in_order_whatever_the_file_is_called(device, suffix, tmp_path):
    wt.save(tmp_path / f"a.{suffix}", {name: wt.asarray(x) for name, x in samples().items()})
    loaded = wt.load((tmp_path / f"a.{suffix}").rename(tmp_path / "a.npy"))
    assert list(loaded) == list(samples())
    assert {(type(x), x.device) for x in loaded.values()} == {(wt.Array, device)}
    assert_same_bits(loaded, samples())


@pytest.mark.parametrize("name", ["0.1.safetensors", "0.1.npz", "0.1-compressed.npz"])
def test_files_of_earlier_releases_load(name):
    assert_same_bits(wt.load(SAVED / name, names=samples()), samples())


def test_bfloat16_metadata_and_npy_of_earlier_releases_load():
    loaded = wt.load(SAVED / "0.1.safetensors")
    assert loaded.metadata == {"note": "é"}
    assert loaded["net.0.w"].dtype == wt.bfloat16
    assert loaded["net.0.w"].tolist() == [1.5, -(2.0**100)]
    assert_equal(wt.load(SAVED / "0.1.npy"), samples()["float32"])


@pytest.mark.parametrize("theirs", [np.savez, np.savez_compressed])
def test_numpy_reads_our_npz_and_we_read_its(theirs, tmp_path):
    arrays = samples() | {"double": np.array([1e-300j]), "text": np.array(["é", "cat"])}
    arrays["days"] = np.array(["2020-02-29"], "datetime64[D]")
    getattr(wt, theirs.__name__)(tmp_path / "ours", **arrays)
    with np.load(tmp_path / "ours.npz") as loaded:
        assert_same_bits(loaded, arrays)
    theirs(tmp_path / "theirs", **arrays)
    with wt.load(tmp_path / "theirs.npz") as loaded:
        assert loaded.files == list(arrays)
        assert_same_bits(loaded, arrays)


def test_savez_numbers_its_arguments_and_can_compress(tmp_path):
    wt.savez_compressed(tmp_path / "a.npz", wt.zeros(10_000), [1, 2], rate=0.1)
    assert (tmp_path / "a.npz").stat().st_size < 1000
    expected = {"arr_0": np.zeros(10_000, "f4"), "arr_1": np.array([1, 2], "i8")}
    assert_same_bits(wt.load(tmp_path / "a.npz"), expected | {"rate": np.array(0.1)})


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("dtype", [">f4", ">i8", ">c8", ">f2", "<u2", "?"])
@pytest.mark.parametrize("order", "CF")
def test_npy_of_any_version_byte_order_and_layout(version, dtype, order):
    values = np.arange(24).reshape(2, 3, 4).astype(dtype, order)
    native = values.astype(values.dtype.newbyteorder("="))
    np.lib.format.write_array(file := io.BytesIO(), values, version)
    assert_equal(wt.load(io.BytesIO(file.getvalue()))[1], native[1])
    assert_equal(reloaded(values), native)
    assert_equal(reloaded({"x": values})["x"], native)


def test_views_and_pending_results_are_saved_by_value(device):
    x, a = whole(4, 6)
    views = {"t": x.T, "step": x[::-1, 1::2], "wide": wt.broadcast_to(x[0], (2, 6)), "sum": x + x}
    expected = {"t": a.T, "step": a[::-1, 1::2], "wide": np.tile(a[0], (2, 1)), "sum": a + a}
    assert_same_bits(reloaded(views), expected)


def test_loaded_arrays_go_to_the_named_device_and_can_be_written_to(gpu):
    wt.save(file := io.BytesIO(), {"x": np.arange(3, dtype="f4")})
    for name in ("cpu", gpu):
        x = wt.load(io.BytesIO(file.getvalue()), device=name)["x"]
        x[1:] += 1
        assert (x.device, x.tolist()) == (name, [0, 2, 3])


@pytest.mark.desktop
def test_the_safetensors_library_reads_ours_and_we_read_its(tmp_path):
    import safetensors.torch as theirs
    import torch
    from safetensors import safe_open

    brain = [[1.5, -(2.0**100), np.inf]]
    ours = samples() | {"brain": wt.asarray(brain, wt.bfloat16)}
    wt.save(tmp_path / "ours.safetensors", ours, metadata={"é": "1"})
    tensors = theirs.load_file(tmp_path / "ours.safetensors")
    with safe_open(tmp_path / "ours.safetensors", "pt") as opened:
        assert opened.metadata() == {"é": "1"}
    theirs.save_file(tensors, tmp_path / "theirs", {"format": "pt"})
    loaded = wt.load(tmp_path / "theirs")
    assert loaded.metadata == {"format": "pt"}
    for arrays, dtype in ((tensors, torch.bfloat16), (loaded, wt.bfloat16)):
        x = arrays.pop("brain")
        assert (x.dtype, x.tolist()) == (dtype, brain)
        assert_same_bits({name: x.numpy() for name, x in arrays.items()}, samples())


def test_a_header_alone_gives_byte_ranges_even_at_odd_offsets(device):
    entries = {
        "b": {"dtype": "BF16", "shape": [1, 2], "data_offsets": [6, 10]},
        "a": {"dtype": "F32", "shape": [], "data_offsets": [2, 6]},
        "flags": {"dtype": "BOOL", "shape": [2], "data_offsets": [0, 2]},
    }
    header = (201).to_bytes(8, "little") + json.dumps(entries).ljust(201).encode()[:201]
    data = header + b"\xff\x00" + b"\0\0\x20\x40" + b"\x80\x3f\x00\xc0"
    assert safetensors.header_size(data[:8], len(data)) == 209
    tensors = safetensors.parse_header(header, len(data)).tensors
    assert tensors["b"] == ("b", wt.bfloat16, (1, 2), 215, 219)
    loaded = wt.load(io.BytesIO(data))
    assert [x.tolist() for x in loaded.values()] == [[[1, -2]], 2.5, [True, False]]
    assert loaded["flags"].view(wt.uint8).tolist() == [1, 0]


def test_trees_and_modules_get_dotted_names():
    layer = Branch()
    layer.weight, layer.width, layer.bias = wt.ones(2), 2, None
    layer.tied = layer.weight
    loaded = reloaded({"net": [layer, (wt.zeros(1),)], "step": 7, "betas": (0.9, 0.99), "no": None})
    assert {name: x.tolist() for name, x in loaded.items()} == {
        "net.0.weight": [1, 1], "net.0.tied": [1, 1], "net.1.0": [0], "step": 7,
        "betas": [0.9, 0.99],
    }  # fmt: skip
    assert reloaded({}) == reloaded({}, format="npz") == {}


@pytest.mark.parametrize(
    ("name", "data", "options", "written", "start"),
    [
        ("x", [1, 2], {}, "x.npy", b"\x93NUMPY"),
        ("x.v2", 1.0, {}, "x.v2.npy", b"\x93NUMPY"),
        ("x.bin", [1], {"format": "npy"}, "x.bin", b"\x93NUMPY"),
        ("x.npz", [np.ones(1), np.ones(2)], {}, "x.npz", b"PK"),
        ("x.ckpt", {}, {}, "x.ckpt", b"\x08\0\0\0\0\0\0\0{}"),
    ],
)
def test_the_name_and_the_data_choose_the_format(name, data, options, written, start, tmp_path):
    wt.save(str(tmp_path / name), data, **options)
    assert [path.name for path in tmp_path.iterdir()] == [written]
    assert (tmp_path / written).read_bytes().startswith(start)


@pytest.mark.parametrize("opener", [open, gzip.open])
def test_an_open_file_holds_one_npy_after_another(opener, tmp_path):
    with opener(tmp_path / "log", "wb") as file:
        wt.save(file, wt.arange(3))
        wt.save(file, 2.5)
    with opener(tmp_path / "log", "rb") as file:
        assert [wt.load(file).tolist(), wt.load(file).tolist()] == [[0, 1, 2], 2.5]
        with pytest.raises(EOFError, match="no data is left"):
            wt.load(file)


def test_numpys_own_functions_save_our_arrays_as_they_would_any(device, tmp_path):
    x, a = whole(2, 3)
    np.save(tmp_path / "a.npz", x)
    np.save(tmp_path / "b", x.astype(wt.bfloat16))
    np.savez(tmp_path / "c", x, rate=0.1, name="run", options={"k": 1})
    assert_same_bits(
        {n: np.load(tmp_path / n) for n in ("a.npz.npy", "b.npy")}, {"a.npz.npy": a, "b.npy": a}
    )
    with np.load(tmp_path / "c.npz", allow_pickle=True) as loaded:
        assert [loaded[n].item() for n in ("rate", "name", "options")] == [0.1, "run", {"k": 1}]


@pytest.mark.large
@pytest.mark.parametrize("suffix", ["safetensors", "npz"])
@pytest.mark.host_memory
def test_the_host_holds_one_array_at_a_time(engine, suffix, tmp_path):
    arrays = [wt.arange(1 << 17, dtype=wt.float32, device="gpu") + n for n in range(32)]
    wt.synchronize(arrays)
    reloaded({"warm": 1}, format=suffix)
    tracemalloc.start()
    try:
        wt.save(tmp_path / f"a.{suffix}", arrays)
        loaded = wt.load(tmp_path / f"a.{suffix}", device="gpu")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 10 * arrays[0].nbytes
    assert_equal(loaded["31"], np.arange(1 << 17, dtype="f4") + 31)


@pytest.mark.large
def test_an_array_of_several_pieces():
    values = np.arange(1_500_001, dtype="f4")
    assert_equal(reloaded(values), values)

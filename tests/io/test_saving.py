"""A save that is refused, or fails, loses nothing."""

import errno
import io
import os
import stat
import subprocess
import sys

import numpy as np
import pytest

import webtensor as wt

ONE = np.ones(1)
LOOP = []
LOOP.append(LOOP)


@pytest.mark.parametrize(
    ("name", "data", "options", "error", "message"),
    [
        ("x.npy", lambda: wt.ones(1, wt.bfloat16), {}, TypeError, r"\.safetensors, or convert"),
        ("x.npz", lambda: {"w": wt.ones(1, wt.bfloat16)}, {}, TypeError, "'w' is bfloat16"),
        ("x.safetensors", {"z": ONE * 1j}, {}, TypeError, "'z' is complex128.*npz"),
        ("x.safetensors", {"s": "text"}, {}, TypeError, "text in metadata"),
        ("x.safetensors", ONE, {}, TypeError, "named arrays"),
        ("x.safetensors", {"a.b": ONE, "a": {"b": ONE}}, {}, ValueError, "both be saved as 'a.b'"),
        ("x.npz", {1: ONE, "1": ONE}, {}, ValueError, "both be saved as '1'"),
        ("x.npz", {"a\0b": ONE}, {}, ValueError, "cannot hold the name"),
        ("x.safetensors", {"__metadata__": ONE}, {}, ValueError, "reserves"),
        ("x.safetensors", {}, {"metadata": {"step": 1}}, TypeError, "strings to strings"),
        ("x.safetensors", LOOP, {}, ValueError, "contain itself"),
        ("x.npz", {}, {"metadata": {}}, ValueError, "only safetensors"),
        ("x.npy", {"a": ONE}, {}, TypeError, "not one array"),
        ("x.npy", np.array([None]), {"allow_pickle": True}, TypeError, "never pickles"),
        ("x.npy", np.ma.array([1], mask=[1]), {}, TypeError, "mask"),
        ("x.npy", ONE, {"format": "hdf5"}, ValueError, "unknown format"),
    ],
)
def test_a_refusal_leaves_the_old_file(name, data, options, error, message, tmp_path):
    (tmp_path / name).write_bytes(b"old")
    with pytest.raises(error, match=message):
        wt.save(tmp_path / name, data() if callable(data) else data, **options)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_mistakes_in_the_file_argument(tmp_path):
    with pytest.raises(TypeError, match="first argument must be a path"):
        wt.save(wt.ones(1), "x.npy")
    with pytest.raises(TypeError, match="mode 'wb'"):
        wt.save(io.StringIO(), ONE)
    with pytest.raises(FileNotFoundError, match=r"absent.x\.npy"):
        wt.save(tmp_path / "absent" / "x", ONE)
    with pytest.raises(ValueError, match="arr_0"):
        wt.savez(tmp_path / "x", ONE, arr_0=ONE)


@pytest.mark.parametrize("name", ["x.npz", "x.safetensors"])
def test_an_error_half_way_leaves_the_old_file(gpu, name, tmp_path):
    (tmp_path / name).write_bytes(b"old")
    faulty = wt.ones(3)[wt.arange(2) + 5]
    with pytest.raises(IndexError):
        wt.save(tmp_path / name, [wt.ones(3), faulty])
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.mark.desktop
def test_running_out_of_room_leaves_the_old_file(tmp_path):
    names = ["x.npy", "x.npz", "x.safetensors"]
    for name in names:
        (tmp_path / name).write_bytes(b"old")
    script = f"""
import resource, webtensor as wt
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
for name in {names}:
    try:
        wt.save(name, [wt.ones(300), wt.ones(300)])
    except OSError as error:
        print(error.errno, error.filename)
"""
    ran = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert ran.stdout.decode().splitlines() == [f"{errno.EFBIG} {name}" for name in names]
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"] * 3


@pytest.mark.desktop
def test_modes_and_links_are_as_open_would_leave_them(tmp_path, monkeypatch):
    target, link, plain = tmp_path / "x.npy", tmp_path / "latest.npy", tmp_path / "plain"
    link.symlink_to("x.npy")
    plain.touch()
    wt.save(link, 1)
    assert target.stat().st_mode == plain.stat().st_mode
    target.chmod(0o660)
    wt.save(link, 2)
    assert (link.is_symlink(), stat.S_IMODE(target.stat().st_mode)) == (True, 0o660)
    target.chmod(0o440)
    if os.geteuid() == 0:  # Root may write to anything.
        monkeypatch.setattr(os, "access", lambda path, mode: False)
    with pytest.raises(PermissionError):
        wt.save(link, 3)
    assert np.load(target) == 2


@pytest.mark.desktop
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "x.npz")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        wt.save(pipe, {"a": [1, 2]})
        with pytest.raises(ValueError, match="cannot seek"):
            wt.load(reader)
        assert wt.load(io.BytesIO(reader.read()))["a"].tolist() == [1, 2]
    assert pipe.is_fifo()


@pytest.mark.parametrize(("transform", "message"), [(wt.grad, "stop_gradient"), (wt.jit, "jit")])
def test_a_value_that_a_transform_follows_is_not_saved(transform, message, tmp_path):
    with pytest.raises(TypeError, match=message):
        transform(lambda x: wt.save(tmp_path / "x", x) or x)(wt.ones(()))
    assert not list(tmp_path.iterdir())

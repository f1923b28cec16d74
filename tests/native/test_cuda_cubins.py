"""The cache of machine code on disk."""

import os
import subprocess
import sys

import pytest

import webtensor as wt
from tests.native.cuda_driver import in_use, installed
from webtensor.backends.cuda import cubins, nvrtc

pytestmark = pytest.mark.cuda

WGSL = """
@group(0) @binding(1) var<storage, read_write> x: array<u32>;
@compute @workgroup_size(8, 2)
fn main(@builtin(local_invocation_index) i: u32) { x[i] = i; }
"""


def compilations(folder, wgsl=WGSL, guarded=False, architecture="sm_90"):
    with installed(cache=folder) as driver:
        cubin = cubins.cubin_of(wgsl, guarded, architecture)
    assert cubin.block == (8, 2, 1) and b"entry_point" in cubin.code
    return driver.compilations


def test_real_machine_code_is_loaded_and_serves_the_next_connection(tmp_path):
    for expected in (1, 0):
        with in_use(nvrtc=True, cache=tmp_path) as driver:
            assert (wt.asarray([1.0, 2.0]) + 1).tolist() == [2, 3]
        assert driver.compilations == expected
    (entry,) = tmp_path.iterdir()
    assert b"\x7fELF" in entry.read_bytes()


def test_a_later_process_neither_translates_nor_compiles(tmp_path, monkeypatch):
    monkeypatch.setenv("WEBTENSOR_CACHE", str(tmp_path))
    cubin = cubins.cubin_of(WGSL, False, "sm_75")
    assert len(list((tmp_path / "cubins").iterdir())) == 1
    script = f"""
import sys
from webtensor.backends.cuda import cubins, nvrtc
nvrtc.compile_cubin = None
assert cubins.cubin_of({WGSL!r}, False, "sm_75") == {tuple(cubin)}
assert "lark" not in sys.modules
"""
    subprocess.run([sys.executable, "-"], input=script, text=True, check=True, env=os.environ)


def test_all_that_shapes_the_code_is_in_the_key(tmp_path, monkeypatch):
    assert [compilations(tmp_path), compilations(tmp_path)] == [1, 0]
    assert compilations(tmp_path, wgsl=WGSL.replace("= i", "= 1u"))
    assert compilations(tmp_path, guarded=True)
    assert compilations(tmp_path, architecture="sm_80")
    for module, name, value in [
        (nvrtc, "version", lambda: (13, 99)),
        (nvrtc, "OPTIONS", ()),
        (cubins, "_translator_digest", lambda: "edited"),
    ]:
        monkeypatch.setattr(module, name, value)
        assert compilations(tmp_path), name


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[:-1], lambda b: b[:40], lambda b: b[:32] + b"\7" + b[33:]],
    ids=["empty", "short", "header only", "another block"],
)
def test_a_damaged_entry_is_rebuilt(tmp_path, damage):
    compilations(tmp_path)
    (entry,) = tmp_path.iterdir()
    whole = entry.read_bytes()
    entry.write_bytes(damage(whole))
    assert (compilations(tmp_path), entry.read_bytes()) == (1, whole)


def test_an_entry_under_anothers_name_is_rebuilt(tmp_path):
    compilations(tmp_path), compilations(tmp_path, guarded=True)
    first, second = tmp_path.iterdir()
    first.write_bytes(second.read_bytes())
    assert compilations(tmp_path) + compilations(tmp_path, guarded=True) == 1


def test_a_cache_that_cannot_be_written_is_no_failure(tmp_path):
    (tmp_path / "file").touch()
    assert compilations(tmp_path / "file" / "cubins") == 1

    compilations(tmp_path / "cubins")
    (entry,) = (tmp_path / "cubins").iterdir()
    entry.unlink()
    entry.mkdir()
    assert compilations(tmp_path / "cubins") == 1
    assert list((tmp_path / "cubins").iterdir()) == [entry]

"""Wraps WGSL in a module, and runs it on the emulator or on WebGPU."""

from functools import cache

import numpy as np
import pytest

from tests.native.emulator import EmulatedBackend
from webtensor.backends import webgpu

DIALECTS = [pytest.param(name, marks=getattr(pytest.mark, name)) for name in ("cuda", "metal")]

#: It follows a test's own text, which keeps that text's line numbers.
FRAME = """
@group(0) @binding(1) var<storage, read> x: array<u32>;
@group(0) @binding(2) var<storage, read_write> y: array<u32>;
@compute @workgroup_size(%d)
fn entry(@builtin(global_invocation_id) id: vec3u) { main(id.x); }
"""


def module(source, threads=1):
    return source + FRAME % threads


@cache
def _webgpu():
    return webgpu.connect()


def launch(where, wgsl, arrays, grid=(1, 1, 1), parameters=None, guarded=True, order="forward"):
    """The words of the last array afterwards. Only that one is writable."""
    backend = _webgpu() if where == "webgpu" else EmulatedBackend(where, order)
    buffers = [backend.allocate(array.nbytes) for array in arrays]
    for buffer, array in zip(buffers, arrays, strict=True):
        backend.write(buffer, array)
    pipeline = backend.compile(wgsl, (False,) * (len(arrays) - 1) + (True,), guarded)
    commands = backend.prepare([(pipeline, tuple(range(len(arrays))), 0, grid)])
    backend.run(commands, buffers, np.zeros(4, np.uint32) if parameters is None else parameters)
    return backend.read([(buffers[-1], arrays[-1].nbytes)]).view(np.uint32).copy()


def run(where, source, x, outputs, threads=1, groups=1, **options):
    """`y` after `main(i)` has run for each thread."""
    arrays = [np.asarray(x, np.uint32), np.zeros(outputs, np.uint32)]
    return launch(where, module(source, threads), arrays, (groups, 1, 1), **options)

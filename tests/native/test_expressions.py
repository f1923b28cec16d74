"""Random expressions have the same value on WebGPU as in each translation."""

import os
from functools import cache

import numpy as np
import pytest

from tests.native import expressions
from tests.native.emulator import DIALECTS, EmulatedBackend

#: For a longer search, set WEBTENSOR_EXPRESSIONS to some dozens. A seed gives about 165.
SEEDS = int(os.environ.get("WEBTENSOR_EXPRESSIONS", "2"))
INVOCATIONS = 200
#: A driver's time grows faster than the kernel.
BATCH = 48
#: Twice WGSL's loosest bound among these functions, which is 2**-11 for sin, cos and atan.
TOLERANCE = 2.0**-10


@cache
def evaluated(backend, seed):
    """Each expression of a seed, with its words by invocation and lane."""
    every, results = list(expressions.expressions(seed)), []
    inputs = expressions.inputs(seed, INVOCATIONS)
    for start in range(0, len(every), BATCH):
        batch = every[start : start + BATCH]
        pipeline = backend.compile(expressions.module(batch), (False, True))
        nbytes = INVOCATIONS * len(batch) * 16
        buffers = [backend.allocate(inputs.nbytes), backend.allocate(nbytes)]
        backend.write(buffers[0], inputs)
        prepared = backend.prepare([(pipeline, (0, 1), 0, (INVOCATIONS, 1, 1))])
        backend.run(prepared, buffers, np.zeros(4, np.uint32))
        words = backend.read([(buffers[1], nbytes)]).view(np.uint32)
        results += zip(batch, words.reshape(INVOCATIONS, -1, 4).swapaxes(0, 1), strict=True)
        for buffer in buffers:
            backend.free(buffer)
    return results


def disagreement(expression, ours, theirs):
    """Floats are compared as numbers, since WGSL leaves the sign of a zero open."""
    dtype = {"i": np.int32, "f": np.float32, "s": np.float32}.get(expression.kind, np.uint32)
    ours, theirs = ours.view(dtype), theirs.view(dtype)
    agree = ours == theirs if expression.exact else np.isclose(ours, theirs, TOLERANCE, TOLERANCE)
    if agree.all():
        return None
    at = np.argmin(agree.all(axis=1))
    return f"{expression.text} in invocation {at} is {ours[at]}, and on WebGPU {theirs[at]}"


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_expressions_agree_with_webgpu(adapter, dialect, seed):
    expected, actual = evaluated(adapter.backend, seed), evaluated(EmulatedBackend(dialect), seed)
    found = [
        disagreement(expression, ours, theirs)
        for (expression, ours), (_, theirs) in zip(actual, expected, strict=True)
    ]
    assert not any(found), "\n".join(filter(None, found))

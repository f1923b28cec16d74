import copy
import pickle

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, normal
from tests.nn.test_positions import rotated
from webtensor import nn


def held(cache):
    """Read from copies, so that the cache's own memory gets no twin on the host."""
    return [(x[:, :, : cache.length] * 1).numpy() for x in (cache.keys, cache.values)]


def numbered(*numbers):
    return wt.asarray(np.float32(numbers).reshape(1, 1, -1, 1) * np.ones((1, 1, 1, 2), np.float32))


def numbers(cache):
    keys, values = held(cache)
    np.testing.assert_array_equal(keys, values)
    return keys[0, 0, :, 0].tolist()


def memory_of(array):
    wt.eval(array)
    node = array._cell.node
    return node.buffer.number if node.buffer else node.host.ctypes.data


def appender(cache, traces):
    @wt.jit
    def step(x):
        traces.append(x.shape)
        first = cache.positions(1)
        cache.append(x, x)
        return first, cache.lengths

    return lambda *values: [x.item() for x in step(numbered(*values))]


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("transform", [lambda f: f, wt.jit], ids=["plain", "jit"])
def test_appends_are_in_place(device, dtype, transform):
    cache = nn.KVCache(2, 3, 9, 4, 5, dtype)
    (k, a), (v, b) = normal(2, 3, 8, 4), normal(2, 3, 8, 5)
    append, places = transform(lambda cache, k, v: cache.append(k, v)), set()
    for start in range(0, 8, 2):
        append(cache, k[:, :, start : start + 2], v[:, :, start : start + 2])
        places.add((memory_of(cache.keys), memory_of(cache.values)))
    assert (len(places), cache.length, cache.keys.shape) == (1, 8, (2, 3, 9, 4))
    for result, expected in zip(held(cache), (a, b), strict=True):
        np.testing.assert_array_equal(result, expected.astype(dtype), strict=True)


@pytest.mark.parametrize("options", [{}, {"interleaved": True}, {"width": 4}])
def test_rope_fuses_into_an_append(gpu, options):
    cache, (x, a) = nn.KVCache(1, 2, 8, 8), normal(1, 2, 1, 8)
    step = wt.jit(lambda x: cache.append(nn.rope(x, cache.positions(1), **options), x))
    step(x)
    with wt.profile() as p:
        step(x)
        step(x)
    assert (len(p.dispatches), p.compiles, p.transfers) == (4, [], [])
    assert_close(cache.keys[:, :, :3], rotated(a.repeat(3, 2), 0, **options))


def test_a_replay_follows_the_length_and_only_reserve_traces_again(device):
    cache, traces = nn.KVCache(1, 1, 3, 2), []
    step = appender(cache, traces)
    assert (step(1), step(2)) == ([0, 1], [1, 2])
    cache.truncate(1)
    cache.append(numbered(3), numbered(3))
    assert step(4) == [2, 3]
    with pytest.raises(ValueError, match="1 more tokens do not fit beside 3"):
        step(5)
    cache.reserve(2)
    assert (numbers(cache), len(traces)) == ([1, 3, 4], 1)
    cache.reserve(5)
    assert (step(6), step(7)) == ([3, 4], [4, 5])
    assert (numbers(cache), len(traces), cache.capacity) == ([1, 3, 4, 6, 7], 2, 5)


def test_a_trace_that_only_reads_sees_reserve():
    cache = nn.KVCache(1, 1, 1, 2)
    total = wt.jit(lambda: cache.values.sum())
    assert total() == 0
    cache.reserve(2)
    cache.append(numbered(3), numbered(3))
    assert total() == 6


def test_a_replay_that_fails_appends_to_no_cache(device):
    roomy, tight = nn.KVCache(1, 1, 9, 2), nn.KVCache(1, 1, 3, 2)

    @wt.jit
    def step(x):
        for cache in (roomy, tight, tight):
            cache.append(x, x)

    step(numbered(1))
    for _ in range(2):
        with pytest.raises(ValueError, match="do not fit"):
            step(numbered(2))
    tight.truncate(1)
    step(numbered(3))
    assert (numbers(roomy), numbers(tight)) == ([1, 3], [1, 3, 3])


def test_a_bad_index_on_numpy_appends_nothing():
    with wt.use("cpu"):
        cache, table = nn.KVCache(1, 1, 4, 2), numbered(5, 6)
        step = wt.jit(lambda i: cache.append(table[:, :, i], table[:, :, i]))
        step(wt.asarray([1]))
        with pytest.raises(IndexError):
            step(wt.asarray([2]))
        step(wt.asarray([0]))
    assert numbers(cache) == [6, 5]


@pytest.mark.parametrize("mistake", [lambda c: c.length, lambda c: c.reserve(9)])
def test_what_a_trace_would_fix_is_refused_and_changes_nothing(mistake):
    cache = nn.KVCache(1, 1, 4, 2)
    with pytest.raises(TypeError, match="inside jit"):
        wt.jit(lambda x: (cache.append(x, x), mistake(cache)))(numbered(1))
    assert (cache.length, cache.capacity, cache.keys.any().item()) == (0, 4, False)


def test_a_cache_may_be_made_and_truncated_inside_jit():
    traces = []

    @wt.jit
    def last_two(x):
        traces.append(None)
        cache = nn.KVCache(1, 1, 3, 2)
        cache.append(x, x)
        cache.truncate(1)
        cache.append(x, x)
        return cache.keys[0, 0, :, 0]

    assert [last_two(numbered(n, 2)).tolist() for n in (1, 3)] == [[1, 1, 2], [3, 3, 2]]
    assert len(traces) == 1


def test_earlier_results_and_derivatives_survive_later_appends():
    cache = nn.KVCache(1, 1, 4, 2)
    cache.append(numbered(1), numbered(1))
    earlier = cache.keys.sum()
    gradient = wt.grad(lambda x: (cache.append(x, x), (cache.keys**2).sum())[1])(numbered(3))
    assert_equal(gradient, numbered(6).numpy())
    assert (earlier.item(), numbers(cache)) == (2, [1, 3])


@pytest.mark.parametrize(
    "twin_of", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_copy_goes_its_own_way(twin_of):
    cache = nn.KVCache(1, 1, 4, 2)
    appender(cache, [])(1)
    twin = twin_of(cache)
    twin.append(numbered(2), numbered(2))
    assert (numbers(cache), numbers(twin)) == ([1], [1, 2])


def test_mistakes_are_named_and_change_nothing():
    cache, one = nn.KVCache(1, 1, 2, 2, device="cpu"), numbered(1)
    cache.append([[[[1, 1]]]], np.ones((1, 1, 1, 2)))
    cache.append(one[:, :, :0], one[:, :, :0])
    for mistake, message in [
        (lambda: cache.append(numbered(2, 3), numbered(2, 3)), "do not fit"),
        (lambda: cache.append(one, numbered(2, 3)), "k has 1 tokens, but v has 2"),
        (lambda: cache.append(one, one[0]), r"v must have shape \(1, 1, tokens, 2\)"),
        (lambda: cache.append(one * 1j, one), "k must be real"),
        (lambda: cache.truncate(2), "cannot keep 2 tokens of 1"),
        (lambda: cache.truncate(-1), "at least 0"),
        (lambda: cache.reserve(2**31), "capacity must be at most"),
        (lambda: cache.keys.fill(0), "read-only"),
        (lambda: nn.KVCache(1, 1, 2, 2, dtype=wt.int8), "float32 or float16"),
        (lambda: nn.KVCache(1, 0, 2, 2), "heads must be at least 1"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            mistake()
    assert numbers(cache) == [1]

"""The stream that a seed promises, derived here from docs/random.md in plain Python."""

import copy
import itertools
import math
import pickle
from bisect import bisect_right

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_equal

#: The counter, the key and the result of threefry2x32 with 20 rounds, from Random123's kat_vectors.
KNOWN_ANSWERS = [
    (0x00000000, 0x00000000, 0x00000000, 0x00000000, 0x6B200159, 0x99BA4EFE),
    (0xFFFFFFFF, 0xFFFFFFFF, 0xFFFFFFFF, 0xFFFFFFFF, 0x1CB996FC, 0xBB002BE7),
    (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344, 0xC4923A9C, 0x483DF7A0),
]


def threefry(key, counter):
    keys = [key % 2**32, key >> 32, key % 2**32 ^ key >> 32 ^ 0x1BD11BDA]
    x, y = counter + keys[0], (counter >> 32) + keys[1]
    for done, distance in zip(range(1, 21), itertools.cycle([13, 15, 26, 6, 17, 29, 16, 24])):
        x, y = x + y, y % 2**32
        y = (y << distance | y >> 32 - distance) ^ x
        if done % 4 == 0:
            x, y = x + keys[done // 4 % 3], y + keys[(done // 4 + 1) % 3] + done // 4
    return x % 2**32 + (y % 2**32 << 32)


def words(seed, count):
    key = int(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0])
    return [threefry(key, position) for position in range(count)]


def below(word, span):
    candidates = itertools.chain([word], (threefry(word, n) for n in itertools.count()))
    return next(x * span >> 64 for x in candidates if x * span % 2**64 >= 2**64 % span)


def exponential(word):
    odd = word | 1
    return -math.log(odd / 2**64) if odd < 2**63 else -math.log1p((odd - 2**64) / 2**64)


def normal(word):
    high, low = divmod(word, 2**24)
    return math.sqrt(-2 * math.log((high + 0.5) / 2**40)) * math.cos(math.tau * (low + 0.5) / 2**24)


def gamma(word, shape):
    d, attempts = shape + (shape < 1) - 1 / 3, threefry(word, 0)
    for n in itertools.count():
        x = normal(threefry(attempts, 2 * n))
        v = (1 + x / math.sqrt(9 * d)) ** 3
        log_u = -exponential(threefry(attempts, 2 * n + 1))
        if v > 0 and log_u < x * x / 2 + d - d * v + d * math.log(v):
            return d * v * (math.exp(-exponential(threefry(word, 1)) / shape) if shape < 1 else 1)
    return None


def count(word, mean, p, log_probability):
    if mean < 10:
        totals = itertools.accumulate(math.exp(log_probability(k)) for k in itertools.count())
        return next(k for k, total in enumerate(totals) if word / 2**64 >= 1 - total)
    spread = math.sqrt(mean * (1 - p))
    b = 1.15 + 2.53 * spread
    a = -0.0873 + 0.0248 * b + 0.01 * p
    for n in itertools.count():
        high, low = divmod(threefry(word, n), 2**32)
        u, v = ((high >> 8) + 0.5) / 2**24 - 0.5, ((low >> 8) + 1) / 2**24
        k = math.floor((2 * a / (0.5 - abs(u)) + b) * u + mean + 0.5)
        height = v * (2.83 + 5.1 / b) * spread / (a / (0.5 - abs(u)) ** 2 + b)
        if k >= 0 and math.log(height) <= log_probability(k) - log_probability(int(mean + p)):
            return k
    return None


def at(key, position):
    state = wt.random.RandomState()
    state.set_state(("Threefry2x32", key, position))
    return state


@pytest.mark.kernels
@pytest.mark.parametrize("vector", KNOWN_ANSWERS)
def test_the_published_known_answers(device, vector):
    counter, key, answer = (low + (high << 32) for low, high in np.reshape(vector, (3, 2)).tolist())
    assert threefry(key, counter) == answer
    assert int(at(key, counter).randint(2**64, dtype=wt.uint64)) == answer


def test_the_key_of_a_seed_is_fixed():
    # The first word of NumPy's SeedSequence(42), on which its own generators' streams rest too.
    assert wt.random.RandomState(42).get_state() == ("Threefry2x32", 11465652750463011511, 0)


@pytest.mark.parametrize("position", [2**32 - 2, 2**64 - 2])
def test_the_position_carries_and_wraps(device, position):
    expected = [threefry(5, (position + i) % 2**64) for i in range(4)]
    assert at(5, position).randint(2**64, size=4, dtype=wt.uint64).tolist() == expected


@pytest.mark.parametrize("seed", [0, 2**100, [1, 2, 3]])
def test_uniform_numbers_are_the_leading_bits(device, seed):
    expected = np.float32([(word >> 40) / 2**24 for word in words(seed, 60)]).reshape(3, 20)
    assert_equal(wt.random.default_rng(seed).random((3, 20)), expected)
    scaled = np.float32(-3) + (np.float32(0.7) - np.float32(-3)) * expected
    assert_equal(wt.random.default_rng(seed).uniform(-3, 0.7, (3, 20)), scaled)


def test_doubles_and_bytes():
    stream = words(1, 50)
    with wt.use("cpu"):
        doubles = wt.random.default_rng(1).random(50, wt.float64)
        normals = wt.random.default_rng(1).standard_normal(50, wt.float64)
    assert_equal(doubles, np.array([(word >> 11) / 2**53 for word in stream]))
    np.testing.assert_allclose(normals.numpy(), list(map(normal, stream)), atol=1e-14)
    raw = b"".join(word.to_bytes(8, "little") for word in stream)
    assert wt.random.default_rng(1).bytes(13) == raw[:13]


@pytest.mark.kernels
@pytest.mark.parametrize(("low", "high"), [(0, 6), (-(2**40), 5), (-(2**63), 12345), (7, 8)])
def test_integers(device, low, high):
    expected = np.int64([low + below(word, high - low) for word in words(2, 200)])
    assert_equal(wt.random.default_rng(2).integers(low, high, 200), expected)


@pytest.mark.kernels
def test_normal_and_exponential_numbers(device):
    stream, rng = words(3, 2000), wt.random.default_rng(3)
    drawn = rng.standard_normal(1000).numpy(), rng.standard_exponential(1000).numpy()
    np.testing.assert_allclose(drawn[0], list(map(normal, stream[:1000])), 5e-7)
    np.testing.assert_allclose(drawn[1], list(map(exponential, stream[1000:])), 3e-7)


@pytest.mark.kernels
@pytest.mark.parametrize("shape", [0.5, 1, 7.5, 1e6])
def test_gamma_numbers(device, shape):
    expected = [gamma(word, shape) for word in words(4, 300)]
    np.testing.assert_allclose(
        wt.random.default_rng(4).gamma(shape, 1, 300).numpy(), expected, 1e-5
    )


@pytest.mark.kernels
@pytest.mark.parametrize("mean", [0.25, 9.5, 10, 123456.5])
def test_poisson_counts(device, mean):
    def log_probability(k):
        return k * math.log(mean) - mean - math.lgamma(k + 1)

    expected = np.int64([count(word, mean, 0, log_probability) for word in words(5, 300)])
    assert_equal(wt.random.default_rng(5).poisson(mean, 300), expected)


@pytest.mark.parametrize(("n", "p"), [(1, 0.5), (12, 0.25), (20, 0.5), (1000, 0.875)])
def test_binomial_counts(device, n, p):
    rare = min(p, 1 - p)

    def log_probability(k):
        if k > n:
            return -math.inf
        return math.log(math.comb(n, k)) + k * math.log(rare) + (n - k) * math.log1p(-rare)

    counts = np.int64([count(word, n * rare, rare, log_probability) for word in words(6, 300)])
    assert_equal(wt.random.default_rng(6).binomial(n, p, 300), n - counts if p > 0.5 else counts)


def test_permutations_and_choices(device):
    stream = words(7, 100)
    order = np.int64(sorted(range(100), key=stream.__getitem__))
    assert_equal(wt.random.default_rng(7).permutation(100), order)
    assert_equal(wt.random.default_rng(7).choice(100, 9, replace=False), order[:9])
    firsts = list(dict.fromkeys(below(word, 3000) for word in words(7, 364)))[:150]
    assert_equal(wt.random.default_rng(7).choice(3000, 150, replace=False), np.int64(firsts))

    p = [0.125, 0, 0.5, 0.375]
    ends = list(itertools.accumulate(int(x * 2**48) for x in p))
    expected = np.int64([bisect_right(ends, below(word, 2**48)) for word in stream])
    for given in (p, wt.asarray(p) + 0):
        assert_equal(wt.random.default_rng(7).choice(4, 100, p=given), expected)
    race = sorted([0, 2, 3], key=lambda i: exponential(stream[i]) / p[i])
    assert_equal(wt.random.default_rng(7).choice(4, 3, False, p), np.int64(race))


def test_a_draw_in_parts_is_the_same_and_the_order_of_reading_does_not_matter(device):
    rng = wt.random.default_rng(8)
    parts = [rng.normal(size=shape) for shape in (None, (2, 3), 0, 5)]
    read = [part.numpy().ravel() for part in reversed(parts)]
    assert_equal(wt.random.default_rng(8).normal(size=12), np.concatenate(read[::-1]))


def test_every_interface_gives_the_same_stream(device):
    expected = wt.random.default_rng(9).random(5).numpy()
    wt.random.seed(9)
    assert_equal(wt.random.rand(5), expected)
    assert_equal(wt.random.RandomState(9).random_sample(5), expected)
    assert_equal(wt.random.default_rng(wt.random.RandomState(9)).random(5), expected)
    assert_equal(wt.random.default_rng(np.random.SeedSequence(9)).random(5), expected)


def test_state_can_be_saved():
    rng = wt.random.default_rng()
    rng.random(3)
    twins = [pickle.loads(pickle.dumps(rng)), copy.deepcopy(rng)]
    assert twins[0].bytes(16) == twins[1].bytes(16) == rng.bytes(16)
    assert wt.random.default_rng().bytes(16) != wt.random.default_rng().bytes(16)
    state, first = wt.random.get_state(), wt.random.bytes(16)
    wt.random.set_state(state)
    assert wt.random.bytes(16) == first


def test_children_are_keyed_by_the_parents_words():
    children = wt.random.default_rng(10).spawn(3)
    expected = [threefry(key, 0).to_bytes(8, "little") for key in words(10, 3)]
    assert [child.bytes(8) for child in children] == expected


def test_numbers_are_made_inside_the_kernel_that_uses_them(gpu):
    rng = wt.random.default_rng(11)
    with wt.profile() as p:
        wt.synchronize(wt.tanh(rng.normal(1, 2, (30, 40))) * (rng.random((30, 40)) < 0.9))
    assert (len(p.dispatches), p.transfers) == (1, [])


def test_a_loop_plans_once(gpu, engine):
    rng, total = wt.random.default_rng(12), wt.asarray(np.zeros(50, np.float32))
    for step in range(6):
        if step == 3:
            plans = engine.plan.cache_info().misses
        total = total + rng.normal(size=50) * rng.integers(step + 1, size=50)
        wt.eval(total)
    assert engine.plan.cache_info().misses == plans

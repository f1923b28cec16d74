"""Einstein summation: its notation, its results and what it costs."""

import tracemalloc

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal, normal, whole
from tests.twins import assert_agree, assert_both_refuse
from webtensor.api import networks

#: These cover each way in which work reaches a device.
ON_EVERY_DEVICE = [
    'np.einsum("bij,jk->kbi", t, q), np.einsum("ij,ij->i", m, m)',
    'np.einsum("ii,ij->j", q, q), np.einsum("i,j->ji", u, v)',
    'np.einsum("i,ij,jk,k", u, m, q, v)',
]

#: These vary the arguments, which are handled before any device is involved.
FORMS = [
    'np.einsum("ij", m), np.einsum("ji", m), np.einsum("ii", q), np.einsum("ij->", m)',
    'np.einsum("", s), np.einsum(",", s, 2), np.einsum(",ij", 3, m), np.einsum("i->", u[:1])',
    'np.einsum("Ba,aA", m, q), np.einsum(" i j , j -> i ", m, v), np.einsum("i,j", u, v)',
    'np.einsum("...", t), np.einsum("...j->...", t), np.einsum("i...j->j...i", t)',
    'np.einsum("...j,...j", t, m), np.einsum("i...,...", t, v), np.einsum("ij->...ji", m)',
    'np.einsum("...ij,j...->i...", t, q[:, :1]), np.einsum("ij,ij->j", m[:1], m)',
    'np.einsum("iji->ji", t[:, :, :2]), np.einsum("iii", t[:, :2, :2]), np.einsum("ii,jj", q, q)',
    'np.einsum("ii->i", q)[:] = 0; np.einsum("ij->ji", m)[0] = 1; q, m',
    'np.einsum("ij,->ij", m, 1)[:] = 0; np.einsum("ijk->ij", m[..., None]).copy(), m',
    'np.einsum("ij,jk", e, q), np.einsum("ij,ik", e, e), np.einsum("ij->j", e), np.einsum("ij", e)',
    "np.einsum(m, [0, 1], q, [1, 2]), np.einsum(m, [30, 1]), np.einsum(t, [..., 0], [0, ...])",
    'np.einsum(q, [0, 0], []), np.einsum(s, []), np.einsum("i,i", [1, 2], [3, 4])',
    'np.einsum("ij,jk,k", m, q, v, optimize=True), np.einsum("i,j", u, v, optimize="greedy")',
    'np.einsum("ij,jk", m > 5, q > 14), np.einsum("ij->i", m > 11), np.einsum("i,i", u > 2, u)',
    'np.einsum("ij,jk", m, q, out=m); np.einsum("ii", q, out=s); m, s',
    'np.einsum("i,i", u, u, dtype="uint32", casting="unsafe"), np.einsum("i,i", u * 1j, u * 1j)',
    'np.einsum("ij->", np.full((9, 9), 100, "int8"))',
]

MISTAKES = [
    'np.einsum("i")',
    'np.einsum("i,i", u)',
    'np.einsum("i", m)',
    'np.einsum("ijk", m)',
    'np.einsum("ijk...", m)',
    'np.einsum("i1", m)',
    'np.einsum("..i", m)',
    'np.einsum("...i...", m)',
    'np.einsum("i->ii", u)',
    'np.einsum("i->j", u)',
    'np.einsum("i->i->i", u)',
    'np.einsum("...i->i", m)',
    'np.einsum("ii", m)',
    'np.einsum("ii", m[:1])',
    'np.einsum("i,i", u, v)',
    'np.einsum("...,...", u, v)',
    "np.einsum(u, [52])",
    'np.einsum("i,i", u, u, dtype="int32")',
    'np.einsum("i,i->i", u, u, out=v)',
]


@pytest.mark.parametrize("source", ON_EVERY_DEVICE)
def test_values_agree_with_numpy(device, source):
    assert_agree(source)


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize("source", ON_EVERY_DEVICE + FORMS)
def test_argument_forms_agree_with_numpy(source, dtype):
    with wt.use("cpu"):
        assert_agree(source, dtype)


@pytest.mark.parametrize("source", MISTAKES)
def test_mistakes_raise_what_numpy_raises(source):
    assert_both_refuse(source)


@pytest.mark.parametrize("room", [1, 1 << 22])
def test_random_networks(monkeypatch, room):
    """With no room, intermediates larger than every operand are made in parts."""
    monkeypatch.setattr(networks, "_SMALL", room)
    rng = np.random.default_rng(0)
    for _ in range(300):
        lengths = dict(zip("abcde", rng.integers(1, 5, 5), strict=True))
        inputs = [rng.choice(list(lengths), rng.integers(5)) for _ in range(rng.integers(1, 6))]
        output = [x for x in rng.permutation(np.unique(np.concatenate(inputs))) if rng.integers(2)]
        arrays = []
        for labels in inputs:
            own = {x: n if rng.random() < 0.9 else 1 for x, n in lengths.items()}
            arrays.append(rng.integers(-3, 4, [own[x] for x in labels], "int64"))
        text = ",".join(map("".join, inputs)) + "->" + "".join(output)
        assert_equal(wt.einsum(text, *arrays), np.einsum(text, *arrays))


def test_attention_scores_are_one_matmul(gpu):
    (x, a), (y, b) = normal(2, 24, 3, 16), normal(2, 20, 3, 16)
    with wt.profile() as profile:
        assert_close(wt.einsum("bqhd,bkhd->bhqk", x, y), np.einsum("bqhd,bkhd->bhqk", a, b))
    assert [each.ops for each in profile.dispatches] == [("matmul",)]


def test_a_chain_starts_at_its_thin_end(gpu):
    (x, a), (y, b), (z, c) = normal(500, 4), normal(4, 500), normal(500)
    with wt.profile() as profile:
        assert_close(wt.einsum("ij,jk,k", x, y, z), a @ b @ c)
    assert max(np.prod(each.shape) for each in profile.dispatches) <= a.size


def test_a_label_shared_by_three_operands_takes_bounded_memory(monkeypatch):
    monkeypatch.setattr(networks, "_SMALL", 1)
    with wt.use("cpu"):
        x, a = normal(4096, 24)
    tracemalloc.start()
    result = wt.einsum("ij,ik,il->jkl", x, x, x)
    wt.synchronize(result)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert_close(result, np.einsum("ij,ik,il->jkl", a, a, a), 1e-4)
    assert peak < 12 * x.nbytes  # In one piece it would take 24.


def test_halves_are_rounded_only_at_the_end(device):
    large, small = wt.full((4, 4), 256, "float16"), wt.full(4, 2**-14, "float16")
    assert_equal(wt.einsum("ij,ij,j->", large, large, small), np.float16(64))


@pytest.mark.parametrize("dtype", ["int32", "complex64"])
def test_integer_and_complex_products_store_no_outer_product(gpu, dtype):
    x, a = whole(40, 40, dtype=dtype)
    with wt.profile() as profile:
        assert_equal(wt.einsum("ij,kj->ik", x, x), a @ a.T)
    assert {each.shape for each in profile.dispatches} == {(40, 40)}

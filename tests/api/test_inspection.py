import itertools

import numpy as np
import pytest

import webtensor as wt


def test_an_array_names_its_namespace():
    x = wt.zeros(2)
    assert isinstance(x, wt.ndarray)
    assert x.__array_namespace__() is x.__array_namespace__(api_version="2023.12") is wt
    assert wt.__array_api_version__ == "2025.12"
    with pytest.raises(ValueError, match=r"'1999\.12'"):
        x.__array_namespace__(api_version="1999.12")


def test_the_namespace_describes_what_creation_does(device, engine):
    info = wt.__array_namespace_info__()
    assert info.devices() == ("auto", "cpu", engine.name)
    assert info.default_device() == wt.zeros(1).device == device
    assert info.default_dtypes() == {
        "real floating": wt.asarray(1.0).dtype,
        "complex floating": wt.asarray(1j).dtype,
        "integral": wt.asarray(1).dtype,
        "indexing": wt.argmax(wt.zeros(2)).dtype,
    }
    assert wt.zeros((1,) * info.capabilities()["max dimensions"]).numpy().ndim == 64


def test_a_gpu_lists_only_the_dtypes_that_it_computes(engine):
    info, numpy_info = wt.__array_namespace_info__(), np.__array_namespace_info__()
    for kind in (None, "integral", ("bool", "complex floating")):
        assert info.dtypes(device="cpu", kind=kind) == numpy_info.dtypes(kind=kind)
    assert info.dtypes(device="cpu").keys() - info.dtypes(device="gpu") == {"float64", "complex128"}
    with pytest.raises(ValueError, match="unknown device"):
        info.dtypes(device="tpu")


def test_questions_about_an_array_run_nothing(gpu):
    x = wt.ones((2, 3, 4)) * 1j
    with wt.profile() as p:
        for xp in (wt, np):
            assert (xp.shape(x), xp.ndim(x), xp.size(x), xp.size(x, -1)) == ((2, 3, 4), 3, 24, 4)
            assert (xp.iscomplexobj(x), xp.isrealobj(x)) == (True, False)
    assert not p.dispatches + p.transfers


@pytest.mark.parametrize("value", [1, 2j, [[1, 2]], np.ones((2, 0)), np.float32(1), "text"])
def test_other_values_get_numpys_answers(value):
    for name in ("shape", "ndim", "size", "isscalar", "iscomplexobj", "isrealobj", "iterable"):
        assert getattr(wt, name)(value) == getattr(np, name)(value)


def test_what_numpy_returns_as_a_scalar_is_one():
    def answers(xp):
        x = xp.ones(3)
        return [xp.isscalar(each) for each in (x, x.sum(), x[0], xp.asarray(1.0), x[:1])]

    assert answers(wt) == answers(np)


def test_views_share_memory_where_numpys_do():
    def views(a):
        return [a, a[0], a[1], a[:, ::2], a[:, 1::2], a.T, a[::-1, 3], a[:0], a.copy(), a + 0]

    ours, theirs = views(wt.zeros((3, 4))), views(np.zeros((3, 4)))
    for i, j in itertools.product(range(len(ours)), repeat=2):
        assert wt.shares_memory(ours[i], ours[j]) == np.shares_memory(theirs[i], theirs[j])
        assert wt.may_share_memory(ours[i], ours[j]) == np.may_share_memory(theirs[i], theirs[j])
    assert not wt.shares_memory(wt.asarray(theirs[0]), theirs[0])


@pytest.mark.parametrize("view", [lambda z: z.real, lambda z: z.imag[1:], lambda z: z.view("u1")])
def test_a_view_as_another_dtype_shares_memory(view):
    def answers(xp):
        z = xp.zeros(4, "complex64")
        return [xp.shares_memory(view(z), other) for other in (z, view(z), z.copy(), z[:0])]

    assert answers(wt) == answers(np)


def test_errstate_refuses_what_it_cannot_honour():
    with wt.errstate(divide="ignore"):
        assert float(wt.ones(()) / 0) == np.float32(1) / 0 == np.inf
    before = np.geterr()
    wt.seterr(**wt.seterr(all="ignore"))
    for call in (wt.errstate, wt.seterr):
        with pytest.raises(NotImplementedError, match="isfinite"):
            call(invalid="raise")
    assert wt.geterr() == before


def test_print_options_apply():
    with wt.printoptions(precision=2):
        assert str(wt.asarray([1 / 3])) == "[0.33]"

import itertools

import numpy as np
import pytest

import webtensor as wt

NAMES = ["bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
NAMES += ["float16", "bfloat16", "float32", "float64", "complex64", "complex128"]
DTYPES = [getattr(wt, name) for name in NAMES]


def test_result_type_foretells_what_arithmetic_gives():
    with wt.use("cpu"):
        for first, second in itertools.product(DTYPES, DTYPES):
            x, y = wt.ones(1, first), wt.ones(1, second)
            assert wt.result_type(x, second) == wt.promote_types(first, second) == (x * y).dtype
        for dtype, scalar in itertools.product(DTYPES, [True, 2, 2.5, 1j, np.float64(2)]):
            assert wt.result_type(scalar, dtype) == (wt.ones(1, dtype) * scalar).dtype


@pytest.mark.parametrize(
    ("operands", "expected"),
    [
        (("int8", "uint8"), "int16"),
        (("int64", "float32"), "float32"),
        (("float64", "complex64"), "complex128"),
        (("uint8", 1000), "uint8"),
        (("bool", 1), "int64"),
        ((1, 2), "int64"),
        ((1, 2.0), "float32"),
        ((np.float64(1),), "float64"),
        ((np.ones(2, np.int16), "int8"), "int16"),
    ],
)
def test_result_type(operands, expected):
    assert wt.result_type(*operands) == expected


def test_can_cast_follows_promotion_unless_a_rule_is_named():
    assert wt.can_cast(wt.uint8, wt.int16)
    assert wt.can_cast(wt.ones(1, "int64"), wt.float32)
    assert not wt.can_cast(wt.float64, wt.float32)
    assert not wt.can_cast(wt.float32, wt.int64)
    rules = ["no", "equiv", "safe", "same_kind", "unsafe"]
    plain = [name for name in NAMES if name != "bfloat16"]
    for arguments in itertools.product(plain, plain, rules):
        assert wt.can_cast(*arguments) == np.can_cast(*arguments)


def test_bfloat16_casts_safely_only_where_every_value_survives():
    sources = [name for name in NAMES if wt.can_cast(name, wt.bfloat16, "safe")]
    targets = [name for name in NAMES if wt.can_cast(wt.bfloat16, name, "safe")]
    assert sources == ["bool", "int8", "uint8", "bfloat16"]
    assert targets == ["bfloat16", "float32", "float64", "complex64", "complex128"]
    assert wt.can_cast(wt.float64, wt.bfloat16, "same_kind")
    assert not wt.can_cast(wt.float32, wt.bfloat16, "no")


@pytest.mark.parametrize("name", ["float16", "float32", "float64", "complex64"])
def test_finfo_has_numpys_limits_as_python_numbers(name):
    ours = wt.finfo(wt.ones(1, name))
    assert vars(ours) == {field: getattr(np.finfo(name), field) for field in vars(ours)}
    assert type(ours.eps) is type(ours.max) is float


@pytest.mark.desktop
def test_finfo_of_bfloat16():
    import ml_dtypes

    ours, theirs = vars(wt.finfo(wt.bfloat16)), ml_dtypes.finfo(ml_dtypes.bfloat16)
    assert ours.pop("dtype") is wt.bfloat16
    assert ours == {field: float(getattr(theirs, field)) for field in ours}


def test_default_integers_have_64_bits_on_every_host():
    assert wt.iinfo(int).max == wt.iinfo(wt.asarray([1])).max == 2**63 - 1
    assert wt.dtype(int) == wt.dtype("int") == wt.intp == wt.int_ == np.int64
    assert wt.issubdtype(wt.int64, int)


def test_isdtype():
    def members(kind):
        return [name for name in NAMES if wt.isdtype(getattr(wt, name), kind)]

    assert members("real floating") == ["float16", "bfloat16", "float32", "float64"]
    assert members("integral") == [name for name in NAMES if "int" in name]
    assert members("numeric") == NAMES[1:]
    assert members(("bool", wt.bfloat16, wt.int8)) == ["bool", "int8", "bfloat16"]


def test_issubdtype():
    groups = [wt.generic, wt.number, wt.integer, wt.unsignedinteger, wt.inexact, wt.floating]
    for name, group in itertools.product(NAMES, groups):
        twin = "float16" if name == "bfloat16" else name
        assert wt.issubdtype(wt.dtype(name), group) == np.issubdtype(twin, group)
    assert wt.issubdtype(wt.bfloat16, "bfloat16")
    assert not wt.issubdtype(wt.bfloat16, wt.float32)
    assert not wt.issubdtype(wt.float32, wt.bfloat16)


def test_dtype_is_the_class_of_every_dtype():
    assert all(isinstance(wt.ones(1, dtype).dtype, wt.dtype) for dtype in DTYPES)
    assert not isinstance("float32", wt.dtype)
    assert wt.dtype([("a", "<f4")]) == np.dtype([("a", "<f4")])


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (ValueError, lambda xp: xp.finfo(xp.int32)),
        (ValueError, lambda xp: xp.iinfo(xp.float32)),
        (ValueError, lambda xp: xp.isdtype(xp.int8, "whole")),
        (TypeError, lambda xp: xp.isdtype("int8", "integral")),
        (ValueError, lambda xp: xp.result_type()),
        (TypeError, lambda xp: xp.can_cast(1, xp.int8)),
        (ValueError, lambda xp: xp.can_cast(xp.int8, xp.int8, "careful")),
        (TypeError, lambda xp: xp.promote_types("int8", "no such")),
    ],
)
@pytest.mark.parametrize("xp", [np, wt])
def test_mistakes_raise_what_numpy_raises(xp, error, call):
    with pytest.raises(error):
        call(xp)

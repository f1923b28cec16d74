"""Built-in functions and matrix arithmetic, at run time and folded, against WebGPU's."""

from functools import cache

import numpy as np
import pytest

from tests.translator.running import DIALECTS, run


def calls(names, arguments):
    return [f"{name}({arguments})" for name in names.split()]


#: Each expression gives four values. In them a, b and c are vec4f within (-1, 1), u and v are
#: vec4u, i and j are vec4i, and n and m are counts of bits.
FLOATS = [
    *calls("sin cos tan asin acos atan sinh cosh tanh asinh atanh", "a"),
    *calls("exp exp2 abs sign floor ceil trunc round fract", "5 * a"),
    *calls("log log2 sqrt inverseSqrt acosh degrees radians", "b + 2.5"),
    *calls("atan2 min max step reflect", "a, b"),
    *calls("fma mix faceForward", "a, b, c"),
    "round(floor(8 * a) + 0.5)",
    "saturate(2 * a)",
    "pow(a + 2, b)",
    "7 * a % (b + 2)",
    "clamp(a, min(b, c), max(b, c))",
    "mix(a, b, c.x)",
    "smoothstep(vec4(-0.5), b + 1.5, a)",
    "vec4(length(a), length(a.x), distance(a.xy, b.xy), dot(a.xyz, b.xyz))",
    "normalize(a)",
    "vec4(cross(a.xyz, b.xyz), 0)",
    "refract(normalize(a), normalize(b), c.x + 1.25)",
    "ldexp(a, i % 20)",
    "frexp(100 * a).fract",
    "vec4f(frexp(100 * a).exp)",
    "modf(5 * a).fract + 10 * modf(5 * a).whole",
    "select(a, b, a < c)",
    "select(a, b, any(a > c)) + f32(all(a.xy < c.xy))",
    "vec4(determinant(mat2x2(a.xy, b.xy)), determinant(mat3x3(a.xyz, b.xyz, c.xyz)), 0, 0)",
    "vec4(determinant(mat4x4(a, b, c, a.wxyz)))",
    "mat3x4(a, b, c) * c.xyz",
    "vec4(c * mat3x4(a, b, c), 0)",
    "(mat2x4(a, b) * mat3x2(a.xy, b.zw, c.yz))[2]",
    "(2.0 * mat2x4(a, b) + mat2x4(c, a) * c.x - mat2x4(b, b))[1]",
    "transpose(mat4x3(a.xyz, b.xyz, c.xyz, a.wzy))[1]",
    "unpack4x8unorm(u.x)",
    "unpack4x8snorm(u.x)",
    "vec4(unpack2x16unorm(u.x), unpack2x16snorm(u.y))",
    "vec4(unpack2x16float(u.x & 0xbfffbfff), unpack2x16float(u.y & 0xf7fff7ff))",
]
BITS = "countOneBits countLeadingZeros countTrailingZeros firstLeadingBit firstTrailingBit"
WORDS = [
    *(f"vec4u({name}({each}))" for name in [*BITS.split(), "reverseBits"] for each in "ui"),
    "extractBits(u, n, m)",
    "vec4u(extractBits(i, n, m))",
    "insertBits(u, v, n, m)",
    "vec4u(insertBits(i, j, n, m))",
    "vec4u(sign(i) + min(i, j) / 4 + clamp(i, vec4(-5), vec4(1000)))",
    "max(u, v) ^ ~u",
    "bitcast<vec4u>(a)",
    "vec4u(vec4<bool>(u & vec4(1))) + 2 * vec4u(!(i <= j) | (u == v))",
    "vec4(pack4x8unorm(2 * a), pack4x8snorm(2 * a), pack2x16unorm(b.xy), pack2x16snorm(b.zw))",
    "vec4(pack4xU8(u), pack4xI8(i), pack4xU8Clamp(u >> vec4(23)), pack4xI8Clamp(i >> vec4(23)))",
    "unpack4xU8(u.x) + vec4u(unpack4xI8(u.y))",
    "vec4(dot4U8Packed(u.x, v.x), u32(dot4I8Packed(u.x, v.x)), dot(u & vec4(255), vec4(3)), 0)",
]
EXPRESSIONS = [*(f"bitcast<vec4u>({each})" for each in FLOATS), *WORDS]
TYPES = dict(zip("abcuvij", ["vec4f"] * 3 + ["vec4u"] * 2 + ["vec4i"] * 2, strict=True))

#: One row for each thread: the seven vectors, then n and m.
_rng = np.random.default_rng(0)
INPUTS = _rng.integers(2**32, size=(32, 30), dtype=np.uint32)
INPUTS[:, :12] = _rng.uniform(-0.95, 0.95, (32, 12)).astype(np.float32).view(np.uint32)
INPUTS[1, 12:16] = INPUTS[1, 20:24] = [0, 1, 2**31, 2**32 - 1]
INPUTS[:, 28:] = _rng.integers(36, size=(32, 2))
INPUTS[:6, 28:] = [(5, 9), (0, 32), (32, 0), (0, 0), (31, 5), (33, 1)]


@cache
def results(where, folded=False):
    """Folded, every thread has the first row as constants."""
    keyword = "const" if folded else "let"
    words = [f"{word}u" if folded else f"x[30 * t + {k}]" for k, word in enumerate(INPUTS[0])]
    lines = [
        f"{keyword} {name} = bitcast<{type}>(vec4({', '.join(words[4 * k : 4 * k + 4])}));"
        for k, (name, type) in enumerate(TYPES.items())
    ]
    lines.append(f"{keyword} n = {words[28]}; {keyword} m = {words[29]};")
    for k, expression in enumerate(EXPRESSIONS):
        lines.append(f"{{ {keyword} r = {expression}; put({len(EXPRESSIONS)} * t + {k}, r); }}")
    source = f"""
    fn put(at: u32, r: vec4u) {{ for (var k = 0u; k < 4; k++) {{ y[4 * at + k] = r[k]; }} }}
    fn main(t: u32) {{ {" ".join(lines)} }}
    """
    shape = len(INPUTS), len(EXPRESSIONS), 4
    return run(where, source, INPUTS, np.prod(shape), threads=len(INPUTS)).reshape(shape)


def assert_agree(ours, theirs):
    for k, expression in enumerate(FLOATS):
        # WGSL allows its own circular functions an absolute error of 2^-11.
        margin = 2**-11 if "sin(" in expression or "cos(" in expression else 1e-5
        floats = ours[:, k].view(np.float32), theirs[:, k].view(np.float32)
        np.testing.assert_allclose(*floats, 1e-5, margin, err_msg=expression)
    for k, expression in enumerate(WORDS, len(FLOATS)):
        np.testing.assert_array_equal(ours[:, k], theirs[:, k], expression)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_builtins_agree_with_webgpu(dialect):
    assert_agree(results(dialect), results("webgpu"))


@pytest.mark.cuda
def test_folded_builtins_agree_with_webgpu():
    assert_agree(results("cuda", folded=True)[:1], results("webgpu")[:1])


@pytest.mark.parametrize("dialect", DIALECTS)
def test_halves_and_exponents_agree_with_numpy_down_to_subnormals(dialect):
    source = """
    fn main(i: u32) {
        let f = bitcast<f32>(x[i]);
        y[5 * i] = pack2x16float(vec2(f, 0));
        y[5 * i + 1] = bitcast<u32>(unpack2x16float(i << 16).y);
        y[5 * i + 2] = bitcast<u32>(quantizeToF16(f));
        y[5 * i + 3] = bitcast<u32>(frexp(f).fract);
        y[5 * i + 4] = u32(frexp(f).exp);
    }
    """
    rng = np.random.default_rng(1)
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    x = (rng.choice([-1, 1], 2**16) * 2 ** rng.uniform(-30, 15.9, 2**16)).astype(np.float32)
    x[:4096] = (x[:4096].view(np.uint32) >> 12 << 12).view(np.float32)  # Half of them are ties.
    x[-4:] = 0, 1e-45, -3e-39, 65504
    words = run(dialect, source, x.view(np.uint32), 5 * x.size, 64, 1024).reshape(-1, 5).T.copy()
    np.testing.assert_array_equal(words[0], x.astype(np.float16).view(np.uint16))
    np.testing.assert_array_equal(words[1].view(np.float32), halves)
    np.testing.assert_array_equal(words[2].view(np.float32), x.astype(np.float16))
    np.testing.assert_array_equal(words[3].view(np.float32), np.frexp(x)[0])
    np.testing.assert_array_equal(words[4].view(np.int32), np.frexp(x)[1])

"""Seeded random WGSL expressions, and a kernel that evaluates many of them.

A driver may fuse and reassociate, so float arithmetic is done only on "small" operands, quarters up
to 32, where every order is exact. Other floats meet only operations that do not round.
"""

import re
from typing import NamedTuple

import numpy as np

#: The kinds of value, by letter. `s` is a small float.
TYPES = {"i": "i32", "u": "u32", "f": "f32", "s": "f32", "b": "bool"}

# A rule is listed under the kinds that it can give, and the width if it has only one.
#   {T} {i} {u} {f} {s} {b}  an operand of the result's kind or of that one, and of the same width
#   {T1} {u4} {Tn}           the same with that width; n is 2, 3 or 4, and alike within a rule
#   {N}                      an operand of any numeric kind, alike within a rule
#   {k}                      a constant of an abstract type, above 0 and below 32
#   {type}                   the result's type
EXACT = {
    "iu": [
        "({T} + {T})", "({T} - {T})", "({T} * {T})", "({T} / {T})", "({T} % {T})",
        "({T} / {T1})", "({T1} % {T})", "({T} * {k})", "({k} - {T})", "({T} / {k})", "({T} % {k})",
        "({T} & {T})", "({T} | {T})", "({T} ^ {T})", "(~{T})", "({T} << {u})", "({T} >> {u})",
        "({T} + {T} * {T} - {T} / {T} % {T})", "({T} - ({T} - {T}))", "({T} / ({T} * {T}))",
        "countOneBits({T})", "countLeadingZeros({T})", "countTrailingZeros({T})",
        "firstLeadingBit({T})", "firstTrailingBit({T})", "reverseBits({T})",
        "extractBits({T}, {u1} % 40u, {u1} % 40u)", "insertBits({T}, {T}, {u1} % 40u, {u1} % 40u)",
        "{type}({f})", "{type}({s})", "{type}({i})", "{type}({u})",
        "bitcast<{type}>({i})", "bitcast<{type}>({u})", "bitcast<{type}>(abs({f}))",
        "clamp({T}, {T}, {T})",
    ],
    "iu1": ["({T} << {k})", "({T} >> {k})", "dot({Tn}, {Tn})", "select({T}, {k}, {b})"],
    "i": ["({T} / -{k})", "({T} % -{k})", "({T} + -2147483648)", "frexp({f}).exp"],
    "u": ["({T} + 0xffffffff)", "({T} * ((1 << 32) - {k}))"],
    "i1": ["(select(1, -2, {b}) * {T})", "dot4I8Packed({u1}, {u1})"],
    "u1": [
        "(1u << {u})", "pack2x16float({s2} + 40.0)", "pack4xU8({u4})", "pack4xI8({i4})",
        "pack4x8unorm({s4} * 4.0)", "dot4U8Packed({u1}, {u1})",
    ],
    "i4": ["unpack4xI8({u1})"],
    "u4": ["unpack4xU8({u1})"],
    "ifs": ["(-{T})", "(-(-{T}))", "sign({T})"],
    "iufs": ["abs({T})", "min({T}, {T})", "max({T}, {T})", "min({T}, {type}({k}))", "{type}({b})"],
    "fs": [
        "floor({T})", "ceil({T})", "trunc({T})", "round({T})", "saturate({T})", "step({T}, {T})",
        "clamp({T}, {type}(-2.5), {type}({k}))",
    ],
    "s": ["fract({s})", "modf({s}).fract", "({type}({i} % 128) * 0.25)", "({type}({u} % 128) / 4)"],
    "f": [
        "({s} + {s})", "({s} - {s} * {s})", "({s} * {s1})", "({k} * {s} - {k})", "({s} * (7 / 2))",
        "({s} * (7.0 / 2))", "({s} + 0x1.8p-2)", "({s} % 4)", "fma({s}, {s}, {s})",
        "mix({s}, {s}, {type}(0.25))", "ldexp({s}, {i} % 100)", "frexp({f}).fract",
        "modf({f}).whole", "quantizeToF16({s})", "{type}({i} % 16777216)", "{type}({u} / 256)",
        "bitcast<{type}>({u} % 0x7e000000 + 0x800000)",
    ],
    "f1": ["dot({sn}, {sn})", "max({f}, 1e-3)", "determinant(mat2x2({s2}, {s2}))"],
    "f2": [
        # `at` keeps it from being a constant, whose high half wgpu on Mesa 22 loses.
        "unpack2x16float((({u1} + at) & 0xbfffbfff) | 0x4000400)",
        "(mat3x2({s2}, {s2}, {s2}) * {s3})",
    ],
    "f3": ["cross({s}, {s})", "({s2} * transpose(mat2x3({s3}, {s3})))"],
    "b": [
        "({N} < {N})", "({N} <= {N})", "({N} > {N})", "({N} >= {N})", "({N} == {N})",
        "({N} != {N})", "({b} == {b})", "(!{b})", "({b} & {b})", "({b} | {b})", "{type}({N})",
    ],
    "b1": ["({b} && {b})", "({b} || {b})", "all({bn})", "any({bn})", "({N} < {k})"],
    "iufsb": [
        "select({T}, {T}, {b})", "select({T}, {T}, {b1})", "array({T}, {T}, {T})[{u1} % 3]",
        "{type}({T1})",
    ],
    "iufsb1": ["{Tn}.y", "{T4}[{u1} & 3]", "{T3}[{k} % 3]"],
    "iufsb2": ["{T4}.wx", "{T3}.bg", "vec2({T1}, {T1})"],
    "iufsb3": ["{T2}.yxy", "vec3({T2}, {T1})", "{type}({T1}, {T2})"],
    "iufsb4": ["{T4}.wzyx", "vec4({T1}, {T2}, {T1})", "{type}({T2}, {T2})", "vec4({T3}, {T1})"],
}  # fmt: skip
#: These round as the driver likes, so they are never operands. Each stays where it is accurate.
APPROXIMATE = {
    "f": [
        "({s} / (abs({s}) + 1))", "sqrt(abs({s}) + 1)", "inverseSqrt(abs({s}) + 1)", "exp({s})",
        "exp2({s})", "log(abs({s}) + 0.125)", "log2(abs({s}) + 0.125)", "pow(abs({s}) + 1, {s}/8)",
        "sin({s} / 11)", "cos({s} / 11)", "tan({s} / 64)", "asin({s} / 33)", "acos({s} / 33)",
        "atan({s})", "atan2({s} + 0.125, {s} + 0.125)", "sinh({s} / 4)", "cosh({s} / 4)",
        "tanh({s} / 4)", "asinh({s} / 8)", "acosh(abs({s}) + 2)", "atanh({s} / 40)",
        "degrees({s})", "radians({s})", "smoothstep({type}(-9), {type}(20), {s})",
        "{type}({i})", "{type}({u})",
    ],
    "f1": ["length({sn})", "distance({sn}, {sn})"],
    "f2": ["unpack2x16unorm({u1})", "unpack2x16snorm({u1})"],
    "f3": ["normalize({s} + 0.125)"],
    "f4": ["unpack4x8unorm({u1})", "unpack4x8snorm({u1})"],
}  # fmt: skip
_CONSTANTS = [
    "1", "2", "3", "7", "31", "0x10", "(9 / 2)", "(-7 / -2)", "(5 - -7 % 3)", "((1<<40) >> 37)",
    "(4294967296 - 4294967291)", "(~-4)", "((6 & 3) | 8)",
]  # fmt: skip
#: Each invocation has this many vec4 inputs of each kind.
VARIABLES = 3


class Expression(NamedTuple):
    text: str
    kind: str
    width: int
    exact: bool


def expressions(seed):
    """One with each rule outermost."""
    rng = np.random.default_rng(seed)
    for table in (EXACT, APPROXIMATE):
        for key, rules in table.items():
            for rule in rules:
                kind = rng.choice(list(key.rstrip("1234")))
                width = int(key[-1]) if key[-1].isdigit() else int(rng.choice([1, 1, 2, 3, 4]))
                yield Expression(_filled(rng, rule, kind, width, 2), kind, width, table is EXACT)


def _operand(rng, kind, width, depth):
    if not depth or rng.random() < 0.5:
        lanes = "".join(rng.choice(list("xyzw"), width))
        return f"in_{kind}{rng.integers(VARIABLES)}.{lanes}"
    suited = [key for key in EXACT if kind in key and key[-1] in f"iufsb{width}"]
    rules = [rule for key in suited for rule in EXACT[key]]
    return _filled(rng, rules[rng.integers(len(rules))], kind, width, depth - 1)


def _filled(rng, rule, kind, width, depth):
    kinds = {"T": kind, "N": rng.choice(list("iuf"))}
    widths = {"": width, "n": rng.integers(2, 5)}

    def fill(slot):
        name = slot[1]
        if name == "k":
            return rng.choice(_CONSTANTS)
        if name == "type":
            return _type(kind, width)
        return _operand(
            rng, kinds.get(name[0], name[0]), int(widths.get(name[1:], name[1:])), depth
        )

    return re.sub(r"\{(\w+)\}", fill, rule)


def _type(kind, width):
    return TYPES[kind] if width == 1 else f"vec{width}<{TYPES[kind]}>"


def inputs(seed, invocations):
    """Words by invocation, kind, variable and lane. Half are at the edges of their type."""
    rng, shape = np.random.default_rng(seed), (invocations, VARIABLES, 4)

    def mixed(edges, others):
        return np.where(rng.random(shape) < 0.5, rng.choice(edges, shape), others)

    edges = [0, 1, 2, 31, 32, 33, -1, -2, -32, 2**31 - 1, -(2**31), 1 - 2**31, 1 << 16]
    integers = [
        mixed(edges, rng.integers(-(2**31), 2**31, shape) >> rng.integers(0, 32, shape))
        for _ in "iu"
    ]
    edges = np.outer([1, -1], [0, 0.5, 0.49999997, 1, 1.5, 2.5, 2**23 + 1, 2**31, 2**32, 3e38])
    floats = mixed(edges.ravel(), rng.standard_normal(shape) * 2.0 ** rng.integers(-9, 36, shape))
    small = rng.integers(-128, 129, shape) / 4
    words = [x.astype(np.uint32) for x in integers]
    words += [x.astype(np.float32).view(np.uint32) for x in (floats, small)]
    return np.stack([*words, rng.integers(0, 2, shape, np.uint32)], axis=1)


def module(batch):
    """A kernel that writes four words for each invocation and expression."""
    lines = []
    for number, (kind, variable) in enumerate((k, v) for k in TYPES for v in range(VARIABLES)):
        convert = "vec4<bool>" if kind == "b" else f"bitcast<{_type(kind, 4)}>"
        word = f"inputs[at * {len(TYPES) * VARIABLES}u + {number}u]"
        lines.append(f"let in_{kind}{variable} = {convert}({word});")
    for number, (text, kind, width, _) in enumerate(batch):
        convert = _type("u", width) if kind == "b" else f"bitcast<{_type('u', width)}>"
        padded = ", ".join([f"{convert}({text})", *["0u"] * (4 - width)])
        lines.append(f"outputs[at * {len(batch)}u + {number}u] = vec4<u32>({padded});")
    return _MODULE % "\n  ".join(lines)


_MODULE = """
@group(0) @binding(1) var<storage, read> inputs: array<vec4<u32>>;
@group(0) @binding(2) var<storage, read_write> outputs: array<vec4<u32>>;
@compute @workgroup_size(1)
fn main(@builtin(workgroup_id) group: vec3<u32>) {
  let at = group.x;
  %s
}
"""

"""WGSL that is wrong, or outside the subset, is refused where it stands."""

import pytest

from tests.translator.running import module
from webtensor import DeviceError
from webtensor.translator import TranslationError, translate

pytestmark = [pytest.mark.cuda, pytest.mark.metal]

#: A `$` marks the position that the message must give.
STATEMENTS = {
    "y[i] = $w;": "`w` is not declared",
    "y[i] = $1.5;": "expected u32, found abstract-float",
    "$x[i] = 1;": "read-only",
    "$i = 1;": "only a `var`",
    "var v = vec2(1); v.$xy = v;": "only a `var`",
    "let a = 1.5f $+ i;": "`+` cannot be applied to (f32, u32)",
    "let a = vec2(i) $== i;": "`==` cannot be applied",
    "let a = mat2x3f() $* vec3f();": "`*` cannot be applied",
    "let a = $-i;": "`-` cannot be applied to (u32)",
    "let a = i $<< 32;": "less than 32 bits",
    "let a = 1 $/ 0;": "no finite value",
    "let a = $sqrt(-1.0);": "no finite value",
    "let a = $normalize(vec2(0.0));": "`normalize` has no value",
    "let a = 9223372036854775807 $+ 1;": "does not fit",
    "let a: u32 = $-1;": "-1 does not fit u32",
    "let $a = 3000000000;": "does not fit i32",
    "let a = $1e39f;": "does not fit f32",
    "let a = $012;": "not a valid number",
    "let a = $1.5h;": "f16 is not supported",
    "let a = $sin(i);": "`sin` cannot be applied to (u32)",
    "let a = $clamp(vec2(1.0), 0.0, 1.0);": "`clamp` cannot be applied",
    "let a = $vec3(1, 2);": "cannot be applied",
    "let a = $array<f32, 2>(1);": "made of 2 values, not 1",
    "let a = $bitcast<vec2u>(i);": "cannot be applied",
    "let a = vec2(i).$z;": "no member `z`",
    "let a = $array(1, 2)[2];": "index 2 is outside",
    "let a = $x[1.0];": "index must be",
    "let a = $i[0];": "cannot be indexed",
    "let a = $x;": "cannot be read as a whole",
    "let a = $*i;": "needs a pointer",
    "let a = $&i;": "needs a variable",
    "let a = $f32;": "not a value",
    "let a: $i = 1;": "not a type",
    "let a = $i();": "not a function",
    "let a = $workgroupBarrier();": "returns no value",
    "let a = $subgroupAdd(i);": "not supported",
    "let a = $_ease(1.0);": "not declared",
    "$atomicAdd(&y[0], 1);": "`atomicAdd` cannot be applied",
    "$sin(1.0);": "must be used",
    "const a = $i;": "must be a constant",
    "var a: array<f32, $i>;": "must be a constant",
    "var a: array<f32, $0>;": "at least 1",
    "var $a: array<f32, 100000000>;": "may take 65,536",
    "var $a = &y;": "cannot have the type ptr<storage, array<u32>, read_write>",
    "var<workgroup> $a: f32;": "outside any function",
    "var a = 1.0; a$++;": "needs an i32 or a u32",
    "let $i = 1;": "declared twice",
    "let $target = 1;": "is a reserved keyword",
    "let $a\N{SNOWMAN} = 1;": "not a valid name",
    "$const_assert 1 > 2;": "is false",
    "if $i {}": "expected bool",
    "$break;": "not allowed here",
    "switch i { default { $continue; } }": "not allowed here",
    "loop { continuing { $return; } }": "not allowed here",
    "loop { $break if true; }": "last statement of a `continuing`",
    "$loop {}": "never ends",
    "loop { continue; let a = true; continuing { break if $a; } }": "may skip",
    "switch $i { case 1 {} }": "one `default`",
    "switch $i { case 1, 1u, default {} }": "same value",
    "$return 1;": "returns no value",
    "let a = 1 $let b = 2;": "unexpected `let`; is a `;` missing?",
    "let a = (1$;": "is a `)` missing?",
    "if i > 0 $return;": "is a `{` missing?",
    "let a = i > 0 $? 1 : 2;": "unexpected character '?'",
    "$#include <cstdlib>": "unexpected character '#'",
    "let a = vec2$\x01f32\x02();": "unexpected character",
    "$/* /* */": "never closed",
}
DECLARATIONS = {
    "$enable f16;": "f16 is not supported",
    "$enable subgroups;": "`subgroups` is not supported",
    "var t: $texture_2d<f32>;": "not supported",
    "$@fragment fn f() {}": "`@fragment` is not supported",
    "override $n: u32;": "write `override n = ...`",
    "var $v: f32;": "needs an address space",
    "var<workgroup> $v: array<f32>;": "cannot hold",
    "var<workgroup> $v = 1;": "cannot have an initial value",
    "@group(0) @binding(3) var<storage> $v: array<bool>;": "cannot hold",
    "@group(1) @binding(3) var<storage> $v: f32;": "@group(0)",
    "@group(0) @binding(3) var<uniform> $v: f32;": "binding 0 is the uniform",
    "struct S { $a: array<f32>, b: f32 }": "cannot be array<f32>",
    "struct S { a: f32, $a: f32 }": "declared twice",
    "struct S { a: $S }": "in terms of itself",
    "const A = B; const B = $A;": "in terms of itself",
    "alias A = f32; const $A = 1;": "declared twice",
    "$fn f() { g(); } fn g() { f(); }": "f calls g calls f",
    "fn $f(a: bool) -> f32 { if a { return 1; } }": "without returning",
    "fn f(a: f32) { } fn g() { $f(); }": "takes 1 argument, not 0",
    "fn f(a: f32) { } fn g() { f($1u); }": "expected f32, found u32",
    "@must_use fn f() -> f32 { return 1; } fn g() { $f(); }": "must be used",
    "var<workgroup> n: atomic<u32>; fn f() { $n = 1; }": "atomicStore",
    "var<workgroup> n: atomic<u32>; fn f() { y[0] = $n; }": "atomicLoad",
    "$}": "unexpected `}`",
}
MAIN = "fn main(i: u32) {}"


def refusal(source, guarded=True):
    with pytest.raises(TranslationError) as caught:
        translate(source, "cuda", guarded)
    assert isinstance(caught.value, DeviceError)
    return str(caught.value)


def assert_refused(source, marked, message):
    report = refusal(module(source.replace("$", "")))
    assert f":3:{marked.index('$') + 1}: error: " in report
    assert message in report


@pytest.mark.parametrize(("marked", "message"), STATEMENTS.items())
def test_a_bad_statement(marked, message):
    assert_refused(f"fn main(i: u32) {{ /* é\n */\r\n{marked}\n}}", marked, message)


@pytest.mark.parametrize(("marked", "message"), DECLARATIONS.items())
def test_a_bad_declaration(marked, message):
    assert_refused(f"{MAIN}\n\n{marked}", marked, message)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "one @compute function, not 0"),
        ("@compute fn main() {}", "@workgroup_size needs"),
        ("@compute @workgroup_size(64, 64) fn main() {}", "at most 1024"),
        ("@compute @workgroup_size(1) fn main(i: u32) {}", "needs a @builtin"),
        ("@compute @workgroup_size(1) fn main(@builtin(workgroup_id) i: u32) {}", "is vec3<u32>"),
        ("@compute @workgroup_size(1) fn main() {", "end of the source; is a `}` missing?"),
    ],
)
def test_a_bad_entry_point(source, message):
    assert message in refusal(source)


def test_only_a_guarded_kernel_knows_the_length_of_a_buffer():
    source = module("fn main(i: u32) { y[0] = arrayLength(&x); }")
    assert "needs a guarded kernel" in refusal(source, guarded=False)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("{" * 3000 + "}" * 3000, "nested more than 64 deep"),
        ("let a = " + "~" * 20000 + "i;", "nested too deeply"),
        ("let a = " + "abs(" * 3000 + "i" + ")" * 3000 + ";", "nested too deeply"),
        ("var a: " + "array<" * 3000 + "f32" + ", 1>" * 3000 + ";", "nested too deeply"),
        ("let a = " + "9" * 5000 + ";", "does not fit"),
        ("let a = 0x" + "f" * 5000 + ";", "does not fit"),
        (" " * 2**20, "the limit is 1,048,576"),
    ],
    ids=["blocks", "operators", "calls", "types", "decimal", "hexadecimal", "length"],
)
def test_excess_is_an_error_and_no_crash(body, message):
    assert message in refusal(module(f"fn main(i: u32) {{ {body} }}"))

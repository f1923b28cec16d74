"""What a translation holds, and what it leaves out."""

import re
import subprocess
import sys

import pytest

from tests.translator.running import DIALECTS, module
from webtensor import resources
from webtensor.translator import TranslationError, dialects, intrinsics, translate
from webtensor.translator.datatypes import Opaque

LIBRARY = "".join(path.read_text("utf-8") for path in (resources.folder("wgsl") / "lib").iterdir())
PARAMS = "struct Params { zero: u32 } @group(0) @binding(0) var<uniform> params: Params;"


def body_of(translation):
    """The source after the preludes."""
    common = (resources.folder("native") / "common.h").read_text("utf-8").strip()
    return translation.source.split(common)[1]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_translation_describes_its_kernel(dialect):
    source = """
    struct Params { a: f32, b: vec3f, c: f32, d: u32 }
    @group(0) @binding(0) var<uniform> params: Params;
    @group(0) @binding(3) var<storage> unread: array<f32>;
    var<workgroup> tile: array<vec3f, 5>;
    var<workgroup> flag: u32;
    var<workgroup> unused: array<f32, 100>;
    const SIDE = 4;
    @compute @workgroup_size(SIDE, 2 * SIDE) fn main() { tile[flag] = params.b; }
    """
    assert translate(source, dialect)[1:] == ((4, 8, 1), 3, 48, 80 + 16)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_no_text_of_a_user_reaches_the_compiler_but_plain_names(dialect):
    source = """
    struct é { ü: u32 }  // */ #include "marker" \\
    fn main(i: u32) { /* #pragma marker */ let M_PI = é(1); let _LINE__ = 2u; y[M_PI.ü] = _LINE__; }
    """
    code = body_of(translate(module(source), dialect, guarded=True))
    assert code.isascii()
    assert not re.search("marker|#|M_PI|LINE", code)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_whole_library_is_typed_and_natives_stand_in_for_it(dialect):
    natives = dialects.DIALECTS[dialect].natives
    operands = {name: ", ".join(["f"] * code.count("{")) for name, code in natives.items()}
    calls = [f"f32({name}({'i' if 'decode' in name else x}))" for name, x in operands.items()]
    source = f"fn main(i: u32) {{ let f = f32(i); y[i] = u32({' + '.join(calls)}); }}"
    code = body_of(translate(module(source + PARAMS + LIBRARY), dialect))
    assert not re.search(r"_f(16|32)_\d", code)
    assert re.search(r"(tanhf|precise::tanh)\(f_", code)


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    ("call", "others", "guarded"),
    [
        ("tanh_f32(f32(i))", "fn tanh_f32(x: f32) -> f32 { return x; }", False),
        ("tanh_f32(f32(i))", PARAMS + LIBRARY, True),
        ("asinh_c64(vec2(f32(i))).x", PARAMS + LIBRARY, False),
    ],
    ids=["the same name", "a user's copy", "a call within the library"],
)
def test_what_natives_do_not_replace(dialect, call, others, guarded):
    source = module(f"fn main(i: u32) {{ y[i] = u32({call}); }} {others}")
    assert re.search(r"float \w+h_f32_0\(", translate(source, dialect, guarded).source)


@pytest.mark.cuda
def test_only_our_kernels_can_ask_for_resident_workgroups():
    source = module("const RESIDENT_WORKGROUPS = 2u; fn main(i: u32) {}", threads=64)
    assert "__launch_bounds__(64, 2)" in translate(source, "cuda").source
    assert "__launch_bounds__(64)" in translate(source, "cuda", guarded=True).source


def test_a_long_chain_of_calls_is_translated():
    chain = "".join(f"fn f{n}() -> u32 {{ return f{n + 1}(); }}" for n in range(500))
    source = f"fn main(i: u32) {{ y[i] = f0(); }} {chain} fn f500() -> u32 {{ return x[0]; }}"
    assert body_of(translate(module(source), "cuda")).count("return") == 501


@pytest.mark.parametrize("dialect", DIALECTS)
def test_intrinsics_are_typed_and_hidden_from_users(dialect, monkeypatch):
    table = intrinsics.Intrinsics(
        "common.h",
        ("fn fetch(p: ptr<storage, u32>) -> tile", "fn consume(t: tile)"),
        (Opaque("tile", "vendor_tile", "vendor_zero()"),),
    )
    monkeypatch.setitem(intrinsics.INTRINSICS, dialect, table)
    source = module("fn main(i: u32) { var t: tile; t = fetch(&y[i]); consume(t); }")
    code = translate(source, dialect).source
    assert re.search(r"(?s)vendor_tile t_0 = vendor_zero\(\);.* = fetch\(.*consume\(t_0\);", code)
    with pytest.raises(TranslationError, match="expected tile, found u32"):
        translate(source.replace("consume(t)", "consume(i)"), dialect)
    with pytest.raises(TranslationError, match="`tile` is not declared"):
        translate(source, dialect, guarded=True)


def test_importing_webtensor_does_not_import_the_translator():
    code = "import sys, webtensor; print({'lark', 'webtensor.translator'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"

"""The meaning of WGSL's statements and expressions, on the emulator."""

import re
from pathlib import Path

import numpy as np
import pytest

from tests.native.emulator import ORDERS
from tests.translator.running import DIALECTS, launch, module, run
from webtensor.backends.cuda import nvrtc
from webtensor.translator import translate

SOURCE = Path(__file__).with_name("language.wgsl").read_text("utf-8")
EXPECTED = {
    name: [int(number) for number in numbers.split()]
    for numbers, name in re.findall(r"// -> (.*)\nfn check_(\w+)", SOURCE)
}
ROW = 32

#: Each check has a workgroup and a row of its own, which ends with its count of values.
MAIN = f"""fn main(i: u32) {{
    cursor = i * {ROW};
    switch i {{
        {"".join(f"case {i} {{ check_{name}(); }}" for i, name in enumerate(EXPECTED))}
        default {{}}
    }}
    y[i * {ROW} + {ROW - 1}] = cursor % {ROW};
}}"""


@pytest.fixture(scope="module", params=DIALECTS)
def results(request):
    words = run(request.param, SOURCE + MAIN, range(4), ROW * len(EXPECTED), groups=len(EXPECTED))
    rows = words.view(np.int32).reshape(-1, ROW).tolist()
    return {name: row[: row[-1]] for name, row in zip(EXPECTED, rows, strict=True)}


@pytest.mark.parametrize("name", EXPECTED)
def test_a_feature_means_what_the_specification_says(results, name):
    assert results[name] == EXPECTED[name]


@pytest.mark.cuda
def test_nvidias_compiler_takes_every_feature():
    source = translate(module(SOURCE + MAIN), "cuda", guarded=True).source
    assert b"entry_point" in nvrtc.compile_cubin(source, "sm_75")[0]


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("dialect", DIALECTS)
def test_workgroup_memory_starts_as_zeros_and_barriers_order_it(dialect, order):
    source = """
    var<workgroup> tile: array<vec3u, 11>;
    var<workgroup> chosen: u32;
    fn main(i: u32) {
        let local = i % 4;
        let untouched = tile[10 - local].z + workgroupUniformLoad(&chosen);
        tile[local].y = i;
        if local == 3 { chosen = i; }
        y[i] = untouched + 100 * workgroupUniformLoad(&chosen) + tile[3 - local].y;
        storageBarrier();
        y[8 + i] = y[i ^ 1];
    }
    """
    first = np.array([303, 302, 301, 300, 707, 706, 705, 704])
    words = run(dialect, source, [0], 16, threads=4, groups=2, order=order)
    assert words.tolist() == [*first, *first[np.arange(8) ^ 1]]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_inputs_of_an_entry_point_are_those_of_webgpu(dialect):
    source = """
    @group(0) @binding(2) var<storage, read_write> y: array<Row>;
    struct Row { vectors: array<vec3u, 4> }
    @compute @workgroup_size(2, 3, 2)
    fn main(
        @builtin(local_invocation_index) index: u32, @builtin(local_invocation_id) local: vec3u,
        @builtin(global_invocation_id) global: vec3u, @builtin(workgroup_id) group: vec3u,
        @builtin(num_workgroups) groups: vec3u,
    ) {
        let number = (group.z * groups.y + group.y) * groups.x + group.x;
        y[12 * number + index].vectors = array(local, global, group, groups);
    }
    """
    arrays = [np.zeros(4, np.uint32), np.zeros(12 * 24 * 16, np.uint32)]
    ours, theirs = (
        launch(where, source, arrays, (4, 2, 3)).reshape(-1, 4)[:, :3]
        for where in (dialect, "webgpu")
    )
    assert theirs.max() == 7
    np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_buffers_are_laid_out_as_in_webgpu(dialect):
    source = """
    struct Small { a: f32, b: vec2f }
    struct Mixed {
        a: f32, b: vec3f, c: f32, d: mat3x3f, e: mat3x2f, @size(12) f: f32, @align(16) g: f32,
        h: array<vec3f, 2>, i: array<Small, 2>, j: f32,
    }
    struct Whole { first: f32, items: array<Mixed> }
    struct Params { a: f32, b: vec3f, c: f32, d: vec2f, e: array<vec4f, 2>, f: f32 }
    @group(0) @binding(0) var<uniform> params: Params;
    @group(0) @binding(1) var<storage> x: Whole;
    @group(0) @binding(2) var<storage, read_write> y: array<f32, 20>;
    @compute @workgroup_size(1) fn main() {
        let m = x.items[1];
        let p = params;
        y = array(
            m.a, m.b.z, m.c, m.d[2].y, m.e[2].y, m.f, m.g, m.h[1].x, m.i[1].b.y, m.j,
            x.items[2].h[1].z, f32(arrayLength(&x.items)), x.first,
            p.a, p.b.x, p.c, p.d.y, params.e[1].w, params.f,
            Mixed(m.j, m.b, m.c, m.d, m.e, m.a, m.f, m.h, m.i, m.j).g,
        );
    }
    """
    positions = np.arange(300, dtype=np.float32)
    arrays = [positions, np.zeros(20, np.float32)]
    ours, theirs = (
        launch(where, source, arrays, parameters=positions[:32].view(np.uint32)).view(np.float32)
        for where in (dialect, "webgpu")
    )
    assert theirs[13:19].tolist() == [0, 4, 7, 9, 19, 20]
    np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_pointer_to_a_buffer_carries_its_length(dialect):
    source = """
    fn last(p: ptr<storage, array<u32>>) -> u32 { return p[1000] + 10 * arrayLength(p); }
    fn store(p: ptr<storage, array<u32>, read_write>, value: u32) { p[1000] = value; }
    fn main(i: u32) { store(&y, last(&x)); }
    """
    assert run(dialect, source, [1, 2, 3], 2).tolist() == [0, 33]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_long_and_deep_code_stays_within_the_limits_of_compilers(dialect):
    arms = " else ".join(f"if x[0] == {n} {{ y[1] = {n}; }}" for n in range(150))
    source = f"""fn main(i: u32) {{
        y[0] = {" + ".join(["x[0]"] * 400)};
        {arms}
        y[2] = u32({" && ".join(["x[0] > 0"] * 300)});
        {"loop { if x[0] == 0 { continue; }" * 60} y[3]++; {"continuing { break if true; } }" * 60}
    }}"""
    assert run(dialect, source, [149], 4).tolist() == [400 * 149, 149, 1, 1]

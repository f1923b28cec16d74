// Matrix product on CUDA's tensor cores, with {{ element }} operands and float32 sums. Four warps each
// compute a quarter of a {{ rows }}x{{ columns }} tile, {{ depth }} deep at a time. Workgroup memory holds three such
// stages, so two are on their way while one is multiplied. Within a stage too, the fragments of one
// half of the depth are loaded while those of the other are multiplied.
//
// Operands keep their bits and their contiguous axis: a stage is lines of 16-byte chunks along that
// axis. The chunks of each line are permuted, so that one chunk of neighbouring lines lies in
// different banks. A fragment is a warp's hold on 16 along outer by two chunks' worth of depth.
//
// The parameters are described in matmul.wgsl, and the intrinsics in native/cuda_matrix.cuh.
{% from "fused.wgsl" import cursor, declarations, entry, fused %}
{% from "matmul.wgsl" import locate_tile, storer %}
{% set per_chunk = depth // 4 %}
{% set across, blocks, stage_size = rows // per_chunk, range(rows // 32), 8 * rows %}

{# `piece` is how many elements an invocation moves at once. #}
{% macro fetcher(name, binding, count, axis, bytes) %}
{% set piece = per_chunk // 2 if bytes == 8 else per_chunk %}
{% set per_line = (depth if axis == "depth" else rows) // piece %}
fn {{ name }}_slot(line: u32, chunk: u32) -> u32 {
  {% if axis == "depth" %}
  return {{ binding * 4 * rows }}u + line * 4u + (chunk ^ (line / 2u % 4u));
  {% else %}
  return {{ binding * 4 * rows }}u + line * {{ across }}u + (chunk ^ {{ "(line % 4u * 2u)" if element == "tf32" else "(line % 8u)" }});
  {% endif %}
}

{% if not bytes %}
fn {{ name }}_bits(start: u32, outer: u32, k: u32, end_k: u32) -> u32 {
  let at = start + min(outer, params.{{ count }} - 1u) * params.{{ name }}_outer_step + min(k, end_k - 1u) * params.{{ name }}_depth_step;
  {% if element == "tf32" %}
  return select(0u, bitcast<u32>(buffer{{ binding }}[at]), k < end_k);
  {% else %}
  return select(0u, (buffer{{ binding }}[at / 2u] >> (at % 2u * 16u)) & 0xffffu, k < end_k);
  {% endif %}
}

{% endif %}
// Past the outer edge it repeats elements, whose products are never stored; past the depth it gives 0.
fn {{ name }}_fetch(stage: u32, local: u32, start: u32, first_outer: u32, first_k: u32, end_k: u32) {
  let along = local % {{ per_line }}u * {{ piece }}u;
  {% set lines = rows if axis == "depth" else depth %}
  {% if bytes %}
  {% for first_line in range(0, lines, 128 // per_line) %}
  {
    let line = local / {{ per_line }}u + {{ first_line }}u;
{{ move(name, binding, count, axis, bytes, piece) }}  }
  {% endfor %}
  {% else %}
  for (var line = local / {{ per_line }}u; line < {{ lines }}u; line += {{ 128 // per_line }}u) {
{{ gather(name, axis) }}  }
  {% endif %}
}
{% endmacro %}

{% macro move(name, binding, count, axis, bytes, piece) %}
    {% set offset = "along" if axis == "depth" else "line" %}
    {% if ragged %}
    let k = first_k + {{ offset }};
    let k_inside = min(k, (end_k - 1u){{ " & ~%du" % (piece - 1) if axis == "depth" }});
    {% else %}
    let k_inside = min(first_k, end_k - {{ depth }}u) + {{ offset }};
    {% endif %}
    {% if axis == "depth" %}
    let at = start + min(first_outer + line, params.{{ count }} - 1u) * params.{{ name }}_outer_step + k_inside;
    {% else %}
    let at = start + min(first_outer + along, (params.{{ count }} - 1u) & ~{{ piece - 1 }}u) + k_inside * params.{{ name }}_depth_step;
    {% endif %}
    {% if ragged and axis == "depth" %}
    let bytes = min(end_k - min(k, end_k), {{ piece }}u) * {{ bytes // piece }}u;
    {% else %}
    let bytes = select(0u, {{ bytes }}u, {{ "k" if ragged else "first_k" }} < end_k);
    {% endif %}
    let slot = stage + {{ name }}_slot(line, along / {{ per_chunk }}u);
    {% if element == "tf32" %}
    copy_floats(&tiles[slot], &buffer{{ binding }}[at], bytes);
    {% elif bytes == 16 %}
    copy_words(&tiles[slot], &buffer{{ binding }}[at / 2u], bytes);
    {% else %}
    copy_half(&tiles[slot], local % 2u, &buffer{{ binding }}[at / 2u], bytes);
    {% endif %}
{% endmacro %}

{% macro gather(name, axis) %}
    {% for i in range(per_chunk) %}
    {% set outer, k = ("line", "along + %du" % i) if axis == "depth" else ("along + %du" % i, "line") %}
    let x{{ i }} = {{ name }}_bits(start, first_outer + {{ outer }}, first_k + {{ k }}, end_k);
    {% endfor %}
    tiles[stage + {{ name }}_slot(line, along / {{ per_chunk }}u)] = vec4(x0, x{{ "1, x2, x3)" if element == "tf32" else "2, x4, x6) | (vec4(x1, x3, x5, x7) << vec4(16u))" }};
{% endmacro %}

{# The words of a fragment are its four quarters, in the order that the instruction takes them:
   outer changes first in A's, and depth in B's, which is two operands of 8 columns. #}
{% macro fragments(name, axis) %}
{% set by_words = element == "tf32" and axis == "outer" %}
// The slot of what a lane reads first. Its other reads are at fixed distances, once unpermuted.
fn {{ name }}_origin(outer: u32, lane: u32) -> u32 {
  {% if by_words %}
  return {{ name }}_slot(lane % 4u, outer / 4u + lane / 16u);
  {% else %}
  let outer_half = lane / {{ "8u % 2u" if name == "a" else "16u" }};
  let depth_half = lane / {{ "16u" if name == "a" else "8u % 2u" }};
  {% if axis == "depth" %}
  return {{ name }}_slot(outer + 8u * outer_half + lane % 8u, depth_half);
  {% else %}
  return {{ name }}_slot(8u * depth_half + lane % 8u, outer / 8u + outer_half);
  {% endif %}
  {% endif %}
}

fn {{ name }}_fragment(stage: u32, origin: u32, lane: u32, block: u32, half: u32) -> vec4<u32> {
  {% if by_words %}
  // The transposing load moves 16-bit elements only.
  let first = stage + block / 2u * 8u + half * {{ 8 * across }}u;
  let words = vec4(
    {% for quarter in range(4) %}
    {% set outer, k = (quarter % 2, quarter // 2) if name == "a" else (quarter // 2, quarter % 2) %}
    tiles[first + (origin ^ (block % 2u * 4u + {{ 2 * outer }}u)) + {{ 4 * k * across }}u][lane / 4u % 4u],
    {% endfor %}
  );
  {% elif axis == "depth" %}
  let words = load_matrices(&tiles[stage + (origin ^ (2u * half)) + 64u * block]);
  {% else %}
  let words = load_matrices_transposed(&tiles[stage + (origin ^ (2u * block)) + {{ 16 * across }}u * half]);
  {% endif %}
  return {{ "round_to_tf32(words)" if element == "tf32" else "words" }};
}
{% endmacro %}

{% macro fetch(k) %}
    a_fetch(stage, local, starts[0], first_row, {{ k }}, end_k);
    b_fetch(stage, local, starts[1], first_column, {{ k }}, end_k);
    commit_copies();
{%- endmacro %}

{% macro load(half, stage, keyword, indent) %}
{% for name in "ab" %}{% for i in blocks %}
{{ indent }}{{ keyword }}{{ name }}{{ i }}_{{ half }} = {{ name }}_fragment({{ stage }}, {{ name }}_first, lane, {{ i }}u, {{ half }}u);
{% endfor %}{% endfor %}
{% endmacro %}

{% macro multiply(half) %}
    {% for r in blocks %}{% for c in range(rows // 16) %}
    sum{{ r }}_{{ c }} = mma_{{ element }}(a{{ r }}_{{ half }}, b{{ c // 2 }}_{{ half }}.{{ "zw" if c % 2 else "xy" }}, sum{{ r }}_{{ c }});
    {% endfor %}{% endfor %}
{% endmacro %}

{{ declarations(parameters, bindings) }}
{{ cursor(operands, 2) }}
{{ fused(sink, bindings) }}
{{ storer(sink) }}
// In each stage A's part, then B's. CUDA allows 48 KiB without a request at each launch.
var<workgroup> tiles: array<vec4<u32>, {{ 3 * stage_size }}>;

{{ fetcher("a", 0, "rows", *layouts[0]) }}
{{ fetcher("b", 1, "columns", *layouts[1]) }}
{{ fragments("a", layouts[0].axis) }}
{{ fragments("b", layouts[1].axis) }}
{{ entry(128) }}
  if (group >= params.tiles) {
    return;
  }
{{ locate_tile(rows, columns, band=8) }}

  for (var i = 0u; i < 3u; i++) {
    let stage = i * {{ stage_size }}u;
{{ fetch("first_k + i * %du" % depth) }}
  }
  let lane = local % 32u;
  let warp_row = local / 64u;
  let warp_column = local / 32u % 2u;
  let a_first = a_origin(warp_row * {{ rows // 2 }}u, lane);
  let b_first = b_origin(warp_column * {{ columns // 2 }}u, lane);
  {% for r in blocks %}{% for c in range(rows // 16) %}
  var sum{{ r }}_{{ c }} = vec4(0.0f);
  {% endfor %}{% endfor %}
  await_older_copies();
  workgroupBarrier();

  var stage = 0u;
{{ load(0, "stage", "var ", "  ") }}
  for (var k = first_k; k < end_k; k += {{ depth }}u) {
{{ load(1, "stage", "let ", "    ") }}
{{ multiply(0) }}
    // After this the next stage has arrived, and every warp has read the last of this one.
    await_older_copies();
    workgroupBarrier();
    let next = select(stage + {{ stage_size }}u, 0u, stage == {{ 2 * stage_size }}u);
{{ load(0, "next", "", "    ") }}
{{ fetch("k + %du" % (3 * depth)) }}
{{ multiply(1) }}
    stage = next;
  }
  await_all_copies();

  // A lane has two columns of two rows that are 8 apart. To store whole lines of memory, the sums
  // pass through `tiles`, 16 rows of each warp at a time. There a pair of rows is two padded lines,
  // with the first and the second half of every four columns.
  {% set quads = columns // 4 %}
  let place = ((8u * warp_row + lane / 4u) * 2u + lane % 2u) * {{ quads + 2 }}u + warp_column * {{ quads // 2 }}u + lane / 2u % 2u;
  for (var block = 0u; block < {{ blocks | length }}u; block++) {
    workgroupBarrier();
    {% for r in blocks %}
    if (block == {{ r }}u) {
      {% for c in range(rows // 16) %}
      tiles[place + {{ 2 * c }}u] = bitcast<vec4<u32>>(sum{{ r }}_{{ c }});
      {% endfor %}
    }
    {% endfor %}
    workgroupBarrier();
    let quad = local % {{ quads }}u;
    for (var pair = local / {{ quads }}u; pair < 16u; pair += {{ 128 // quads }}u) {
      let left = bitcast<vec4<f32>>(tiles[pair * {{ 2 * quads + 4 }}u + quad]);
      let right = bitcast<vec4<f32>>(tiles[pair * {{ 2 * quads + 4 }}u + quad + {{ quads + 2 }}u]);
      let row = first_row + pair / 8u * {{ rows // 2 }}u + 16u * block + pair % 8u;
      store(matrix, row, first_column + 4u * quad, vec4(left.xy, right.xy));
      store(matrix, row + 8u, first_column + 4u * quad, vec4(left.zw, right.zw));
    }
  }
}

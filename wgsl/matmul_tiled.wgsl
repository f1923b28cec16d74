// Matrix product for hardware. A workgroup of 16x16 invocations computes a {{ rows }}x{{ columns }} tile,
// {{ depth }} deep at a time, through workgroup memory. Half of the invocations fetch a block of A and
// half a block of B, one step ahead, so that the wait for memory overlaps the arithmetic. Each
// invocation's blocks of results are 64 apart, which makes neighbours read adjacent vectors.
// The parameters are described in matmul.wgsl.
{% from "fused.wgsl" import cursor, declarations, entry, fused %}
{% from "matmul.wgsl" import helpers, locate_tile %}
{% set side, parts = rows // 4, range(rows // 64) %}
{# Given more of a large tile at once, NVIDIA's compiler reads so far ahead that it spills. #}
{% set unroll = 2 if rows == 128 else 8 %}

{{ declarations(parameters, bindings) }}
{{ cursor(operands, 2) }}
{{ fused(sink, bindings) }}
{{ helpers(layouts, ragged, sink) }}
// A's part, then B's, each as [depth][outer / 4]: 16 KiB, WebGPU's default limit.
var<workgroup> tiles: array<vec4<f32>, {{ 2 * depth * side }}>;

// On CUDA this bounds the registers, so that one workgroup multiplies while the other waits.
const RESIDENT_WORKGROUPS = 2u;

// Every four of depth have their own order, or fetchers along the depth would write to one bank.
fn permuted(outer: u32, k: u32) -> u32 { return outer ^ (k / 4u * {{ 32 // depth }}u); }

fn put(slot: u32, block: mat4x4<f32>) {
  {% for q in range(4) %}
  tiles[slot + {{ q * side }}u] = block[{{ q }}];
  {% endfor %}
}

{{ entry(256) }}
  if (group >= params.tiles) {
    return;
  }
{{ locate_tile(rows, columns) }}

  // The block that this invocation fetches. Neighbours follow the operand's contiguous axis.
  let fetches_a = local < 128u;
  let fetcher = local % 128u;
  let along_depth = select({{ (layouts[1] == "depth") | lower }}, {{ (layouts[0] != "outer") | lower }}, fetches_a);
  let fetch_outer = select(fetcher % {{ side }}u, fetcher / {{ depth // 4 }}u, along_depth);
  let fetch_k = 4u * select(fetcher / {{ side }}u, fetcher % {{ depth // 4 }}u, along_depth);
  let slot = select({{ depth * side }}u, 0u, fetches_a) + fetch_k * {{ side }}u + permuted(fetch_outer, fetch_k);
  let start = select(starts[1], starts[0], fetches_a);
  let outer = select(first_column, first_row, fetches_a) + 4u * fetch_outer;
  {% macro fetch(k, indent) %}
{{ indent }}if (fetches_a) {
{{ indent }}  fetched = a_fetch(start, outer, {{ k }} + fetch_k);
{{ indent }}} else {
{{ indent }}  fetched = b_fetch(start, outer, {{ k }} + fetch_k);
{{ indent }}}
  {%- endmacro %}
  var fetched: mat4x4<f32>;
{{ fetch("first_k", "  ") }}

  // Four neighbours form a square. NVIDIA is reported to read faster when pairs share a vector.
  let x = local / 2u % 16u;
  let y = local / 32u * 2u + local % 2u;
  {% for r in parts %}{% for i in range(4) %}{% for c in parts %}
  var sum{{ r }}{{ i }}_{{ c }} = vec4(0.0f);
  {% endfor %}{% endfor %}{% endfor %}
  for (var k = first_k; k < end_k; k += {{ depth }}u) {
    if (fetches_a) {
      put(slot, a_block(fetched, k + fetch_k));
    } else {
      put(slot, b_block(fetched, k + fetch_k));
    }
    workgroupBarrier();
    if (k + {{ depth }}u < end_k) {
{{ fetch("k + %du" % depth, "      ") }}
    }
    for (var group_k = 0u; group_k < {{ depth }}u; group_k += {{ unroll }}u) {
      let at = group_k * {{ side }}u;
      {% for q in range(unroll) %}
      {
        {% for part in parts %}
        let a{{ part }} = tiles[at + permuted(y, group_k + {{ q // 4 * 4 }}u) + {{ q * side + 16 * part }}u];
        let b{{ part }} = tiles[at + permuted(x, group_k + {{ q // 4 * 4 }}u) + {{ (depth + q) * side + 16 * part }}u];
        {% endfor %}
        {% for r in parts %}{% for i in range(4) %}{% for c in parts %}
        sum{{ r }}{{ i }}_{{ c }} = fma(vec4(a{{ r }}[{{ i }}]), b{{ c }}, sum{{ r }}{{ i }}_{{ c }});
        {% endfor %}{% endfor %}{% endfor %}
      }
      {% endfor %}
    }
    workgroupBarrier();
  }

  {% for r in parts %}{% for i in range(4) %}{% for c in parts %}
  store(matrix, first_row + 4u * y + {{ 64 * r + i }}u, first_column + 4u * x + {{ 64 * c }}u, sum{{ r }}{{ i }}_{{ c }});
  {% endfor %}{% endfor %}{% endfor %}
}

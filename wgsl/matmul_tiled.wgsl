// Matrix product for hardware. A workgroup of 16x16 invocations computes a {{ rows }}x{{ columns }} tile,
// {{ depth }} deep at a time, through workgroup memory. Half of the invocations fetch a block of A and
// half a block of B, one step ahead, so that the wait for memory overlaps the arithmetic. Each
// invocation's blocks of results are 64 apart, which makes neighbours read adjacent vectors.
// The parameters are described in matmul.wgsl.
{% from "fused.wgsl" import cursor, declarations, entry, fused %}
{% from "matmul.wgsl" import helpers, locate_tile %}
{% set side, parts = rows // 4, range(rows // 64) %}

{{ declarations(parameters, bindings) }}
{{ cursor(operands, 2) }}
{{ fused(sink, bindings) }}
{{ helpers(layouts, ragged, sink) }}
// A's part, then B's, each as [depth][outer / 4]: 16 KiB, WebGPU's default limit.
var<workgroup> tiles: array<vec4<f32>, {{ 2 * depth * side }}>;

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
  let slot = select({{ depth * side }}u, 0u, fetches_a) + fetch_k * {{ side }}u + fetch_outer;
  {% macro fetch(k, indent) %}
{{ indent }}if (fetches_a) {
{{ indent }}  fetched = a_block(starts[0], first_row + 4u * fetch_outer, {{ k }} + fetch_k);
{{ indent }}} else {
{{ indent }}  fetched = b_block(starts[1], first_column + 4u * fetch_outer, {{ k }} + fetch_k);
{{ indent }}}
  {%- endmacro %}
  var fetched: mat4x4<f32>;
{{ fetch("first_k", "  ") }}

  let x = local % 16u;
  let y = local / 16u;
  {% for r in parts %}{% for i in range(4) %}{% for c in parts %}
  var sum{{ r }}{{ i }}_{{ c }} = vec4(0.0f);
  {% endfor %}{% endfor %}{% endfor %}
  for (var k = first_k; k < end_k; k += {{ depth }}u) {
    {% for q in range(4) %}
    tiles[slot + {{ q * side }}u] = fetched[{{ q }}];
    {% endfor %}
    workgroupBarrier();
    if (k + {{ depth }}u < end_k) {
{{ fetch("k + %du" % depth, "      ") }}
    }
    for (var group_k = 0u; group_k < {{ depth }}u; group_k += 8u) {
      let at = group_k * {{ side }}u;
      {% for q in range(8) %}
      {
        {% for part in parts %}
        let a{{ part }} = tiles[at + y + {{ q * side + 16 * part }}u];
        let b{{ part }} = tiles[at + x + {{ (depth + q) * side + 16 * part }}u];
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

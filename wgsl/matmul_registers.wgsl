// Matrix product for software adapters, where a load costs far more than a multiplication. A
// workgroup computes a {{ rows }}x{{ columns }} tile, four deep at a time, all in registers. Its invocations are the
// CPU's SIMD lanes. They share the rows, so that A is loaded once for all, and divide the columns.
// Twice the tile is slightly faster, but takes four times as long to compile.
// The parameters are described in matmul.wgsl.
{% from "fused.wgsl" import cursor, declarations, entry, fused %}
{% from "matmul.wgsl" import helpers, locate_tile %}
{% set across = columns // 4 // workgroup %}

{{ declarations(parameters, bindings) }}
{{ cursor(operands, 2) }}
{{ fused(sink, bindings) }}
{{ helpers(layouts, ragged, sink) }}
{{ entry(workgroup) }}
  if (group >= params.tiles) {
    return;
  }
{{ locate_tile(rows, columns) }}

  {% for r in range(rows) %}{% for c in range(across) %}
  var sum{{ r }}_{{ c }} = vec4(0.0f);
  {% endfor %}{% endfor %}
  for (var k = first_k; k < end_k; k += 4u) {
    {% for c in range(across) %}
    let b{{ c }} = b_block(b_fetch(starts[1], first_column + 4u * local + {{ 4 * c * workgroup }}u, k), k);
    {% endfor %}
    {% for r in range(rows) %}
    {% if r % 4 == 0 %}
    let a{{ r // 4 }} = a_block(a_fetch(starts[0], first_row + {{ r }}u, k), k);
    {% endif %}
    {% for c in range(across) %}{% for q in range(4) %}
    sum{{ r }}_{{ c }} = fma(vec4(a{{ r // 4 }}[{{ q }}][{{ r % 4 }}]), b{{ c }}[{{ q }}], sum{{ r }}_{{ c }});
    {% endfor %}{% endfor %}
    {% endfor %}
  }

  // A loop, so that the fused ending is compiled once and not for every vector of the tile.
  var sums = array<vec4<f32>, {{ rows * across }}>(
    {% for r in range(rows) %}
    {% for c in range(across) %}sum{{ r }}_{{ c }}, {% endfor %}

    {% endfor %}
  );
  for (var i = 0u; i < {{ rows * across }}u; i++) {
    store(matrix, first_row + i / {{ across }}u, first_column + 4u * (i % {{ across }}u * {{ workgroup }}u + local), sums[i]);
  }
}

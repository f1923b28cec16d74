// Many rows of x times a packed matrix, for software adapters. A workgroup computes a {{ rows }}x{{ columns }} tile
// in registers. Its invocations are the CPU's SIMD lanes. They share the rows of x, which is so
// loaded once for all, and each decodes its own rows of the matrix, a quad at a time.
// The parameters are described in packed.wgsl.
{% from "fused.wgsl" import entry %}
{% from "packed.wgsl" import locate_tile, product_helpers, shared %}
{% set across = columns // 4 // workgroup %}

{{ shared(parameters, bindings, sink, form, high_bits, unit, ragged) }}
{{ product_helpers(bindings, ragged) }}
{{ entry(workgroup) }}
{{ locate_tile(rows, "%du" % columns) }}
  let column = first_column + local * {{ 4 * across }}u;

  {% for r in range(rows) %}
  let start{{ r }} = x_start(first_row + {{ r }}u);
  {% for c in range(across) %}
  var sum{{ r }}_{{ c }} = vec4(0.0f);
  {% endfor %}
  {% endfor %}
  for (var index = first_unit; index < end_unit; index++) {
    {% for c in range(4 * across) %}
    let unit{{ c }} = unit_for(column + {{ c }}u, index);
    {% endfor %}
    {% if unit > 4 %}
    for (var quad = 0u; quad < {{ unit // 4 }}u; quad++) {
    {% else %}
    {
      const quad = 0u;
    {% endif %}
      {% for c in range(across) %}
      let w{{ c }} = transpose(mat4x4({% for i in range(4) %}weights(unit{{ 4 * c + i }}, quad){{ ", " if not loop.last }}{% endfor %}));
      {% endfor %}
      let k = index * {{ unit }}u + 4u * quad;
      {% for r in range(rows) %}
      let x{{ r }} = x_quad(start{{ r }}, k);
      {% for c in range(across) %}{% for q in range(4) %}
      sum{{ r }}_{{ c }} = fma(vec4(x{{ r }}[{{ q }}]), w{{ c }}[{{ q }}], sum{{ r }}_{{ c }});
      {% endfor %}{% endfor %}
      {% endfor %}
    }
  }

  // A loop, so that the fused ending is compiled once and not for every vector of the tile.
  var sums = array<vec4<f32>, {{ rows * across }}>(
    {% for r in range(rows) %}
    {% for c in range(across) %}sum{{ r }}_{{ c }}, {% endfor %}

    {% endfor %}
  );
  for (var i = 0u; i < {{ rows * across }}u; i++) {
    store(split, first_row + i / {{ across }}u, column + i % {{ across }}u * 4u, sums[i]);
  }
}

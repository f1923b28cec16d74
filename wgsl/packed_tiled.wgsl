// Many rows of x times a packed matrix, for hardware. A workgroup of 16x16 invocations computes a
// 64x64 tile, one unit deep at a time, through workgroup memory, so a weight is decoded once for 64
// rows. Four neighbours fetch one row of each operand, a step ahead, so that the wait for memory
// overlaps the arithmetic. The parameters are described in packed.wgsl.
{% from "fused.wgsl" import entry %}
{% from "packed.wgsl" import locate_tile, product_helpers, shared %}

{{ shared(parameters, bindings, sink, form, high_bits, unit, ragged) }}
{{ product_helpers(bindings, ragged) }}
// Each as [quad][place]: together 16 KiB, WebGPU's default limit.
var<workgroup> x_tile: array<vec4<f32>, 512>;
var<workgroup> w_tile: array<vec4<f32>, 512>;

// Where a row's quad is kept. An invocation's four rows are 16 apart, and each quad's places are
// rotated, so that neighbours use different banks both when they read and when they write.
fn slot(quad: u32, row: u32) -> u32 {
  return quad * 64u + row % 4u * 16u + (row / 4u + quad + row % 2u * 4u) % 16u;
}

{% macro fetch(index) %}
    let unit = unit_for(first_column + line, {{ index }});
    {% for i in range(2) %}
    fetched[{{ i }}] = x_quad(start, {{ index }} * 32u + 4u * (mate + {{ 4 * i }}u));
    fetched[{{ 2 + i }}] = weights(unit, mate + {{ 4 * i }}u);
    {% endfor %}
{% endmacro %}
{{ entry(256) }}
{{ locate_tile(64, "64u") }}
  let line = local / 4u;
  let mate = local % 4u;
  let start = x_start(first_row + line);
  var fetched: mat4x4<f32>;
  {
{{ fetch("first_unit") }}  }

  let row = local / 16u * 4u;
  let column = local % 16u * 4u;
  {% for r in range(4) %}
  var sum{{ r }} = vec4(0.0f);
  {% endfor %}
  for (var index = first_unit; index < end_unit; index++) {
    {% for i in range(2) %}
    x_tile[slot(mate + {{ 4 * i }}u, line)] = fetched[{{ i }}];
    w_tile[slot(mate + {{ 4 * i }}u, line)] = fetched[{{ 2 + i }}];
    {% endfor %}
    workgroupBarrier();
    let next = min(index + 1u, end_unit - 1u);
{{ fetch("next") }}
    for (var quad = 0u; quad < 8u; quad++) {
      let w = transpose(mat4x4({% for c in range(4) %}w_tile[slot(quad, column + {{ c }}u)]{{ ", " if not loop.last }}{% endfor %}));
      {% for r in range(4) %}
      let x{{ r }} = x_tile[slot(quad, row + {{ r }}u)];
      {% for q in range(4) %}
      sum{{ r }} = fma(vec4(x{{ r }}[{{ q }}]), w[{{ q }}], sum{{ r }});
      {% endfor %}
      {% endfor %}
    }
    workgroupBarrier();
  }

  {% for r in range(4) %}
  store(split, first_row + row + {{ r }}u, first_column + column, sum{{ r }});
  {% endfor %}
}

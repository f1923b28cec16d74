// One row of x times a packed matrix. An invocation takes {{ columns // workgroup }} rows of the matrix, which share its
// loads of x. On hardware the `team` invocations that share those rows take turns at the units, so
// that neighbours read adjacent memory. On a software adapter each works alone, and all load the
// same element of x at once.
//
// Quantised levels are multiplied as they are, and the scale and the offset are applied to the sum.
// The other parameters are described in packed.wgsl.
{% from "fused.wgsl" import entry, team_combine %}
{% from "packed.wgsl" import locate_tile, product_helpers, shared %}
{% set own, quads = range(columns // workgroup), range(unit // 4) %}
{% set runs = quads | batch(4 if form and form.header == "signed_bytes" else 8) | list %}

{{ shared(parameters, bindings, sink, form, high_bits, unit, ragged) }}
{{ product_helpers(bindings, ragged) }}
{% if team > 1 %}
// Left to choose on CUDA, the compiler spills registers to fit more.
const RESIDENT_WORKGROUPS = 4u;

var<workgroup> shared_values: array<vec4<f32>, {{ workgroup }}>;

fn combine(a: vec4<f32>, b: vec4<f32>) -> vec4<f32> { return a + b; }

{% endif %}
{{ entry(workgroup) }}
  {% if team > 1 %}
  const mate_distance = 1u;
  let team = params.team;
  {% else %}
  const team = 1u;
  {% endif %}
{{ locate_tile(1, "(%du / team)" % columns) }}
  let member = {{ "local % team" if team > 1 else "0u" }};
  let column = first_column + local / team * {{ own | length }}u;
  let start = x_start(first_row);

  {% for c in own %}
  var sum{{ c }} = 0.0f;
  {% endfor %}
  for (var index = first_unit + member; index < end_unit; index += team) {
    {% for q in quads %}
    let x{{ q }} = x_quad(start, index * {{ unit }}u + {{ 4 * q }}u);
    {% endfor %}
    {% if form %}
    {% for q in quads %}
    let placed{{ q }} = x{{ q }} * PLACES;
    {% endfor %}
    {% for run in runs %}
    let total{{ loop.index0 }} = dot({% for q in run %}x{{ q }}{{ " + " if not loop.last }}{% endfor %}, vec4(1.0f));
    {% endfor %}
    {% endif %}
    {% for c in own %}
    {
      let unit = unit_for(column + {{ c }}u, index);
      {% for run in runs %}
      {% set r = loop.index0 %}
      var part{{ r }} = 0.0f;
      {% for q in run %}
      {% if form %}
      part{{ r }} = add_products(levels_in_place(unit.{{ "first" if q < 4 else "second" }}[{{ q % 4 }}]), placed{{ q }}, part{{ r }});
      {% else %}
      part{{ r }} = add_products(weights(unit, {{ q }}u), x{{ q }}, part{{ r }});
      {% endif %}
      {% endfor %}
      {% if form %}
      sum{{ c }} += fma(unit.scale[{{ r }}], part{{ r }}, unit.offset[{{ r }}] * total{{ r }});
      {% else %}
      sum{{ c }} += part{{ r }};
      {% endif %}
      {% endfor %}
    }
    {% endfor %}
  }

  {% for four in own | batch(4) %}
  {
    var sums = vec4({% for c in four %}sum{{ c }}{{ ", " if not loop.last }}{% endfor %});
    {% if team > 1 %}
{{ team_combine("sums") }}
    {% endif %}
    if (member == 0u) {
      store(split, first_row, column + {{ four[0] }}u, sums);
    }
  }
  {% endfor %}
}

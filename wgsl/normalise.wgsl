// Divides each row by its root mean square. If `centred`, the mean is subtracted first: one sweep
// estimates it, and the next sums the deviations from that estimate as well as their squares, which
// corrects its rounding. With `slope`, the result is the Jacobian of all that times a second
// operand. A row belongs to one invocation, or to a team that combines through workgroup memory.
//
//   rows, steps  the size of the problem; a step is one item, or four neighbours
//   team         invocations to a row, a power of two
//   eps          the bits of a float
{% from "fused.wgsl" import declarations, entry, fused, sweep, team_combine, team_position %}
{% set width = source.width %}
{% set Items = "vec4<f32>" if width == 4 else "f32" %}

{# The items of a step, as `Items`. #}
{% macro load(name, block, i) %}
      let {{ name }}s{{ i }} = {{ block }}({{ block }}_item({{ block }}_origin, (step + {{ i }}u * team) * {{ width }}u));
      let {{ name }}{{ i }} = {{ Items }}({% for lane in range(width) %}{{ name }}s{{ i }}[{{ lane }}]{{ ", " if not loop.last }}{% endfor %});
{% endmacro %}

{{ declarations(parameters, bindings) }}
{{ fused(source, bindings) }}
{% if slope %}
{{ fused(change, bindings) }}
{% endif %}
{{ fused(sink, bindings) }}
{% if cooperates %}
var<workgroup> shared_values: array<vec4<f32>, {{ workgroup }}>;

fn combine(a: vec4<f32>, b: vec4<f32>) -> vec4<f32> {
  return a + b;
}
{% endif %}

fn total(items: {{ Items }}) -> f32 {
  return {{ "(items.x + items.y) + (items.z + items.w)" if width == 4 else "items" }};
}

// The fence keeps a driver from merging this large offset with the small correction after it.
fn less(items: {{ Items }}, offset: f32) -> {{ Items }} {
  return bitcast<{{ Items }}>(bitcast<{{ Items | replace("f32", "u32") }}>(items - offset) + params.zero);
}

{{ entry(workgroup) }}
{{ team_position(workgroup, across_rows) }}
  let end = select(0u, params.steps, job < params.rows);
  let length = f32(params.steps * {{ width }}u);
  let source_origin = source_row(source_start(), job);
  {% if slope %}
  let change_origin = change_row(change_start(), job);
  {% endif %}

  {% if centred %}
  var sum = {{ Items }}();
  {% call(count) sweep("member", unroll) %}
      {% for i in range(count) %}
{{ load("x", "source", i) }}
      sum += x{{ i }};
      {% endfor %}
  {% endcall %}

  var first = vec4(total(sum), 0.0, 0.0, 0.0);
  {% if cooperates %}
{{ team_combine("first") }}
  workgroupBarrier();
  {% endif %}
  let estimate = opaque(first.x / length);
  {% endif %}

  var squares = {{ Items }}();
  var deviations = {{ Items }}();
  var products = {{ Items }}();
  var changes = {{ Items }}();
  {% call(count) sweep("member", unroll) %}
      {% for i in range(count) %}
{{ load("x", "source", i) }}
      let d{{ i }} = {{ "less(x%d, estimate)" % i if centred else "x%d" % i }};
      squares = fma(d{{ i }}, d{{ i }}, squares);
      {% if centred %}
      deviations += d{{ i }};
      {% endif %}
      {% if slope %}
{{ load("g", "change", i) }}
      products = fma(g{{ i }}, d{{ i }}, products);
      {% if centred %}
      changes += g{{ i }};
      {% endif %}
      {% endif %}
      {% endfor %}
  {% endcall %}

  var sums = vec4(total(squares), total(deviations), total(products), total(changes));
  {% if cooperates %}
{{ team_combine("sums") }}
  {% endif %}
  let means = sums / length;
  let correction = means.y;
  let variance = maximum_f32(opaque(means.x - correction * correction), 0.0);
  let factor = opaque(divide_f32(1.0, sqrt_f32(opaque(variance + bitcast<f32>(params.eps)))));
  let along = opaque(opaque((means.z - correction * means.w) * factor) * factor);

  let destination = sink_row(sink_start(), job);
  {% call(count) sweep("member", unroll) %}
      {% for i in range(count) %}
{{ load("x", "source", i) }}
      let d{{ i }} = {{ "less(x%d, estimate) - correction" % i if centred else "x%d" % i }};
      {% if slope %}
{{ load("g", "change", i) }}
      let y{{ i }} = less(g{{ i }} - d{{ i }} * along, means.w) * factor;
      {% else %}
      let y{{ i }} = d{{ i }} * factor;
      {% endif %}
      sink(sink_item(destination, (step + {{ i }}u * team) * {{ width }}u), array<f32, {{ width }}>(
        {% for lane in range(width) %}
        opaque(y{{ i }}{{ "[%d]" % lane if width == 4 }}),
        {% endfor %}
      ));
      {% endfor %}
  {% endcall %}

}

// Softmax or log-softmax of each row, in two sweeps. The first keeps a running maximum and a sum
// of exponentials relative to it; the second normalises and stores. A row belongs to one
// invocation, or to a team that combines through workgroup memory.
//
//   rows, steps  the size of the problem; a step is one item, or four neighbours
//   team         invocations to a row, a power of two
{% from "fused.wgsl" import declarations, entry, fused, sweep, team_combine, team_position %}
{% set lanes = range(source.width) %}

{{ declarations(parameters, bindings) }}
{{ fused(source, bindings) }}
{{ fused(sink, bindings) }}
// `spoilt` is set by a NaN or +infinity, which make the whole row NaN. It is kept apart because
// max() drops a NaN.
struct Running {
  peak: f32,
  sum: f32,
  spoilt: u32,
}
{% if cooperates %}
var<workgroup> shared_values: array<Running, {{ workgroup }}>;
{% endif %}

// exp(x - peak) for x <= peak, and 0 for -infinity. The intrinsic's error grows with the
// difference, and so only where the result is negligible in its row.
fn relative(x: f32, peak: f32) -> f32 {
  return exp2(max(opaque(x - peak), -200.0) * 1.4426950408889634);
}

fn spoils(x: f32) -> u32 {
  let bits = bitcast<u32>(x);
  return u32((bits == 0x7f800000u) | ((bits & 0x7fffffffu) > 0x7f800000u));
}

fn combine(a: Running, b: Running) -> Running {
  let peak = max(a.peak, b.peak);
  let sum = a.sum * relative(a.peak, peak) + b.sum * relative(b.peak, peak);
  return Running(peak, sum, a.spoilt | b.spoilt);
}

{{ entry(workgroup) }}
{{ team_position(workgroup, across_rows) }}
  let end = select(0u, params.steps, job < params.rows);
  let origin = source_row(source_start(), job);

  var row = Running(-0x1.fffffep127f, 0.0, 0u);
  {% call(count) sweep("member", unroll) %}
      var peak = row.peak;
      {% for i in range(count) %}
      let x{{ i }} = source(source_item(origin, (step + {{ i }}u * team) * {{ source.width }}u));
      {% for lane in lanes %}
      peak = max(peak, x{{ i }}[{{ lane }}]);
      row.spoilt |= spoils(x{{ i }}[{{ lane }}]);
      {% endfor %}
      {% endfor %}
      var added = 0.0;
      {% for i in range(count) %}
      added += {% for lane in lanes %}relative(x{{ i }}[{{ lane }}], peak){{ " + " if not loop.last }}{% endfor %};
      {% endfor %}
      row.sum = row.sum * relative(row.peak, peak) + added;
      row.peak = peak;
  {% endcall %}

  {% if cooperates %}
{{ team_combine("row") }}
  {% endif %}

  // The peak itself adds 1, so a smaller sum means that every item was -infinity.
  let undefined = (row.spoilt != 0u) | (row.sum < 0.5);
  let norm = {{ "log_f32(row.sum)" if log else "1.0 / row.sum" }};
  let destination = sink_row(sink_start(), job);
  {% call(count) sweep("member", unroll) %}
      {% for i in range(count) %}
      let item{{ i }} = (step + {{ i }}u * team) * {{ source.width }}u;
      let x{{ i }} = source(source_item(origin, item{{ i }}));
      sink(sink_item(destination, item{{ i }}), array<f32, {{ source.width }}>(
        {% for lane in lanes %}
        {% set value = "opaque(x%d[%d] - row.peak) - norm" if log else "relative(x%d[%d], row.peak) * norm" %}
        opaque(select({{ value % (i, lane) }}, not_a_number(), undefined)),
        {% endfor %}
      ));
      {% endfor %}
  {% endcall %}

}

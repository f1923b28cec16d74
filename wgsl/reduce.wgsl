// Combines the items of each row into one value.
//
// A job is one chunk of one unit. A unit is a row, or four neighbouring rows when rows lie closer
// in memory than items do; otherwise a step takes four neighbouring items. A job is done by one
// invocation, or by a team that combines through workgroup memory. With several chunks to a row,
// the results are partial, and this kernel runs again on them.
//
//   rows, items          the size of the problem
//   units, steps         the same, in the vectors that are loaded
//   chunks, chunk_steps  how each unit is split
//   team                 invocations to a job, a power of two
//   identity             the value that combining ignores
{% from "fused.wgsl" import declarations, entry, fused, team_combine, team_position %}
{% set across_rows, lanes = source.along == "row", range(source.width) %}

{{ declarations(parameters, bindings) }}
{{ fused(source, bindings) }}
{{ fused(sink, bindings) }}
alias Total = {{ accumulator.value }};
{% if teams %}
var<workgroup> shared_values: array<Total, {{ workgroup }}>;
{% endif %}

fn combine(a: Total, b: Total) -> Total {
  return {{ combine }};
}

fn finish(row: u32, chunk: u32, total: Total) {
  if (row < params.rows) {
    {% set value = "total" if sink.result == accumulator else "ranked_position(total)" %}
    sink(sink_row(sink_start(), row * params.chunks + chunk), array<{{ sink.result.value }}, 1>({{ value }}));
  }
}

{{ entry(workgroup) }}
{{ team_position(workgroup, teams, across_rows) }}
  {% if across_rows %}
  let row = job % params.units * {{ source.width }}u;
  let chunk = job / params.units;
  {% else %}
  let row = job / params.chunks;
  let chunk = job % params.chunks;
  {% endif %}
  let has_work = job < params.units * params.chunks;
  let first = chunk * params.chunk_steps;
  let end = select(0u, min(first + params.chunk_steps, params.steps), has_work);
  let origin = source_row(source_start(), row);
  let identity = {{ accumulator.unpack.format("params.identity", "params.identity_high") }};

  {% for lane in lanes %}
  var total{{ lane }} = identity;
  {% endfor %}
  for (var step = first + member; step < end; step += team) {
    let item = step * {{ 1 if across_rows else source.width }}u;
    let x = source(source_item(origin, item));
    {% for lane in lanes %}
    {% set position = "item" if across_rows else "item + %du" % lane %}
    {% set value = "x[%d]" % lane %}
    {% if rank %}
    {% set value = "ranked_%s(%s, %s, %s)" % (source.values[0][1].name, value, position, (rank == "argmin") | lower) %}
    {% endif %}
    {% if ragged and lane %}
    {% set value = "select(identity, %s, %s < params.items)" % (value, position) %}
    {% endif %}
    total{{ lane }} = combine(total{{ lane }}, {{ value }});
    {% endfor %}
  }
  {% if not across_rows and source.width == 4 %}
  total0 = combine(combine(total0, total1), combine(total2, total3));
  {% endif %}
  {% for lane in (lanes if across_rows else [0]) %}

  {% if teams %}
  {% if lane %}
  workgroupBarrier();
  {% endif %}
{{ team_combine("total%d" % lane) }}
  {% endif %}
  if (has_work && member == 0u) {
    finish(row + {{ lane }}u, chunk, total{{ lane }});
  }
  {% endfor %}
}

// Combines the items of each row into one value.
//
// A job is one chunk of one unit, and a unit is `unit_rows` neighbouring rows. Where rows lie
// closer in memory than items do, a step loads one item of each row as a vector. Otherwise it loads
// up to four neighbouring items of each. A job is done by a team, whose members take turns at the
// steps. They either cooperate through workgroup memory, or each leave a result of their own.
// With several results to a row, this kernel runs again on them.
//
//   rows, items          the size of the problem
//   units, steps         the same, as it is loaded
//   chunks, chunk_steps  how each unit is split
//   team                 invocations to a job, a power of two
//   identity             the value that combining ignores
{% from "fused.wgsl" import declarations, entry, fused, sweep, team_combine, team_position %}
{% set across_rows, lanes = source.along == "row", range(source.width) %}
{% set origins = range(1 if across_rows else unit_rows) %}

{{ declarations(parameters, bindings) }}
{{ fused(source, bindings) }}
{{ fused(sink, bindings) }}
alias Total = {{ accumulator.value }};
{% if cooperates %}
var<workgroup> shared_values: array<Total, {{ workgroup }}>;
{% endif %}

fn combine(a: Total, b: Total) -> Total {
  return {{ combine }};
}

fn identity() -> Total {
  return {{ accumulator.unpack.format("params.identity", "params.identity_high") }};
}

// What one step adds to {{ "each row" if across_rows else "a row" }}.
fn terms(origin: array<u32, {{ source.loads | length or 1 }}>, step: u32) -> {{ "array<Total, %d>" % source.width if across_rows else "Total" }} {
  let item = step * {{ 1 if across_rows else source.width }}u;
  let x = source(source_item(origin, item));
  {% for lane in lanes %}
  {% set position = "item" if across_rows else "item + %du" % lane %}
  {% set value = "x[%d]" % lane %}
  {% if rank %}
  {% set value = "ranked_%s(%s, %s, %s)" % (source.values[0][1].name, value, position, (rank == "argmin") | lower) %}
  {% endif %}
  {% if ragged and lane %}
  {% set value = "select(identity(), %s, %s < params.items)" % (value, position) %}
  {% endif %}
  let term{{ lane }} = {{ value }};
  {% endfor %}
  {% if across_rows %}
  return array<Total, {{ source.width }}>({% for lane in lanes %}term{{ lane }}{{ ", " if not loop.last }}{% endfor %});
  {% else %}
  return {{ "combine(combine(term0, term1), combine(term2, term3))" if source.width == 4 else "term0" }};
  {% endif %}
}

fn finish(row: u32, part: u32, parts: u32, total: Total) {
  if (row < params.rows) {
    {% set value = "total" if sink.result == accumulator else "ranked_position(total)" %}
    let position = {{ "part * params.rows + row" if across_rows else "row * parts + part" }};
    sink(sink_row(sink_start(), position), array<{{ sink.result.value }}, 1>({{ value }}));
  }
}

{{ entry(workgroup) }}
{{ team_position(workgroup, across_rows) }}
  {% if across_rows %}
  let row = job % params.units * {{ unit_rows }}u;
  let chunk = job / params.units;
  {% else %}
  let row = job / params.chunks * {{ unit_rows }}u;
  let chunk = job % params.chunks;
  {% endif %}
  let has_work = job < params.units * params.chunks;
  let first = chunk * params.chunk_steps;
  let end = select(0u, min(first + params.chunk_steps, params.steps), has_work);
  {% for r in origins %}
  let origin{{ r }} = source_row(source_start(), min(row + {{ r }}u, params.rows - 1u));
  {% endfor %}

  {% for r in range(unit_rows) %}
  var total{{ r }} = identity();
  {% endfor %}
  {% call(count) sweep("first + member", unroll) %}
      {% for i in range(count) %}
      {% if across_rows %}
      let terms{{ i }} = terms(origin0, step + {{ i }}u * team);
      {% endif %}
      {% for r in range(unit_rows) %}
      {% set term = "terms%d[%d]" % (i, r) if across_rows else "terms(origin%d, step + %du * team)" % (r, i) %}
      total{{ r }} = combine(total{{ r }}, {{ term }});
      {% endfor %}
      {% endfor %}
  {% endcall %}

  {% for r in range(unit_rows) %}

  {% if cooperates %}
  {% if r %}
  workgroupBarrier();
  {% endif %}
{{ team_combine("total%d" % r) }}
  if (has_work && member == 0u) {
    finish(row + {{ r }}u, chunk, params.chunks, total{{ r }});
  }
  {% else %}
  if (has_work) {
    finish(row + {{ r }}u, chunk * team + member, params.chunks * team, total{{ r }});
  }
  {% endif %}
  {% endfor %}
}

// Running totals along each row.
//
// A job is one chunk of one row. It is done by one invocation, or by a team that takes a step each
// and combines through workgroup memory. With several chunks to a row this kernel runs twice: first
// for each chunk's total alone, and then, once those are scanned, starting from buffer 0's carry.
//
//   rows, steps          the size of the problem; a step is one item, or four neighbours
//   chunks, chunk_steps  how each row is split
//   team                 invocations to a job, a power of two
//   identity             the value that combining ignores
{% from "fused.wgsl" import declarations, entry, fused, sweep, team_position %}
{% set width = source.width %}
{% set Step = "array<%s, %d>" % (accumulator.value, width) %}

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

// The running totals within one step.
fn scanned(origin: array<u32, {{ source.loads | length or 1 }}>, step: u32) -> {{ Step }} {
  var x = source(source_item(origin, step * {{ width }}u));
  {% for lane in range(1, width) %}
  x[{{ lane }}] = combine(x[{{ lane - 1 }}], x[{{ lane }}]);
  {% endfor %}
  return x;
}
{% macro store(step, before, x) -%}
sink(sink_item(destination, ({{ step }}) * {{ width }}u), {{ Step }}(
  {%- for lane in range(width) %}combine({{ before }}, {{ x }}[{{ lane }}]){{ ", " if not loop.last }}{% endfor %}));
{%- endmacro %}

{{ entry(workgroup) }}
{{ team_position(workgroup, false) }}
  let row = {{ "job % params.rows" if across_rows else "job / params.chunks" }};
  let chunk = {{ "job / params.rows" if across_rows else "job % params.chunks" }};
  let has_work = job < params.rows * params.chunks;
  let first = chunk * params.chunk_steps;
  let end = select(0u, min(first + params.chunk_steps, params.steps), has_work);
  let origin = source_row(source_start(), row);
  let identity = {{ accumulator.unpack.format("params.identity", "params.identity_high") }};
  {% if not totals %}
  let destination = sink_row(sink_start(), row);
  {% endif %}

  var total = identity;
  {% if carried %}
  if (has_work && chunk > 0u) {
    total = load0(job - {{ "params.rows" if across_rows else "1u" }});
  }
  {% endif %}
  {% if cooperates %}
  for (var done = 0u; done < params.chunk_steps; done += team) {
    let step = first + done + member;
    var x = {{ Step }}({{ (["identity"] * width) | join(", ") }});
    if (step < end) {
      x = scanned(origin, step);
    }
    // Each round doubles the number of team mates that `sum` covers.
    var sum = x[{{ width - 1 }}];
    shared_values[local] = sum;
    for (var reach = 1u; reach < team; reach *= 2u) {
      workgroupBarrier();
      if (member >= reach) {
        sum = combine(shared_values[local - reach], sum);
      }
      workgroupBarrier();
      shared_values[local] = sum;
    }
    workgroupBarrier();
    {% if not totals %}
    if (step < end) {
      let before = select(total, combine(total, shared_values[max(local, 1u) - 1u]), member > 0u);
      {{ store("step", "before", "x") }}
    }
    {% endif %}
    total = combine(total, shared_values[local - member + team - 1u]);
    workgroupBarrier();
  }
  {% else %}
  {% call(count) sweep("first", unroll) %}
      {% for i in range(count) %}
      let x{{ i }} = scanned(origin, step + {{ i }}u);
      {% if not totals %}
      {{ store("step + %du" % i, "total", "x%d" % i) }}
      {% endif %}
      total = combine(total, x{{ i }}[{{ width - 1 }}]);
      {% endfor %}
  {% endcall %}

  {% endif %}
  {% if totals %}
  if (has_work && member == 0u) {
    sink(sink_job(sink_start(), job), array<{{ accumulator.value }}, 1>(total));
  }
  {% endif %}
}

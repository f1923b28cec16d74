// Fused elementwise work, copies and assignments. A step is one element, or four neighbours where
// the memory allows.
//
// On hardware each invocation does one step. On a software adapter, where starting one and dividing
// are slow, a workgroup does a chunk of one row, and its invocations take turns at the steps.
//
//   steps                steps in a row
//   chunks, chunk_steps  how each row is split
//   jobs                 workgroups with work to do
{% from "fused.wgsl" import declarations, entry, fused, sweep %}

{{ declarations(parameters, bindings) }}
{{ fused(sink, bindings) }}
{{ entry(workgroup) }}
{% if loops %}
  if (group >= params.jobs) {
    return;
  }
  const team = {{ workgroup }}u;
  let origin = sink_row(sink_start(), group / params.chunks);
  let first = group % params.chunks * params.chunk_steps;
  let end = min(first + params.chunk_steps, params.steps);
  {% call(count) sweep("first + local", unroll) %}
      {% for i in range(count) %}
      sink(sink_item(origin, (step + {{ i }}u * team) * {{ sink.width }}u));
      {% endfor %}
  {% endcall %}

{% else %}
  let step = group * {{ workgroup }}u + local;
  if (step < params.steps) {
    sink(sink_item(sink_start(), step * {{ sink.width }}u));
  }
{% endif %}
}

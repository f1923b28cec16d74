// Fused elementwise work, copies and assignments. A step is one element, or four neighbours where
// the memory allows.
//
// On hardware each invocation does one step. On a software adapter, where starting one and dividing
// are slow, a job is a chunk of one row. A workgroup does `together` jobs, and its invocations take
// turns at the steps.
//
//   steps                steps in a row
//   chunks, chunk_steps  how each row is split
//   jobs                 chunks in all
{% from "fused.wgsl" import declarations, entry, fused %}

{{ declarations(parameters, bindings) }}
{{ fused(sink, bindings) }}
{{ entry(workgroup) }}
{% if loops %}
  {% for j in range(together) %}
  let job{{ j }} = group * {{ together }}u + {{ j }}u;
  let origin{{ j }} = sink_row(sink_start(), job{{ j }} / params.chunks);
  let first{{ j }} = job{{ j }} % params.chunks * params.chunk_steps;
  let count{{ j }} = select(0u, min(params.chunk_steps, params.steps - first{{ j }}), job{{ j }} < params.jobs);
  {% endfor %}
  for (var step = local; step < params.chunk_steps; step += {{ workgroup * unroll }}u) {
    {% for ahead in range(0, workgroup * unroll, workgroup) %}{% for j in range(together) %}
    if (step + {{ ahead }}u < count{{ j }}) {
      sink(sink_item(origin{{ j }}, (first{{ j }} + step + {{ ahead }}u) * {{ sink.width }}u));
    }
    {% endfor %}{% endfor %}
  }
{% else %}
  let step = group * {{ workgroup }}u + local;
  if (step < params.steps) {
    sink(sink_item(sink_start(), step * {{ sink.width }}u));
  }
{% endif %}
}

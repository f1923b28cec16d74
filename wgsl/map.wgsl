// Fused elementwise work, copies and assignments. A job is one element, or four neighbours where
// the memory allows. Each invocation does up to {{ run }} of them, taking turns with its neighbours.
//
//   jobs  the size of the problem
{% from "fused.wgsl" import declarations, entry, fused %}

{{ declarations(parameters, bindings) }}
{{ fused(sink, bindings) }}
{{ entry(workgroup) }}
  let first = group * {{ workgroup * run }}u;
  {% if run == 1 %}
  let job = first + local;
  if (job < params.jobs) {
  {% else %}
  for (var job = first + local; job < min(first + {{ workgroup * run }}u, params.jobs); job += {{ workgroup }}u) {
  {% endif %}
    sink(sink_element(sink_start(), job * {{ sink.width }}u));
  }
}

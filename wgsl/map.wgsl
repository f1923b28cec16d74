// Fused elementwise work, copies and assignments. Each invocation does one element, or four
// neighbours where the memory allows.
//
//   jobs  invocations with work to do
{% from "fused.wgsl" import declarations, entry, fused %}

{{ declarations(parameters, bindings) }}
{{ fused(sink, bindings) }}
{{ entry(workgroup) }}
  let job = group * {{ workgroup }}u + local;
  if (job < params.jobs) {
    sink(sink_element(sink_start(), job * {{ sink.width }}u));
  }
}

// For each value, the number of items of sorted buffer 0 that come before it. Each invocation does
// one binary search, and all take the same number of steps.
//
//   jobs    the number of values
//   length  the number of sorted items
{% from "fused.wgsl" import cursor, declarations, entry, fused %}
{% set type = bindings[0].type %}
{% set less = "({0} < {1})" if type.packs else "less_u64({0}, {1})" %}

{{ declarations(parameters, bindings) }}
{{ cursor(ordered, 1) }}
{{ fused(source, bindings) }}
{{ fused(sink, bindings) }}
{{ entry(workgroup) }}
  let job = group * {{ workgroup }}u + local;
  if (job >= params.jobs) {
    return;
  }
  let key = key_{{ type.name }}(source(source_element(source_start(), job))[0]);
  var count = 0u;
  for (var step = 1u << firstLeadingBit(params.length); step > 0u; step /= 2u) {
    let trial = min(count + step, params.length);
    let item = key_{{ type.name }}(load0(ordered_item(ordered_start(), trial - 1u)[0]));
    count = select(count, trial, {{ "!" ~ less.format("key", "item") if right else less.format("item", "key") }});
  }
  sink(sink_element(sink_start(), job), array<vec2<u32>, 1>(vec2(count, 0u)));
}

// Sorts blocks of {{ block }} items with a bitonic network in which every comparison points one way.
// On hardware a workgroup does it in workgroup memory, and takes several rows if they are short.
// On a software adapter one invocation does it in registers. The parameters are in sort.wgsl.
{% from "fused.wgsl" import declarations, entry, fused %}
{% from "sort.wgsl" import fetch, items %}

{{ declarations(parameters, bindings) }}
{{ fused(source, bindings) }}
{{ fused(sink, bindings) }}
{{ items(words, key, positions, descending, last, sink) }}
{{ fetch(words, key, positions, descending) }}
{% if cooperates %}
var<workgroup> items: array<Item, {{ block }}>;
{% endif %}

struct Pair {
  low: Item,
  high: Item,
}

fn in_order(a: Item, b: Item) -> Pair {
  let swap = precedes(b, a);
  return Pair(select(a, b, swap), select(b, a, swap));
}

{{ entry(workgroup) }}
{% if cooperates %}
  let first_job = group * ({{ block }}u / params.span);
  for (var i = local; i < {{ block }}u; i += {{ workgroup }}u) {
    let job = min(first_job + i / params.span, params.jobs - 1u);
    items[i] = fetch(job / params.spans, job % params.spans * params.span + i % params.span);
  }
  for (var size = 2u; size <= params.span; size *= 2u) {
    for (var reach = size / 2u; reach > 0u; reach /= 2u) {
      workgroupBarrier();
      for (var pair = local; pair < {{ block // 2 }}u; pair += {{ workgroup }}u) {
        let i = 2u * pair - (pair & (reach - 1u));
        let j = i ^ select(reach, size - 1u, 2u * reach == size);
        let ordered = in_order(items[i], items[j]);
        items[i] = ordered.low;
        items[j] = ordered.high;
      }
    }
  }
  workgroupBarrier();
  for (var i = local; i < {{ block }}u; i += {{ workgroup }}u) {
    let job = first_job + i / params.span;
    if (job < params.jobs) {
      finish(job / params.spans, job % params.spans * params.span + i % params.span, items[i]);
    }
  }
{% else %}
  let job = group * {{ workgroup }}u + local;
  if (job >= params.jobs) {
    return;
  }
  let row = job / params.spans;
  let first = job % params.spans * {{ block }}u;
  // Loops, so that the fused code on both sides is compiled once.
  var items: array<Item, {{ block }}>;
  for (var i = 0u; i < {{ block }}u; i++) {
    items[i] = fetch(row, first + i);
  }
  // Each comparison gets a name of its own: lavapipe takes seconds to compile so many array writes.
  {% set names = {} %}
  {% for level in range(1, block.bit_length()) %}{% for stage in range(level) | reverse %}
  {% set size, reach = 2 ** level, 2 ** stage %}
  {% for i in range(block) if (i // reach) is even %}
  {% set j = i + size - 1 - 2 * (i % size) if 2 * reach == size else i + reach %}
  {% set pair = "pair%d_%d_%d" % (size, reach, i) %}
  let {{ pair }} = in_order({{ names.get(i, "items[%d]" % i) }}, {{ names.get(j, "items[%d]" % j) }});
  {% set _ = names.update({i: pair ~ ".low", j: pair ~ ".high"}) %}
  {% endfor %}
  {% endfor %}{% endfor %}
  {% for i in range(block) %}
  items[{{ i }}] = {{ names[i] }};
  {% endfor %}
  for (var i = 0u; i < {{ block }}u; i++) {
    finish(row, first + i, items[i]);
  }
{% endif %}
}

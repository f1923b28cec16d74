// Merges pairs of sorted runs of buffer 0. A binary search finds where in the two runs any output
// position starts, so every span of the output is an independent job.
//
// On a software adapter one invocation walks a whole span. On hardware a workgroup copies what its
// span needs into workgroup memory, and each invocation searches again there for four items.
//
//   run  the length of the sorted runs; the other parameters are in sort.wgsl
{% from "fused.wgsl" import declarations, entry, fused %}
{% from "sort.wgsl" import items %}

{{ declarations(parameters, bindings) }}
{{ fused(sink, bindings) }}
{{ items(words, key, positions, descending, last, sink) }}
// What is left of two runs, as offsets.
struct Pair {
  a: u32,
  a_end: u32,
  b: u32,
  b_end: u32,
}

{% macro skip(name, read) %}
// The pair without its `count` smallest items.
fn {{ name }}(pair: Pair, count: u32) -> Pair {
  var low = count - min(count, pair.b_end - pair.b);
  var high = min(count, pair.a_end - pair.a);
  while (low < high) {
    let middle = (low + high) / 2u;
    let too_many = precedes({{ read }}(pair.b + count - 1u - middle), {{ read }}(pair.a + middle));
    low = select(middle + 1u, low, too_many);
    high = select(high, middle, too_many);
  }
  return Pair(pair.a + low, pair.a_end, pair.b + count - low, pair.b_end);
}
{% endmacro %}
{{ skip("skip", "load0") }}
{% if cooperates %}
var<workgroup> tile: array<Item, {{ span }}>;
var<workgroup> cuts: array<Pair, 2>;

fn tile_item(at: u32) -> Item {
  return tile[at];
}

{{ skip("skip_in_tile", "tile_item") }}
{% endif %}
// The item at an offset, or LAST at the end of its run.
fn head(at: u32, end: u32) -> Item {
  return select(LAST, {{ "tile_item" if cooperates else "load0" }}(min(at, max(end, 1u) - 1u)), at < end);
}

fn merge(start: Pair, row: u32, first: u32, count: u32) {
  var pair = start;
  var a = head(pair.a, pair.a_end);
  var b = head(pair.b, pair.b_end);
  for (var position = first; position < first + count; position += 4u) {
    {% for i in range(4) %}
    {
      let from_b = precedes(b, a);
      finish(row, position + {{ i }}u, select(a, b, from_b));
      pair.a += u32(!from_b);
      pair.b += u32(from_b);
      let next = head(select(pair.a, pair.b, from_b), select(pair.a_end, pair.b_end, from_b));
      a = select(next, a, from_b);
      b = select(b, next, from_b);
    }
    {% endfor %}
  }
}

{{ entry(workgroup) }}
  let job = {{ "group" if cooperates else "group * %du + local" % workgroup }};
  if (job >= params.jobs) {
    return;
  }
  let row = job / params.spans;
  let first = job % params.spans * params.span;
  let count = min(params.span, params.length - first);
  let done = first % (2u * params.run);
  let start = row * params.length + first - done;
  let row_end = (row + 1u) * params.length;
  let middle = min(start + params.run, row_end);
  let runs = Pair(start, middle, middle, min(middle + params.run, row_end));
{% if cooperates %}
  if (local < 2u) {
    cuts[local] = skip(runs, done + local * count);
  }
  workgroupBarrier();
  let from_a = cuts[1].a - cuts[0].a;
  for (var i = local; i < count; i += {{ workgroup }}u) {
    tile[i] = load0(select(cuts[0].b + i - from_a, cuts[0].a + i, i < from_a));
  }
  workgroupBarrier();
  for (var mine = 4u * local; mine < count; mine += {{ 4 * workgroup }}u) {
    merge(skip_in_tile(Pair(0u, from_a, from_a, count), mine), row, first + mine, 4u);
  }
{% else %}
  merge(skip(runs, done), row, first, count);
{% endif %}
}

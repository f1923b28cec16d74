{#
What the sorting kernels share. They sort items, which are unsigned numbers of one to three words:
a key that is in the order of its value and, if positions are wanted, the position below it. That
makes all items differ, so any way of sorting them is stable. LAST pads a block and ends a run.

A job is one span of one row.

  length       items in a row
  span, spans  items in a job, and jobs in a row
  jobs         jobs in all
#}

{% macro items(words, key, positions, descending, last, sink) %}
alias Item = {{ ["u32", "vec2<u32>", "vec4<u32>"][words - 1] }};
const LAST = Item(0xffffffffu);

fn precedes(a: Item, b: Item) -> bool {
  {% if words == 3 %}
  return less_u64(a.yz, b.yz) | (equal_64(a.yz, b.yz) & (a.x < b.x));
  {% else %}
  return {{ "a < b" if words == 1 else "less_u64(a, b)" }};
  {% endif %}
}

{% set flip = "~" if descending else "" %}
fn finish(row: u32, position: u32, item: Item) {
  if (position < params.length) {
    {% set value = "item" if not last else "vec2(item.x, 0u)" if positions else "from_key_%s(%sitem)" % (key, flip) %}
    sink(sink_item(sink_row(sink_start(), row), position), array<{{ sink.result.value }}, 1>({{ value }}));
  }
}
{% endmacro %}

{% macro fetch(words, key, positions, descending) %}
{% set flip = "~" if descending else "" %}
fn fetch(row: u32, position: u32) -> Item {
  if (position >= params.length) {
    return LAST;
  }
  let x = source(source_item(source_row(source_start(), row), position))[0];
  {% if positions %}
  return Item(position, {{ flip }}key_{{ key }}(x){{ ", 0u" if words == 3 }});
  {% else %}
  return {{ flip }}{{ "reversible_" if key == "f32" }}key_{{ key }}(x);
  {% endif %}
}
{% endmacro %}

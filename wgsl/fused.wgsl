{#
The parts that every kernel shares: its declarations, and its blocks of fused elementwise code.

A block's axes come in named groups, such as "row" and "item". A cursor holds one offset for each
buffer access, and is moved along one group at a time, so a kernel can do the dividing for a row
once, outside its loop. For a block called `sink`:

  sink_start()             the cursor at index 0
  sink_row(cursor, index)  the cursor moved along the group "row"
  sink(cursor, ...)        loads, computes, and then returns or stores `width` neighbours along
                           the group `along`. A block that ends a reduction, matmul or softmax
                           takes that result as its second argument.
#}

{% from "buffer.wgsl" import buffer %}

{% macro declarations(parameters, bindings) %}
struct Params {
  {% for name in parameters %}
  {{ name }}: u32,
  {% endfor %}
}

@group(0) @binding(0) var<uniform> params: Params;
{% for binding in bindings %}

{{ buffer(loop.index0, binding) -}}
{% endfor %}
{% endmacro %}

{# A dispatch dimension ends at 65,535, so `group` counts through two. It may pass the last job. #}
{% macro entry(workgroup) %}
@compute @workgroup_size({{ workgroup }})
fn main(
  @builtin(workgroup_id) group_id: vec3<u32>,
  @builtin(num_workgroups) group_count: vec3<u32>,
  @builtin(local_invocation_index) local: u32,
) {
  let group = group_id.y * group_count.x + group_id.x;
{%- endmacro %}

{# Which of the workgroup's teams an invocation is in, and its place there. Neighbouring
   invocations should read neighbouring memory: so either they are team mates, or, `across_rows`,
   they are in neighbouring teams. #}
{% macro team_position(workgroup, across_rows) %}
  let team = params.team;
  {% if across_rows %}
  let mate_distance = {{ workgroup }}u / team;
  let job = group * mate_distance + local % mate_distance;
  let member = local / mate_distance;
  {% else %}
  const mate_distance = 1u;
  let job = group * ({{ workgroup }}u / team) + local / team;
  let member = local % team;
  {% endif %}
{%- endmacro %}

{# Combines `value` over a team with combine(), and leaves the result in every member's `value`. #}
{% macro team_combine(value) %}
  shared_values[local] = {{ value }};
  workgroupBarrier();
  for (var reach = team / 2u; reach > 0u; reach /= 2u) {
    if (member < reach) {
      shared_values[local] = combine(shared_values[local], shared_values[local + reach * mate_distance]);
    }
    workgroupBarrier();
  }
  {{ value }} = shared_values[local - member * mate_distance];
{%- endmacro %}

{# Takes `step` from `first` to `end` in strides of `team`. The body is given a count, and does that
   many strides at once: it hides the wait for memory on hardware, and the loop's cost elsewhere. #}
{% macro sweep(first, unroll) %}
  {
    var step = {{ first }};
    {% if unroll > 1 %}
    for (; step + {{ unroll - 1 }}u * team < end; step += {{ unroll }}u * team) {
{{ caller(unroll) }}    }
    {% endif %}
    for (; step < end; step += team) {
{{ caller(1) }}    }
  }
{%- endmacro %}

{% macro cursor(block, count) %}
{% set name = block.name %}
{% set Cursor = "array<u32, %d>" % (count or 1) %}
fn {{ name }}_start() -> {{ Cursor }} {
  return {{ Cursor }}({% for i in range(count) %}params.{{ name }}_start{{ i }}{{ ", " if not loop.last }}{% endfor %});
}
{% for group, rank, moving in block.groups %}

fn {{ name }}_{{ group }}(origin: {{ Cursor }}, index: u32) -> {{ Cursor }} {
  var at = origin;
  var rest = index;
  {% for axis in range(rank) | reverse %}
  {% set prefix = "params.%s_%s%d" % (name, group, axis) %}
  {% if axis %}
  let i{{ axis }} = rest % {{ prefix }}_length;
  rest /= {{ prefix }}_length;
  {% endif %}
  {% for i in moving %}
  at[{{ i }}] += {{ "i%d" % axis if axis else "rest" }} * {{ prefix }}_step{{ i }};
  {% endfor %}
  {% endfor %}
  return at;
}
{% endfor %}
{% endmacro %}

{# The offset of access `i` for one of the neighbours. #}
{% macro offset(block, i, port, lane) -%}
at[{{ i }}]
{%- if lane and port.kind == "vector" %} + {{ lane }}u
{%- elif lane %}
{%- for group, rank, moving in block.groups if group == block.along and i in moving %} + {{ lane }}u * params.{{ block.name }}_{{ group }}{{ rank - 1 }}_step{{ i }}{% endfor %}
{%- endif %}
{%- endmacro %}

{% macro fused(block, bindings) %}
{% set name, lanes = block.name, range(block.width) %}
{% set count = block.loads | length + block.stores | length %}
{{ cursor(block, count) }}
struct {{ name | title }}Values {
  {% for _, type in block.values %}
  y{{ loop.index0 }}: {{ type.value }},
  {% endfor %}
}

fn {{ name }}_values(
  {% for port in block.loads %}
  x{{ loop.index0 }}: {{ "u32" if port.kind == "address" else bindings[port.binding].type.value }},
  {% endfor %}
  {% if block.result %}
  result: {{ block.result.value }},
  {% endif %}
) -> {{ name | title }}Values {
  {% for statement in block.statements %}
  {{ statement }}
  {% endfor %}
  return {{ name | title }}Values({{ block.values | map("first") | join(", ") }});
}

{% set Returned = "array<%s, %d>" % (block.values[0][1].value, block.width) %}
fn {{ name }}(at: array<u32, {{ count or 1 }}>
  {%- if block.result %}, result: array<{{ block.result.value }}, {{ block.width }}>{% endif -%}
) {{ "" if block.stores else "-> %s " % Returned }}{
  {% for port in block.loads %}
  {% if port.kind != "address" and (port.kind == "splat" or bindings[port.binding].packed) %}
  let loaded{{ loop.index0 }} = load{{ port.binding }}(at[{{ loop.index0 }}]);
  {% endif %}
  {% endfor %}
  {% for lane in lanes %}
  let lane{{ lane }} = {{ name }}_values(
    {% for port in block.loads %}
    {% if port.kind == "address" %}
    {{ offset(block, loop.index0, port, lane) }},
    {% elif bindings[port.binding].packed %}
    loaded{{ loop.index0 }}[{{ lane }}],
    {% elif port.kind == "splat" %}
    loaded{{ loop.index0 }},
    {% else %}
    load{{ port.binding }}({{ offset(block, loop.index0, port, lane) }}),
    {% endif %}
    {% endfor %}
    {% if block.result %}
    result[{{ lane }}],
    {% endif %}
  );
  {% endfor %}
  {% for port in block.stores %}
  {% set y, i, binding = loop.index0, loop.index0 + block.loads | length, bindings[port.binding] %}
  {% if binding.packed %}
  store{{ port.binding }}(at[{{ i }}], vec4({% for lane in lanes %}lane{{ lane }}.y{{ y }}{{ ", " if not loop.last }}{% endfor %}));
  {% else %}
  {% for lane in lanes %}
  store{{ port.binding }}({{ offset(block, i, port, lane) }}, lane{{ lane }}.y{{ y }});
  {% endfor %}
  {% endif %}
  {% else %}
  return {{ Returned }}({% for lane in lanes %}lane{{ lane }}.y0{{ ", " if not loop.last }}{% endfor %});
  {% endfor %}
}
{% endmacro %}

{% from "fused.wgsl" import declarations, entry, fused %}
{% from "fft_butterflies.wgsl" import Points, butterfly, rotation %}
{% set in_two_stages = stages | length == 2 %}
{% set height, width = stages[0], stages[1] if in_two_stages else 1 %}
{% set radix = height * width %}
// One pass of Stockham's FFT, which joins every {{ radix }} spectra of `done` points into one. Each
// pass leaves its spectra in order, so there is no reordering and no transposing.
//
// A job is one butterfly of {{ radix }} points, and neighbouring jobs use adjacent memory. One
// invocation does it in registers, or a team does it in two stages: as a table, first down the
// columns and then, through workgroup memory, along the rows.
//
//   jobs               the size of the problem
//   length, available  the points of a transform, and how many of them the source has
//   inner              the elements between one point and the next
//   radians            pi / (2 * done * radix)
//   swap_in, swap_out  exchange real and imaginary parts, which makes the transform its inverse
//   scale              a factor for the results

{{ declarations(parameters, bindings) }}
{{ fused(source, bindings) }}
{{ fused(sink, bindings) }}
{% for each in butterflies %}
{{ butterfly(*each) }}
{% endfor %}
{% if rotates %}
{{ rotation("rotate_points", height, thrifty=not cooperates) }}
{% endif %}

fn is_own_mirror_image(item: u32) -> bool {
  return (item == 0u) | (2u * item == params.length);
}

fn load(origin: array<u32, {{ source.loads | length or 1 }}>, item: u32) -> vec2<f32> {
  {% if mirrored %}
  let stored = min(item, params.length - item);
  {% else %}
  let stored = {{ "min(item, params.available - 1u)" if padded else "item" }};
  {% endif %}
  let value = source(source_item(origin, stored))[0];
  var z = {{ "value" if source.values[0][1].name == "c64" else "vec2<f32>(value, 0.0)" }};
  {% if mirrored %}
  z.y = select(select(-z.y, z.y, stored == item), 0.0, is_own_mirror_image(item));
  {% elif padded %}
  z = select(vec2<f32>(0.0), z, stored == item);
  {% endif %}
  return select(z, z.yx, params.swap_in != 0u);
}

fn store(origin: array<u32, {{ sink.loads | length + sink.stores | length }}>, item: u32, value: vec2<f32>) {
  var z = opaque_c64(select(value, value.yx, params.swap_out != 0u) * bitcast<f32>(params.scale));
  {% if halved %}
  if (2u * item > params.length) {
    return;
  }
  z.y = select(z.y, 0.0, is_own_mirror_image(item));
  {% endif %}
  sink(sink_item(origin, item), array<{{ sink.result.value }}, 1>({{ "z" if sink.result.name == "c64" else "z.x" }}));
}

// A job's transform, its first point there, and the frequency that it takes from each spectrum.
struct Place {
  row: u32,
  item: u32,
  frequency: u32,
}

fn place_of(job: u32) -> Place {
  let apart = params.length / {{ radix }}u;
  let line = job / params.inner;
  let item = line % apart;
  return Place(line / apart * params.inner + job % params.inner, item, item % params.done);
}

fn transformed_column(job: u32, column: u32) -> {{ Points(height) }} {
  let place = place_of(job);
  let origin = source_row(source_start(), place.row);
  let apart = params.length / {{ radix }}u;
  let first = place.item + column * apart;
  let points = {{ Points(height) }}(
    {% for i in range(height) %}
    load(origin, first + {{ i * width }}u * apart),
    {% endfor %}
  );
  {% if rotates %}
  let k = place.frequency;
  let n = params.done * {{ radix }}u;
  return dft{{ height }}(rotate_points(points, k * column, k * {{ width }}u, n, bitcast<f32>(params.radians)));
  {% else %}
  return dft{{ height }}(points);
  {% endif %}
}

// Stores a butterfly's outputs from `output` on, at even intervals.
fn store_outputs(job: u32, output: u32, points: {{ Points(stages[-1]) }}) {
  let place = place_of(job);
  let origin = sink_row(sink_start(), place.row);
  let first = (place.item - place.frequency) * {{ radix }}u + place.frequency + output * params.done;
  {% for i in range(stages[-1]) %}
  store(origin, first + {{ i * radix // stages[-1] }}u * params.done, points[{{ i }}]);
  {% endfor %}
}

{% if in_two_stages %}
{# The team and the member that an invocation is. Neighbours are in neighbouring teams, `across`,
   unless it is a butterfly's own points that are adjacent. #}
{% macro position(across) %}
    let team = local {{ "%% %du" % teams if across else "/ %du" % team }};
    let member = local {{ "/ %du" % teams if across else "%% %du" % team }};
    let job = group * {{ teams }}u + team;
{%- endmacro %}
{{ rotation("rotate_row", width, thrifty=false) }}
var<workgroup> tables: {{ Points(teams * radix) }};

// Each row is rotated, so that neighbouring rows and teams start in different memory banks.
fn cell(team: u32, row: u32, column: u32) -> u32 {
  return team * {{ radix }}u + row * {{ width }}u + (column + row + 2u * team) % {{ width }}u;
}

{{ entry(teams * team) }}
  {
{{ position(loads_across) }}
    if (job < params.jobs && member < {{ width }}u) {
      let column = transformed_column(job, member);
      {% for row in range(height) %}
      tables[cell(team, {{ row }}u, member)] = column[{{ row }}];
      {% endfor %}
    }
  }
  workgroupBarrier();
  {
{{ position(stores_across) }}
    if (job < params.jobs) {
      let row = {{ Points(width) }}(
        {% for column in range(width) %}
        tables[cell(team, member, {{ column }}u)],
        {% endfor %}
      );
      const radians = 1.5707963267948966 / {{ radix }}.0;
      store_outputs(job, member, dft{{ width }}(rotate_row(row, 0u, member, {{ radix }}u, radians)));
    }
  }
}
{% else %}
{{ entry(teams) }}
  let job = group * {{ teams }}u + local;
  if (job < params.jobs) {
    store_outputs(job, 0u, transformed_column(job, 0u));
  }
}
{% endif %}

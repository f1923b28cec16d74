{#
What the kernels of packed matrices share. Binding 0 is x, or the positions to look up. The matrix
is binding 1 if it is of floats, and bindings 1 and 2 if it is quantised, as graph/packing/planes.py
describes. A row of it is read in units of `unit` weights, and a unit in quads of four:

  unit_at(row, index)   loads a unit
  weights(unit, quad)   four of its weights. Past the end of the row they are 0.

  rows, columns         the size of the result
  depth, units          the weights and the units in a row of the matrix
  x_row_step, x_step    the strides of binding 0; w_... and extra_... are those of 1 and 2

A workgroup of a product does one tile of the result, over one span of the units. With several spans
the results are partial, and a reduction adds them.

  row_tiles, tiles      tiles down the result, and in all of it
  span, groups          units to a workgroup, and workgroups in all
#}

{% from "fused.wgsl" import declarations, fused %}

{# Four neighbours, from `k`, in the row of floats that begins at `start`. #}
{% macro float_loader(name, binding, packed, ragged) %}
fn {{ name }}_quad(start: u32, k: u32) -> vec4<f32> {
  {% if packed %}
  let quad = load{{ binding }}(start + {{ "min(k, params.depth - 4u)" if ragged else "k" }});
  {% else %}
  let at = start + min(k + vec4(0u, 1u, 2u, 3u), vec4(params.depth - 1u)) * params.{{ name }}_step;
  let quad = vec4({% for lane in "xyzw" %}load{{ binding }}(at.{{ lane }}){{ ", " if not loop.last }}{% endfor %});
  {% endif %}
  {% if ragged %}
  return select(vec4(0.0f), quad, k + vec4(0u, 1u, 2u, 3u) < vec4(params.depth));
  {% else %}
  return quad;
  {% endif %}
}
{% endmacro %}

{% macro float_decoder(packed, unit, ragged) %}
{{ float_loader("w", 1, packed, ragged) }}
struct Unit {
  start: u32,
  k: u32,
}

fn unit_at(row: u32, index: u32) -> Unit {
  return Unit(params.operands_start1 + row * params.w_row_step, index * {{ unit }}u);
}

fn weights(unit: Unit, quad: u32) -> vec4<f32> { return w_quad(unit.start, unit.k + 4u * quad); }
{% endmacro %}

{# Sets `scale` and `offset` from the headers that begin at the word `headers`. #}
{% macro factors(form) %}
  {% if form.header == "scale" %}
  let scale = vec2(decode_f16(half_at(headers, index)));
  {% elif form.header == "scale_minimum" %}
  let header = buffer2[headers + index];
  let scale = vec2(decode_f16(header & 0xffffu));
  let offset = vec2(decode_f16(header >> 16u));
  {% elif form.header == "six_bit_pairs" %}
  // The first four units have six bits of a byte. The rest have a nibble, and the spare two.
  let header = headers + index / 8u * 4u;
  let bytes = vec3(buffer2[header + 1u], buffer2[header + 2u], buffer2[header + 3u]) >> vec3(index % 4u * 8u);
  let late = ((bytes.zz >> vec2(0u, 4u)) & vec2(15u)) | ((bytes.xy >> vec2(2u)) & vec2(48u));
  let pair = vec2<f32>(select(bytes.xy & vec2(63u), late, index % 8u >= 4u));
  let halves = buffer2[header];
  let scale = vec2(decode_f16(halves & 0xffffu) * pair.x);
  let offset = vec2(-decode_f16(halves >> 16u) * pair.y);
  {% else %}
  let header = index / 8u * 9u;
  let pair = half_at(headers, header + index % 8u);
  let scale = decode_f16(half_at(headers, header + 8u)) * vec2(f32(decode_i8(pair)), f32(decode_i8(pair >> 8u)));
  {% endif %}
  {% if form.zero %}
  let offset = -{{ form.zero }}.0f * scale;
  {% endif %}
{% endmacro %}

{% macro quantised_decoder(form, high_bits) %}
// Each half has 16 levels, a byte each, and its weights are `scale * level + offset`.
struct Unit {
  first: vec4<u32>,
  second: vec4<u32>,
  scale: vec2<f32>,
  offset: vec2<f32>,
}

fn half_at(start: u32, index: u32) -> u32 {
  return (buffer2[start + index / 2u] >> (index % 2u * 16u)) & 0xffffu;
}

fn unit_at(row: u32, index: u32) -> Unit {
  let start = (params.operands_start1 + row * params.w_row_step) / 4u;
  let extra = params.operands_start2 + row * params.extra_row_step;
  {% if form.bits == 8 %}
  let first = buffer1[start + 2u * index];
  let second = buffer1[start + 2u * index + 1u];
  {% else %}
  let nibbles = buffer1[start + index];
  var first = nibbles & vec4(0x0f0f0f0fu);
  var second = (nibbles >> vec4(4u)) & vec4(0x0f0f0f0fu);
  {% endif %}
  {% for bit in range(high_bits) %}
  let high{{ bit }} = vec4(buffer2[extra + {{ high_bits }}u * index + {{ bit }}u]);
  first |= ((high{{ bit }} >> vec4(0u, 1u, 2u, 3u)) & vec4(0x01010101u)) << vec4({{ 4 + bit }}u);
  second |= ((high{{ bit }} >> vec4(4u, 5u, 6u, 7u)) & vec4(0x01010101u)) << vec4({{ 4 + bit }}u);
  {% endfor %}
  let headers = extra + {{ high_bits }}u * params.units;
{{ factors(form) }}  return Unit(first, second, scale, offset);
}

// A word's four bytes, times 1 / PLACES: masking them where they lie saves shifting each.
const PLACES = vec4(1.0f, 0x1p-8f, 0x1p-16f, 1.0f);
fn levels_in_place(word: u32) -> vec4<f32> {
  return vec4<f32>(bitcast<vec4<i32>>(vec4(word & 0xffu, word & 0xff00u, word & 0xff0000u, word >> 24u)));
}

fn weights(unit: Unit, quad: u32) -> vec4<f32> {
  let late = quad >= 4u;
  let words = select(unit.first, unit.second, late);
  let pair = select(words.xy, words.zw, (quad & 2u) != 0u);
  let levels = levels_in_place(select(pair.x, pair.y, (quad & 1u) != 0u));
  let scale = select(unit.scale.x, unit.scale.y, late);
  return fma(levels, scale * PLACES, vec4(select(unit.offset.x, unit.offset.y, late)));
}
{% endmacro %}

{% macro shared(parameters, bindings, sink, form, high_bits, unit, ragged) %}
{{ declarations(parameters, bindings) }}
{{ fused(sink, bindings) }}
{{ quantised_decoder(form, high_bits) if form else float_decoder(bindings[1].packed, unit, ragged) }}
// Stores four neighbouring results of one row, as far as they are inside the matrix.
fn store(split: u32, row: u32, column: u32, sums: vec4<f32>) {
  if (row < params.rows && column < params.columns) {
    let at = sink_row(sink_start(), split * params.rows + row);
    {% if sink.width == 4 %}
    sink(sink_column(at, column), array<f32, 4>(opaque(sums.x), opaque(sums.y), opaque(sums.z), opaque(sums.w)));
    {% else %}
    for (var i = 0u; i < min(4u, params.columns - column); i++) {
      sink(sink_column(at, column + i), array<f32, 1>(opaque(sums[i])));
    }
    {% endif %}
  }
}
{% endmacro %}

{# Past the edge, rows of x and of the matrix repeat. Their products are never stored. #}
{% macro product_helpers(bindings, ragged) %}
{{ float_loader("x", 0, bindings[0].packed, ragged) }}
fn x_start(row: u32) -> u32 {
  return params.operands_start0 + min(row, params.rows - 1u) * params.x_row_step;
}

fn unit_for(column: u32, index: u32) -> Unit { return unit_at(min(column, params.columns - 1u), index); }
{% endmacro %}

{# Neighbouring workgroups take the same weights, which are then still in the cache. #}
{% macro locate_tile(rows, columns) %}
  if (group >= params.groups) {
    return;
  }
  let first_row = group % params.row_tiles * {{ rows }}u;
  let first_column = group % params.tiles / params.row_tiles * {{ columns }};
  let split = group / params.tiles;
  let first_unit = split * params.span;
  let end_unit = min(first_unit + params.span, params.units);
{%- endmacro %}

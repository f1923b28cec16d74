{#
What the convolution kernels share. A window slides over the images of buffer 0, the source. Buffer 1
holds the factors that its elements are multiplied by. Padding is never stored: a coordinate before
the start wraps around, so one unsigned comparison tests both edges.

                    source       factors      summed over
  convolution       images       filters      input channels and taps
  input gradient    responses    filters      input channels and taps
  weight gradient   images       responses    samples and pixels

"Input" channels are the source's and "output" channels the other kind. The input gradient slides
backwards. With a stride, it is one dense convolution for each phase: the pixels whose coordinates
leave the same remainders, and which therefore meet the same taps.

`down` and `across` are the two axes, as `Walk` in compiler/kernels/conv.py describes them. A deep
sum is divided into spans. The results are then partial, and a reduction adds them.

  samples, groups                     the size of the problem
  inputs, outputs                     channels in one group
  {down,across}_source, _target       the size of a source image, and of the one that it slides to
  {down,across}_pixels, _phases       target pixels in one phase, and the number of phases
  {down,across}_padding
  source_*_step, factor_*_step        the operands' strides
  output_tiles, tiles, jobs           workgroups along the output channels, the other side, and in all
  span                                steps of the sum to a workgroup
#}

{% macro word(value) %}{{ value % 2 ** 32 }}u{% endmacro %}

{% macro phase_of(name, walk) %}
fn {{ name }}_phase(remainder: u32) -> Phase {
  {% if not walk.backwards %}
  return Phase(0u, 0u - params.{{ name }}_padding, 0u, {{ walk.taps }}u);
  {% elif walk.spacing == 1 %}
  return Phase(0u, params.{{ name }}_padding, 0u, {{ walk.taps }}u);
  {% else %}
  {% set common = walk.spacing // walk.period %}
  // Solves tap * dilation = position, modulo the stride.
  let position = remainder + params.{{ name }}_padding;
  let tap = position / {{ common }}u % {{ walk.period }}u * {{ walk.inverse }}u % {{ walk.period }}u;
  let taps = select(0u, ({{ walk.taps + walk.period - 1 }}u - tap) / {{ walk.period }}u, position % {{ common }}u == 0u);
  let origin = i32(position - tap * {{ -walk.tap_step * common }}u) / {{ walk.spacing }};
  return Phase(remainder, u32(origin), tap, taps);
  {% endif %}
}
{% endmacro %}

{% macro helpers(down, across) %}
// For pixel 0: its coordinate, and that of the source under its first tap. Then the taps it meets.
struct Phase {
  first_pixel: u32,
  origin: u32,
  first_tap: u32,
  taps: u32,
}

{{ phase_of("down", down) }}
{{ phase_of("across", across) }}
fn digits(index: u32, middle: u32, last: u32) -> vec3<u32> {
  return vec3(index / last / middle, index / last % middle, index % last);
}

fn source_image(sample: u32, channel: u32) -> u32 {
  return params.operands_start0 + sample * params.source_sample_step + channel * params.source_channel_step;
}

fn source_element(image: u32, row: u32, column: u32) -> f32 {
  let inside = (row < params.down_source) & (column < params.across_source);
  let at = image + row * params.source_row_step + column * params.source_column_step;
  return select(0.0, buffer0[select(0u, at, inside)], inside);
}

// Past the last channel this repeats it, for products that are never stored.
fn factors_of(channel_group: u32, output: u32) -> u32 {
  let within = min(output, params.outputs - 1u) * params.factor_output_step;
  return params.operands_start1 + channel_group * params.factor_group_step + within;
}

// `slice` is an input channel of a filter, or a sample of the responses.
fn factor_offset(slice: u32, row: u32, column: u32) -> u32 {
  return slice * params.factor_slice_step + row * params.factor_row_step + column * params.factor_column_step;
}
{% endmacro %}

{% macro locate_job(outputs, down, across) %}
  if (group >= params.jobs) {
    return;
  }
  let first_output = group % params.output_tiles * {{ outputs }}u;
  var rest = group / params.output_tiles;
  let tile = rest % params.tiles;
  rest /= params.tiles;
  let channel_group = rest % params.groups;
  rest /= params.groups;
  {% for name, walk in (("across", across), ("down", down)) %}
  {% if walk.spacing == 1 %}
  let {{ name }} = {{ name }}_phase(0u);
  {% else %}
  let {{ name }} = {{ name }}_phase(rest % params.{{ name }}_phases);
  rest /= params.{{ name }}_phases;
  {% endif %}
  {% endfor %}
  let split = rest;
{%- endmacro %}

{# `run` neighbouring pixels, under `taps` neighbouring taps, share many of their elements.
   `load_run` loads each once, and `under` names the one that a pixel has under a tap. #}
{% macro under(name, across, pixel, tap) %}{{ name }}_{{ word(pixel * across.pixel_step + tap * across.tap_step)[:-1] }}{% endmacro %}

{% macro load_run(name, across, run, taps, image, row, column) %}
{% for offset in across.offsets(run, taps) %}
    let {{ name }}_{{ word(offset)[:-1] }} = source_element({{ image }}, {{ row }}, {{ column }} + {{ word(offset) }});
{% endfor %}
{%- endmacro %}

{# Adds `step` to a position of three `digits`. That is far cheaper than dividing at every step. #}
{% macro advance(position, step, middle, last) %}
    {{ position }} += {{ step }};
    let carry = u32({{ position }}.z >= {{ last }});
    {{ position }} += vec3(0u, carry, 0u - carry * {{ last }});
    let second_carry = u32({{ position }}.y >= {{ middle }});
    {{ position }} += vec3(second_carry, 0u - second_carry * {{ middle }}, 0u);
{%- endmacro %}

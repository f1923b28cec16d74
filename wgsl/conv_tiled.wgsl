// A convolution or either gradient for hardware, as a matrix product whose second operand is
// gathered from the source on the way into workgroup memory. Its rows are output channels. Of the
// pixels (sample, row, column) and the taps (input channel, row, column), one are its columns and
// the other its depth.
//
// A workgroup computes {{ outputs }}x64, 16 deep at a time, and fetches one step ahead, so that the wait for
// memory overlaps the arithmetic. An invocation has four rows, and four columns that are 16 apart:
// neighbours then load and store neighbouring pixels. The parameters are described in conv.wgsl.
{% from "fused.wgsl" import declarations, entry, fused %}
{% from "conv.wgsl" import helpers, locate_job, word %}
{% set height, fetches = outputs // 4, range(64 // outputs) %}
{% set pixels = "digits(%s, params.down_pixels, params.across_pixels)" %}
{% set taps = "digits(%s, max(down.taps, 1u), max(across.taps, 1u))" %}
{% set locate_column, locate_depth = (taps, pixels) if sums_pixels else (pixels, taps) %}

{{ declarations(parameters, bindings) }}
{{ fused(sink, bindings) }}
{{ helpers(down, across) }}
// Each is [depth][four rows or columns]. The spare column keeps writes out of each other's banks.
var<workgroup> factors: array<vec4<f32>, {{ 16 * (height + 1) }}>;
var<workgroup> elements: array<vec4<f32>, {{ 16 * 17 }}>;

// Zero past the last sample or input channel, and so past the depth.
fn element(channel_group: u32, down: Phase, across: Phase, pixel: vec3<u32>, tap: vec3<u32>) -> f32 {
  let exists = (pixel.x < params.samples) & (tap.x < params.inputs);
  let row = down.origin + pixel.y * {{ down.pixel_step }}u + tap.y * {{ word(down.tap_step) }};
  let column = across.origin + pixel.z * {{ across.pixel_step }}u + tap.z * {{ word(across.tap_step) }};
  let image = source_image(pixel.x, channel_group * params.inputs + tap.x);
  return source_element(image, select(params.down_source, row, exists), column);
}

{{ entry(4 * outputs) }}
{{ locate_job(outputs, down, across) }}
  let x = local % 16u;
  let y = local / 16u;
  let depth = {{ "params.samples * params.down_pixels * params.across_pixels" if sums_pixels else "params.inputs * down.taps * across.taps" }};
  let first = split * params.span;
  let end = min(first + params.span, depth);
  {% for i in range(4) %}
  let factors{{ i }} = factors_of(channel_group, first_output + 4u * y + {{ i }}u);
  var sum{{ i }} = vec4(0.0f);
  {% endfor %}

  // Where in the tile this invocation's fetches go. Neighbours follow the pixels.
  {% for f in fetches %}
  let fetch_k{{ f }} = {{ "x" if sums_pixels else "y + %du" % (f * height) }};
  let fetch_x{{ f }} = {{ "y + %du" % (f * height) if sums_pixels else "x" }};
  {% for i in range(4) %}
  let column{{ f }}_{{ i }} = {{ locate_column % ("tile * 64u + fetch_x%d + %du" % (f, 16 * i)) }};
  {% endfor %}
  var fetched{{ f }} = vec4(0.0f);
  {% endfor %}
  var fetched_factors = vec4(0.0f);

  for (var k = first; k < end + 16u; k += 16u) {
    if (k < end) {
      let at = {{ locate_depth % "min(k + x, depth - 1u)" }};
      {% if sums_pixels %}
      let offset = factor_offset(at.x, at.y, at.z);
      {% else %}
      let offset = factor_offset(at.x, down.first_tap + at.y * {{ down.period }}u, across.first_tap + at.z * {{ across.period }}u);
      {% endif %}
      let loaded = vec4({% for i in range(4) %}buffer1[factors{{ i }} + offset]{{ ", " if not loop.last }}{% endfor %});
      fetched_factors = select(vec4(0.0), loaded, k + x < depth);
      {% for f in fetches %}
      let depth{{ f }} = {{ locate_depth % ("k + fetch_k%d" % f) }};
      fetched{{ f }} = vec4(
        {% for i in range(4) %}
        element(channel_group, down, across, {{ ("depth{0}, column{0}_{1}" if sums_pixels else "column{0}_{1}, depth{0}").format(f, i) }}),
        {% endfor %}
      );
      {% endfor %}
    }
    if (k > first) {
      {% for q in range(16) %}
      let a{{ q }} = factors[{{ q * (height + 1) }}u + y];
      let b{{ q }} = elements[{{ q * 17 }}u + x];
      {% for i in range(4) %}
      sum{{ i }} = fma(vec4(a{{ q }}[{{ i }}]), b{{ q }}, sum{{ i }});
      {% endfor %}
      {% endfor %}
    }
    workgroupBarrier();
    factors[x * {{ height + 1 }}u + y] = fetched_factors;
    {% for f in fetches %}
    elements[fetch_k{{ f }} * 17u + fetch_x{{ f }}] = fetched{{ f }};
    {% endfor %}
    workgroupBarrier();
  }

  let output = first_output + 4u * y;
  for (var c = 0u; c < 4u; c++) {
    let at = {{ locate_column % "tile * 64u + x + 16u * c" }};
    {% if sums_pixels %}
    let inside = at.x < params.inputs;
    let place = sink_column(sink_row(sink_channel(sink_start(), at.x), at.y), at.z);
    let channel = (split * params.groups + channel_group) * params.outputs + output;
    {% else %}
    let row = down.first_pixel + at.y * {{ down.spacing }}u;
    let column = across.first_pixel + at.z * {{ across.spacing }}u;
    let inside = at.x < params.samples && row < params.down_target && column < params.across_target;
    let place = sink_column(sink_row(sink_outer(sink_start(), split * params.samples + at.x), row), column);
    let channel = channel_group * params.outputs + output;
    {% endif %}
    {% for i in range(4) %}
    if (inside && output + {{ i }}u < params.outputs) {
      sink(sink_{{ "outer" if sums_pixels else "channel" }}(place, channel + {{ i }}u), array<f32, 1>(opaque(sum{{ i }}[c])));
    }
    {% endfor %}
  }
}

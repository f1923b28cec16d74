// A convolution or its input gradient, all in registers. An invocation computes {{ outputs }} channels of {{ run }}
// neighbouring pixels, and a step takes {{ taps }} neighbouring taps, which share most of their loads.
// The whole workgroup has the same channels, so that a filter's element is loaded once for all.
// The parameters are described in conv.wgsl, but for:
//
//   runs  runs of pixels in a row
{% from "fused.wgsl" import declarations, entry, fused %}
{% from "conv.wgsl" import advance, helpers, load_run, locate_job, under, word %}

{{ declarations(parameters, bindings) }}
{{ fused(sink, bindings) }}
{{ helpers(down, across) }}
{{ entry(workgroup) }}
{{ locate_job(outputs, down, across) }}
  // The sample, the row, and the run in it.
  let place = digits(tile * {{ workgroup }}u + local, params.down_pixels, params.runs);
  let sample = min(place.x, params.samples - 1u);
  let top = down.origin + place.y * {{ down.pixel_step }}u;
  let left = across.origin + place.z * {{ word(run * across.pixel_step) }};
  {% for o in range(outputs) %}
  let filter{{ o }} = factors_of(channel_group, first_output + {{ o }}u);
  {% for p in range(run) %}
  var sum{{ o }}_{{ p }} = 0.0f;
  {% endfor %}
  {% endfor %}

  let pieces = across.taps / {{ taps }}u;
  let first = split * params.span;
  let end = min(first + params.span, params.inputs * down.taps * pieces);
  // The input channel, the row of taps, and the piece of it.
  var at = digits(first, max(down.taps, 1u), max(pieces, 1u));
  for (var step = first; step < end; step++) {
    let image = source_image(sample, channel_group * params.inputs + at.x);
    let tap = {{ "0u" if taps == across.taps else "at.z * %du" % taps }};
    let row = top + at.y * {{ word(down.tap_step) }};
    let column = left + tap * {{ word(across.tap_step) }};
{{ load_run("x", across, run, taps, "image", "row", "column") }}
    {% for t in range(taps) %}
    let offset{{ t }} = factor_offset(at.x, down.first_tap + at.y * {{ down.period }}u, across.first_tap + (tap + {{ t }}u) * {{ across.period }}u);
    {% endfor %}
    {% for o in range(outputs) %}{% for t in range(taps) %}
    let w{{ o }}_{{ t }} = buffer1[filter{{ o }} + offset{{ t }}];
    {% for p in range(run) %}
    sum{{ o }}_{{ p }} = fma(w{{ o }}_{{ t }}, {{ under("x", across, p, t) }}, sum{{ o }}_{{ p }});
    {% endfor %}
    {% endfor %}{% endfor %}
{{ advance("at", "vec3(0u, 0u, 1u)", "down.taps", "pieces") }}
  }

  let row = down.first_pixel + place.y * {{ down.spacing }}u;
  let column = across.first_pixel + place.z * {{ run * across.spacing }}u;
  if (place.x >= params.samples || row >= params.down_target) {
    return;
  }
  // A loop, so that the fused ending is not compiled for every channel.
  var sums = array<f32, {{ outputs * run }}>(
    {% for o in range(outputs) %}
    {% for p in range(run) %}sum{{ o }}_{{ p }}, {% endfor %}

    {% endfor %}
  );
  let pixels = sink_row(sink_outer(sink_start(), split * params.samples + sample), row);
  for (var o = 0u; o < min({{ outputs }}u, params.outputs - first_output); o++) {
    let line = sink_channel(pixels, channel_group * params.outputs + first_output + o);
    {% for p in range(run) %}
    if (column + {{ p * across.spacing }}u < params.across_target) {
      sink(sink_column(line, column + {{ p * across.spacing }}u), array<f32, 1>(opaque(sums[o * {{ run }}u + {{ p }}u])));
    }
    {% endfor %}
  }
}

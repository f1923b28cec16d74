// The weight gradient of a convolution, all in registers. A piece is {{ taps }} neighbouring taps of one
// input channel. An invocation computes {{ pieces }} pieces for {{ outputs }} output channels, and a step takes {{ run }}
// neighbouring pixels, which share most of their loads.
//
{% if shares_pixels %}
// The invocations of a workgroup divide the pieces, so that a response is loaded once for all.
{% else %}
// The invocations of a workgroup take turns at the steps, and each leaves a partial result.
{% endif %}
// The parameters are described in conv.wgsl, but for:
//
//   runs  runs of pixels in a row, which they fill exactly
{% from "fused.wgsl" import declarations, entry, fused %}
{% from "conv.wgsl" import advance, helpers, load_run, locate_job, under, word %}
{% set team = 1 if shares_pixels else workgroup %}

{{ declarations(parameters, bindings) }}
{{ fused(sink, bindings) }}
{{ helpers(down, across) }}
// The input channel, the row of taps, and the first tap in it.
fn locate_piece(tile: u32, local: u32, index: u32) -> vec3<u32> {
  let piece = {{ "(tile * %du + index) * %du + local" % (pieces, workgroup) if shares_pixels else "tile * %du + index" % pieces }};
  return digits(piece, {{ down.taps }}u, {{ across.taps // taps }}u) * vec3(1u, 1u, {{ taps }}u);
}

{{ entry(workgroup) }}
{{ locate_job(outputs, down, across) }}
  {% for i in range(pieces) %}
  let piece{{ i }} = locate_piece(tile, local, {{ i }}u);
  let input{{ i }} = channel_group * params.inputs + min(piece{{ i }}.x, params.inputs - 1u);
  let top{{ i }} = down.origin + piece{{ i }}.y * {{ down.tap_step }}u;
  let left{{ i }} = across.origin + piece{{ i }}.z * {{ across.tap_step }}u;
  {% endfor %}
  {% for o in range(outputs) %}
  let responses{{ o }} = factors_of(channel_group, first_output + {{ o }}u);
  {% for i in range(pieces) %}{% for t in range(taps) %}
  var sum{{ o }}_{{ i }}_{{ t }} = 0.0f;
  {% endfor %}{% endfor %}
  {% endfor %}

  let member = {{ "0u" if shares_pixels else "local" }};
  let first = split * params.span;
  let end = min(first + params.span, params.samples * params.down_pixels * params.runs);
  // The sample, the row, and the run in it.
  var at = digits(first + member, params.down_pixels, params.runs);
  let stride = digits({{ team }}u, params.down_pixels, params.runs);
  for (var step = first + member; step < end; step += {{ team }}u) {
    {% for i in range(pieces) %}
    let image{{ i }} = source_image(at.x, input{{ i }});
    let row{{ i }} = top{{ i }} + at.y * {{ down.pixel_step }}u;
    let column{{ i }} = left{{ i }} + at.z * {{ run * across.pixel_step }}u;
{{ load_run("x%d" % i, across, run, taps, "image%d" % i, "row%d" % i, "column%d" % i) }}
    {% endfor %}
    {% for p in range(run) %}
    let offset{{ p }} = factor_offset(at.x, at.y, at.z * {{ run }}u + {{ p }}u);
    {% endfor %}
    {% for o in range(outputs) %}{% for p in range(run) %}
    let g{{ o }}_{{ p }} = buffer1[responses{{ o }} + offset{{ p }}];
    {% for i in range(pieces) %}{% for t in range(taps) %}
    sum{{ o }}_{{ i }}_{{ t }} = fma(g{{ o }}_{{ p }}, {{ under("x%d" % i, across, p, t) }}, sum{{ o }}_{{ i }}_{{ t }});
    {% endfor %}{% endfor %}
    {% endfor %}{% endfor %}
{{ advance("at", "stride", "params.down_pixels", "params.runs") }}
  }

  // Loops, so that the fused ending is compiled only for one piece.
  var sums = array<f32, {{ pieces * outputs * taps }}>(
    {% for i in range(pieces) %}{% for o in range(outputs) %}
    {% for t in range(taps) %}sum{{ o }}_{{ i }}_{{ t }}, {% endfor %}

    {% endfor %}{% endfor %}
  );
  let first_filter = ((split * {{ team }}u + member) * params.groups + channel_group) * params.outputs + first_output;
  for (var i = 0u; i < {{ pieces }}u; i++) {
    let piece = locate_piece(tile, local, i);
    let row = sink_row(sink_channel(sink_start(), piece.x), piece.y);
    for (var o = 0u; o < min({{ outputs }}u, params.outputs - first_output); o++) {
      let line = sink_outer(row, first_filter + o);
      if (piece.x < params.inputs) {
        {% for t in range(taps) %}
        sink(sink_column(line, piece.z + {{ t }}u), array<f32, 1>(opaque(sums[(i * {{ outputs }}u + o) * {{ taps }}u + {{ t }}u])));
        {% endfor %}
      }
    }
  }
}

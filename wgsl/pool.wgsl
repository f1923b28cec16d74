// The {{ reduction }} of each {{ down.taps }}x{{ across.taps }} window. A tap over the padding loads the nearest element, which changes
// no maximum and is left out of a sum. The parameters are described in pooling.wgsl, but for:
//
//   identity  the value that combining ignores
{% from "fused.wgsl" import declarations, entry, fused %}
{% from "pooling.wgsl" import for_each, locate_job %}

{{ declarations(parameters, bindings) }}
{{ fused(source, bindings) }}
{{ fused(winners, bindings) if has_winners }}
{{ fused(sink, bindings) }}
fn nearest(coordinate: u32, length: u32) -> u32 {
  return min(u32(max(i32(coordinate), 0)), length - 1u);
}

{{ entry(workgroup) }}
{{ locate_job(workgroup) }}
  let top = row * {{ down.stride }}u - params.down_padding;
  let left = column * {{ across.stride }}u - params.across_padding;
  for (var channel = first_channel; channel < end_channel; channel++) {
    let image = source_channel(sources, channel);
    {% if has_winners %}
    let winner = winners(winners_column(winners_row(winners_channel(winners_outer(winners_start(), sample), channel), row), column))[0].x;
    {% endif %}
    var total = {{ accumulator.unpack.format("params.identity", "params.identity_high") }};
    {% call(i, j) for_each(down.taps, across.taps, unrolled) %}
      let y = nearest(top + {{ i }}, params.down_length);
      let x = nearest(left + {{ j }}, params.across_length);
      let position = y * params.across_length + x;
      let value = source(source_column(source_row(image, y), x))[0];
      {% if reduction == "sum" %}
      let inside = (y == top + {{ i }}) & (x == left + {{ j }});
      total += select(0.0, value, inside{{ " & (position == winner)" if has_winners }});
      {% elif reduction == "max" %}
      total = {{ maximum }};
      {% else %}
      total = better(total, ranked_{{ source.values[0][1].name }}(value, position, false));
      {% endif %}
    {% endcall %}

    {% set value = "opaque(total)" if reduction == "sum" else "total" if sink.result == accumulator else "ranked_position(total)" %}
    sink(sink_column(sink_row(sink_channel(sinks, channel), row), column), array<{{ sink.result.value }}, 1>({{ value }}));
  }
}

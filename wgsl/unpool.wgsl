// The transpose of pooling. Each element gathers from the windows that cover it, so no atomics are
// needed. A place is a cell of {{ cell[0] }}x{{ cell[1] }} elements, within one stride, which share the loads of those
// {{ windows[0] }}x{{ windows[1] }} windows. Cells are counted from the start of the padding, less those wholly inside it.
// The parameters are described in pooling.wgsl.
{% from "fused.wgsl" import declarations, entry, fused %}
{% from "pooling.wgsl" import for_each, locate_job %}

{{ declarations(parameters, bindings) }}
{{ fused(source, bindings) }}
{{ fused(winners, bindings) if has_winners }}
{{ fused(sink, bindings) }}
{{ entry(workgroup) }}
{{ locate_job(workgroup) }}
  let padded_top = (row + params.down_padding / {{ cell[0] }}u) * {{ cell[0] }}u;
  let padded_left = (column + params.across_padding / {{ cell[1] }}u) * {{ cell[1] }}u;
  let top = padded_top - params.down_padding;
  let left = padded_left - params.across_padding;
  let last_y = min(padded_top / {{ down.stride }}u, params.down_stops - 1u);
  let last_x = min(padded_left / {{ across.stride }}u, params.across_stops - 1u);
  for (var channel = first_channel; channel < end_channel; channel++) {
    let pooled = source_channel(sources, channel);
    {% for r in range(cell[0]) %}{% for c in range(cell[1]) %}
    var total{{ r }}_{{ c }} = 0.0f;
    {% endfor %}{% endfor %}
    {% call(i, j) for_each(windows[0], windows[1], unrolled) %}
      let y = last_y - min({{ i }}, last_y);
      let x = last_x - min({{ j }}, last_x);
      let value = select(0.0, source(source_column(source_row(pooled, y), x))[0], ({{ i }} <= last_y) & ({{ j }} <= last_x));
      {% if has_winners %}
      let winner = winners(winners_column(winners_row(winners_channel(winners_outer(winners_start(), sample), channel), y), x))[0].x;
      {% endif %}
      {% for r in range(cell[0]) %}{% for c in range(cell[1]) %}
      {% if has_winners %}
      let takes{{ r }}_{{ c }} = winner == (top + {{ r }}u) * params.across_length + left + {{ c }}u;
      {% else %}
      let takes{{ r }}_{{ c }} = (padded_top + {{ r }}u < y * {{ down.stride }}u + {{ down.taps }}u) & (padded_left + {{ c }}u < x * {{ across.stride }}u + {{ across.taps }}u);
      {% endif %}
      total{{ r }}_{{ c }} += select(0.0, value, takes{{ r }}_{{ c }});
      {% endfor %}{% endfor %}
    {% endcall %}

    let image = sink_channel(sinks, channel);
    {% for r in range(cell[0]) %}{% for c in range(cell[1]) %}
    if ((top + {{ r }}u < params.down_length) & (left + {{ c }}u < params.across_length)) {
      sink(sink_column(sink_row(image, top + {{ r }}u), left + {{ c }}u), array<f32, 1>(opaque(total{{ r }}_{{ c }})));
    }
    {% endfor %}{% endfor %}
  }
}

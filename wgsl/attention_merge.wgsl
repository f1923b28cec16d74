// Joins the results that attention left for each split of the keys. A split's row holds its average,
// and in a last vector its peak and its total. An invocation takes four columns of one row.
//
//   rows, columns  of the result. With `statistics`, its two columns are the peak and the total.
//   quads          vectors in a row of the result
//   line           elements in a split's row
{% from "fused.wgsl" import declarations, entry, fused %}

{{ declarations(parameters, bindings) }}
{{ fused(sink, bindings) }}
{{ entry(workgroup) }}
  let job = group * {{ workgroup }}u + local;
  let row = job / params.quads;
  let column = job % params.quads * 4u;
  if (row >= params.rows) {
    return;
  }
  var rank = LOWEST_SCORE_RANK;
  var total = 0.0f;
  var sum = vec4(0.0f);
  for (var split = 0u; split < params.splits; split++) {
    let at = (split * params.rows + row) * params.line;
    let part = load0(at + params.line - 4u);
    let old_peak = score_with_rank(rank);
    rank = max(rank, rank_of_score(part.x));
    let kept = below_peak(old_peak, score_with_rank(rank));
    let weight = part.y * below_peak(part.x, score_with_rank(rank));
    total = total * kept + weight;
    sum = sum * kept + weight * load0(at + column);
  }

  let peak = score_with_rank(rank);
  total = nan_if(!is_finite(peak), total);
  let values = {{ "vec4(peak, total, 0.0, 0.0)" if statistics else "sum * share_of(total)" }};
  let at = sink_row(sink_start(), row);
  {% if sink.width == 4 %}
  sink(sink_column(at, column), array(opaque(values.x), opaque(values.y), opaque(values.z), opaque(values.w)));
  {% else %}
  for (var i = 0u; i < 4u && column + i < params.columns; i++) {
    sink(sink_column(at, column + i), array(opaque(values[i])));
  }
  {% endif %}
}

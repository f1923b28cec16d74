// What the attention kernels share. A row is one query of one head. The rows of the heads that
// share keys are interleaved, so that a tile of rows spans few queries and uses each key often.
//
// A workgroup owns a tile of rows and streams the keys that they can see. For the gradients of keys
// and values it owns keys, and streams rows. Each pair has a score, and for gradients a second
// product, which give it a weight. An owner's result is a weighted sum of streamed vectors.
//
//   batch, groups, queries, keys  the problem; `sharing` heads read each group's keys
//   owners, tiles                 what one group owns, and in how many tiles
//   splits                        workgroups that divide a tile's stream, leaving partial results
//   jobs                          workgroups in all
//   aligned                       1 if the last query lines up with the last key, 0 if the firsts do
//   ahead, window                 how far past its own key a query sees, and how many keys up to it
//   columns                       of the stored result
{% from "fused.wgsl" import declarations, fused %}
{% macro load(block, head="0u", query="0u", key="0u") -%}
{% set n = block.name %}
{{ n }}({{ n }}_key({{ n }}_query({{ n }}_head({{ n }}_batch({{ n }}_start(), batch), {{ head }}), {{ query }}), {{ key }}))[0]
{%- endmacro %}
{% set Owned, Streamed = ("u32", "Row") if by_key else ("Row", "u32") %}

{{ declarations(parameters, bindings) }}
{% for block in [mask, bias, slopes, sinks, lengths, peaks, totals, means, sink] if block is defined %}
{{ fused(block, bindings) }}
{% endfor %}
struct Job {
  batch: u32,
  group: u32,
  split: u32,
  length: u32,
  // The first that it owns, and the range that it streams.
  first: u32,
  begin: u32,
  end: u32,
}

struct Row {
  head: u32,
  query: u32,
  // The keys that it can see, but for the mask.
  begin: u32,
  end: u32,
  slope: f32,
  peak: f32,
  share: f32,
  mean: f32,
}

fn position_of(length: u32, query: u32) -> i32 {
  return i32(query) + i32(params.aligned) * (i32(length) - i32(params.queries));
}

fn visible_keys(length: u32, query: u32) -> vec2<u32> {
  let after = position_of(length, query) + 1;
  let range = vec2(after - i32(params.window), after + i32(params.ahead));
  return vec2<u32>(clamp(range, vec2(0), vec2(i32(length))));
}

// A split is whole steps, so whatever a last step takes past the end is hidden from every owner.
fn locate(number: u32, tile: u32, step: u32) -> Job {
  let split = number % params.splits;
  let first = number / params.splits % params.tiles * tile;
  let matrix = number / params.splits / params.tiles;
  let batch = matrix / params.groups;
  {% if lengths is defined %}
  let length = u32(clamp({{ load(lengths) }}, 0.0, f32(params.keys)));
  {% else %}
  let length = params.keys;
  {% endif %}
  let last = min(first + tile, params.owners) - 1u;
  {% if by_key %}
  let reach = vec2(i32(first) - i32(params.ahead), i32(last + params.window)) - position_of(length, 0u);
  let rows = vec2<u32>(clamp(reach, vec2(0), vec2(i32(params.queries)))) * params.sharing;
  let begin = rows.x;
  let end = select(begin, rows.y, first < length);
  {% else %}
  let begin = visible_keys(length, first / params.sharing).x;
  let end = visible_keys(length, last / params.sharing).y;
  {% endif %}
  let round = step * params.splits;
  let span = (end - begin + round - 1u) / round * step;
  let start = begin + split * span;
  return Job(batch, matrix % params.groups, split, length, first, start, min(end, start + span));
}

// One past the last row is a copy of that row that sees nothing.
fn row_of(job: Job, index: u32) -> Row {
  let batch = job.batch;
  let inside = min(index, params.queries * params.sharing - 1u);
  let query = inside / params.sharing;
  let head = job.group * params.sharing + inside - query * params.sharing;
  let visible = select(vec2(0u), visible_keys(job.length, query), index == inside);
  var row = Row(head, query, visible.x, visible.y, 0.0, 0.0, 0.0, 0.0);
  {% if slopes is defined %}
  row.slope = {{ load(slopes, "head") }};
  {% endif %}
  {% if gradient %}
  row.peak = {{ load(peaks, "head", "query") }};
  row.share = share_of({{ load(totals, "head", "query") }});
  row.mean = {{ load(means, "head", "query") }};
  {% endif %}
  return row;
}

fn owned(job: Job, index: u32) -> {{ Owned }} { return {{ "index" if by_key else "row_of(job, index)" }}; }
fn streamed(job: Job, index: u32) -> {{ Streamed }} { return {{ "row_of(job, index)" if by_key else "index" }}; }

{% for name, width, packed in operands %}
{% set step = "params.%s_step" % name %}
{% if name in "qg" %}
fn {{ name }}_at(job: Job, row: Row) -> u32 {
  return params.{{ name }}_start + job.batch * {{ step }}0 + row.head * {{ step }}1 + row.query * {{ step }}2;
}
{% else %}
// What lies past the length is never loaded: a weight of zero would not cancel a NaN.
fn {{ name }}_at(job: Job, key: u32) -> u32 {
  let inside = min(key, max(job.length, 1u) - 1u);
  return params.{{ name }}_start + job.batch * {{ step }}0 + job.group * {{ step }}1 + inside * {{ step }}2;
}
{% endif %}

// Four columns, from one that is below the width.
fn {{ name }}_four(at: u32, column: u32) -> vec4<f32> {
  {% if packed %}
  return load{{ loop.index0 }}(at + column);
  {% else %}
  let columns = column + vec4(0u, 1u, 2u, 3u);
  let each = at + min(columns, vec4({{ width - 1 }}u)) * {{ step }}3;
  let four = vec4(load{{ loop.index0 }}(each.x), load{{ loop.index0 }}(each.y), load{{ loop.index0 }}(each.z), load{{ loop.index0 }}(each.w));
  return select(vec4(0.0), four, columns < vec4({{ width }}u));
  {% endif %}
}

// The same, with zeros past the width.
fn {{ name }}_padded(at: u32, column: u32) -> vec4<f32> {
  let four = {{ name }}_four(at, min(column, {{ (width - 1) // 4 * 4 }}u));
  return select(vec4(0.0), four, column < {{ width }}u);
}

{% endfor %}
{% if capped %}
fn squashed(product: f32) -> f32 {
  return tanh_f32(product * bitcast<f32>(params.scale) / bitcast<f32>(params.softcap));
}
{% endif %}

// -infinity if the key is hidden.
fn score_of(job: Job, row: Row, key: u32, product: f32) -> f32 {
  let batch = job.batch;
  let inside = min(key, params.keys - 1u);
  var visible = (key >= row.begin) & (key < row.end);
  {% if capped %}
  var score = squashed(product) * bitcast<f32>(params.softcap);
  {% else %}
  var score = product * bitcast<f32>(params.scale);
  {% endif %}
  {% if bias is defined %}
  let added = {{ load(bias, "row.head", "row.query", "inside") }};
  visible &= !is_hidden(added);
  score += added;
  {% endif %}
  {% if alibi_mode == "vertical" %}
  score += row.slope * f32(key);
  {% elif alibi_mode %}
  let shift = {{ "0" if alibi_mode == "top_left" else "i32(job.length) - i32(params.queries)" }};
  score -= row.slope * f32(abs(i32(row.query) + shift - i32(key)));
  {% endif %}
  {% if mask is defined %}
  visible &= {{ load(mask, "row.head", "row.query", "inside") }};
  {% endif %}
  return bitcast<f32>(select((SIGN_BIT | INFINITY_BITS) + params.zero, bitcast<u32>(score), visible));
}

{% if gradient %}
// `products` are q . k, and g . v.
fn weight_of(job: Job, {{ "key: u32, row: Row" if by_key else "row: Row, key: u32" }}, products: vec2<f32>) -> f32 {
  let score = score_of(job, row, key, products.x);
  var weight = below_peak(score, row.peak) * row.share;
  {% if pairs | length > 1 %}
  weight *= (products.y - row.mean) * bitcast<f32>(params.scale);
  {% if capped %}
  weight *= 1.0 - squashed(products.x) * squashed(products.x);
  {% endif %}
  {% endif %}
  return select(weight, 0.0, is_hidden(score));
}
{% else %}
// A row's peak and total with its sink, and the factor that turns its sums into averages.
fn concluded(job: Job, row: Row, rank: u32, total: f32) -> vec3<f32> {
  {% if sinks is defined %}
  let batch = job.batch;
  let extra = select(-infinity(), {{ load(sinks, "row.head") }}, job.split == 0u);
  let peak = score_with_rank(max(rank, rank_of_score(extra)));
  let kept = below_peak(score_with_rank(rank), peak);
  let whole = total * kept + below_peak(extra, peak);
  {% else %}
  let peak = score_with_rank(rank);
  let kept = 1.0;
  let whole = total;
  {% endif %}
  let spoilt = !is_finite(peak);
  return vec3(peak, nan_if(spoilt, whole), nan_if(spoilt, kept * share_of(whole)));
}
{% endif %}

// Stores four columns of an owner's result, but nothing that is past the end.
fn store(job: Job, index: u32, column: u32, values: vec4<f32>) {
  if (index >= params.owners) {
    return;
  }
  {% if by_key %}
  let token = index;
  let head = job.group;
  {% else %}
  let token = index / params.sharing;
  let head = job.group * params.sharing + index % params.sharing;
  {% endif %}
  let at = sink_head(sink_token(sink_batch(sink_start(), job.split * params.batch + job.batch), token), head);
  {% if sink.width == 4 %}
  sink(sink_column(at, column), array(opaque(values.x), opaque(values.y), opaque(values.z), opaque(values.w)));
  {% else %}
  for (var i = 0u; i < 4u && column + i < params.columns; i++) {
    sink(sink_column(at, column + i), array(opaque(values[i])));
  }
  {% endif %}
}

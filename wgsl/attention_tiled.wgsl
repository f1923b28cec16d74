// Attention and its gradients for hardware. A workgroup of 16 x 8 invocations owns 64, and streams
// 32 at a time. Both products are tiled matrix products through workgroup memory, 32 columns at a
// time, so heads of any width fit. An invocation has the 4 x 4 pairs of owners y + 16 r and
// streamed x + 8 c, and for those owners every eighth vector of the sums.
{% from "fused.wgsl" import entry %}
{% include "attention.wgsl" %}
{% set four, chunks = range(4), range((summed_width + 31) // 32) %}

// A ninth vector puts neighbouring lines in different banks. `left` also holds the weights.
var<workgroup> left: array<array<vec4<f32>, 9>, 64>;
var<workgroup> right: array<array<vec4<f32>, 9>, 32>;
var<workgroup> ranks: array<atomic<u32>, 64>;

{{ entry(128) }}
  if (group >= params.jobs) {
    return;
  }
  let job = locate(group, 64u, 32u);
  let x = local % 8u;
  let y = local / 8u;
  {% for r in four %}
  let line{{ r }} = y + {{ 16 * r }}u;
  let owner{{ r }} = owned(job, job.first + line{{ r }});
  {% for d in chunks %}
  var sum{{ r }}_{{ d }} = vec4(0.0f);
  {% endfor %}
  {% endfor %}
  {% if not gradient %}
  var rank = vec4(LOWEST_SCORE_RANK);
  var total = vec4(0.0f);
  if (local < 64u) {
    atomicStore(&ranks[local], LOWEST_SCORE_RANK);
  }
  {% endif %}

  for (var at = job.begin; at < job.end; at += 32u) {
    let fetched0 = streamed(job, at + y);
    let fetched1 = streamed(job, at + y + 16u);
    {% for r in four %}{% for c in four %}
    var products{{ r }}_{{ c }} = vec2(0.0f);
    {% endfor %}{% endfor %}
    {% for mine, theirs, width in pairs %}
    {% set part = loop.cycle("x", "y") %}
    for (var start = 0u; start < {{ width }}u; start += 32u) {
      workgroupBarrier();
      {% for r in four %}
      left[line{{ r }}][x] = {{ mine }}_padded({{ mine }}_at(job, owner{{ r }}), start + 4u * x);
      {% endfor %}
      {% for c in range(2) %}
      right[line{{ c }}][x] = {{ theirs }}_padded({{ theirs }}_at(job, fetched{{ c }}), start + 4u * x);
      {% endfor %}
      workgroupBarrier();
      for (var i = 0u; i < {{ [8, (width + 3) // 4] | min }}u; i++) {
        {% for c in four %}
        let theirs{{ c }} = right[x + {{ 8 * c }}u][i];
        {% endfor %}
        {% for r in four %}
        let mine{{ r }} = left[line{{ r }}][i];
        {% for c in four %}
        products{{ r }}_{{ c }}.{{ part }} = add_products(mine{{ r }}, theirs{{ c }}, products{{ r }}_{{ c }}.{{ part }});
        {% endfor %}
        {% endfor %}
      }
    }
    {% endfor %}

    {% for c in four %}
    let other{{ c }} = streamed(job, at + x + {{ 8 * c }}u);
    {% endfor %}
    {% for r in four if not gradient %}
    {% for c in four %}
    let score{{ r }}_{{ c }} = score_of(job, owner{{ r }}, other{{ c }}, products{{ r }}_{{ c }}.x);
    {% endfor %}
    atomicMax(&ranks[line{{ r }}], max(
      max(rank_of_score(score{{ r }}_0), rank_of_score(score{{ r }}_1)),
      max(rank_of_score(score{{ r }}_2), rank_of_score(score{{ r }}_3)),
    ));
    {% endfor %}
    workgroupBarrier();
    {% for r in four %}
    {% if gradient %}
    left[line{{ r }}][x] = vec4({% for c in four %}weight_of(job, owner{{ r }}, other{{ c }}, products{{ r }}_{{ c }}), {% endfor %});
    {% else %}
    {
      let old_peak = score_with_rank(rank[{{ r }}]);
      rank[{{ r }}] = atomicLoad(&ranks[line{{ r }}]);
      let peak = score_with_rank(rank[{{ r }}]);
      let kept = below_peak(old_peak, peak);
      let weights = vec4({% for c in four %}below_peak(score{{ r }}_{{ c }}, peak), {% endfor %});
      total[{{ r }}] = add_products(weights, vec4(1.0), total[{{ r }}] * kept);
      left[line{{ r }}][x] = weights;
      {% for d in chunks %}
      sum{{ r }}_{{ d }} *= kept;
      {% endfor %}
    }
    {% endif %}
    {% endfor %}

    {% for d in chunks %}
    {% if d %}
    workgroupBarrier();
    {% endif %}
    {% for c in range(2) %}
    right[line{{ c }}][x] = {{ summed }}_padded({{ summed }}_at(job, fetched{{ c }}), {{ 32 * d }}u + 4u * x);
    {% endfor %}
    workgroupBarrier();
    for (var i = 0u; i < 8u; i++) {
      {% for c in four %}
      let term{{ c }} = right[i + {{ 8 * c }}u][x];
      {% endfor %}
      {% for r in four %}
      let weights{{ r }} = left[line{{ r }}][i];
      {% for c in four %}
      sum{{ r }}_{{ d }} = fma(vec4(weights{{ r }}[{{ c }}]), term{{ c }}, sum{{ r }}_{{ d }});
      {% endfor %}
      {% endfor %}
    }
    {% endfor %}
  }

  {% if not gradient %}
  workgroupBarrier();
  right[y][x] = total;
  workgroupBarrier();
  total = {% for i in range(8) %}right[y][{{ i }}]{{ " + " if not loop.last }}{% endfor %};
  {% endif %}
  {% for r in four %}
  {
    let index = job.first + line{{ r }};
    {% if not gradient %}
    let ending = concluded(job, owner{{ r }}, rank[{{ r }}], total[{{ r }}]);
    {% endif %}
    {% if keeps_statistics %}
    if (x == 0u) {
      store(job, index, {{ (summed_width + 3) // 4 * 4 }}u, vec4(ending, 0.0));
    }
    {% endif %}
    {% for d in chunks %}
    if ({{ 32 * d }}u + 4u * x < {{ summed_width }}u) {
      store(job, index, {{ 32 * d }}u + 4u * x, sum{{ r }}_{{ d }}{{ "" if gradient else " * ending.z" }});
    }
    {% endfor %}
  }
  {% endfor %}
}

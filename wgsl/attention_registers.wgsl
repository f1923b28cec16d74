// Attention and its gradients for software adapters. An invocation keeps {{ own }} owners' vectors and
// sums in registers, and streams {{ step }} at a time. The invocations are the CPU's SIMD lanes, and all
// stream the same vectors, which are therefore loaded once for all.
{% from "fused.wgsl" import entry %}
{% include "attention.wgsl" %}
{% set owners, others = range(own), range(step) %}
{% set quads = range((summed_width + 3) // 4) %}

{{ entry(workgroup) }}
  if (group >= params.jobs) {
    return;
  }
  let job = locate(group, {{ workgroup * own }}u, {{ step }}u);
  {% for r in owners %}
  let owner{{ r }} = owned(job, job.first + {{ r * workgroup }}u + local);
  {% for name, _, width in pairs %}{% for d in range(0, width, 4) %}
  let {{ name }}{{ r }}_{{ d }} = {{ name }}_four({{ name }}_at(job, owner{{ r }}), {{ d }}u);
  {% endfor %}{% endfor %}
  {% for d in quads %}
  var sum{{ r }}_{{ d }} = vec4(0.0f);
  {% endfor %}
  var rank{{ r }} = LOWEST_SCORE_RANK;
  var total{{ r }} = 0.0f;
  {% endfor %}

  for (var at = job.begin; at < job.end; at += {{ step }}u) {
    {% for c in others %}
    let other{{ c }} = streamed(job, at + {{ c }}u);
    {% for name, _, _ in operands if (name in "qg") == by_key %}
    let {{ name }}_at{{ c }} = {{ name }}_at(job, other{{ c }});
    {% endfor %}
    {% for r in owners %}
    var products{{ r }}_{{ c }} = vec2(0.0f);
    {% endfor %}
    {% endfor %}

    {% for mine, theirs, width in pairs %}
    {% set part = loop.cycle("x", "y") %}
    {% for d in range(0, width, 4) %}{% for c in others %}
    let {{ theirs }}{{ c }}_{{ d }} = {{ theirs }}_four({{ theirs }}_at{{ c }}, {{ d }}u);
    {% for r in owners %}
    products{{ r }}_{{ c }}.{{ part }} = add_products({{ mine }}{{ r }}_{{ d }}, {{ theirs }}{{ c }}_{{ d }}, products{{ r }}_{{ c }}.{{ part }});
    {% endfor %}
    {% endfor %}{% endfor %}
    {% endfor %}

    {% for r in owners %}
    {% if gradient %}
    {% for c in others %}
    let weight{{ r }}_{{ c }} = weight_of(job, owner{{ r }}, other{{ c }}, products{{ r }}_{{ c }});
    {% endfor %}
    {% else %}
    let old_peak{{ r }} = score_with_rank(rank{{ r }});
    {% for c in others %}
    let score{{ r }}_{{ c }} = score_of(job, owner{{ r }}, other{{ c }}, products{{ r }}_{{ c }}.x);
    rank{{ r }} = max(rank{{ r }}, rank_of_score(score{{ r }}_{{ c }}));
    {% endfor %}
    let peak{{ r }} = score_with_rank(rank{{ r }});
    let kept{{ r }} = below_peak(old_peak{{ r }}, peak{{ r }});
    total{{ r }} *= kept{{ r }};
    {% for c in others %}
    let weight{{ r }}_{{ c }} = below_peak(score{{ r }}_{{ c }}, peak{{ r }});
    total{{ r }} += weight{{ r }}_{{ c }};
    {% endfor %}
    {% endif %}
    {% endfor %}

    {% for d in quads %}
    {% for r in owners if not gradient %}
    sum{{ r }}_{{ d }} *= kept{{ r }};
    {% endfor %}
    {% for c in others %}
    let term{{ c }}_{{ d }} = {{ summed }}_four({{ summed }}_at{{ c }}, {{ 4 * d }}u);
    {% for r in owners %}
    sum{{ r }}_{{ d }} = fma(vec4(weight{{ r }}_{{ c }}), term{{ c }}_{{ d }}, sum{{ r }}_{{ d }});
    {% endfor %}
    {% endfor %}
    {% endfor %}
  }

  {% for r in owners %}
  {
    let index = job.first + {{ r * workgroup }}u + local;
    {% if not gradient %}
    let ending = concluded(job, owner{{ r }}, rank{{ r }}, total{{ r }});
    {% endif %}
    {% if keeps_statistics %}
    store(job, index, {{ 4 * quads | length }}u, vec4(ending, 0.0));
    {% endif %}
    {% if summed %}
    // A loop, so that the fused ending is not compiled for every vector.
    var sums = array({% for d in quads %}sum{{ r }}_{{ d }}, {% endfor %});
    for (var i = 0u; i < {{ quads | length }}u; i++) {
      store(job, index, 4u * i, sums[i]{{ "" if gradient else " * ending.z" }});
    }
    {% endif %}
  }
  {% endfor %}
}

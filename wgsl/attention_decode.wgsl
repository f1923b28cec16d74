// Attention for a few rows and many keys. A workgroup owns {{ own }} rows, which share every load of a key
// or a value, and divides the keys among teams of {{ team }}. For the scores, each invocation takes {{ keys }}
// of its team's keys. For the sums, it takes some columns of all of them. The teams' sums are added
// at the end. `deep` vectors of a key, and `long` values, are loaded in one iteration.
{% from "fused.wgsl" import entry %}
{% include "attention.wgsl" %}
{% set rows, teams, step = range(own), workgroup // team, workgroup * keys %}
{% set quads = (summed_width + 3) // 4 %}
{% set across = range((quads + team - 1) // team) %}

var<workgroup> ranks: array<atomic<u32>, {{ own }}>;
var<workgroup> weights: array<array<f32, {{ step }}>, {{ own }}>;
var<workgroup> team_totals: array<array<f32, {{ teams }}>, {{ own }}>;
var<workgroup> team_sums: array<array<array<vec4<f32>, {{ across | length * team }}>, {{ teams }}>, {{ own }}>;

{{ entry(workgroup) }}
  if (group >= params.jobs) {
    return;
  }
  let job = locate(group, {{ own }}u, {{ step }}u);
  let team = {{ "local / %du" % team if teams > 1 else "0u" }};
  let member = local % {{ team }}u;
  let place = team * {{ team * keys }}u;
  {% for r in rows %}
  let row{{ r }} = owned(job, job.first + {{ r }}u);
  let q_at{{ r }} = q_at(job, row{{ r }});
  var peak{{ r }} = score_with_rank(LOWEST_SCORE_RANK);
  var total{{ r }} = 0.0f;
  {% for d in across %}
  var sum{{ r }}_{{ d }} = vec4(0.0f);
  {% endfor %}
  {% endfor %}
  if (local < {{ own }}u) {
    atomicStore(&ranks[local], LOWEST_SCORE_RANK);
  }
  workgroupBarrier();

  for (var at = job.begin; at < job.end; at += {{ step }}u) {
    let first = at + place;
    {% for c in range(keys) %}
    let key{{ c }} = first + {{ c * team }}u + member;
    let k_at{{ c }} = k_at(job, key{{ c }});
    {% for r in rows %}
    var product{{ r }}_{{ c }} = 0.0f;
    {% endfor %}
    {% endfor %}
    if (first < job.end) {
      for (var column = 0u; column < {{ pairs[0][2] }}u; column += {{ 4 * deep }}u) {
        {% for d in range(deep) %}
        {% for r in rows %}
        let q{{ r }}_{{ d }} = q_four(q_at{{ r }}, column + {{ 4 * d }}u);
        {% endfor %}
        {% for c in range(keys) %}
        let k{{ c }}_{{ d }} = k_four(k_at{{ c }}, column + {{ 4 * d }}u);
        {% for r in rows %}
        product{{ r }}_{{ c }} = add_products(q{{ r }}_{{ d }}, k{{ c }}_{{ d }}, product{{ r }}_{{ c }});
        {% endfor %}
        {% endfor %}
        {% endfor %}
      }
    }
    {% for r in rows %}
    var rank{{ r }} = LOWEST_SCORE_RANK;
    {% for c in range(keys) %}
    let score{{ r }}_{{ c }} = score_of(job, row{{ r }}, key{{ c }}, product{{ r }}_{{ c }});
    rank{{ r }} = max(rank{{ r }}, rank_of_score(score{{ r }}_{{ c }}));
    {% endfor %}
    atomicMax(&ranks[{{ r }}], rank{{ r }});
    {% endfor %}
    workgroupBarrier();

    {% for r in rows %}
    {
      let peak = score_with_rank(atomicLoad(&ranks[{{ r }}]));
      let kept = below_peak(peak{{ r }}, peak);
      peak{{ r }} = peak;
      total{{ r }} *= kept;
      {% for d in across %}
      sum{{ r }}_{{ d }} *= kept;
      {% endfor %}
      {% for c in range(keys) %}
      weights[{{ r }}][place + {{ c * team }}u + member] = below_peak(score{{ r }}_{{ c }}, peak);
      {% endfor %}
    }
    {% endfor %}
    workgroupBarrier();

    for (var i = 0u; i < {{ team * keys }}u && first + i < job.end; i += {{ long }}u) {
      {% for c in range(long) %}
      let v_at{{ c }} = v_at(job, first + i + {{ c }}u);
      {% for r in rows %}
      let weight{{ r }}_{{ c }} = weights[{{ r }}][place + i + {{ c }}u];
      total{{ r }} += weight{{ r }}_{{ c }};
      {% endfor %}
      {% for d in across %}
      let v{{ c }}_{{ d }} = v_four(v_at{{ c }}, 4u * min({{ d * team }}u + member, {{ quads - 1 }}u));
      {% for r in rows %}
      sum{{ r }}_{{ d }} = fma(vec4(weight{{ r }}_{{ c }}), v{{ c }}_{{ d }}, sum{{ r }}_{{ d }});
      {% endfor %}
      {% endfor %}
      {% endfor %}
    }
  }

  {% for r in rows %}
  {% for d in across %}
  team_sums[{{ r }}][team][{{ d * team }}u + member] = sum{{ r }}_{{ d }};
  {% endfor %}
  if (member == 0u) {
    team_totals[{{ r }}][team] = total{{ r }};
  }
  {% endfor %}
  workgroupBarrier();
  for (var i = local; i < {{ own * quads }}u; i += {{ workgroup }}u) {
    let r = i / {{ quads }}u;
    let quad = i % {{ quads }}u;
    let total = {% for t in range(teams) %}team_totals[r][{{ t }}]{{ " + " if not loop.last }}{% endfor %};
    let sum = {% for t in range(teams) %}team_sums[r][{{ t }}][quad]{{ " + " if not loop.last }}{% endfor %};
    let ending = concluded(job, owned(job, job.first + r), atomicLoad(&ranks[r]), total);
    store(job, job.first + r, 4u * quad, sum * ending.z);
    {% if keeps_statistics %}
    if (quad == 0u) {
      store(job, job.first + r, {{ 4 * quads }}u, vec4(ending, 0.0));
    }
    {% endif %}
  }
}

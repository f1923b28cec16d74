{#
What the two pooling kernels share. An invocation has one place in one sample, and goes through
`run` channels. On a software adapter that spreads the cost of starting it, and of its divisions.
A long loop over a window is divided into spans, whose results a reduction combines.

`down` and `across` are each axis's taps and stride. A coordinate before the start wraps around,
so one unsigned comparison tests both edges.

  samples, channels               the size of the problem
  {down,across}_length, _stops    the size of an image, and of its pooled form
  {down,across}_padding
  rows, columns                   places in one image
  tiles, chunks, jobs             workgroups along the places, along the channels, and in all
  run, span                       channels, and steps of the loop, to an invocation
#}

{% macro locate_job(workgroup) %}
  let place = group % params.tiles * {{ workgroup }}u + local;
  let column = place % params.columns;
  let row = place / params.columns % params.rows;
  let sample = place / params.columns / params.rows;
  let first_channel = group / params.tiles % params.chunks * params.run;
  let end_channel = min(first_channel + params.run, params.channels);
  let split = group / params.tiles / params.chunks;
  if (group >= params.jobs || sample >= params.samples) {
    return;
  }
  let sources = source_outer(source_start(), sample);
  let sinks = sink_outer(sink_start(), split * params.samples + sample);
{%- endmacro %}

{# Gives the body each `i` below `rows` with each `j` below `columns`. #}
{% macro for_each(rows, columns, unrolled) %}
{% if unrolled %}
{% for i in range(rows) %}{% for j in range(columns) %}
    {
{{ caller("%du" % i, "%du" % j) }}    }
{% endfor %}{% endfor %}
{% else %}
    for (var step = split * params.span; step < min((split + 1u) * params.span, {{ rows * columns }}u); step++) {
{{ caller("step / %du" % columns, "step %% %du" % columns) }}    }
{% endif %}
{%- endmacro %}

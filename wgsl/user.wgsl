// What follows the source of a wt.kernel: its bindings, and an entry point that calls its `main`.
// The user's text comes first, so that a compiler's line numbers are the user's own.
//
//   threads    the number of calls of `main`
//   wt_groups  the number of workgroups, which the grid may exceed

struct wt_Params {
  {% for name, _, _ in arrays %}
  {{ name }}_shape: vec4<u32>,
  {% endfor %}
  {% for name, _, _ in arrays %}
  {{ name }}_size: u32,
  {{ name }}_ndim: u32,
  {% endfor %}
  threads: u32,
  wt_groups: u32,
  {% for name, type in scalars %}
  {{ name }}: {{ type }},
  {% endfor %}
}

@group(0) @binding(0) var<uniform> params: wt_Params;
{% for name, type, writable in arrays %}
{% set element = "atomic<%s>" % type if name in atomic else type %}
@group(0) @binding({{ loop.index }}) var<storage, {{ "read_write" if writable else "read" }}> {{ name }}: array<{{ element }}>;
{% endfor %}

@compute @workgroup_size({{ workgroup }})
fn wt_entry(
  @builtin(workgroup_id) group_id: vec3<u32>,
  @builtin(num_workgroups) group_count: vec3<u32>,
  @builtin(local_invocation_index) local: u32,
) {
  let group = group_id.y * group_count.x + group_id.x;
  let thread = group * {{ workgroup }}u + local;
  {# Every invocation of a workgroup has to reach a barrier, so then the last one runs whole. #}
  if ({{ "group < params.wt_groups" if has_barrier else "thread < params.threads" }}) {
    main({{ ["thread", "local", "group"][:arity] | join(", ") }});
  }
}

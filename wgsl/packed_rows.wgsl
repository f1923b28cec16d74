// Looks up rows of a packed matrix. An invocation decodes four weights.
//
//   quads      invocations to a row
//   last_row   of the matrix. Positions are checked elsewhere, and here only kept inside it.
//
// The other parameters are described in packed.wgsl.
{% from "fused.wgsl" import entry %}
{% from "packed.wgsl" import shared %}

{{ shared(parameters, bindings, sink, form, high_bits, unit, ragged) }}
{{ entry(workgroup) }}
  let job = group * {{ workgroup }}u + local;
  let row = job / params.quads;
  let quad = job % params.quads;
  if (row < params.rows) {
    let position = min(u32(max(load0(params.operands_start0 + row * params.x_step), 0)), params.last_row);
    store(0u, row, 4u * quad, weights(unit_at(position, quad / {{ unit // 4 }}u), quad % {{ unit // 4 }}u));
  }
}

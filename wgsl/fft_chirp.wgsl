// The chirp of Bluestein's FFT: exp(-i pi k^2 / length) for |k| < length, around a circle.
//
//   size     the points of the circle, one for each invocation
//   radians  pi / (4 * length)
//   inverse  asks for the conjugate
{% from "fused.wgsl" import declarations, entry, fused %}

{{ declarations(parameters, bindings) }}
{{ fused(sink, bindings) }}
{{ entry(workgroup) }}
  let item = group * {{ workgroup }}u + local;
  if (item < params.size) {
    let k = min(item, params.size - item);
    let period = 2u * params.length;
    let phase = remainder_u64(multiply_wide(k, k), u64_from_u32(period)).x;
    let root = unit_root(phase, period, bitcast<f32>(params.radians));
    let value = select(root, conj_c64(root), params.inverse != 0u);
    sink(sink_item(sink_start(), item), array<vec2<f32>, 1>(select(vec2<f32>(0.0), value, k < params.length)));
  }
}

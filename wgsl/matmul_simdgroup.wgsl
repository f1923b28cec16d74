// Matrix product on the SIMD-group matrices of Apple's GPUs. Four SIMD-groups of 32 invocations each
// compute a quarter of a 64x64 tile, as 4x4 matrices of 8x8, 16 deep at a time. Two fetch A and two
// fetch B, one step ahead. Operands of 16 bits become float32 on their way to workgroup memory.
// The parameters are described in matmul.wgsl, and the intrinsics in native/metal_matrix.h.
{% from "fused.wgsl" import cursor, declarations, entry, fused %}
{% from "matmul.wgsl" import helpers, locate_tile %}

{{ declarations(parameters, bindings) }}
{{ cursor(operands, 2) }}
{{ fused(sink, bindings) }}
{{ helpers(layouts, ragged, sink) }}
// The vectors in a row of each tile. The last is padding, which spreads a column over the banks.
const A_PITCH = 5u;
const B_PITCH = 17u;
var<workgroup> a_tile: array<vec4<f32>, 64 * A_PITCH>;
var<workgroup> b_tile: array<vec4<f32>, 16 * B_PITCH>;

{{ entry(128) }}
  if (group >= params.tiles) {
    return;
  }
{{ locate_tile(64, 64, band=8) }}

  // The block that this invocation fetches. Neighbours follow the operand's contiguous axis.
  let fetches_a = local < 64u;
  let fetcher = local % 64u;
  let along_depth = select({{ (layouts[1] == "depth") | lower }}, {{ (layouts[0] != "outer") | lower }}, fetches_a);
  let fetch_outer = select(fetcher % 16u, fetcher / 4u, along_depth);
  let fetch_k = select(fetcher / 16u, fetcher % 4u, along_depth);
  {% macro fetch(k, indent) %}
{{ indent }}if (fetches_a) {
{{ indent }}  fetched = a_fetch(starts[0], first_row + 4u * fetch_outer, {{ k }} + 4u * fetch_k);
{{ indent }}} else {
{{ indent }}  fetched = b_fetch(starts[1], first_column + 4u * fetch_outer, {{ k }} + 4u * fetch_k);
{{ indent }}}
  {%- endmacro %}
  var fetched: mat4x4<f32>;
{{ fetch("first_k", "  ") }}

  let half_row = local / 64u;
  let half_column = local / 32u % 2u;
  {% for r in range(4) %}{% for c in range(4) %}
  var sum{{ r }}_{{ c }} = zero_matrix();
  {% endfor %}{% endfor %}
  for (var k = first_k; k < end_k; k += 16u) {
    if (fetches_a) {
      let block = transpose(a_block(fetched, k + 4u * fetch_k));
      {% for i in range(4) %}
      a_tile[(4u * fetch_outer + {{ i }}u) * A_PITCH + fetch_k] = block[{{ i }}];
      {% endfor %}
    } else {
      let block = b_block(fetched, k + 4u * fetch_k);
      {% for i in range(4) %}
      b_tile[(4u * fetch_k + {{ i }}u) * B_PITCH + fetch_outer] = block[{{ i }}];
      {% endfor %}
    }
    workgroupBarrier();
    if (k + 16u < end_k) {
{{ fetch("k + 16u", "      ") }}
    }
    {% for q in (0, 8) %}
    {
      {% for i in range(4) %}
      let a{{ i }} = load_matrix(&a_tile[(32u * half_row + {{ 8 * i }}u) * A_PITCH + {{ q // 4 }}u], A_PITCH);
      let b{{ i }} = load_matrix(&b_tile[{{ q }}u * B_PITCH + 8u * half_column + {{ 2 * i }}u], B_PITCH);
      {% endfor %}
      {% for r in range(4) %}{% for c in range(4) %}
      sum{{ r }}_{{ c }} = multiply_matrices(a{{ r }}, b{{ c }}, sum{{ r }}_{{ c }});
      {% endfor %}{% endfor %}
    }
    {% endfor %}
    workgroupBarrier();
  }

  // Metal does not say which invocation holds which element. So the sums pass through B's tile,
  // 8 rows of each SIMD-group at a time.
  for (var block = 0u; block < 4u; block++) {
    {% for r in range(4) %}
    if (block == {{ r }}u) {
      {% for c in range(4) %}
      store_matrix(sum{{ r }}_{{ c }}, &b_tile[8u * half_row * B_PITCH + 8u * half_column + {{ 2 * c }}u], B_PITCH);
      {% endfor %}
    }
    {% endfor %}
    workgroupBarrier();
    for (var line = local / 16u; line < 16u; line += 8u) {
      let row = first_row + line / 8u * 32u + 8u * block + line % 8u;
      store(matrix, row, first_column + 4u * (local % 16u), b_tile[line * B_PITCH + local % 16u]);
    }
    workgroupBarrier();
  }
}

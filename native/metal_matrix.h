// The intrinsics of wgsl/matmul_simdgroup.wgsl. A SIMD-group makes each call together, with the same
// arguments. `pitch` counts the vectors from one row of a matrix to the next.

typedef metal::simdgroup_float8x8 matrix8x8;

WGSL_FUNCTION matrix8x8 zero_matrix() {
  return metal::make_filled_simdgroup_matrix<float, 8, 8>(0.0f);
}

WGSL_FUNCTION matrix8x8 load_matrix(const threadgroup vec4f* corner, uint pitch) {
  matrix8x8 m;
  metal::simdgroup_load(m, reinterpret_cast<const threadgroup float*>(corner), 4u * pitch);
  return m;
}

WGSL_FUNCTION void store_matrix(matrix8x8 m, threadgroup vec4f* corner, uint pitch) {
  metal::simdgroup_store(m, reinterpret_cast<threadgroup float*>(corner), 4u * pitch);
}

WGSL_FUNCTION matrix8x8 multiply_matrices(matrix8x8 a, matrix8x8 b, matrix8x8 c) {
  matrix8x8 result;
  metal::simdgroup_multiply_accumulate(result, a, b, c);
  return result;
}

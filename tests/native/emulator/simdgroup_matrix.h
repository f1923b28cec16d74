// The Metal Shading Language's "SIMD-Group Matrix Functions", for float in threadgroup memory.
#pragma once
#include <matrices.h>

namespace metal {

template <class T, int Columns, int Rows>
struct simdgroup_matrix {
  emulator::Pair unspecified;
};
typedef simdgroup_matrix<float, 8, 8> simdgroup_float8x8;

template <class T, int Columns, int Rows>
inline simdgroup_matrix<T, Columns, Rows> make_filled_simdgroup_matrix(T value) {
  return {{value, value}};
}

inline void simdgroup_load(thread simdgroup_float8x8& d, const threadgroup float* src,
                           ulong elements_per_row = 8) {
  d.unspecified = emulator_simdgroup_load(ulong(src), elements_per_row);
}

inline void simdgroup_store(simdgroup_float8x8 a, threadgroup float* dst,
                            ulong elements_per_row = 8) {
  emulator_simdgroup_store(a.unspecified, ulong(dst), elements_per_row);
}

inline void simdgroup_multiply_accumulate(thread simdgroup_float8x8& d,
                                          thread simdgroup_float8x8& a,
                                          thread simdgroup_float8x8& b,
                                          thread simdgroup_float8x8& c) {
  d.unspecified = emulator_simdgroup_product(a.unspecified, b.unspecified, c.unspecified);
}

}  // namespace metal

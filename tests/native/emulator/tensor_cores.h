// The PTX instructions of native/cuda_matrix.cuh.
#pragma once
#include <matrices.h>

#define __CUDA_ARCH__ 900

namespace emulator {

struct Copy {
  char* to;
  const void* from;
  int size, bytes, age;
};

// An invocation's copies that have not been awaited. The poison of a new workgroup empties it.
struct Copies {
  int last;
  Copy each[64];
};

inline Copies& copies() {
  static Copies of_invocations[128];
  return of_invocations[emulator_position.index];
}

// Shared addresses have 32 bits, so they count from something else in the kernel's library.
inline long shared_base() { return (long)&copies; }
inline char* generic_address(unsigned shared) { return (char*)(shared_base() + (int)shared); }

// A copy may land at any time until it is awaited. So this spoils the target now and fills it then.
inline void start_copy(unsigned shared, const void* from, int size, int bytes) {
  char* to = generic_address(shared);
  if ((long)to % size || (long)from % size) emulator_fail("misaligned cp.async");
  if (bytes < 0 || bytes > size) emulator_fail("cp.async reads more than it writes");
  emulator_check_range(from, from, bytes);
  emulator_check_range(to, to, size);
  __builtin_memset(to, 0xff, size);
  Copies& pending = copies();
  pending.each[++pending.last] = {to, from, size, bytes, 0};
}

inline void load_matrices(unsigned& m0, unsigned& m1, unsigned& m2, unsigned& m3, unsigned row,
                          bool transposed) {
  unsigned words[4];
  emulator_ldmatrix(generic_address(row), transposed, words);
  m0 = words[0], m1 = words[1], m2 = words[2], m3 = words[3];
}

}  // namespace emulator

inline size_t __cvta_generic_to_shared(const void* pointer) {
  return (long)pointer - emulator::shared_base();
}

namespace ptx {

inline void cp_async_ca_shared_global(unsigned to, const void* from, int size, int bytes) {
  emulator::start_copy(to, from, size, bytes);
}

inline void cp_async_cg_shared_global(unsigned to, const void* from, int size, int bytes) {
  emulator::start_copy(to, from, size, bytes);
}

// A copy's age counts the groups that have been committed since it began, its own among them.
inline void cp_async_commit_group() {
  emulator::Copies& pending = emulator::copies();
  for (int i = 0; i <= pending.last; i++) pending.each[i].age++;
}

inline void cp_async_wait_group(int spared) {
  emulator::Copies& pending = emulator::copies();
  int kept = 0;
  for (int i = 0; i <= pending.last; i++) {
    emulator::Copy copy = pending.each[i];
    if (copy.age <= spared) {
      pending.each[kept++] = copy;
    } else {
      __builtin_memset(copy.to, 0, copy.size);
      __builtin_memcpy(copy.to, copy.from, copy.bytes);
    }
  }
  pending.last = kept - 1;
}

#define LDMATRIX(name, transposed)                                                         \
  inline void name(unsigned& m0, unsigned& m1, unsigned& m2, unsigned& m3, unsigned row) { \
    emulator::load_matrices(m0, m1, m2, m3, row, transposed);                              \
  }
LDMATRIX(ldmatrix_sync_aligned_m8n8_x4_shared_b16, false)
LDMATRIX(ldmatrix_sync_aligned_m8n8_x4_trans_shared_b16, true)
#undef LDMATRIX

// The last arguments declare the registers of a and b.
#define MMA(element, depth, fragments, ...)                                                \
  inline void mma_sync_aligned_m16n8k##depth##_row_col_f32_##element##_##element##_f32(    \
      float& d0, float& d1, float& d2, float& d3, __VA_ARGS__, float c0, float c1, float c2, \
      float c3) {                                                                          \
    float sums[] = {c0, c1, c2, c3};                                                       \
    emulator_mma(emulator::Element::element, depth, fragments, sums);                      \
    d0 = sums[0], d1 = sums[1], d2 = sums[2], d3 = sums[3];                                \
  }
#define SIX unsigned a0, unsigned a1, unsigned a2, unsigned a3, unsigned b0, unsigned b1
MMA(f16, 16, (emulator::Fragments{{a0, a1, a2, a3}, {b0, b1}}), SIX)
MMA(bf16, 16, (emulator::Fragments{{a0, a1, a2, a3}, {b0, b1}}), SIX)
MMA(tf32, 8, (emulator::Fragments{{a0, a1, a2, a3}, {b0, b1}}), SIX)
MMA(f16, 8, (emulator::Fragments{{a0, a1}, {b0}}), unsigned a0, unsigned a1, unsigned b0)
#undef SIX
#undef MMA

// To nearest, and ties away from zero.
inline void cvt_rna_tf32_f32(unsigned& rounded, float x) {
  rounded = x != x ? 0x7fffe000 : (__float_as_uint(x) + 0x1000) & 0xffffe000;
}

}  // namespace ptx

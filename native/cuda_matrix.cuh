// The intrinsics of wgsl/matmul_mma.wgsl, as PTX. A warp makes each load and each product together,
// and the PTX ISA's "Matrix Fragments" say which lane holds which element.

WGSL_FUNCTION uint shared_address(const void* pointer) {
  return uint(__cvta_generic_to_shared(pointer));
}

// Each copy moves the first `bytes` of `from`, and fills the rest of its 16 or 8 bytes with zeros.
// They form groups with commit_copies, and have arrived only once their group has been awaited.
#if __CUDA_ARCH__ >= 800

WGSL_FUNCTION void copy_words(vec4u* to, const uint* from, uint bytes) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :: "r"(shared_address(to)), "l"(from), "r"(bytes) : "memory");
}

WGSL_FUNCTION void copy_half(vec4u* to, uint half, const uint* from, uint bytes) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 8, %2;"
               :: "r"(shared_address(to) + 8u * half), "l"(from), "r"(bytes) : "memory");
}

WGSL_FUNCTION void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// All groups but the latest.
WGSL_FUNCTION void await_older_copies() { asm volatile("cp.async.wait_group 1;" ::: "memory"); }

WGSL_FUNCTION void await_all_copies() { asm volatile("cp.async.wait_group 0;" ::: "memory"); }

#else  // Turing copies through registers, and at once.

template <typename Words> WGSL_FUNCTION void copy_now(Words* to, const uint* from, uint bytes) {
  Words words = {};
  if (bytes) words = *reinterpret_cast<const Words*>(from);
  for (uint i = 0u; i < sizeof(Words) / 4u; i++) {
    words.e[i] &= bytes > 4u * i + 2u ? ~0u : bytes > 4u * i ? 0xffffu : 0u;
  }
  *to = words;
}

WGSL_FUNCTION void copy_words(vec4u* to, const uint* from, uint bytes) { copy_now(to, from, bytes); }

WGSL_FUNCTION void copy_half(vec4u* to, uint half, const uint* from, uint bytes) {
  copy_now(reinterpret_cast<vec2u*>(to) + half, from, bytes);
}

WGSL_FUNCTION void commit_copies() {}
WGSL_FUNCTION void await_older_copies() {}
WGSL_FUNCTION void await_all_copies() {}

#endif

WGSL_FUNCTION void copy_floats(vec4u* to, const float* from, uint bytes) {
  copy_words(to, reinterpret_cast<const uint*>(from), bytes);
}

// Four matrices of 8x8 16-bit elements. Lanes 8i to 8i + 7 point at the rows of word i's.
WGSL_FUNCTION vec4u load_matrices(const vec4u* row) {
  vec4u m;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(m.e[0]), "=r"(m.e[1]), "=r"(m.e[2]), "=r"(m.e[3])
               : "r"(shared_address(row)) : "memory");
  return m;
}

WGSL_FUNCTION vec4u load_matrices_transposed(const vec4u* row) {
  vec4u m;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(m.e[0]), "=r"(m.e[1]), "=r"(m.e[2]), "=r"(m.e[3])
               : "r"(shared_address(row)) : "memory");
  return m;
}

// Each gives a * b + c, where c is 16x8, and the depth is 16, or 8 for TF32.
#if __CUDA_ARCH__ >= 800

WGSL_FUNCTION vec4f mma_f16(vec4u a, vec2u b, vec4f c) {
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
               "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
               : "+f"(c.e[0]), "+f"(c.e[1]), "+f"(c.e[2]), "+f"(c.e[3])
               : "r"(a.e[0]), "r"(a.e[1]), "r"(a.e[2]), "r"(a.e[3]), "r"(b.e[0]), "r"(b.e[1]));
  return c;
}

WGSL_FUNCTION vec4f mma_bf16(vec4u a, vec2u b, vec4f c) {
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
               "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
               : "+f"(c.e[0]), "+f"(c.e[1]), "+f"(c.e[2]), "+f"(c.e[3])
               : "r"(a.e[0]), "r"(a.e[1]), "r"(a.e[2]), "r"(a.e[3]), "r"(b.e[0]), "r"(b.e[1]));
  return c;
}

WGSL_FUNCTION vec4f mma_tf32(vec4u a, vec2u b, vec4f c) {
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
               "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
               : "+f"(c.e[0]), "+f"(c.e[1]), "+f"(c.e[2]), "+f"(c.e[3])
               : "r"(a.e[0]), "r"(a.e[1]), "r"(a.e[2]), "r"(a.e[3]), "r"(b.e[0]), "r"(b.e[1]));
  return c;
}

// The product itself would truncate, which makes every sum of positive terms too small.
WGSL_FUNCTION vec4u round_to_tf32(vec4u x) {
  for (uint i = 0u; i < 4u; i++) {
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(x.e[i]) : "f"(wgsl_from_bits(x.e[i])));
  }
  return x;
}

#else  // Turing has float16 alone, at half the depth.

WGSL_FUNCTION vec4f mma_f16(vec4u a, vec2u b, vec4f c) {
  for (uint i = 0u; i < 2u; i++) {
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                 : "+f"(c.e[0]), "+f"(c.e[1]), "+f"(c.e[2]), "+f"(c.e[3])
                 : "r"(a.e[2u * i]), "r"(a.e[2u * i + 1u]), "r"(b.e[i]));
  }
  return c;
}

#endif

// What matrices.cpp offers to the two dialects. Each is called by every lane of a warp.
#pragma once

namespace emulator {

enum class Element { f16, bf16, tf32 };

// A lane's registers for one `mma`. The shape m16n8k8 of 16-bit elements uses half of a and b.
struct Fragments {
  unsigned a[4], b[2];
};

// A lane's part of a SIMD-group matrix.
struct Pair {
  float first, second;
};

}  // namespace emulator

extern "C" {
emulator::Pair emulator_simdgroup_load(unsigned long address, unsigned long pitch);
void emulator_simdgroup_store(emulator::Pair mine, unsigned long address, unsigned long pitch);
emulator::Pair emulator_simdgroup_product(emulator::Pair a, emulator::Pair b, emulator::Pair c);
void emulator_ldmatrix(const void* row, bool transposed, unsigned* words);
void emulator_mma(emulator::Element element, int depth, emulator::Fragments mine, float* sums);
}

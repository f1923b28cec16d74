// The arithmetic of matrix units, which would be slow in a kernel's unoptimised build.
//
// The layouts are those of the PTX ISA, "Matrix Fragments for mma.m16n8k8" and "... mma.m16n8k16
// with floating point type". test_matrix_layouts.py compares them with CUTLASS's.
#include "matrices.h"

#include <stdint.h>

#include "numbers.h"
#include "runtime.h"

using namespace emulator;

namespace {

// Element i of a fragment. A register holds two of 16 bits, the first in its low half.
float element_of(const unsigned* registers, int i, Element element) {
  if (element == Element::tf32) return bits_as<float>(registers[i] & 0xffffe000);
  unsigned short bits = registers[i / 2] >> (i % 2 * 16);
  return element == Element::f16 ? from_half(bits) : bits_as<float>(unsigned(bits) << 16);
}

float a[16][16], b[16][8];

void spread(const Fragments* lanes, Element element, int depth) {
  for (int lane = 0; lane < WARP; lane++) {
    int group = lane >> 2, thread = lane % 4;
    for (int i = 0; i < depth / 2; i++) {
      float value = element_of(lanes[lane].a, i, element);
      if (element == Element::tf32) {
        a[i == 0 || i == 2 ? group : group + 8][i < 2 ? thread : thread + 4] = value;
      } else {
        int row = i < 2 || (4 <= i && i < 6) ? group : group + 8;
        a[row][thread * 2 + (i & 1) + (i < 4 ? 0 : 8)] = value;
      }
    }
    for (int i = 0; i < depth / 4; i++) {
      int row = element == Element::tf32 ? thread + 4 * i : thread * 2 + (i & 1) + (i < 2 ? 0 : 8);
      b[row][group] = element_of(lanes[lane].b, i, element);
    }
  }
}

// Metal leaves a matrix's layout open. Here it is two of a column, which no GPU is known to use.
float* place_of(int which, uint64_t address, uint64_t pitch) {
  float* place = (float*)address + (lane() / 8 * 2 + which) * pitch + lane() % 8;
  emulator_check_range((void*)address, place, sizeof(float));
  return place;
}

void require_uniform(uint64_t address, uint64_t pitch) {
  struct Arguments {
    uint64_t address, pitch;
  };
  Arguments first = share(Arguments{address, pitch})[0];
  if (first.address != address || first.pitch != pitch) {
    emulator_fail("the lanes of a SIMD-group name different matrices");
  }
}

}  // namespace

extern "C" {

void emulator_mma(Element element, int depth, Fragments mine, float* sums) {
  const Fragments* lanes = share(mine);
  // The lanes go on one after another, so the first of them spreads the operands for all.
  static unsigned served;
  static const Fragments* spread_from;
  if (lanes != spread_from || served >> lane() & 1) {
    spread(lanes, element, depth);
    spread_from = lanes, served = 0;
  }
  served |= 1u << lane();
  for (int i = 0; i < 4; i++) {
    int row = (lane() >> 2) + (i < 2 ? 0 : 8), column = lane() % 4 * 2 + (i & 1);
    double sum = sums[i];
    for (int k = 0; k < depth; k++) sum += double(a[row][k]) * b[k][column];
    sums[i] = sum;
  }
}

void emulator_ldmatrix(const void* row, bool transposed, unsigned* words) {
  if (uintptr_t(row) % 16) emulator_fail("misaligned row in ldmatrix");
  emulator_check_range(row, row, 16);
  const uint16_t* const* rows = share((const uint16_t*)row);
  // A GPU would only be slower, which nothing else here could notice.
  for (unsigned other = lane() / 8 * 8; other < lane(); other++) {
    if ((rows[other] - rows[lane()]) % 64 == 0) emulator_fail("bank conflict in ldmatrix");
  }
  int line = lane() / 4, pair = lane() % 4 * 2;
  for (int matrix = 0; matrix < 4; matrix++, rows += 8) {
    unsigned low = transposed ? rows[pair][line] : rows[line][pair];
    unsigned high = transposed ? rows[pair + 1][line] : rows[line][pair + 1];
    words[matrix] = low | high << 16;
  }
}

Pair emulator_simdgroup_load(uint64_t address, uint64_t pitch) {
  require_uniform(address, pitch);
  return {*place_of(0, address, pitch), *place_of(1, address, pitch)};
}

void emulator_simdgroup_store(Pair mine, uint64_t address, uint64_t pitch) {
  require_uniform(address, pitch);
  *place_of(0, address, pitch) = mine.first;
  *place_of(1, address, pitch) = mine.second;
}

Pair emulator_simdgroup_product(Pair a, Pair b, Pair c) {
  struct Operands {
    Pair a, b;
  };
  const Operands* lanes = share(Operands{a, b});
  for (int k = 0; k < 8; k++) {
    Pair left = lanes[lane() / 8 * 8 + k].a, right = lanes[k / 2 * 8 + lane() % 8].b;
    c.first += left.first * (k % 2 ? right.second : right.first);
    c.second += left.second * (k % 2 ? right.second : right.first);
  }
  return c;
}
}

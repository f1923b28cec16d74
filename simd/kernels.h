// The kernels that module.c calls. They trust their arguments, and allocate nothing.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

#define INLINE static inline __attribute__((always_inline))
// An engine optimises a function once it is hot, but only from its next call. So each inner loop
// is a function of its own, which is called many times.
#define HOT static __attribute__((noinline))
#define UNROLLED _Pragma("clang loop unroll(full)")
// Unrolled by LLVM, a loop has more live values than there are registers. V8 unrolls it better.
#define ROLLED _Pragma("clang loop unroll(disable) vectorize(disable)")
// LLVM must have the value ready here, and can assume nothing about it. This costs no instruction.
#define SETTLE(variable) __asm__ volatile("" : "+r"(variable))

INLINE int min(int a, int b) { return a < b ? a : b; }

// An axis of a stack of products. Steps count elements, and may be any integers.
typedef struct {
  int length, a_step, b_step;
} Axis;

// The product of an (m, k) and a (k, n) matrix, at each position along an axis.
typedef struct {
  int m, k, n;
  int a_row, a_column, b_row, b_column;
  Axis stack;
} Product;

typedef struct {
  size_t (*scratch_bytes)(const Product *);
  // Overwrites `c`, which is contiguous.
  void (*run)(const Product *, const void *a, const void *b, void *c, void *scratch);
} Multiplier;

extern const Multiplier float32_multiplier, float64_multiplier;

// The two planes of one row of a packed matrix. float16 has only the first.
typedef struct {
  const uint8_t *first, *second;
} PackedRow;

// A row of graph/packing/formats.py, with the kernels that are specialised to it.
typedef struct {
  const char *name;
  int block, bits, header_bytes;
  float (*dot)(PackedRow row, int columns, const float *x);
  void (*unpack)(PackedRow row, int columns, float *weights);
} Format;

// The last has no name.
extern const Format formats[];

// In these two, `y` may be `x`.
void exp_of_each(const float *x, float *y, int count);
void tanh_of_each(const float *x, float *y, int count);

void softmax_of_row(const float *x, float *y, int count, bool logarithm);

#pragma GCC visibility pop

// exp, tanh and softmax in float32. An element's exp or tanh does not depend on where it lies.

#include <wasm_simd128.h>

#include "kernels.h"

typedef float floats __attribute__((vector_size(16), aligned(1)));

// From the C library inside Pyodide.
__attribute__((visibility("default"))) double log(double x);

// The elements in one call of a hot loop, and in one float32 sum.
enum { RUN = 512 };

#define INFINITY __builtin_inff()

// Both keep a NaN in `x`.
INLINE floats at_most(floats x, floats bound) {
  return (floats)wasm_f32x4_pmin((v128_t)x, (v128_t)bound);
}
INLINE floats at_least(floats x, floats bound) {
  return (floats)wasm_f32x4_pmax((v128_t)x, (v128_t)bound);
}

INLINE floats splat(float value) { return (floats)wasm_f32x4_splat(value); }
INLINE floats power_of_two(v128_t exponent) { return (floats)wasm_i32x4_shl(exponent + 127, 23); }

// Up to four elements. Minus infinity fills the other lanes, which adds nothing to a softmax.
INLINE floats load(const float *from, int count) {
  if (count >= 4) return *(const floats *)from;
  return (floats){from[0], count > 1 ? from[1] : -INFINITY, count > 2 ? from[2] : -INFINITY,
                  -INFINITY};
}

INLINE void store(float *to, int count, floats value) {
  if (count >= 4) {
    *(floats *)to = value;
    return;
  }
  UNROLLED for (int lane = 0; lane < 3; lane++) {
    if (lane < count) to[lane] = value[lane];
  }
}

// exp(x) is 2**exponent * (1 + excess).
typedef struct {
  v128_t exponent;
  floats excess;
} Exponential;

INLINE Exponential exponential(floats x) {
  // Adding this rounds to a whole number, and leaves that in the lowest bits.
  const floats rounder = splat(0x1.8p23f);
  floats shifted = x * 1.44269504f + rounder, whole = shifted - rounder;
  // log(2) is in two parts, of which the first has an exact product.
  floats r = (x - whole * 0.693359375f) + whole * 2.12194440e-4f, square = r * r;
  // Taylor's series, whose next term is below 6e-9.
  floats series = (1.0f / 720 + r * (1.0f / 5040)) * square + (1.0f / 24 + r * (1.0f / 120));
  series = series * square + (1.0f / 2 + r * (1.0f / 6));
  return (Exponential){(v128_t)shifted - (v128_t)rounder, r + square * series};
}

INLINE floats exp_of(floats x) {
  // A masked score becomes 0 with no underflow, which is slow on Intel's processors.
  v128_t vanishes = x < -104.0f;
  Exponential e = exponential(at_most((floats)((v128_t)x & ~vanishes), splat(89)));
  // In two steps, a result can be subnormal or infinite.
  v128_t half = e.exponent >> 1;
  floats result = (1 + e.excess) * power_of_two(half) * power_of_two(e.exponent - half);
  return (floats)((v128_t)result & ~vanishes);
}

INLINE floats tanh_of(floats x) {
  v128_t bits = (v128_t)x;
  SETTLE(bits);  // Otherwise clang 14 never finishes selecting instructions.
  floats size = at_most((floats)(bits & INT32_MAX), splat(10));
  Exponential e = exponential(size + size);
  floats scale = power_of_two(e.exponent), expm1 = scale * e.excess + (scale - 1);
  return (floats)((v128_t)(expm1 / (expm1 + 2)) | (bits & INT32_MIN));
}

// Returns the sum of the results. V8 builds each constant anew in every pass of a loop, so a pass
// takes several vectors.
INLINE float map(floats function(floats), const float *x, float shift, float *y, int count) {
  floats sums = {0};
  ROLLED for (; count >= 16; count -= 16, x += 16, y += 16) {
    UNROLLED for (int i = 0; i < 16; i += 4) {
      floats value = function(load(x + i, 4) - shift);
      store(y + i, 4, value);
      sums += value;
    }
  }
  ROLLED for (; count > 0; count -= 4, x += 4, y += 4) {
    floats value = function(load(x, count) - shift);
    store(y, count, value);
    sums += value;
  }
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

HOT float exp_of_run(const float *x, float shift, float *y, int count) {
  return map(exp_of, x, shift, y, count);
}

HOT void tanh_of_run(const float *x, float *y, int count) { map(tanh_of, x, 0, y, count); }

void exp_of_each(const float *x, float *y, int count) {
  for (int i = 0; i < count; i += RUN) exp_of_run(x + i, 0, y + i, min(count - i, RUN));
}

void tanh_of_each(const float *x, float *y, int count) {
  for (int i = 0; i < count; i += RUN) tanh_of_run(x + i, y + i, min(count - i, RUN));
}

// It passes over a NaN, which reaches every result through the sum.
HOT float largest(const float *x, int count) {
  floats peaks = splat(-INFINITY);
  ROLLED for (int i = 0; i < count; i += 4) peaks = at_least(peaks, load(x + i, count - i));
  peaks = at_least(peaks, __builtin_shufflevector(peaks, peaks, 2, 3, 0, 1));
  return peaks[0] < peaks[1] ? peaks[1] : peaks[0];
}

void softmax_of_row(const float *x, float *y, int count, bool logarithm) {
  float peak = largest(x, count);
  double sum = 0;
  for (int i = 0; i < count; i += RUN) sum += exp_of_run(x + i, peak, y + i, min(count - i, RUN));
  float total = logarithm ? log(sum) : sum;
  ROLLED for (int i = 0; i < count; i += 4) {
    int left = count - i;
    store(y + i, left, logarithm ? load(x + i, left) - peak - total : load(y + i, left) / total);
  }
}

// Rows of packed weights, laid out as graph/packing/planes.py describes.
//
// A product uses the very float32 weights that unpacking gives, and does not round its vector.

#include <wasm_simd128.h>

#include "kernels.h"

typedef float floats __attribute__((vector_size(16), aligned(1)));
typedef uint32_t words __attribute__((vector_size(16)));

enum { UNIT = 32, EACH_BYTE = 0x01010101 };

// Each kind of header is named by its size in bytes.
typedef enum { SCALE = 2, SCALE_MINIMUM = 4, SIX_BIT_PAIRS = 16, SIGNED_BYTES = 18 } Header;

typedef struct {
  int block, bits;
  Header header;
  int zero;
} Layout;

typedef struct {
  float scale, minimum;
} Factors;

INLINE float total(floats sums) { return (sums[0] + sums[1]) + (sums[2] + sums[3]); }

// Neither conversion from float16 multiplies a subnormal, which is slow on Intel's processors.
INLINE float half_at(const uint8_t *bytes) {
  uint32_t bits = *(const uint16_t *)bytes, size = bits & 0x7fff;
  if (size < 0x400) return (int)size * (bits >> 15 ? -0x1p-24f : 0x1p-24f);
  uint32_t wide = (bits >> 15 << 31) | ((size << 13) + ((size < 0x7c00 ? 112 : 224) << 23));
  return __builtin_bit_cast(float, wide);
}

INLINE floats halves_at(const uint8_t *bytes) {
  v128_t bits = wasm_i32x4_load16x4(bytes), size = bits & 0x7fff;
  v128_t normal = (size << 13) + (112 << 23) + ((size >= 0x7c00) & (112 << 23));
  floats subnormal = (floats)wasm_f32x4_convert_i32x4(size) * 0x1p-24f;
  v128_t sign = bits & INT32_MIN;
  return (floats)(wasm_v128_bitselect((v128_t)subnormal, normal, size < 0x400) | sign);
}

// Of the first or second 16 weights of a unit.
INLINE Factors factors(Layout form, const uint8_t *headers, unsigned unit, int half) {
  unsigned units = form.block / UNIT, run = unit % units;
  const uint8_t *header = headers + unit / units * form.header;
  switch (form.header) {
    case SCALE: return (Factors){half_at(header), 0};
    case SCALE_MINIMUM: return (Factors){half_at(header), half_at(header + 2)};
    case SIGNED_BYTES: return (Factors){half_at(header + 16) * (int8_t)header[2 * run + half], 0};
    case SIX_BIT_PAIRS: {
      // The first four runs have six bits of a byte. The rest have a nibble, and the spare two.
      int first = header[4 + run % 4], second = header[8 + run % 4], nibbles = header[12 + run % 4];
      int scale = run < 4 ? first & 63 : (nibbles & 15) | (first >> 6 << 4);
      int minimum = run < 4 ? second & 63 : (nibbles >> 4) | (second >> 6 << 4);
      return (Factors){half_at(header) * scale, -half_at(header + 2) * minimum};
    }
  }
}

// The same 16 weights' levels less the zero, as signed bytes.
INLINE v128_t levels(Layout form, PackedRow row, int unit, int half) {
  v128_t bytes;
  if (form.bits == 8) {
    bytes = wasm_v128_load(row.first + UNIT * unit + 16 * half);
  } else {
    words nibbles = (words)wasm_v128_load(row.first + 16 * unit) >> 4 * half;
    bytes = (v128_t)(nibbles & 15 * EACH_BYTE);
  }
  int high_bits = form.bits % 4;
  v128_t places = (v128_t)((words){1, 2, 4, 8} * EACH_BYTE << 4 * half);
  UNROLLED for (int bit = 0; bit < 2; bit++) {
    if (bit >= high_bits) continue;
    v128_t word = wasm_v128_load32_splat(row.second + 4 * (unit * high_bits + bit));
    bytes |= wasm_i8x16_eq(word & places, places) & (EACH_BYTE << (4 + bit));
  }
  return wasm_i8x16_sub(bytes, wasm_i8x16_splat(form.zero));
}

// Four of the signed bytes, times 2**24. Interleaving them with zeros takes a processor one
// instruction, where extending their signs can take two, and clang 14 would go lane by lane.
INLINE floats raised(v128_t bytes, int quad) {
  v128_t zero = {0};
  v128_t shorts = quad < 2 ? wasm_i8x16_shuffle(zero, bytes, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5,
                                                21, 6, 22, 7, 23)
                           : wasm_i8x16_shuffle(zero, bytes, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28,
                                                13, 29, 14, 30, 15, 31);
  v128_t whole = quad % 2 == 0 ? wasm_i16x8_shuffle(zero, shorts, 0, 8, 1, 9, 2, 10, 3, 11)
                               : wasm_i16x8_shuffle(zero, shorts, 4, 12, 5, 13, 6, 14, 7, 15);
  return (floats)wasm_f32x4_convert_i32x4(whole);
}

// Stores a row's weights in `values`, or else returns their product with those.
INLINE float read_row(Layout form, PackedRow row, int columns, bool stores, floats *values) {
  int units = columns / UNIT;
  const uint8_t *headers = row.second + 4 * units * (form.bits % 4);
  floats sums[4] = {0};
  ROLLED for (int unit = 0; unit < units; unit++, values += UNIT / 4) {
    Factors both[] = {factors(form, headers, unit, 0), factors(form, headers, unit, 1)};
    UNROLLED for (int half = 0; half < 2; half++) {
      v128_t bytes = levels(form, row, unit, half);
      UNROLLED for (int quad = 0; quad < 4; quad++) {
        floats weights = raised(bytes, quad) * (both[half].scale * 0x1p-24f);
        if (!form.zero) weights += both[half].minimum;
        if (stores) {
          values[4 * half + quad] = weights;
        } else {
          sums[quad] += weights * values[4 * half + quad];
          SETTLE(sums[quad]);
        }
      }
    }
  }
  return total((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

HOT float dot_float16(PackedRow row, int columns, const float *x) {
  floats sums[2] = {0};
  int at = 0;
  ROLLED for (; at + 8 <= columns; at += 8) {
    sums[0] += halves_at(row.first + 2 * at) * *(const floats *)(x + at);
    sums[1] += halves_at(row.first + 2 * at + 8) * *(const floats *)(x + at + 4);
  }
  float sum = total(sums[0] + sums[1]);
  ROLLED for (; at < columns; at++) sum += half_at(row.first + 2 * at) * x[at];
  return sum;
}

HOT void unpack_float16(PackedRow row, int columns, float *weights) {
  int at = 0;
  ROLLED for (; at + 4 <= columns; at += 4) {
    *(floats *)(weights + at) = halves_at(row.first + 2 * at);
  }
  ROLLED for (; at < columns; at++) weights[at] = half_at(row.first + 2 * at);
}

// The name, then the Layout. A format with no zero has minima.
#define QUANTISED(FORMAT)                \
  FORMAT(q8_0, 32, 8, SCALE, 128)        \
  FORMAT(q4_0, 32, 4, SCALE, 8)          \
  FORMAT(q4_1, 32, 4, SCALE_MINIMUM, 0)  \
  FORMAT(q5_0, 32, 5, SCALE, 16)         \
  FORMAT(q5_1, 32, 5, SCALE_MINIMUM, 0)  \
  FORMAT(q4_k, 256, 4, SIX_BIT_PAIRS, 0) \
  FORMAT(q5_k, 256, 5, SIX_BIT_PAIRS, 0) \
  FORMAT(q6_k, 256, 6, SIGNED_BYTES, 32)

#define KERNELS(name, ...)                                                \
  HOT float dot_##name(PackedRow row, int columns, const float *x) {      \
    return read_row((Layout){__VA_ARGS__}, row, columns, false, (floats *)x); \
  }                                                                       \
  HOT void unpack_##name(PackedRow row, int columns, float *weights) {    \
    read_row((Layout){__VA_ARGS__}, row, columns, true, (floats *)weights);   \
  }
QUANTISED(KERNELS)

#define ENTRY(name, block, bits, header, zero) \
  {#name, block, bits, header, dot_##name, unpack_##name},
const Format formats[] = {
    {"float16", 1, 16, 0, dot_float16, unpack_float16},
    QUANTISED(ENTRY){NULL},
};

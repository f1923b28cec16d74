// Arithmetic that both dialects have built in, and C++ does not.
#pragma once

namespace emulator {

template <class To, class From>
inline To bits_as(From value) {
  static_assert(sizeof(To) == sizeof(From), "the sizes differ");
  To result;
  __builtin_memcpy(&result, &value, sizeof value);
  return result;
}

// To nearest, and ties to even.
inline unsigned short to_half(float x) {
  unsigned bits = bits_as<unsigned>(x), sign = bits >> 16 & 0x8000;
  float size = __builtin_fabsf(x);
  if (x != x) return sign | 0x7fff;
  if (size >= 65520.0f) return sign | 0x7c00;
  if (size < 0x1p-14f) return sign | (unsigned)__builtin_rintf(size * 0x1p24f);
  unsigned rebiased = (bits & 0x7fffffff) - (112u << 23);
  return sign | (rebiased + 0xfff + (rebiased >> 13 & 1)) >> 13;
}

inline float from_half(unsigned short bits) {
  unsigned exponent = bits >> 10 & 31, fraction = bits & 1023;
  unsigned rebiased = exponent == 31 ? 255 : exponent + 112;
  float size = exponent ? bits_as<float>(rebiased << 23 | fraction << 13) : fraction * 0x1p-24f;
  return bits >> 15 ? -size : size;
}

}  // namespace emulator

// WGSL's types, and its scalar operations where C++'s differ. This follows cuda.cuh or metal.h.
//
// Every composite is a plain aggregate, which Metal can copy between address spaces. Its alignment
// lets a compiler move a vector with one instruction. A vec3 is aligned where it is placed, since
// in WGSL another member may follow within its 16 bytes.

#define WGSL_VECTORS(T, suffix) \
  struct alignas(2 * sizeof(T)) vec2##suffix { T e[2]; }; \
  struct vec3##suffix { T e[3]; }; \
  struct alignas(4 * sizeof(T)) vec4##suffix { T e[4]; };
WGSL_VECTORS(float, f)
WGSL_VECTORS(int, i)
WGSL_VECTORS(uint, u)
WGSL_VECTORS(bool, b)

// An array, or the columns of a matrix. Elements that are vec3 are padded.
template <typename T, uint N> struct wgsl_array { T e[N]; };
template <typename T> struct alignas(16) wgsl_padded { T v; };

// Unlike `?:`, this evaluates both operands.
template <typename T> WGSL_FUNCTION T wgsl_select(T no, T yes, bool condition) {
  return condition ? yes : no;
}

WGSL_FUNCTION int wgsl_min(int a, int b) { return b < a ? b : a; }
WGSL_FUNCTION int wgsl_max(int a, int b) { return b > a ? b : a; }
WGSL_FUNCTION uint wgsl_min(uint a, uint b) { return b < a ? b : a; }
WGSL_FUNCTION uint wgsl_max(uint a, uint b) { return b > a ? b : a; }
WGSL_FUNCTION int wgsl_abs(int x) { return x < 0 ? int(0u - uint(x)) : x; }

// Where C++ leaves a quotient undefined, WGSL divides by 1.
WGSL_FUNCTION int wgsl_divisor(int a, int b) {
  return ((b == 0) | ((a == -2147483647 - 1) & (b == -1))) ? 1 : b;
}
WGSL_FUNCTION int wgsl_divide(int a, int b) { return a / wgsl_divisor(a, b); }
// Metal leaves `%` of a negative number undefined.
WGSL_FUNCTION int wgsl_remainder(int a, int b) {
  return a - wgsl_divide(a, b) * wgsl_divisor(a, b);
}
WGSL_FUNCTION uint wgsl_divide(uint a, uint b) { return a / (b == 0u ? 1u : b); }
WGSL_FUNCTION uint wgsl_remainder(uint a, uint b) { return a % (b == 0u ? 1u : b); }

// The bounds are the last values that a float and the integer both hold.
WGSL_FUNCTION int wgsl_to_i32(float x) {
  return int(wgsl_fmin(wgsl_fmax(x, -2147483648.0f), 2147483520.0f));
}
WGSL_FUNCTION uint wgsl_to_u32(float x) {
  return uint(wgsl_fmin(wgsl_fmax(x, 0.0f), 4294967040.0f));
}

// A subnormal number as a zero of its sign.
WGSL_FUNCTION float wgsl_flushed(float x) {
  const uint bits = wgsl_bits(x);
  return (bits & 0x7f800000u) == 0u ? wgsl_from_bits(bits & 0x80000000u) : x;
}

// The exponent of frexp, which is 0 for zeros, infinities and NaN.
WGSL_FUNCTION int wgsl_exponent(float x) {
  const uint magnitude = wgsl_bits(x) & 0x7fffffffu;
  if (magnitude == 0u || magnitude >= 0x7f800000u) return 0;
  if (magnitude < 0x00800000u) return -117 - int(wgsl_countLeadingZeros(magnitude));
  return int(magnitude >> 23u) - 126;
}

WGSL_FUNCTION float wgsl_from_half(uint bits) {
  const uint magnitude = bits & 0x7fffu, sign = (bits & 0x8000u) << 16u;
  if (magnitude < 0x400u) return wgsl_from_bits(sign | wgsl_bits(float(magnitude) / 16777216.0f));
  return wgsl_from_bits(sign | ((magnitude << 13u) + ((magnitude < 0x7c00u ? 112u : 224u) << 23u)));
}

// Rounds to nearest, and halves to even.
WGSL_FUNCTION uint wgsl_to_half(float x) {
  const uint magnitude = wgsl_bits(x) & 0x7fffffffu, sign = (wgsl_bits(x) >> 16u) & 0x8000u;
  if (magnitude > 0x7f800000u) return sign | 0x7e00u;
  if (magnitude < (113u << 23u)) return sign | uint(wgsl_round(wgsl_fabs(x) * 16777216.0f));
  const uint rounded = (magnitude - (112u << 23u) + 0xfffu + ((magnitude >> 13u) & 1u)) >> 13u;
  return sign | wgsl_min(rounded, 0x7c00u);
}

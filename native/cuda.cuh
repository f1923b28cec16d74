// What translated WGSL needs of CUDA. metal.h gives the same names for Metal, and common.h follows
// either. NVRTC finds no headers, so this uses only what the compiler itself declares.

typedef unsigned int uint;

#define WGSL_FUNCTION __device__ __forceinline__
#define WGSL_CONSTANT __device__ const

WGSL_FUNCTION uint wgsl_bits(float x) { return __float_as_uint(x); }
WGSL_FUNCTION float wgsl_from_bits(uint x) { return __uint_as_float(x); }
WGSL_FUNCTION uint wgsl_countOneBits(uint x) { return uint(__popc(x)); }
WGSL_FUNCTION uint wgsl_countLeadingZeros(uint x) { return uint(__clz(int(x))); }
WGSL_FUNCTION uint wgsl_reverseBits(uint x) { return __brev(x); }

// wgsl/lib's conversions of float16, whose NaN keeps its sign. `cvt` alone drops that.
WGSL_FUNCTION float wgsl_decode_f16(uint bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"((unsigned short)bits));
  return wgsl_from_bits((wgsl_bits(x) & 0x7fffffffu) | ((bits & 0x8000u) << 16u));
}

WGSL_FUNCTION uint wgsl_encode_f16(float x) {
  unsigned short rounded;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(rounded) : "f"(x));
  const uint magnitude = rounded & 0x7fffu;
  return ((wgsl_bits(x) >> 16u) & 0x8000u) | (magnitude < 0x7e00u ? magnitude : 0x7e00u);
}

#define wgsl_acos acosf
#define wgsl_acosh acoshf
#define wgsl_asin asinf
#define wgsl_asinh asinhf
#define wgsl_atan atanf
#define wgsl_atan2 atan2f
#define wgsl_atanh atanhf
#define wgsl_ceil ceilf
#define wgsl_cos cosf
#define wgsl_cosh coshf
#define wgsl_exp expf
#define wgsl_exp2 exp2f
#define wgsl_fabs fabsf
#define wgsl_floor floorf
#define wgsl_fma fmaf
#define wgsl_fmax fmaxf
#define wgsl_fmin fminf
#define wgsl_fmod fmodf
#define wgsl_inverseSqrt rsqrtf
#define wgsl_ldexp ldexpf
#define wgsl_log logf
#define wgsl_log2 log2f
#define wgsl_pow powf
#define wgsl_round rintf
#define wgsl_sin sinf
#define wgsl_sinh sinhf
#define wgsl_sqrt sqrtf
#define wgsl_tan tanf
#define wgsl_tanh tanhf
#define wgsl_trunc truncf

#define WGSL_ATOMIC(name, native) \
  template <typename T> WGSL_FUNCTION T name(T* p, T value) { return native(p, value); }
WGSL_ATOMIC(wgsl_atomicAdd, atomicAdd)
WGSL_ATOMIC(wgsl_atomicSub, atomicSub)
WGSL_ATOMIC(wgsl_atomicMax, atomicMax)
WGSL_ATOMIC(wgsl_atomicMin, atomicMin)
WGSL_ATOMIC(wgsl_atomicAnd, atomicAnd)
WGSL_ATOMIC(wgsl_atomicOr, atomicOr)
WGSL_ATOMIC(wgsl_atomicXor, atomicXor)
WGSL_ATOMIC(wgsl_atomicExchange, atomicExch)

template <typename T> WGSL_FUNCTION T wgsl_atomicLoad(volatile T* p) { return *p; }
template <typename T> WGSL_FUNCTION void wgsl_atomicStore(volatile T* p, T value) { *p = value; }

template <typename T, typename Result>
WGSL_FUNCTION Result wgsl_atomicCompareExchangeWeak(T* p, T expected, T value) {
  const T old = atomicCAS(p, expected, value);
  return Result{old, old == expected};
}

// What NVRTC gives a kernel without any header, for the CPU.
#pragma once
#include <numbers.h>
#include <runtime.h>

#define __global__
#define __device__
#define __shared__ static
#define __forceinline__ inline
#define __launch_bounds__(...)

#define threadIdx emulator_position.local
#define blockIdx emulator_position.group
#define blockDim emulator_position.block
#define gridDim emulator_position.grid

typedef __SIZE_TYPE__ size_t;

inline void __syncthreads(int line = __builtin_LINE()) { emulator_barrier(line); }
inline void __syncwarp(unsigned = ~0u, int line = __builtin_LINE()) { emulator::share(0, line); }

template <class T>
inline T __shfl_sync(unsigned mask, T value, int lane, int line = __builtin_LINE()) {
  if (mask != ~0u) emulator_fail("only a shuffle of the whole warp is emulated");
  return emulator::share(value, line)[lane & 31];
}
template <class T>
inline T __shfl_xor_sync(unsigned mask, T value, int flip, int line = __builtin_LINE()) {
  return __shfl_sync(mask, value, emulator::lane() ^ flip, line);
}
template <class T>
inline T __shfl_down_sync(unsigned mask, T value, unsigned by, int line = __builtin_LINE()) {
  unsigned lane = emulator::lane();
  return __shfl_sync(mask, value, lane + by < 32 ? lane + by : lane, line);
}

// Nothing interrupts an invocation, so any access is atomic.
#define ATOMIC(T, name, result)       \
  inline T name(T* place, T value) {  \
    T old = *place;                   \
    *place = result;                  \
    return old;                       \
  }
#define ATOMICS(T)                                  \
  ATOMIC(T, atomicAdd, (unsigned)old + value)       \
  ATOMIC(T, atomicSub, (unsigned)old - value)       \
  ATOMIC(T, atomicMin, value < old ? value : old)   \
  ATOMIC(T, atomicMax, value > old ? value : old)   \
  ATOMIC(T, atomicAnd, old & value)                 \
  ATOMIC(T, atomicOr, old | value)                  \
  ATOMIC(T, atomicXor, old ^ value)                 \
  ATOMIC(T, atomicExch, value)                      \
  inline T atomicCAS(T* place, T expected, T value) { \
    return atomicExch(place, *place == expected ? value : *place); \
  }
ATOMICS(int)
ATOMICS(unsigned)
ATOMIC(float, atomicAdd, old + value)
#undef ATOMICS
#undef ATOMIC

extern "C" {
float acosf(float), acoshf(float), asinf(float), asinhf(float), atanf(float), atanhf(float);
float cbrtf(float), ceilf(float), cosf(float), coshf(float), erff(float), erfcf(float);
float expf(float), exp2f(float), expm1f(float), fabsf(float), floorf(float), lgammaf(float);
float logf(float), log10f(float), log1pf(float), log2f(float), rintf(float), roundf(float);
float sinf(float), sinhf(float), sqrtf(float), tanf(float), tanhf(float), truncf(float);
float atan2f(float, float), copysignf(float, float), fmaxf(float, float), fminf(float, float);
float fmodf(float, float), hypotf(float, float), powf(float, float);
float fmaf(float, float, float), frexpf(float, int*), ldexpf(float, int), modff(float, float*);
}
inline float rsqrtf(float x) { return 1 / __builtin_sqrt(x); }

inline int min(int a, int b) { return a < b ? a : b; }
inline int max(int a, int b) { return a > b ? a : b; }
inline unsigned min(unsigned a, unsigned b) { return a < b ? a : b; }
inline unsigned max(unsigned a, unsigned b) { return a > b ? a : b; }
inline float min(float a, float b) { return fminf(a, b); }
inline float max(float a, float b) { return fmaxf(a, b); }
inline int abs(int x) { return x < 0 ? -x : x; }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline unsigned __brev(unsigned x) { return __builtin_bitreverse32(x); }

inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }

// ptx.py turns inline assembly into calls of these.
namespace ptx {
inline void cvt_rn_f16_f32(unsigned short& half, float x) { half = emulator::to_half(x); }
inline void cvt_f32_f16(float& x, unsigned short half) { x = emulator::from_half(half); }
}  // namespace ptx

#include <tensor_cores.h>

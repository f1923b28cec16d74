// What translated WGSL needs of Metal. cuda.cuh gives the same names for CUDA, and common.h follows
// either. This is C++14, and has not yet met Apple's compiler.

#include <metal_stdlib>
using namespace metal;

#define WGSL_FUNCTION inline
#define WGSL_CONSTANT constant

WGSL_FUNCTION uint wgsl_bits(float x) { return as_type<uint>(x); }
WGSL_FUNCTION float wgsl_from_bits(uint x) { return as_type<float>(x); }
WGSL_FUNCTION uint wgsl_countOneBits(uint x) { return metal::popcount(x); }
WGSL_FUNCTION uint wgsl_countLeadingZeros(uint x) { return metal::clz(x); }
WGSL_FUNCTION uint wgsl_reverseBits(uint x) { return metal::reverse_bits(x); }

// Outside `precise`, the accuracy of a function depends on the compiler's options.
#define wgsl_acos metal::precise::acos
#define wgsl_acosh metal::precise::acosh
#define wgsl_asin metal::precise::asin
#define wgsl_asinh metal::precise::asinh
#define wgsl_atan metal::precise::atan
#define wgsl_atan2 metal::precise::atan2
#define wgsl_atanh metal::precise::atanh
#define wgsl_ceil metal::ceil
#define wgsl_cos metal::precise::cos
#define wgsl_cosh metal::precise::cosh
#define wgsl_exp metal::precise::exp
#define wgsl_exp2 metal::precise::exp2
#define wgsl_fabs metal::fabs
#define wgsl_floor metal::floor
#define wgsl_fma metal::fma
#define wgsl_fmax metal::fmax
#define wgsl_fmin metal::fmin
#define wgsl_fmod metal::precise::fmod
#define wgsl_inverseSqrt metal::precise::rsqrt
#define wgsl_ldexp metal::ldexp
#define wgsl_log metal::precise::log
#define wgsl_log2 metal::precise::log2
#define wgsl_pow metal::precise::pow
#define wgsl_round metal::rint
#define wgsl_sin metal::precise::sin
#define wgsl_sinh metal::precise::sinh
#define wgsl_sqrt metal::precise::sqrt
#define wgsl_tan metal::precise::tan
#define wgsl_tanh metal::precise::tanh
#define wgsl_trunc metal::trunc

// P points at an atomic_int or an atomic_uint, in device or threadgroup memory.
#define WGSL_ATOMIC(name, native) \
  template <typename T, typename P> WGSL_FUNCTION T name(P p, T value) { \
    return native(p, value, memory_order_relaxed); \
  }
WGSL_ATOMIC(wgsl_atomicAdd, atomic_fetch_add_explicit)
WGSL_ATOMIC(wgsl_atomicSub, atomic_fetch_sub_explicit)
WGSL_ATOMIC(wgsl_atomicMax, atomic_fetch_max_explicit)
WGSL_ATOMIC(wgsl_atomicMin, atomic_fetch_min_explicit)
WGSL_ATOMIC(wgsl_atomicAnd, atomic_fetch_and_explicit)
WGSL_ATOMIC(wgsl_atomicOr, atomic_fetch_or_explicit)
WGSL_ATOMIC(wgsl_atomicXor, atomic_fetch_xor_explicit)
WGSL_ATOMIC(wgsl_atomicExchange, atomic_exchange_explicit)

template <typename T, typename P> WGSL_FUNCTION T wgsl_atomicLoad(P p) {
  return atomic_load_explicit(p, memory_order_relaxed);
}

template <typename T, typename P> WGSL_FUNCTION void wgsl_atomicStore(P p, T value) {
  atomic_store_explicit(p, value, memory_order_relaxed);
}

template <typename T, typename Result, typename P>
WGSL_FUNCTION Result wgsl_atomicCompareExchangeWeak(P p, T expected, T value) {
  T old = expected;
  const bool exchanged = atomic_compare_exchange_weak_explicit(
      p, &old, value, memory_order_relaxed, memory_order_relaxed);
  return Result{old, exchanged};
}

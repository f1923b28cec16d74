// The bits of an f32: classification, signs, comparison, rounding and scaling.
//
// A WGSL compiler may reassociate, and may assume that no value is NaN, infinite or a negative
// zero. So those values are tested and built as integers, and `opaque` fences each rounding that
// matters. Every kernel has a uniform `params.zero`, which is 0 without the compiler knowing.

const SIGN_BIT = 0x80000000u;
const INFINITY_BITS = 0x7f800000u;
const SMALLEST_NORMAL_BITS = 0x00800000u;
const ONE_BITS = 0x3f800000u;

// x, hidden from algebraic simplification. This adds, because two xors in a row would cancel.
fn opaque(x: f32) -> f32 { return bitcast<f32>(bitcast<u32>(x) + params.zero); }

// Chrome rejects a constant expression that is infinite or NaN.
fn infinity() -> f32 { return bitcast<f32>(INFINITY_BITS + params.zero); }
fn not_a_number() -> f32 { return bitcast<f32>(0x7fc00000u + params.zero); }

// Ordered like |x|, with NaN above infinity.
fn magnitude_bits(x: f32) -> u32 { return bitcast<u32>(x) & 0x7fffffffu; }
fn sign_bits(x: f32) -> u32 { return bitcast<u32>(x) & SIGN_BIT; }

// A normal |x| is significand(x) * 2^(biased_exponent(x) - 150).
fn significand(x: f32) -> u32 { return (bitcast<u32>(x) & 0x007fffffu) | SMALLEST_NORMAL_BITS; }
fn biased_exponent(x: f32) -> i32 { return i32(magnitude_bits(x) >> 23u); }

fn is_nan(x: f32) -> bool { return magnitude_bits(x) > INFINITY_BITS; }
fn is_infinite(x: f32) -> bool { return magnitude_bits(x) == INFINITY_BITS; }
fn is_finite(x: f32) -> bool { return magnitude_bits(x) < INFINITY_BITS; }
fn is_zero(x: f32) -> bool { return magnitude_bits(x) == 0u; }
fn is_zero_or_subnormal(x: f32) -> bool { return magnitude_bits(x) < SMALLEST_NORMAL_BITS; }
fn has_sign_bit(x: f32) -> bool { return sign_bits(x) != 0u; }

fn either_is_nan(x: f32, y: f32) -> bool {
    return max(magnitude_bits(x), magnitude_bits(y)) > INFINITY_BITS;
}

// x < limit for a negative limit, and reliably false for NaN.
fn is_below(x: f32, limit: f32) -> bool {
    let first = bitcast<u32>(limit) + 1u;
    return bitcast<u32>(x) - first <= (SIGN_BIT | INFINITY_BITS) - first;
}

fn nan_if(condition: bool, x: f32) -> f32 { return select(x, not_a_number(), condition); }

// `sign` is SIGN_BIT or 0.
fn flip_sign(x: f32, sign: u32) -> f32 { return bitcast<f32>(bitcast<u32>(x) ^ sign); }
fn negative_f32(x: f32) -> f32 { return flip_sign(x, SIGN_BIT); }
fn abs_f32(x: f32) -> f32 { return bitcast<f32>(magnitude_bits(x)); }
fn copysign_f32(x: f32, y: f32) -> f32 { return bitcast<f32>(magnitude_bits(x) | sign_bits(y)); }

fn sign_f32(x: f32) -> f32 {
    return nan_if(is_nan(x), bitcast<f32>(select(ONE_BITS | sign_bits(x), 0u, is_zero(x))));
}

// An odd function f with f(x) ~ x near zero, from `value` = f(|x|). Below 2^-13 the result is x
// itself, which keeps the intermediate values of f from underflowing. NaN passes through.
fn odd_extension(value: f32, x: f32) -> f32 {
    return select(copysign_f32(value, x), x, is_nan(x) | (magnitude_bits(x) < 0x39000000u));
}

fn equal_f32(x: f32, y: f32) -> bool { return (x == y) & !either_is_nan(x, y); }
fn less_f32(x: f32, y: f32) -> bool { return (x < y) & !either_is_nan(x, y); }
fn less_equal_f32(x: f32, y: f32) -> bool { return (x <= y) & !either_is_nan(x, y); }
fn maximum_f32(x: f32, y: f32) -> f32 { return nan_if(either_is_nan(x, y), max(x, y)); }
fn minimum_f32(x: f32, y: f32) -> f32 { return nan_if(either_is_nan(x, y), min(x, y)); }
fn fmax_f32(x: f32, y: f32) -> f32 { return select(y, x, is_nan(y) | less_equal_f32(y, x)); }
fn fmin_f32(x: f32, y: f32) -> f32 { return select(y, x, is_nan(y) | less_equal_f32(x, y)); }

fn heaviside_f32(x: f32, at_zero: f32) -> f32 {
    return nan_if(is_nan(x), select(select(1.0, 0.0, has_sign_bit(x)), at_zero, is_zero(x)));
}

// Mends an intrinsic's rounding of x: zeros keep their sign, and from 2^23 up x is already whole.
fn whole_number(rounded: f32, x: f32) -> f32 {
    return select(copysign_f32(rounded, x), x, biased_exponent(x) >= 150);
}

fn rint_f32(x: f32) -> f32 { return whole_number(round(x), x); }

fn modf_fraction_f32(x: f32) -> f32 {
    let fraction = select(x - opaque(trunc(x)), 0.0, biased_exponent(x) >= 150);
    return nan_if(is_nan(x), copysign_f32(select(fraction, x, magnitude_bits(x) < ONE_BITS), x));
}

// 2^n for n in [-126, 127].
fn power_of_two(n: i32) -> f32 { return bitcast<f32>(u32(n + 127) << 23u); }

// x * 2^n for n in [-252, 254]. Two factors let the result overflow and underflow as it should.
fn scale_f32(x: f32, n: i32) -> f32 {
    let first = n >> 1u;
    return opaque(opaque(opaque(x) * power_of_two(first)) * power_of_two(n - first));
}

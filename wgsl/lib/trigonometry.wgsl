// The circular functions and their inverses, by minimax polynomials.
//
// WGSL bounds only the absolute error of its own `sin` and `cos`, to 2^-11, and only up to pi.

const HALF_PI: f32 = 1.57079637;
// pi / 2 - HALF_PI.
const HALF_PI_LOW: f32 = -4.37113901e-8;

// The 32 bits that start `offset` bits into `high` and continue into `low`.
fn bit_window(high: u32, low: u32, offset: u32) -> u32 {
    return (high << offset) | ((low >> 1u) >> (31u - offset));
}

// `quarter_turns` for |x| >= 1, by Payne and Hanek's method: the significand times only those 96
// bits of 2 / pi that decide the last two bits of the whole part and the fraction.
fn quarter_turns_of_large(x: f32) -> vec2<f32> {
    let start = u32(biased_exponent(x) - 120);
    var words = vec4<u32>(0u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u);
    words = select(words, vec4<u32>(words.y, words.z, words.w, 0xf534ddc0u), start >= 32u);
    words = select(words, vec4<u32>(words.y, words.z, words.w, 0xdb629599u), start >= 64u);
    words = select(words, vec4<u32>(words.y, words.z, words.w, 0x3c439041u), start >= 96u);
    words = select(words, vec4<u32>(words.y, words.z, words.w, 0xfe5163abu), start >= 128u);
    let offset = start & 31u;
    let m = significand(x);
    let high = m * bit_window(words.x, words.y, offset);
    let middle = multiply_wide(m, bit_window(words.y, words.z, offset));
    let low = multiply_wide(m, bit_window(words.z, words.w, offset)).y;

    // Fixed point, with 62 bits of fraction. Read as signed, the fraction is in [-1/2, 1/2).
    let turns = add_64(middle, vec2<u32>(low, high));
    let fraction = shift_left_64(turns, 2u);
    let distance = abs_i64(fraction);
    let quarter_pi = 0xc90fdaa2u;
    let carried = u64_from_u32(multiply_wide(distance.x, quarter_pi).y);
    let radians = add_64(multiply_wide(distance.y, quarter_pi), carried);
    let r = flip_sign(f32_from_u64(radians) * power_of_two(-63), fraction.y & SIGN_BIT);
    return vec2<f32>(r, f32((turns.y + 0x20000000u) >> 30u));
}

// (r, n) with |x| = n * pi / 2 + r modulo 2 * pi, and |r| at most about pi / 4.
fn quarter_turns(x: f32) -> vec2<f32> {
    let a = abs(x);
    // The first three pieces of pi / 2 have 12 bits, so their products with n < 2^12 are exact.
    let n = round(a * 0.636619772);
    let head = opaque(fma(n, 4.410743713378906e-6, opaque(fma(n, -1.57080078125, a))));
    let sum = exact_sum(head, n * 4.371395334601402e-8);
    var result = vec2<f32>(sum.x + opaque(fma(n, -2.56334415e-12, sum.y)), n);
    if (a > 6400.0) {
        result = quarter_turns_of_large(x);
    }
    return vec2<f32>(opaque(result.x), result.y);
}

// sin(r + n * pi / 2) for |r| <= 0.79.
fn sin_in_quadrant(r: f32, n: u32) -> f32 {
    let z = r * r;
    let sine = fma(r * z, fma(fma(-0.00019507846, z, 0.008332106), z, -0.16666654), r);
    let p = fma(fma(2.4431201e-5, z, -0.0013887304), z, 0.041666646);
    let cosine = fma(fma(p, z, -0.5), z, 1.0);
    return flip_sign(select(sine, cosine, (n & 1u) != 0u), (n << 30u) & SIGN_BIT);
}

fn sin_f32(x: f32) -> f32 {
    let turns = quarter_turns(x);
    return nan_if(!is_finite(x), flip_sign(sin_in_quadrant(turns.x, u32(turns.y)), sign_bits(x)));
}

fn cos_f32(x: f32) -> f32 {
    let turns = quarter_turns(x);
    return nan_if(!is_finite(x), sin_in_quadrant(turns.x, u32(turns.y) + 1u));
}

fn tan_f32(x: f32) -> f32 {
    let turns = quarter_turns(x);
    let r = turns.x;
    let z = r * r;
    var p = fma(0.009508512, z, 0.002913755);
    p = fma(p, z, 0.02455751);
    p = fma(p, z, 0.05337591);
    p = fma(p, z, 0.13339223);
    p = fma(p, z, 0.3333314);
    let tangent = fma(r * z, p, r);
    let value = select(tangent, -1.0 / tangent, (u32(turns.y) & 1u) != 0u);
    return nan_if(!is_finite(x), flip_sign(value, sign_bits(x)));
}

// n * pi / 2 + angle, for n of 0, 1 or 2.
fn add_quarter_turns(n: f32, angle: f32) -> f32 {
    return fma(n, HALF_PI, opaque(fma(n, HALF_PI_LOW, angle)));
}

// asin(a) for a <= 1/2. Above that, where asin steepens, acos(a) = 2 * asin(sqrt((1 - a) / 2)).
fn asin_or_acos(a: f32) -> f32 {
    let steep = a > 0.5;
    let z = select(a * a, opaque(fma(-0.5, a, 0.5)), steep);
    let s = select(a, 2.0 * sqrt_f32(z), steep);
    var p = fma(0.042211797, z, 0.024152093);
    p = fma(p, z, 0.04547604);
    p = fma(p, z, 0.07495252);
    p = fma(p, z, 0.16666754);
    return fma(s * z, p, s);
}

fn asin_f32(x: f32) -> f32 {
    let angle = asin_or_acos(abs(x));
    let value = select(angle, add_quarter_turns(1.0, -angle), abs(x) > 0.5);
    return nan_if(magnitude_bits(x) > ONE_BITS, copysign_f32(value, x));
}

fn acos_f32(x: f32) -> f32 {
    let angle = copysign_f32(asin_or_acos(abs(x)), x);
    let steep = abs(x) > 0.5;
    let n = select(1.0, select(0.0, 2.0, has_sign_bit(x)), steep);
    return nan_if(magnitude_bits(x) > ONE_BITS, add_quarter_turns(n, select(-angle, angle, steep)));
}

// atan(t) for t in [0, 1].
fn atan_of_fraction(t: f32) -> f32 {
    let z = t * t;
    var p = fma(0.0029203598, z, -0.01636652);
    p = fma(p, z, 0.043209426);
    p = fma(p, z, -0.075519934);
    p = fma(p, z, 0.10665893);
    p = fma(p, z, -0.14211024);
    p = fma(p, z, 0.19993769);
    p = fma(p, z, -0.33333153);
    return fma(t * z, p, t);
}

fn atan_f32(x: f32) -> f32 {
    let a = min(abs(x), 1.0e18);
    let angle = atan_of_fraction(select(a, 1.0 / a, a > 1.0));
    return odd_extension(select(angle, add_quarter_turns(1.0, -angle), a > 1.0), x);
}

fn atan2_f32(y: f32, x: f32) -> f32 {
    let smaller = bitcast<f32>(min(magnitude_bits(x), magnitude_bits(y)));
    let larger = bitcast<f32>(max(magnitude_bits(x), magnitude_bits(y)));
    let ratio = select(divide_f32(smaller, larger), 1.0, is_infinite(smaller));
    let angle = atan_of_fraction(select(ratio, 0.0, is_zero_or_subnormal(smaller)));
    let steep = magnitude_bits(y) > magnitude_bits(x);
    let n = select(select(0.0, 2.0, has_sign_bit(x)), 1.0, steep);
    let value = add_quarter_turns(n, select(-angle, angle, steep == has_sign_bit(x)));
    return nan_if(either_is_nan(x, y), copysign_f32(value, y));
}

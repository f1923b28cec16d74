// Exponentials and the hyperbolic functions.
//
// The error that WGSL allows its own `exp` grows with the argument, to 180 ULP. Here x is reduced
// to n * ln(2) + r, and a minimax polynomial gives e^r.

const LOG2_E: f32 = 1.44269504;
const LN2: f32 = 0.693147181;
// LN2_HIGH has 15 bits, so its product with any exponent is exact.
const LN2_HIGH: f32 = 0.693145751953125;
const LN2_LOW: f32 = 1.42860682e-6;

// e^r - 1 - r for |r| <= 0.348.
fn exp_tail(r: f32) -> f32 {
    var p = fma(0.00019743321, r, 0.0013935488);
    p = fma(p, r, 0.0083335675);
    p = fma(p, r, 0.04166646);
    p = fma(p, r, 0.16666666);
    return r * r * fma(p, r, 0.5);
}

// (p, n) with e^(x + low) = (1 + p) * 2^n, for |x| < 170 and a tiny `low`.
fn exp_parts(x: f32, low: f32) -> vec2<f32> {
    let n = round(x * LOG2_E);
    let r = opaque(opaque(fma(n, -LN2_HIGH, x)) + opaque(fma(n, -LN2_LOW, low)));
    return vec2<f32>(opaque(r + exp_tail(r)), n);
}

// e^x * 2^shift, for a small shift and any x but NaN.
fn exp_shifted(x: f32, shift: i32) -> f32 {
    let parts = exp_parts(clamp(x, -110.0, 95.0), 0.0);
    return scale_f32(1.0 + parts.x, i32(parts.y) + shift);
}

fn exp_f32(x: f32) -> f32 { return select(exp_shifted(x, 0), x, is_nan(x)); }

// e^(x.x + x.y), close enough to correctly rounded that a representable result is exact.
fn exp_of_pair(x: vec2<f32>) -> f32 {
    let n = round(x.x * LOG2_E);
    let r = exact_sum(fma(n, -LN2_HIGH, x.x), fma(n, -LN2_LOW, x.y));
    let head = exact_sum(1.0, r.x);
    return scale_f32(head.x + opaque(fma(r.y, head.x, head.y) + exp_tail(r.x)), i32(n));
}

fn exp2_f32(x: f32) -> f32 {
    let bounded = clamp(x, -160.0, 130.0);
    let n = round(bounded);
    let r = opaque(bounded - n) * LN2;
    return select(scale_f32(1.0 + opaque(r + exp_tail(r)), i32(n)), x, is_nan(x));
}

fn expm1_f32(x: f32) -> f32 {
    let parts = exp_parts(clamp(x, -20.0, 95.0), 0.0);
    let n = i32(parts.y);
    // Subtracting before scaling keeps 2^128 out of the calculation.
    let result = scale_f32(parts.x + opaque(1.0 - power_of_two(-min(n, 64))), n);
    return select(result, x, is_nan(x) | (magnitude_bits(x) < 0x33000000u));
}

// 1 / (4 * h) is e^-|x| / 2. The bound keeps the divisor where WGSL's division is accurate.
fn mirrored_half_exp(h: f32) -> f32 { return 0.25 / min(h, 1.0e18); }

fn cosh_f32(x: f32) -> f32 {
    let h = exp_shifted(abs(x), -1);
    return select(h + mirrored_half_exp(h), x, is_nan(x));
}

fn sinh_f32(x: f32) -> f32 {
    let a = abs(x);
    let h = exp_shifted(a, -1);
    let z = a * a;
    let p = fma(fma(0.00020376634, z, 0.008330223), z, 0.16666718);
    return odd_extension(select(h - mirrored_half_exp(h), fma(a * z, p, a), a < 1.0), x);
}

fn tanh_f32(x: f32) -> f32 {
    let parts = exp_parts(2.0 * min(abs(x), 10.0), 0.0);
    let scale = power_of_two(i32(parts.y));
    let t = opaque(fma(parts.x, scale, opaque(scale - 1.0)));
    // With t = e^2|x| - 1, this is t / (t + 2) or 1 - 2 / (t + 2), whichever divides less.
    let quotient = min(t, 2.0) / (t + 2.0);
    return odd_extension(select(1.0 - quotient, quotient, t < 2.0), x);
}

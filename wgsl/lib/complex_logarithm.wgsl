// Logarithms, powers and the inverse circular and hyperbolic functions of complex z = x + iy.
//
// On a branch cut, the sign of a zero chooses the side. Special values are those of C's Annex G.

// log|z| = log1p(|z|^2 - 1) / 2. The squares are exact, because they cancel near the unit circle.
fn log_modulus(z: vec2<f32>) -> f32 {
    let larger = bitcast<f32>(max(magnitude_bits(z.x), magnitude_bits(z.y)));
    let smaller = bitcast<f32>(min(magnitude_bits(z.x), magnitude_bits(z.y)));
    // The larger part moves into [1/2, 2).
    let exponent = frexp_exponent(larger);
    let n = exponent - i32(exponent > 0);
    let a = scale_f32(larger, -n);
    let b = scale_f32(smaller, -n);
    let first = exact_product(a, a);
    let second = exact_product(b, b);
    let sum = exact_sum(first.x, second.x);
    let excess = opaque(opaque(sum.x - 1.0) + opaque(opaque(sum.y + first.y) + second.y));
    let value = fma(f32(n), LN2_HIGH, opaque(fma(f32(n), LN2_LOW, 0.5 * log1p_f32(excess))));
    return select(log_special_values(value, larger), infinity(), is_infinite_c64(z));
}

fn log_c64(z: vec2<f32>) -> vec2<f32> {
    return opaque_c64(vec2<f32>(log_modulus(z), atan2_f32(z.y, z.x)));
}

fn log2_c64(z: vec2<f32>) -> vec2<f32> { return log_c64(z) * LOG2_E; }
fn log10_c64(z: vec2<f32>) -> vec2<f32> { return log_c64(z) * 0.434294482; }

// Near zero, |1 + z|^2 - 1 is found without rounding 1 + x.
fn log1p_c64(z: vec2<f32>) -> vec2<f32> {
    let far = log_c64(vec2<f32>(opaque(1.0 + z.x), z.y));
    let near = 0.5 * log1p_f32(opaque(fma(z.x, opaque(2.0 + z.x), z.y * z.y)));
    let small = max(magnitude_bits(z.x), magnitude_bits(z.y)) < 0x3f000000u;
    return vec2<f32>(select(far.x, near, small), far.y);
}

// z^n for n >= 1. The loop runs once for each bit of n but the first.
fn whole_power_c64(z: vec2<f32>, n: u32) -> vec2<f32> {
    var result = z;
    for (var bit = firstLeadingBit(n); bit > 0u; bit -= 1u) {
        result = square_c64(result);
        result = select(result, multiply_c64(result, z), ((n >> (bit - 1u)) & 1u) != 0u);
    }
    return result;
}

// Whole exponents below 100 multiply, as in NumPy, so that i^2 is exactly -1. If that leaves the
// range, its parts may be inf - inf, and the logarithm gives the answer instead.
fn pow_c64(z: vec2<f32>, w: vec2<f32>) -> vec2<f32> {
    let whole = is_zero(w.y) & (magnitude_bits(w.x) < 0x42c80000u) & (floor(w.x) == w.x);
    var result = whole_power_c64(z, max(u32(select(1.0, abs(w.x), whole)), 1u));
    let exponent = max(biased_exponent(result.x), biased_exponent(result.y));
    let in_range = (exponent > 24) & (exponent < 255);
    if (!whole | (!in_range & is_finite_c64(z) & (abs(w.x) != 1.0))) {
        result = exp_c64(multiply_c64(w, log_c64(z)));
    } else if (w.x < 0.0) {
        result = divide_c64(opaque_c64(vec2<f32>(1.0, 0.0)), result);
    }
    result = select(result, nan_if_c64(!less_f32(0.0, w.x), vec2<f32>(0.0)), is_zero_c64(z));
    return select(result, vec2<f32>(1.0, 0.0), is_zero_c64(w));
}

// (s, c, h) with asin(z) = atan2(s, c) + ih and acos(z) = atan2(c, s) - ih, by Kahan's formulas in
// sqrt(1 - z) and sqrt(1 + z). In the first quadrant all their terms are positive.
fn arcsine_parts(z: vec2<f32>) -> vec3<f32> {
    let shift = min(headroom_shift(z), 0);
    let w = scale_c64(vec2<f32>(abs_f32(z.x), abs_f32(z.y)), shift);
    let below = opaque_c64(sqrt_c64(vec2<f32>(opaque(1.0 - w.x), w.y)));
    let above = opaque_c64(sqrt_c64(vec2<f32>(opaque(1.0 + w.x), w.y)));
    var c = opaque(fma(below.x, above.x, below.y * above.y));
    var h = asinh_f32(opaque(fma(below.x, above.y, below.y * above.x))) - f32(shift) * LN2;

    // For the smallest z, the roots' imaginary parts underflow.
    h = select(h, w.y, max(magnitude_bits(z.x), magnitude_bits(z.y)) < 0x39000000u);
    h = select(h, infinity(), is_infinite_c64(z));
    c = select(select(c, w.y, is_infinite_c64(z)), 1.0, is_zero(z.x));
    return vec3<f32>(copysign_f32(w.x, z.x), c, copysign_f32(h, z.y));
}

fn asin_c64(z: vec2<f32>) -> vec2<f32> {
    let parts = arcsine_parts(z);
    return vec2<f32>(atan2_f32(parts.x, parts.y), parts.z);
}

fn acos_c64(z: vec2<f32>) -> vec2<f32> {
    let parts = arcsine_parts(z);
    return vec2<f32>(atan2_f32(parts.y, parts.x), negative_f32(parts.z));
}

fn asinh_c64(z: vec2<f32>) -> vec2<f32> { return asin_c64(z.yx).yx; }

fn acosh_c64(z: vec2<f32>) -> vec2<f32> {
    return copysign_c64(acos_c64(z).yx, vec2<f32>(1.0, z.y));
}

// In the first quadrant, log1p(4x / |1 - z|^2) / 4 + i atan2(2y, 1 - |z|^2) / 2.
fn atanh_c64(z: vec2<f32>) -> vec2<f32> {
    let x = abs_f32(z.x);
    let y = abs_f32(z.y);
    let gap = opaque(1.0 - x);
    let distance = hypot_f32(gap, y);
    let ratio = opaque(divide_f32(divide_f32(x, distance), distance));
    // Beside the pole at 1 the ratio overflows, and the logarithm of its root serves.
    let at_pole = magnitude_bits(distance) < 0x30000000u;
    let logarithm = log1p_f32(opaque(select(4.0 * ratio, divide_f32(1.0, distance), at_pole)));
    var real = select(0.25 * logarithm, 0.5 * (logarithm + LN2), at_pole);
    real = select(real, 0.0, is_zero(x) | is_infinite_c64(z));

    let angle = atan2_f32(opaque(2.0 * y), opaque(fma(gap, opaque(1.0 + x), -y * y)));
    let far = is_infinite(y) | (less_f32(1.0e9, distance) & !is_nan(y));
    return copysign_c64(vec2<f32>(real, select(0.5 * angle, HALF_PI, far)), z);
}

fn atan_c64(z: vec2<f32>) -> vec2<f32> { return atanh_c64(z.yx).yx; }

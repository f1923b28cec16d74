// An f32's exponent and its neighbours: frexp, ldexp and nextafter. Subnormal operands count here.

// Read as an integer, a subnormal is 2^149 times its value.
fn normalised(x: f32) -> f32 {
    return select(x, f32(i32(magnitude_bits(x))), is_zero_or_subnormal(x));
}

// x = frexp_fraction_f32(x) * 2^frexp_exponent(x), with the fraction's magnitude in [1/2, 1).
// Zero, infinity and NaN are their own fractions.
fn frexp_fraction_f32(x: f32) -> f32 {
    let bits = (bitcast<u32>(normalised(x)) & 0x007fffffu) | 0x3f000000u | sign_bits(x);
    return select(bitcast<f32>(bits), x, is_zero(x) | !is_finite(x));
}

fn frexp_exponent(x: f32) -> i32 {
    let exponent = biased_exponent(normalised(x)) - select(126, 275, is_zero_or_subnormal(x));
    return select(exponent, 0, is_zero(x) | !is_finite(x));
}

// x * factor * 2^n, where only the last step can leave the range if the factor is moderate.
fn scaled_product(x: f32, factor: f32, n: i32) -> f32 {
    let product = opaque(2.0 * frexp_fraction_f32(x)) * factor;
    return scale_f32(product, clamp(frexp_exponent(x) - 1 + n, -252, 254));
}

fn ldexp_f32(x: f32, n: i32) -> f32 { return scaled_product(x, 1.0, clamp(n, -400, 400)); }

// Ordered like x. Comparing floats could take a subnormal for zero.
fn signed_magnitude(x: f32) -> i32 { return negate_if_i32(has_sign_bit(x), magnitude_bits(x)); }

// x's neighbour towards y, among the floats whose bits are multiples of `unit`.
fn next_multiple(x: f32, y: f32, unit: i32) -> f32 {
    let start = signed_magnitude(x);
    let goal = signed_magnitude(y);
    let next = start + select(-unit, unit, goal > start);
    let result = copysign_f32(bitcast<f32>(magnitude_i32(next)), select(x, y, is_zero(x)));
    return nan_if(either_is_nan(x, y), select(result, y, start == goal));
}

fn nextafter_f32(x: f32, y: f32) -> f32 { return next_multiple(x, y, 1); }
fn nextafter_bfloat16_f32(x: f32, y: f32) -> f32 { return next_multiple(x, y, 0x10000); }

// float16 is evenly spaced below 2^-13, and ends at 65504.
fn nextafter_float16_f32(x: f32, y: f32) -> f32 {
    let next = next_multiple(x, y, 0x2000);
    let even = copysign_f32(x + select(-5.96046448e-8, 5.96046448e-8, y > x), next);
    let bounded = select(infinity(), 65504.0, is_infinite(x));
    var result = select(next, even, magnitude_bits(x) < 0x39000000u);
    result = select(result, copysign_f32(bounded, x), magnitude_bits(next) > 0x477fe000u);
    return select(result, next, is_nan(next) | (x == y));
}

// Division, remainders and roots of f32, rounded as IEEE 754 and NumPy round them.
//
// WGSL allows its own `/` and `sqrt` to be several ULP off, so that 6 / 3 need not be 2. Here they
// only supply an estimate, and the remainder, which is exact in wrapping integers, corrects it.

fn divide_f32(x: f32, y: f32) -> f32 {
    let divisor = i32(significand(y));
    let doubled = significand(x) < significand(y);
    let dividend = i32(significand(x) << u32(doubled));
    let inverse = 1.0 / f32(divisor);
    let estimate = i32(f32(dividend) * inverse * 8388608.0);
    let excess = (dividend << 23u) - estimate * divisor;
    // The bias of 0.25 leaves `steps` either right or one short, whatever the error in `inverse`.
    let steps = i32(floor(fma(f32(excess), inverse, 0.25)));
    let quotient = estimate + steps + i32(2 * (excess - steps * divisor) > divisor);

    let exponent = biased_exponent(x) - biased_exponent(y) + 126 - i32(doubled);
    let vanishes = is_zero_or_subnormal(x) | is_infinite(y);
    let diverges = is_zero_or_subnormal(y) | is_infinite(x);
    var bits = min((u32(clamp(exponent, -1, 254)) << 23u) + u32(quotient), INFINITY_BITS);
    bits = select(bits, 0u, vanishes | (exponent < 0));
    bits = select(bits, INFINITY_BITS, diverges);
    let result = bitcast<f32>(bits | (sign_bits(x) ^ sign_bits(y)));
    return nan_if(either_is_nan(x, y) | (vanishes & diverges), result);
}

fn sqrt_f32(x: f32) -> f32 {
    // |x| = radicand * 2^23 * 4^k, so that the root of radicand * 2^23 has 24 bits.
    let exponent = biased_exponent(x) + 125;
    let radicand = i32(significand(x) << u32(exponent & 1));
    let inverse_root = inverseSqrt(f32(radicand) * 8388608.0);
    let estimate = i32(f32(radicand) * 8388608.0 * inverse_root);
    let excess = (radicand << 23u) - estimate * estimate;
    let low = estimate + i32(floor(fma(f32(excess), 0.5 * inverse_root, 0.25)));
    let root = low + i32((radicand << 23u) - low * low > low);

    let result = nan_if(has_sign_bit(x), bitcast<f32>(((exponent >> 1u) << 23u) + root));
    let unchanged = is_nan(x) | (bitcast<u32>(x) == INFINITY_BITS);
    return select(select(result, x, unchanged), copysign_f32(0.0, x), is_zero_or_subnormal(x));
}

fn hypot_f32(x: f32, y: f32) -> f32 {
    // The larger operand moves to about 1, where its square is in range.
    let shift = max(biased_exponent(x), biased_exponent(y)) - 127;
    let a = scale_f32(x, -shift);
    let b = scale_f32(y, -shift);
    let result = nan_if(either_is_nan(x, y), scale_f32(sqrt_f32(fma(a, a, b * b)), shift));
    return select(result, infinity(), is_infinite(x) | is_infinite(y));
}

// A number of magnitude at most about m / 2 that is congruent to a * b, for m < 2^24 and
// |a * b / m| <= 2^24. `inverse` approximates 1 / m.
fn multiply_modulo(a: i32, b: i32, m: i32, inverse: f32) -> i32 {
    let rough = a * b - i32(f32(a) * f32(b) * inverse) * m;
    return rough - i32(round(f32(rough) * inverse)) * m;
}

// Doubles the exponent of a power of two modulo m, then adds the lowest bit of `bits` to it.
fn square_modulo(power: i32, bits: u32, m: i32, inverse: f32) -> i32 {
    return multiply_modulo(power, power << (bits & 1u), m, inverse);
}

// With significands a and m, the remainder is a * 2^gap mod m. Repeated squaring finds it in a
// fixed number of steps for any gap between the exponents.
fn fmod_f32(x: f32, y: f32) -> f32 {
    let m = i32(significand(y));
    let inverse = 1.0 / f32(m);
    let gap = u32(max(biased_exponent(x) - biased_exponent(y), 0));
    var power = 1i << min(gap, 23u);
    if (gap > 23u) {
        power = square_modulo(1i << (gap >> 4u), gap >> 3u, m, inverse);
        power = square_modulo(power, gap >> 2u, m, inverse);
        power = square_modulo(power, gap >> 1u, m, inverse);
        power = square_modulo(power, gap, m, inverse);
    }
    let rest = multiply_modulo(i32(significand(x)), power, m, inverse);
    let magnitude = scale_f32(f32(select(rest, rest + m, rest < 0)), biased_exponent(y) - 150);
    let result = select(copysign_f32(magnitude, x), x, magnitude_bits(x) < magnitude_bits(y));
    return opaque(nan_if(!is_finite(x) | is_nan(y) | is_zero_or_subnormal(y), result));
}

// Whether flooring the quotient differs from truncating it, given fmod's remainder.
fn floor_is_lower(rest: f32, y: f32) -> bool {
    return !is_zero(rest) & (sign_bits(rest) != sign_bits(y));
}

fn remainder_f32(x: f32, y: f32) -> f32 {
    let rest = fmod_f32(x, y);
    return copysign_f32(select(rest, rest + y, floor_is_lower(rest, y)), y);
}

// Rounds at the same steps as NumPy, so the two agree where the quotient exceeds 2^24 too.
fn floor_divide_f32(x: f32, y: f32) -> f32 {
    let rest = fmod_f32(x, y);
    let by_zero = is_zero_or_subnormal(y);
    let truncated = opaque(divide_f32(select(opaque(x - rest), x, by_zero), y));
    let quotient = opaque(truncated - select(0.0, 1.0, floor_is_lower(rest, y)));
    let whole = floor(quotient);
    let nearest = select(whole, whole + 1.0, quotient - whole > 0.5);
    let result = select(nearest, truncated, !is_finite(truncated));
    return flip_sign(abs_f32(result), sign_bits(x) ^ sign_bits(y));
}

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

// One Newton step, whose residual is precise enough that the root of a cube is exact.
fn cbrt_f32(x: f32) -> f32 {
    let exponent = u32(frexp_exponent(x) + 150);
    let cube = abs(frexp_fraction_f32(x)) * f32(1u << (exponent % 3u));
    let estimate = opaque(exp2(log2(cube) * 0.333333333));
    let square = exact_product(estimate, estimate);
    let cubed = multiply_pairs(square, vec2<f32>(estimate, 0.0));
    let root = estimate - opaque((opaque(cubed.x - cube) + cubed.y) / (3.0 * square.x));
    let result = copysign_f32(opaque(root) * power_of_two(i32(exponent / 3u) - 50), x);
    return select(result, x, is_zero(x) | !is_finite(x));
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

// |x| mod |y| in units of y's last place, for |x| >= |y|. With significands a and m this is
// a * 2^gap mod m, which repeated squaring finds in a fixed number of steps for any gap.
fn units_left_over(x: f32, y: f32) -> i32 {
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
    let units = multiply_modulo(i32(significand(x)), power, m, inverse);
    return select(units, units + m, units < 0);
}

// The remainder of x and y with the sign of `like`: `units` of y's last place, or `whole` when y
// is too large to go into x.
fn assemble_remainder(x: f32, y: f32, units: i32, whole: f32, like: f32) -> f32 {
    let reduced = scale_f32(f32(units), biased_exponent(y) - 150);
    let result = copysign_f32(select(reduced, whole, magnitude_bits(x) < magnitude_bits(y)), like);
    return opaque(nan_if(!is_finite(x) | is_nan(y) | is_zero_or_subnormal(y), result));
}

fn fmod_f32(x: f32, y: f32) -> f32 { return assemble_remainder(x, y, units_left_over(x, y), x, x); }

// Adds y as an integer, because fmod's remainder may be subnormal where this one is not.
fn remainder_f32(x: f32, y: f32) -> f32 {
    let opposed = sign_bits(x) != sign_bits(y);
    let units = units_left_over(x, y);
    let floored = select(units, i32(significand(y)) - units, opposed & (units != 0));
    return assemble_remainder(x, y, floored, select(x, x + y, opposed & !is_zero(x)), y);
}

// Rounds at the same steps as NumPy, so the two agree where the quotient exceeds 2^24 too.
fn floor_divide_f32(dividend: f32, divisor: f32) -> f32 {
    // Tiny operands are scaled up together, so that their remainder is not subnormal.
    let tiny = max(biased_exponent(dividend), biased_exponent(divisor)) < 64;
    let x = opaque(dividend * select(1.0, 4294967296.0, tiny));
    let y = opaque(divisor * select(1.0, 4294967296.0, tiny));
    let sign = sign_bits(x) ^ sign_bits(y);

    let rest = fmod_f32(x, y);
    let truncated = opaque(divide_f32(select(opaque(x - rest), x, is_zero_or_subnormal(y)), y));
    let quotient = opaque(truncated - select(0.0, 1.0, (sign != 0u) & !is_zero(rest)));
    let whole = floor(quotient);
    let nearest = select(whole, whole + 1.0, quotient - whole > 0.5);
    return flip_sign(abs_f32(select(nearest, truncated, !is_finite(truncated))), sign);
}

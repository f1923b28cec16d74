// Exponentials, and the hyperbolic and circular functions, of complex z = x + iy.
//
// Each part is a growth in x times a wave in y. The growth's power of two is applied last, since
// the product may be finite when the growth is not. Special values are those of C's Annex G.

// cos(angle) + i sin(angle), from one reduction of the angle.
fn cis(angle: f32) -> vec2<f32> {
    let turns = quarter_turns(angle);
    let sine = flip_sign(sin_in_quadrant(turns.x, u32(turns.y)), sign_bits(angle));
    let cosine = sin_in_quadrant(turns.x, u32(turns.y) + 1u);
    return opaque_c64(nan_if_c64(!is_finite(angle), vec2<f32>(cosine, sine)));
}

// a * b * 2^n, where a zero factor wins over NaN: exp(nan + 0i) is still real.
fn vanishing_product(a: f32, b: f32, n: i32) -> f32 {
    let zero = bitcast<f32>(sign_bits(a) ^ sign_bits(b));
    return select(scaled_product(a, b, n), zero, is_zero(a) | is_zero(b));
}

// wave * growth * 2^n, part by part. With an infinite x the real part does not need a direction.
fn grown(wave: vec2<f32>, growth: vec2<f32>, n: i32, x: f32) -> vec2<f32> {
    let cosine = select(wave.x, 1.0, is_infinite(x) & is_nan(wave.x));
    let factors = nan_if_c64(is_nan(x), growth);
    let real = vanishing_product(cosine, factors.x, n);
    return vec2<f32>(real, vanishing_product(wave.y, factors.y, n));
}

// Past this, e^x overflows even when multiplied by the smallest float, and e^-x underflows.
const EXTREME_GROWTH: f32 = 200.0;

fn wave_times_exp(wave: vec2<f32>, x: f32) -> vec2<f32> {
    let parts = exp_parts(clamp(x, -EXTREME_GROWTH, EXTREME_GROWTH), 0.0);
    let growth = select(1.0 + parts.x, 0.0, is_infinite(x) & has_sign_bit(x));
    return grown(wave, vec2<f32>(growth), i32(parts.y), x);
}

fn exp_c64(z: vec2<f32>) -> vec2<f32> { return wave_times_exp(cis(z.y), z.x); }

fn exp2_c64(z: vec2<f32>) -> vec2<f32> {
    // The angle y * ln(2) is a pair, and its low part turns the wave a little further. For a tiny y
    // that part would underflow.
    let angle = multiply_pairs(vec2<f32>(z.y, 0.0), vec2<f32>(LN2, -1.90465430e-9));
    let low = clamp(angle.y, -0.78, 0.78);
    let turn = vec2<f32>(sin_in_quadrant(low, 1u), sin_in_quadrant(low, 0u));
    let small = magnitude_bits(z.y) < ONE_BITS;
    let rough = cis(select(angle.x, opaque(z.y * LN2), small));
    let wave = select(multiply_c64(rough, turn), rough, small);

    let bounded = clamp(z.x, -300.0, 300.0);
    let n = round(bounded);
    let growth = select(exp2_f32(opaque(bounded - n)), 0.0, is_infinite(z.x) & has_sign_bit(z.x));
    return grown(wave, vec2<f32>(growth), i32(n), z.x);
}

// Near x = 0, the real part is expm1(x) * cos(y) - (1 - cos(y)), whose terms keep their digits.
fn expm1_c64(z: vec2<f32>) -> vec2<f32> {
    let wave = cis(z.y);
    let power = wave_times_exp(wave, z.x);
    let versine = select(1.0 - wave.x, wave.y * wave.y / (1.0 + abs(wave.x)), wave.x > 0.0);
    let near = opaque(expm1_f32(z.x) * wave.x) - opaque(versine);
    let is_near = (magnitude_bits(z.x) < ONE_BITS) & !is_zero_c64(z);
    return vec2<f32>(select(power.x - 1.0, near, is_near), power.y);
}

// Past this, cosh(x) and |sinh(x)| both round to e^|x| / 2.
const ONE_SIDED_GROWTH: f32 = 10.0;

// (c, s, n) with cosh(x) = c * 2^n and sinh(x) = s * 2^n.
fn hyperbolic_parts(x: f32) -> vec3<f32> {
    let parts = exp_parts(min(abs(x), EXTREME_GROWTH), 0.0);
    let far = vec3<f32>(1.0 + parts.x, copysign_f32(1.0 + parts.x, x), parts.y - 1.0);
    return select(vec3<f32>(cosh_f32(x), sinh_f32(x), 0.0), far, abs(x) > ONE_SIDED_GROWTH);
}

fn cosh_c64(z: vec2<f32>) -> vec2<f32> {
    let parts = hyperbolic_parts(z.x);
    return grown(cis(z.y), parts.xy, i32(parts.z), z.x);
}

fn sinh_c64(z: vec2<f32>) -> vec2<f32> {
    let parts = hyperbolic_parts(z.x);
    return grown(cis(z.y), parts.yx, i32(parts.z), z.x);
}

// (sinh x cosh x + i sin y cos y) / (sinh^2 x + cos^2 y), whose divisor does not cancel at a pole.
fn tanh_c64(z: vec2<f32>) -> vec2<f32> {
    let wave = cis(z.y);
    let x = copysign_f32(min(abs(z.x), ONE_SIDED_GROWTH), z.x);
    let s = opaque(sinh_f32(x));
    let divisor = opaque(fma(s, s, wave.x * wave.x));
    let ripple = opaque(wave.x * wave.y);
    let near = vec2<f32>(divide_f32(opaque(s * cosh_f32(x)), divisor), divide_f32(ripple, divisor));
    let far = vec2<f32>(copysign_f32(1.0, x), ripple * opaque(exp_shifted(-2.0 * abs(z.x), 2)));

    var result = select(near, far, abs(z.x) > ONE_SIDED_GROWTH);
    result = nan_if_c64(is_nan(z.x) | !is_finite(z.y), result);
    let limit = copysign_c64(vec2<f32>(1.0, 0.0), z);
    result = select(result, limit, is_infinite(z.x) & !is_finite(z.y));
    return select(result, z, vec2<bool>(is_zero(z.x), is_zero(z.y)));
}

fn cos_c64(z: vec2<f32>) -> vec2<f32> { return cosh_c64(times_i(z)); }
fn sin_c64(z: vec2<f32>) -> vec2<f32> { return over_i(sinh_c64(times_i(z))); }
fn tan_c64(z: vec2<f32>) -> vec2<f32> { return over_i(tanh_c64(times_i(z))); }

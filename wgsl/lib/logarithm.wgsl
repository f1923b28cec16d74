// Logarithms, powers and the inverse hyperbolic functions.
//
// WGSL bounds only the absolute error of its own `log` near 1, and its `pow` inherits that.

// (f, n) with |x| = (1 + f) * 2^n exactly, and 1 + f between sqrt(1/2) and sqrt(2).
fn log_parts(x: f32) -> vec2<f32> {
    // Read as an integer, a subnormal is 2^149 times its value.
    let subnormal = is_zero_or_subnormal(x);
    let bits = i32(magnitude_bits(x));
    let normal = select(bits, bitcast<i32>(f32(bits)), subnormal);
    let n = (normal - 0x3f3504f3) >> 23u;
    let f = opaque(bitcast<f32>(normal - (n << 23u)) - 1.0);
    return vec2<f32>(f, f32(n - select(0, 149, subnormal)));
}

// log(1 + f) - f for the f of `log_parts`, by a minimax polynomial.
fn log_tail(f: f32) -> f32 {
    var p = fma(-0.07638549, f, 0.12764892);
    p = fma(p, f, -0.13160148);
    p = fma(p, f, 0.14201263);
    p = fma(p, f, -0.16623317);
    p = fma(p, f, 0.2000125);
    p = fma(p, f, -0.25000823);
    p = fma(p, f, 0.3333333);
    return f * f * fma(p, f, -0.5);
}

// `value` where x is positive and finite, and the logarithm's special value elsewhere.
fn log_special_values(value: f32, x: f32) -> f32 {
    let result = nan_if(has_sign_bit(x), select(x, value, is_finite(x)));
    return select(result, negative_f32(infinity()), is_zero(x));
}

// log(x) + low, for a tiny `low`.
fn log_plus(x: f32, low: f32) -> f32 {
    let parts = log_parts(x);
    let small = opaque(fma(parts.y, LN2_LOW, low) + log_tail(parts.x));
    return log_special_values(fma(parts.y, LN2_HIGH, opaque(parts.x + small)), x);
}

fn log_f32(x: f32) -> f32 { return log_plus(x, 0.0); }

fn log2_f32(x: f32) -> f32 {
    let parts = log_parts(x);
    return log_special_values(fma(opaque(parts.x + log_tail(parts.x)), LOG2_E, parts.y), x);
}

fn log1p_f32(x: f32) -> f32 {
    let sum = exact_sum(1.0, x);
    // What rounding 1 + x lost, times the logarithm's slope.
    let result = log_plus(sum.x, sum.y / clamp(sum.x, 1.0e-18, 1.0e18));
    return select(result, x, is_nan(x) | (magnitude_bits(x) < 0x33000000u));
}

// log|x| to about 30 bits, as 2 * atanh(s) with s = f / (2 + f).
fn log_as_pair(x: f32) -> vec2<f32> {
    let parts = log_parts(x);
    let f = parts.x;
    let inverse = 1.0 / (2.0 + f);
    let rough = opaque(f * inverse);
    let product = exact_product(rough, f);
    let excess = opaque(opaque(fma(-2.0, rough, f)) - product.x) - product.y;
    let s = exact_sum(rough, excess * inverse);

    let z = s.x * s.x;
    let p = fma(fma(fma(0.24279211, z, 0.28498784), z, 0.40000972), z, 0.6666666);
    let fraction = exact_sum(2.0 * s.x, fma(s.x * z, p, s.y * fma(2.0, z, 2.0)));
    let sum = exact_sum(parts.y * LN2_HIGH, fraction.x);
    return exact_sum(sum.x, fma(parts.y, LN2_LOW, sum.y + fraction.y));
}

// The extra precision makes powers of ten exact, which counting digits relies on.
fn log10_f32(x: f32) -> f32 {
    let log10_e = vec2<f32>(0.434294492, -1.01030501e-8);
    return log_special_values(multiply_pairs(log_as_pair(x), log10_e).x, x);
}

fn pow_f32(x: f32, y: f32) -> f32 {
    if (bitcast<u32>(y) == 0x40000000u) {
        return x * x;
    }
    // Past 2^32 an exponent is even and overflows or underflows every base but 1, as infinity does.
    let exponent = opaque(clamp(y, -4294967296.0, 4294967296.0));
    let t = multiply_pairs(log_as_pair(x), vec2<f32>(exponent, 0.0));
    var magnitude = exp_of_pair(vec2<f32>(clamp(t.x, -110.0, 95.0), clamp(t.y, -0.001, 0.001)));
    let extreme = is_zero(x) | is_infinite(x);
    magnitude = select(magnitude, select(0.0, infinity(), is_zero(x) == has_sign_bit(y)), extreme);

    let whole = floor(exponent) == exponent;
    let odd = whole & (floor(0.5 * exponent) != 0.5 * exponent);
    let result = flip_sign(magnitude, select(0u, sign_bits(x), odd));
    let undefined = either_is_nan(x, y) | (has_sign_bit(x) & !extreme & !whole);
    return select(nan_if(undefined, result), 1.0, is_zero(y) | (bitcast<u32>(x) == ONE_BITS));
}

fn logaddexp_f32(x: f32, y: f32) -> f32 {
    // Equal infinities have no difference.
    let gap = select(abs(x - y), 0.0, bitcast<u32>(x) == bitcast<u32>(y));
    return nan_if(either_is_nan(x, y), max(x, y) + opaque(log1p_f32(exp_shifted(-gap, 0))));
}

fn logaddexp2_f32(x: f32, y: f32) -> f32 {
    let gap = select(abs(x - y), 0.0, bitcast<u32>(x) == bitcast<u32>(y));
    let excess = opaque(log1p_f32(exp2_f32(-gap)) * LOG2_E);
    return nan_if(either_is_nan(x, y), max(x, y) + excess);
}

// Above this, asinh and acosh both round to log(2 * x), and x * x may overflow.
const HYPERBOLIC_ASYMPTOTE: f32 = 1.0e8;

fn asinh_f32(x: f32) -> f32 {
    let a = abs_f32(x);
    let large = a > HYPERBOLIC_ASYMPTOTE;
    let near = a + a * a / (1.0 + sqrt(fma(a, a, 1.0)));
    return odd_extension(log1p_f32(opaque(select(near, a, large))) + select(0.0, LN2, large), x);
}

fn acosh_f32(x: f32) -> f32 {
    let t = opaque(x - 1.0);
    let large = x > HYPERBOLIC_ASYMPTOTE;
    let near = t + sqrt_f32(t * (t + 2.0));
    let result = log1p_f32(opaque(select(near, x, large))) + select(0.0, LN2, large);
    return nan_if(is_nan(x) | (x < 1.0), result);
}

fn atanh_f32(x: f32) -> f32 {
    let a = abs(x);
    let value = 0.5 * log1p_f32(opaque(2.0 * a / opaque(1.0 - a)));
    let bits = magnitude_bits(x);
    return odd_extension(nan_if(bits > ONE_BITS, select(value, infinity(), bits == ONE_BITS)), x);
}

// The error function and the activations. Polynomials and quotients of them are minimax fits.

fn erf_f32(x: f32) -> f32 {
    let a = min(abs(x), 4.0);
    let z = a * a;
    var p = fma(7.806903e-5, z, -0.0007997853);
    p = fma(p, z, 0.005187162);
    p = fma(p, z, -0.026853347);
    p = fma(p, z, 0.11283579);
    p = fma(p, z, -0.37612626);
    p = fma(p, z, 0.12837917);

    // log2(erfc(a)) on [1, 4]. There erfc < 0.16, which shrinks the error of the exp2 intrinsic.
    let t = a - 1.0;
    var q = fma(0.00019568454, t, -0.0023771713);
    q = fma(q, t, 0.013946337);
    q = fma(q, t, -0.05969883);
    q = fma(q, t, -1.2164017);
    q = fma(q, t, -3.8072214);
    q = fma(q, t, -2.6684167);
    // For the smallest a, the product a * p would underflow on its own.
    let near_zero = select(fma(a, p, a), a * 1.12837917, a < 1.0e-10);
    let value = select(1.0 - exp2(q), near_zero, a < 1.0);
    return select(copysign_f32(value, x), x, is_nan(x));
}

fn sigmoid_f32(x: f32) -> f32 {
    let e = exp_shifted(-abs(x), 0);
    return select(select(1.0, e, has_sign_bit(x)) / (1.0 + e), x, is_nan(x));
}

fn silu_f32(x: f32) -> f32 {
    let a = min(abs(x), 110.0);
    let parts = exp_parts(-a, 0.0);
    let n = i32(parts.y);
    let share = 1.0 / (1.0 + scale_f32(1.0 + parts.x, n));
    // Scaling comes last, because e^-a underflows before a * e^-a does.
    let tail = scale_f32(fma(a, parts.x, a) * share, n);
    return select(copysign_f32(select(x * share, tail, has_sign_bit(x)), x), x, is_nan(x));
}

// p and q, where the normal distribution's tail Phi(-a) is e^(-a^2 / 2) * p(a) / q(a).
fn normal_tail_quotient(a: f32) -> vec2<f32> {
    var p = fma(0.0040856036, a, 0.04044183);
    p = fma(p, a, 0.18269019);
    p = fma(p, a, 0.43759504);
    p = fma(p, a, 0.5);
    var q = fma(0.010240967, a, 0.10137921);
    q = fma(q, a, 0.4680251);
    q = fma(q, a, 1.2002971);
    q = fma(q, a, 1.673075);
    return vec2(p, fma(q, a, 1.0));
}

// x * Phi(x).
fn gelu_f32(x: f32) -> f32 {
    let a = opaque(min(abs(x), 14.5));
    let quotient = normal_tail_quotient(a);

    // Rounding a^2 would cost up to 64 ULP in the exponential.
    let square = exact_product(a, a);
    let parts = exp_parts(-0.5 * square.x, -0.5 * square.y);
    let ratio = a * quotient.x / quotient.y;
    let tail = scale_f32(fma(ratio, parts.x, ratio), i32(parts.y));
    // For the smallest x the tail underflows, and subtracting it would leave all of x.
    let value = select(x - tail, tail, has_sign_bit(x) | (a < 1.0e-10));
    return select(copysign_f32(value, x), x, is_nan(x));
}

// x * sigmoid(2 * u), which is x * (1 + tanh(u)) / 2 without the cancellation. Built for speed:
// the rounding of u makes the error absolute, not relative, in the negative tail.
fn gelu_tanh_f32(x: f32) -> f32 {
    // Up to 10 the divisor stays below 2^126.
    let c = clamp(x, -10.0, 10.0);
    let value = x / (1.0 + exp2(c * fma(c * c, -0.10294324, -2.3022082)));
    return bitcast<f32>(select(bitcast<u32>(value), SIGN_BIT, is_below(x, -10.0)));
}

// The slope of tanh. 1 - tanh(x)^2 would lose every digit in the tails.
fn sech_squared_f32(x: f32) -> f32 {
    let e = exp_shifted(-2.0 * min(abs(x), 55.0), 0);
    return select(4.0 * e / ((1.0 + e) * (1.0 + e)), x, is_nan(x));
}

// The slopes of a gated unit at x and -x add up to 1. `tail` is the slope at -|x|.
fn gated_slope(tail: f32, x: f32) -> f32 {
    return select(select(1.0 - tail, tail, has_sign_bit(x)), x, is_nan(x));
}

// The slope of x * sigmoid(u) at x = -a, from e^u and from a times the slope of u.
fn logistic_tail_slope(e: f32, stretch: f32) -> f32 {
    let share = 1.0 / (1.0 + e);
    return e * share * (1.0 - stretch * share);
}

fn silu_slope_f32(x: f32) -> f32 {
    let a = min(abs(x), 110.0);
    return gated_slope(logistic_tail_slope(exp_shifted(-a, 0), a), x);
}

fn gelu_slope_f32(x: f32) -> f32 {
    let a = opaque(min(abs(x), 15.0));
    let quotient = normal_tail_quotient(a);
    let square = exact_product(a, a);
    let parts = exp_parts(-0.5 * square.x, -0.5 * square.y);
    let factor = fma(a, -0.39894228, quotient.x / quotient.y);
    return gated_slope(scale_f32(fma(factor, parts.x, factor), i32(parts.y)), x);
}

fn gelu_tanh_slope_f32(x: f32) -> f32 {
    let a = min(abs(x), 10.0);
    let e = exp2(a * fma(a * a, -0.10294324, -2.3022082));
    let tail = logistic_tail_slope(e, a * fma(a * a, 0.21406445, 1.5957691));
    return gated_slope(select(0.0, tail, a < 10.0), x);
}

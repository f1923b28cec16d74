// complex64 as vec2<f32>(real, imaginary): comparison, arithmetic and the square root.
//
// Infinities and NaN give what they give in NumPy, whose formulas these are.

fn opaque_c64(z: vec2<f32>) -> vec2<f32> { return vec2<f32>(opaque(z.x), opaque(z.y)); }

fn is_nan_c64(z: vec2<f32>) -> bool { return either_is_nan(z.x, z.y); }
fn is_infinite_c64(z: vec2<f32>) -> bool { return is_infinite(z.x) | is_infinite(z.y); }
fn is_finite_c64(z: vec2<f32>) -> bool { return is_finite(z.x) & is_finite(z.y); }
fn is_zero_c64(z: vec2<f32>) -> bool { return is_zero(z.x) & is_zero(z.y); }

fn equal_c64(z: vec2<f32>, w: vec2<f32>) -> bool {
    return equal_f32(z.x, w.x) & equal_f32(z.y, w.y);
}

// NumPy orders by the real part and then the imaginary. A NaN in either part is unordered.
fn less_c64(z: vec2<f32>, w: vec2<f32>) -> bool {
    return ((z.x < w.x) | ((z.x == w.x) & (z.y < w.y))) & !is_nan_c64(z) & !is_nan_c64(w);
}

fn less_equal_c64(z: vec2<f32>, w: vec2<f32>) -> bool { return less_c64(z, w) | equal_c64(z, w); }

fn maximum_c64(z: vec2<f32>, w: vec2<f32>) -> vec2<f32> {
    return select(w, z, is_nan_c64(z) | less_equal_c64(w, z));
}

fn minimum_c64(z: vec2<f32>, w: vec2<f32>) -> vec2<f32> {
    return select(w, z, is_nan_c64(z) | less_equal_c64(z, w));
}

fn fmax_c64(z: vec2<f32>, w: vec2<f32>) -> vec2<f32> {
    return select(w, z, is_nan_c64(w) | less_equal_c64(w, z));
}

fn fmin_c64(z: vec2<f32>, w: vec2<f32>) -> vec2<f32> {
    return select(w, z, is_nan_c64(w) | less_equal_c64(z, w));
}

fn nan_if_c64(condition: bool, z: vec2<f32>) -> vec2<f32> {
    return select(z, vec2<f32>(not_a_number()), condition);
}

fn copysign_c64(z: vec2<f32>, w: vec2<f32>) -> vec2<f32> {
    return vec2<f32>(copysign_f32(z.x, w.x), copysign_f32(z.y, w.y));
}

fn rint_c64(z: vec2<f32>) -> vec2<f32> { return vec2<f32>(rint_f32(z.x), rint_f32(z.y)); }

fn conj_c64(z: vec2<f32>) -> vec2<f32> { return vec2<f32>(z.x, opaque(negative_f32(z.y))); }

fn negative_c64(z: vec2<f32>) -> vec2<f32> {
    return opaque_c64(vec2<f32>(negative_f32(z.x), negative_f32(z.y)));
}

fn add_c64(z: vec2<f32>, w: vec2<f32>) -> vec2<f32> { return opaque_c64(z + w); }
fn subtract_c64(z: vec2<f32>, w: vec2<f32>) -> vec2<f32> { return opaque_c64(z - opaque_c64(w)); }

// Each product is rounded, so z * conj(z) is real. The fence on the swapped factor keeps the
// compiler from seeing that its imaginary part is a difference of equal terms.
fn multiply_c64(z: vec2<f32>, w: vec2<f32>) -> vec2<f32> {
    let straight = opaque_c64(z * w);
    let crossed = opaque_c64(z * opaque_c64(w.yx));
    return opaque_c64(vec2<f32>(straight.x - opaque(straight.y), crossed.x + crossed.y));
}

fn square_c64(z: vec2<f32>) -> vec2<f32> { return multiply_c64(z, z); }
fn times_i(z: vec2<f32>) -> vec2<f32> { return vec2<f32>(opaque(negative_f32(z.y)), z.x); }
fn over_i(z: vec2<f32>) -> vec2<f32> { return vec2<f32>(z.y, negative_f32(z.x)); }

// The even power of two that moves z away from both ends of the range. It is 0 for most z.
fn headroom_shift(z: vec2<f32>) -> i32 {
    let exponent = max(biased_exponent(z.x), biased_exponent(z.y));
    return select(select(0, -2, exponent > 252), 60, exponent < 64);
}

fn scale_c64(z: vec2<f32>, n: i32) -> vec2<f32> { return opaque_c64(z * power_of_two(n)); }

// Smith's method, on operands scaled so that only the result can overflow or underflow.
fn divide_c64(dividend: vec2<f32>, divisor: vec2<f32>) -> vec2<f32> {
    let z = scale_c64(dividend, headroom_shift(dividend));
    let w = scale_c64(divisor, headroom_shift(divisor));
    let steep = magnitude_bits(w.y) > magnitude_bits(w.x);
    let larger = select(w.x, w.y, steep);
    let smaller = select(w.y, w.x, steep);
    let ratio = opaque(divide_f32(smaller, larger));
    let damped = opaque_c64(z * ratio);
    let first = select(z, damped, steep);
    let second = select(damped, z, steep);

    let by_zero = is_zero_c64(w);
    let top = select(opaque_c64(vec2<f32>(first.x + second.y, first.y - second.x)), z, by_zero);
    let bottom = select(opaque(larger + opaque(smaller * ratio)), 0.0, by_zero);
    let quotient = opaque_c64(vec2<f32>(divide_f32(top.x, bottom), divide_f32(top.y, bottom)));
    return scale_c64(quotient, headroom_shift(divisor) - headroom_shift(dividend));
}

// The dividend's -0 makes the result's zeros those of conj(z), on its side of a branch cut.
fn reciprocal_c64(z: vec2<f32>) -> vec2<f32> { return divide_c64(conj_c64(vec2<f32>(1.0, 0.0)), z); }

fn sign_c64(z: vec2<f32>) -> vec2<f32> {
    let w = scale_c64(z, headroom_shift(z));
    let modulus = hypot_f32(w.x, w.y);
    let unit = vec2<f32>(divide_f32(w.x, modulus), divide_f32(w.y, modulus));
    let infinite = vec2<bool>(is_infinite(z.x), is_infinite(z.y));
    let axis = select(vec2<f32>(0.0), copysign_c64(vec2<f32>(1.0), z), infinite);
    return nan_if_c64(all(infinite), select(unit, axis, any(infinite) | is_zero(modulus)));
}

// The root's larger part is sqrt((|x| + |z|) / 2), where nothing cancels, and y gives the other.
fn sqrt_c64(z: vec2<f32>) -> vec2<f32> {
    let shift = headroom_shift(z);
    let w = scale_c64(z, shift);
    let mean = opaque(0.5 * opaque(abs_f32(w.x) + hypot_f32(w.x, w.y)));
    let larger = opaque(sqrt_f32(mean) * power_of_two(-shift / 2));
    let smaller = select(divide_f32(abs_f32(z.y), opaque(2.0 * larger)), 0.0, is_zero(larger));
    var root = select(vec2<f32>(larger, smaller), vec2<f32>(smaller, larger), has_sign_bit(z.x));
    root = select(root, vec2<f32>(infinity()), is_infinite(z.y));
    return vec2<f32>(root.x, copysign_f32(root.y, z.y));
}

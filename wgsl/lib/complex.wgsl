// complex64 as vec2<f32>(real, imaginary): classification, comparison and arithmetic.
//
// Infinities and NaN give what they give in NumPy, whose formulas these are. Results are opaque.

fn opaque_c64(z: vec2<f32>) -> vec2<f32> { return vec2<f32>(opaque(z.x), opaque(z.y)); }

fn is_nan_c64(z: vec2<f32>) -> bool { return either_is_nan(z.x, z.y); }
fn is_infinite_c64(z: vec2<f32>) -> bool { return is_infinite(z.x) | is_infinite(z.y); }
fn is_finite_c64(z: vec2<f32>) -> bool { return is_finite(z.x) & is_finite(z.y); }
fn is_zero_c64(z: vec2<f32>) -> bool { return is_zero(z.x) & is_zero(z.y); }

fn equal_c64(z: vec2<f32>, w: vec2<f32>) -> bool {
    return equal_f32(z.x, w.x) & equal_f32(z.y, w.y);
}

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

// The power of two that moves z away from both ends of the range. It is 0 for most z.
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

// NumPy's `astype` between the GPU's types, named {to}_from_{from}.
//
// Floats truncate and integers wrap around. A result in f32 is correctly rounded, and opaque so
// that, for one, a product with f32(false) is not simplified to 0 when the other factor is NaN.

// The whole part of |x|, modulo 2^64.
fn truncate_to_u64(x: f32) -> vec2<u32> {
    let m = significand(x);
    let shift = u32(biased_exponent(x) - 150);
    let low = left_shift_u32(m, shift) | right_shift_u32(m, 0u - shift);
    return vec2<u32>(low, left_shift_u32(m, shift - 32u) | right_shift_u32(m, 32u - shift));
}

fn f32_from_bool(x: bool) -> f32 { return opaque(select(0.0, 1.0, x)); }
fn f32_from_i32(x: i32) -> f32 { return opaque(f32(x)); }

// Both halves convert exactly, which leaves one rounding. SwiftShader's f32(x) rounds twice.
fn f32_from_u32(x: u32) -> f32 {
    return opaque(fma(f32(i32(x >> 16u)), 65536.0, f32(i32(x & 0xffffu))));
}

fn f32_from_u64(x: vec2<u32>) -> f32 {
    // Keeps the leading 32 bits. The last of them records whether any were dropped, to break ties.
    let zeros = countLeadingZeros(x.y);
    let aligned = shift_left_64(x, zeros);
    return opaque(f32_from_u32(aligned.y | u32(aligned.x != 0u)) * power_of_two(32 - i32(zeros)));
}

fn f32_from_i64(x: vec2<u32>) -> f32 {
    return opaque(flip_sign(f32_from_u64(abs_i64(x)), x.y & SIGN_BIT));
}

fn i32_from_bool(x: bool) -> i32 { return i32(x); }
fn i32_from_f32(x: f32) -> i32 { return i32(x); }
fn i32_from_u32(x: u32) -> i32 { return i32(x); }
fn i32_from_i64(x: vec2<u32>) -> i32 { return i32(x.x); }
fn i32_from_u64(x: vec2<u32>) -> i32 { return i32(x.x); }

fn u32_from_bool(x: bool) -> u32 { return u32(x); }
fn u32_from_f32(x: f32) -> u32 { return i64_from_f32(x).x; }
fn u32_from_i32(x: i32) -> u32 { return u32(x); }
fn u32_from_i64(x: vec2<u32>) -> u32 { return x.x; }
fn u32_from_u64(x: vec2<u32>) -> u32 { return x.x; }

fn i64_from_bool(x: bool) -> vec2<u32> { return vec2<u32>(u32(x), 0u); }
fn i64_from_f32(x: f32) -> vec2<u32> { return negate_if_64(has_sign_bit(x), truncate_to_u64(x)); }
fn i64_from_i32(x: i32) -> vec2<u32> { return vec2<u32>(u32(x), u32(x >> 31u)); }
fn i64_from_u32(x: u32) -> vec2<u32> { return vec2<u32>(x, 0u); }
fn i64_from_u64(x: vec2<u32>) -> vec2<u32> { return x; }

fn u64_from_bool(x: bool) -> vec2<u32> { return i64_from_bool(x); }
fn u64_from_f32(x: f32) -> vec2<u32> { return i64_from_f32(x); }
fn u64_from_i32(x: i32) -> vec2<u32> { return i64_from_i32(x); }
fn u64_from_u32(x: u32) -> vec2<u32> { return i64_from_u32(x); }
fn u64_from_i64(x: vec2<u32>) -> vec2<u32> { return x; }

fn bool_from_f32(x: f32) -> bool { return !is_zero(x); }
fn bool_from_i32(x: i32) -> bool { return x != 0; }
fn bool_from_u32(x: u32) -> bool { return x != 0u; }
fn bool_from_i64(x: vec2<u32>) -> bool { return !is_zero_64(x); }
fn bool_from_u64(x: vec2<u32>) -> bool { return !is_zero_64(x); }

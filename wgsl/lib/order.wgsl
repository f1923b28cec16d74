// Keys: unsigned numbers of one or two words that are in the order in which NumPy sorts values.

fn key_bool(x: bool) -> u32 { return u32(x); }
fn key_u32(x: u32) -> u32 { return x; }
fn key_i32(x: i32) -> u32 { return bitcast<u32>(x) ^ SIGN_BIT; }
fn key_u64(x: vec2<u32>) -> vec2<u32> { return x; }
fn key_i64(x: vec2<u32>) -> vec2<u32> { return vec2(x.x, x.y ^ SIGN_BIT); }

// The two zeros are equal, and so are all NaNs, which come last.
fn key_f32(x: f32) -> u32 {
    let magnitude = bitcast<u32>(x) & ~SIGN_BIT;
    let key = select(SIGN_BIT + magnitude, SIGN_BIT - magnitude, has_sign_bit(x));
    return select(key, 0xffffffffu, is_nan(x));
}

// By the real part, then the imaginary. Numbers with only an imaginary NaN precede the other NaNs.
fn key_c64(x: vec2<f32>) -> vec2<u32> {
    let key = vec2(key_f32(x.y), key_f32(x.x));
    return select(key, vec2(key.y, 0xfffffffeu), is_nan(x.y) & !is_nan(x.x));
}

// Puts -0 before 0, so that `from_key_f32` can restore it.
fn reversible_key_f32(x: f32) -> u32 {
    let bits = bitcast<u32>(x);
    return select(bits | SIGN_BIT, ~bits, has_sign_bit(x) & !is_nan(x));
}

fn from_key_bool(key: u32) -> bool { return key != 0u; }
fn from_key_u32(key: u32) -> u32 { return key; }
fn from_key_i32(key: u32) -> i32 { return bitcast<i32>(key ^ SIGN_BIT); }
fn from_key_u64(key: vec2<u32>) -> vec2<u32> { return key; }
fn from_key_i64(key: vec2<u32>) -> vec2<u32> { return key_i64(key); }

fn from_key_f32(key: u32) -> f32 {
    return opaque(bitcast<f32>(select(~key, key ^ SIGN_BIT, key >= SIGN_BIT)));
}

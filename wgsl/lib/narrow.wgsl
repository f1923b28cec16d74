// Types of 8 and 16 bits. Buffers hold them packed, and kernels compute with them as 32-bit values
// that are wrapped or rounded after each operation. The conversions of float16 are written out,
// because the built-in ones may round either way and flush subnormals.

fn split_8(word: u32) -> vec4<u32> { return (vec4(word) >> vec4(0u, 8u, 16u, 24u)) & vec4(0xffu); }

fn split_16(words: vec2<u32>) -> vec4<u32> {
    return (words.xxyy >> vec4(0u, 16u, 0u, 16u)) & vec4(0xffffu);
}

fn join_8(x: vec4<u32>) -> u32 { return x.x | (x.y << 8u) | (x.z << 16u) | (x.w << 24u); }

fn join_16(x: vec4<u32>) -> vec2<u32> { return x.xz | (x.yw << vec2(16u)); }

fn decode_i8(bits: u32) -> i32 { return bitcast<i32>(bits << 24u) >> 24u; }

fn decode_i16(bits: u32) -> i32 { return bitcast<i32>(bits << 16u) >> 16u; }

fn decode_u8(bits: u32) -> u32 { return bits; }

fn decode_u16(bits: u32) -> u32 { return bits; }

fn decode_bf16(bits: u32) -> f32 { return opaque(bitcast<f32>(bits << 16u)); }

fn decode_f16(bits: u32) -> f32 {
    let magnitude = bits & 0x7fffu;
    let rebiased = (magnitude << 13u) + select(112u << 23u, 224u << 23u, magnitude >= 0x7c00u);
    let subnormal = bitcast<u32>(f32(magnitude) * 0x1p-24f);
    let sign = (bits & 0x8000u) << 16u;
    return opaque(bitcast<f32>(sign | select(rebiased, subnormal, magnitude < 0x400u)));
}

fn encode_i8(x: i32) -> u32 { return bitcast<u32>(x) & 0xffu; }

fn encode_i16(x: i32) -> u32 { return bitcast<u32>(x) & 0xffffu; }

fn encode_u8(x: u32) -> u32 { return x & 0xffu; }

fn encode_u16(x: u32) -> u32 { return x & 0xffffu; }

// bits / 2^count, rounded to nearest and halves to even.
fn shift_to_nearest(bits: u32, count: u32) -> u32 {
    return (bits + (1u << (count - 1u)) - 1u + ((bits >> count) & 1u)) >> count;
}

fn encode_bf16(x: f32) -> u32 {
    return select(shift_to_nearest(bitcast<u32>(x), 16u), 0x7fc0u, is_nan(x));
}

fn encode_f16(x: f32) -> u32 {
    let bits = bitcast<u32>(x);
    let magnitude = bits & 0x7fffffffu;
    let exponent = magnitude >> 23u;
    let normal = min(shift_to_nearest(magnitude - (112u << 23u), 13u), 0x7c00u);
    let significand = (magnitude & 0x7fffffu) | 0x800000u;
    let subnormal = shift_to_nearest(significand, clamp(126u - exponent, 14u, 25u));
    let rounded = select(select(normal, subnormal, exponent < 113u), 0x7e00u, is_nan(x));
    return ((bits >> 16u) & 0x8000u) | rounded;
}

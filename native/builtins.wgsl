// The built-in functions of WGSL that are one expression of simpler ones. The translator folds that
// for constants, and otherwise prints it as a function for each type that it meets.
//
// Parameters of a family all have one type: `Float`, `Integer`, `Signed` or `Number` is a scalar or
// a vector, and `Floats` a vector. In the body `T` is that type, and `U` the same shape of u32.
// Names that start with an underscore are not offered to kernels.

fn clamp(e: Number, low: Number, high: Number) { return min(max(e, low), high); }
fn saturate(e: Float) { return clamp(e, T(), T() + 1); }
fn sign(e: Signed) { return select(select(T(), T() - 1, e < T()), T() + 1, e > T()); }
fn step(edge: Float, e: Float) { return select(T(), T() + 1, edge <= e); }
fn fract(e: Float) { return e - floor(e); }
fn degrees(e: Float) { return e * 57.295779513082322865; }
fn radians(e: Float) { return e * 0.017453292519943295474; }
fn mix(a: Float, b: Float, t: Float) { return a * (1 - t) + b * t; }
fn mix(a: Floats, b: Floats, t: f32) { return a * (1 - t) + b * t; }
fn smoothstep(low: Float, high: Float, e: Float) {
    return _ease(saturate((e - low) / (high - low)));
}
fn _ease(t: Float) { return t * t * (3 - 2 * t); }

fn length(e: Floats) { return sqrt(dot(e, e)); }
fn length(e: Float) { return abs(e); }
fn distance(a: Float, b: Float) { return length(a - b); }
fn normalize(e: Floats) { return e / length(e); }
fn cross(a: vec3f, b: vec3f) { return a.yzx * b.zxy - a.zxy * b.yzx; }
fn faceForward(e: Floats, a: Floats, b: Floats) { return select(-e, e, dot(a, b) < 0); }
fn reflect(e: Floats, normal: Floats) { return e - 2 * dot(normal, e) * normal; }
fn refract(e: Floats, normal: Floats, ratio: f32) {
    return _refracted(e, normal, ratio, 1 - ratio * ratio * (1 - dot(normal, e) * dot(normal, e)));
}
fn _refracted(e: Floats, normal: Floats, ratio: f32, k: f32) {
    return select(ratio * e - (ratio * dot(normal, e) + sqrt(max(k, 0))) * normal, T(), k < 0);
}

fn determinant(m: mat2x2f) { return m[0].x * m[1].y - m[1].x * m[0].y; }
fn determinant(m: mat3x3f) { return dot(m[0], cross(m[1], m[2])); }
fn determinant(m: mat4x4f) {
    return m[0].x * dot(m[1].yzw, cross(m[2].yzw, m[3].yzw))
        - m[1].x * dot(m[0].yzw, cross(m[2].yzw, m[3].yzw))
        + m[2].x * dot(m[0].yzw, cross(m[1].yzw, m[3].yzw))
        - m[3].x * dot(m[0].yzw, cross(m[1].yzw, m[2].yzw));
}

fn countTrailingZeros(e: Integer) { return countLeadingZeros(reverseBits(e)); }
fn firstTrailingBit(e: Integer) { return select(countTrailingZeros(e), ~T(), e == T()); }
fn firstLeadingBit(e: Integer) { return 31 - countLeadingZeros(select(e, ~e, e < T())); }

// A field is cut short at bit 32.
fn extractBits(e: Integer, offset: u32, count: u32) {
    return _extracted(e, min(offset, 32), min(count, 32 - min(offset, 32)));
}
fn _extracted(e: Integer, offset: u32, count: u32) {
    return select((e << U((32 - offset - count) & 31)) >> U((32 - count) & 31), T(), count == 0);
}
fn insertBits(e: Integer, field: Integer, offset: u32, count: u32) {
    return e ^ ((e ^ (field << U(offset & 31))) & T(U(_ones(count, offset))));
}
fn _ones(count: u32, offset: u32) {
    return (select((1u << (count & 31)) - 1, ~0u, count > 31) * u32(offset < 32)) << (offset & 31);
}

fn pack4xU8(e: vec4u) { return dot(e & vec4(0xff), vec4(1, 0x100, 0x10000, 0x1000000)); }
fn pack4xI8(e: vec4i) { return pack4xU8(vec4u(e)); }
fn pack4xU8Clamp(e: vec4u) { return pack4xU8(min(e, vec4(255))); }
fn pack4xI8Clamp(e: vec4i) { return pack4xI8(clamp(e, vec4(-128), vec4(127))); }
fn pack4x8unorm(e: vec4f) { return pack4xU8(vec4u(floor(0.5 + 255 * saturate(e)))); }
fn pack4x8snorm(e: vec4f) {
    return pack4xI8(vec4i(floor(0.5 + 127 * clamp(e, vec4(-1), vec4(1)))));
}
fn _pack2x16(e: vec2u) { return (e.x & 0xffff) | (e.y << 16); }
fn pack2x16unorm(e: vec2f) { return _pack2x16(vec2u(floor(0.5 + 65535 * saturate(e)))); }
fn pack2x16snorm(e: vec2f) {
    return _pack2x16(vec2u(vec2i(floor(0.5 + 32767 * clamp(e, vec2(-1), vec2(1))))));
}
fn pack2x16float(e: vec2f) { return _pack2x16(_to_half(e)); }

fn unpack4xU8(e: u32) { return (vec4(e) << vec4(24, 16, 8, 0)) >> vec4(24); }
fn unpack4xI8(e: u32) { return (vec4(i32(e)) << vec4(24, 16, 8, 0)) >> vec4(24); }
fn unpack4x8unorm(e: u32) { return vec4f(unpack4xU8(e)) / 255; }
fn unpack4x8snorm(e: u32) { return max(vec4f(unpack4xI8(e)) / 127, vec4(-1)); }
fn unpack2x16unorm(e: u32) { return vec2f(vec2(e & 0xffff, e >> 16)) / 65535; }
fn unpack2x16snorm(e: u32) {
    return max(vec2f(vec2i(vec2(e << 16, e)) >> vec2(16)) / 32767, vec2(-1));
}
fn unpack2x16float(e: u32) { return _from_half(vec2(e & 0xffff, e >> 16)); }
fn quantizeToF16(e: Float) { return _from_half(_to_half(e)); }

fn dot4U8Packed(a: u32, b: u32) { return dot(unpack4xU8(a), unpack4xU8(b)); }
fn dot4I8Packed(a: u32, b: u32) { return dot(unpack4xI8(a), unpack4xI8(b)); }

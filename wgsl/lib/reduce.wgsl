// What argmax and argmin accumulate: a key that sorts as unsigned words, most significant first,
// then the inverted position, so that the first of equal values wins. All zeros loses to anything.

fn better(a: vec4<u32>, b: vec4<u32>) -> vec4<u32> {
  let b_wins = (b.x > a.x) | ((b.x == a.x) & ((b.y > a.y) | ((b.y == a.y) & (b.z > a.z))));
  return select(a, b, b_wins);
}

fn ranked_position(ranked: vec4<u32>) -> vec2<u32> {
  return vec2(~ranked.z, 0u);
}

fn ranked_u64(x: vec2<u32>, position: u32, smallest: bool) -> vec4<u32> {
  let key = select(x, ~x, smallest);
  return vec4(key.y, key.x, ~position, 0u);
}

fn ranked_i64(x: vec2<u32>, position: u32, smallest: bool) -> vec4<u32> {
  return ranked_u64(vec2(x.x, x.y ^ 0x80000000u), position, smallest);
}

fn ranked_u32(x: u32, position: u32, smallest: bool) -> vec4<u32> {
  return vec4(select(x, ~x, smallest), 0u, ~position, 0u);
}

fn ranked_i32(x: i32, position: u32, smallest: bool) -> vec4<u32> {
  return ranked_u32(bitcast<u32>(x) ^ 0x80000000u, position, smallest);
}

fn ranked_bool(x: bool, position: u32, smallest: bool) -> vec4<u32> {
  return ranked_u32(u32(x), position, smallest);
}

// As in NumPy, the two zeros are equal, and NaN wins in both directions.
fn ranked_f32(x: f32, position: u32, smallest: bool) -> vec4<u32> {
  let bits = bitcast<u32>(x);
  let magnitude = bits & 0x7fffffffu;
  let key = select(0x80000000u + magnitude, 0x80000000u - magnitude, bits != magnitude);
  return vec4(select(select(key, ~key, smallest), 0xffffffffu, is_nan(x)), 0u, ~position, 0u);
}

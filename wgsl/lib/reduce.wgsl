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

fn ranked_u32(x: u32, position: u32, smallest: bool) -> vec4<u32> {
  return vec4(select(x, ~x, smallest), 0u, ~position, 0u);
}

fn ranked_i64(x: vec2<u32>, position: u32, smallest: bool) -> vec4<u32> {
  return ranked_u64(key_i64(x), position, smallest);
}

fn ranked_i32(x: i32, position: u32, smallest: bool) -> vec4<u32> {
  return ranked_u32(key_i32(x), position, smallest);
}

fn ranked_bool(x: bool, position: u32, smallest: bool) -> vec4<u32> {
  return ranked_u32(key_bool(x), position, smallest);
}

// As in NumPy, NaN wins in both directions.
fn ranked_f32(x: f32, position: u32, smallest: bool) -> vec4<u32> {
  return ranked_u32(key_f32(x), position, smallest & !is_nan(x));
}

fn ranked_c64(x: vec2<f32>, position: u32, smallest: bool) -> vec4<u32> {
  let undefined = is_nan(x.x) | is_nan(x.y);
  return ranked_u64(select(key_c64(x), vec2(0xffffffffu), undefined), position, smallest & !undefined);
}

// y * cos(angle) + z * sin(angle), with one reduction of the angle for both.

// For the angle r + n * pi / 2, with |r| <= 0.79.
fn rotate_in_quadrant(r: f32, n: u32, y: f32, z: f32) -> f32 {
    let odd = (n & 1u) != 0u;
    let cosine = flip_sign(sin_in_quadrant(r, 1u), (n << 30u) & SIGN_BIT);
    let sine = flip_sign(sin_in_quadrant(r, 0u), (n << 30u) & SIGN_BIT);
    return y * select(cosine, -sine, odd) + z * select(sine, cosine, odd);
}

fn rotate_f32(angle: f32, y: f32, z: f32) -> f32 {
    let turns = quarter_turns(angle);
    let rotated = rotate_in_quadrant(turns.x, u32(turns.y), y, flip_sign(z, sign_bits(angle)));
    return nan_if(!is_finite(angle), rotated);
}

// The angle counts 2^-64 turns, so its top two bits, rounded, are the quadrant.
fn rotate_by_turns_f32(angle: vec2<u32>, y: f32, z: f32) -> f32 {
    let rest = f32(bitcast<i32>(angle.y << 2u)) + f32(angle.x >> 8u) * 0x1p-22f;
    return rotate_in_quadrant(rest * (HALF_PI * 0x1p-32f), (angle.y + 0x20000000u) >> 30u, y, z);
}

// Roots of unity, and the product of complex numbers where the exact rounding does not matter.

// exp(-2 pi i m / n) for m < n < 2^31, where `radians` is pi / (2 n). The angle is reduced in
// integers, so the error does not grow with n.
fn unit_root(m: u32, n: u32, radians: f32) -> vec2<f32> {
    let quadrant = u32(i32(fma(f32(i32(m)), radians * 2.54647909, 0.5)));
    let angle = f32(i32(4u * m - quadrant * n)) * radians;
    return vec2<f32>(sin_in_quadrant(angle, quadrant + 1u), sin_in_quadrant(angle, quadrant + 2u));
}

fn turned(z: vec2<f32>, w: vec2<f32>) -> vec2<f32> {
    return vec2<f32>(fma(z.x, w.x, -z.y * w.y), fma(z.x, w.y, z.y * w.x));
}

fn times_minus_i(z: vec2<f32>) -> vec2<f32> { return vec2<f32>(z.y, -z.x); }

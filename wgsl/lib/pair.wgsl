// Extended precision: a number held as the unevaluated sum x + y of a vec2<f32>, with y small.
//
// WGSL's `fma` may round twice, so products are split into halves that multiply exactly.

// a + b, for |a| >= |b| or a = 0.
fn exact_sum(a: f32, b: f32) -> vec2<f32> {
    let hidden = opaque(b);
    let sum = opaque(opaque(a) + hidden);
    return vec2<f32>(sum, opaque(hidden - opaque(sum - a)));
}

fn leading_twelve_bits(x: f32) -> f32 { return bitcast<f32>(bitcast<u32>(x) & 0xfffff000u); }

fn exact_product(a: f32, b: f32) -> vec2<f32> {
    let a_high = leading_twelve_bits(a);
    let b_high = leading_twelve_bits(b);
    let a_low = opaque(a - a_high);
    let b_low = opaque(b - b_high);
    let product = opaque(a * b);
    var error = opaque(fma(a_high, b_high, -product));
    error = opaque(fma(a_high, b_low, error));
    error = opaque(fma(a_low, b_high, error));
    return vec2<f32>(product, opaque(fma(a_low, b_low, error)));
}

fn multiply_pairs(a: vec2<f32>, b: vec2<f32>) -> vec2<f32> {
    let product = exact_product(a.x, b.x);
    return exact_sum(product.x, fma(a.x, b.y, fma(a.y, b.x, product.y)));
}

// The scores of an online softmax. A running peak is kept as a rank: an integer in the scores' order
// with NaN on top. So max() cannot drop a NaN, and a workgroup can share a peak through atomicMax.

// That of the lowest finite number, where a peak starts.
const LOWEST_SCORE_RANK = 0x00800000u;

fn rank_of_score(score: f32) -> u32 {
    let flipped = bitcast<u32>(score) ^ select(SIGN_BIT, 0xffffffffu, has_sign_bit(score));
    return select(flipped, 0xffffffffu, is_nan(score));
}

fn score_with_rank(rank: u32) -> f32 {
    return bitcast<f32>(rank ^ select(0xffffffffu, SIGN_BIT, rank >= SIGN_BIT));
}

fn is_hidden(score: f32) -> bool { return bitcast<u32>(score) == (SIGN_BIT | INFINITY_BITS); }

// exp(score - peak), and 0 for -infinity. The intrinsic is coarse only where that is negligible.
fn below_peak(score: f32, peak: f32) -> f32 {
    return exp2(max(opaque(score - peak), -200.0) * 1.4426950408889634);
}

// 1 / total, or 0 for a row that has seen nothing.
fn share_of(total: f32) -> f32 { return select(1.0 / total, 0.0, is_zero(total)); }

fn add_products(a: vec4<f32>, b: vec4<f32>, sum: f32) -> f32 {
    return fma(a.w, b.w, fma(a.z, b.z, fma(a.y, b.y, fma(a.x, b.x, sum))));
}

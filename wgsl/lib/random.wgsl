// Random numbers. Each is a function of one 64-bit word, and graph/random.py has its twin in NumPy.
// The two must agree, and the stream of a seed must never change.

// Every attempt succeeds at least half of the time, so only invalid parameters reach this.
const MAX_ATTEMPTS = 64u;

fn threefry_round(x: vec2<u32>, distance: u32) -> vec2<u32> {
    let sum = x.x + x.y;
    return vec2<u32>(sum, ((x.y << distance) | (x.y >> (32u - distance))) ^ sum);
}

fn threefry_odd_rounds(x: vec2<u32>) -> vec2<u32> {
    return threefry_round(threefry_round(threefry_round(threefry_round(x, 13u), 15u), 26u), 6u);
}

fn threefry_even_rounds(x: vec2<u32>) -> vec2<u32> {
    return threefry_round(threefry_round(threefry_round(threefry_round(x, 17u), 29u), 16u), 24u);
}

// Threefry-2x32 with 20 rounds, by Salmon, Moraes, Dror and Shaw.
fn threefry(key: vec2<u32>, counter: vec2<u32>) -> vec2<u32> {
    let parity = key.x ^ key.y ^ 0x1bd11bdau;
    var x = counter + key;
    x = threefry_odd_rounds(x) + vec2<u32>(key.y, parity + 1u);
    x = threefry_even_rounds(x) + vec2<u32>(parity, key.x + 2u);
    x = threefry_odd_rounds(x) + vec2<u32>(key.x, key.y + 3u);
    x = threefry_even_rounds(x) + vec2<u32>(key.y, parity + 4u);
    return threefry_odd_rounds(x) + vec2<u32>(parity, key.x + 5u);
}

fn further_word(word: vec2<u32>, n: u32) -> vec2<u32> { return threefry(word, vec2<u32>(n, 0u)); }

fn random_uniform(word: vec2<u32>) -> f32 { return f32(i32(word.y >> 8u)) * 0x1p-24f; }

// -log(u) for u = (word | 1) / 2^64. Near 1, only 1 - u can be held precisely.
fn random_exponential(word: vec2<u32>) -> f32 {
    let near_one = word.y >= SIGN_BIT;
    let gap = f32_from_u64(select(word, ~word, near_one) | ONE_64) * 0x1p-64f;
    return -select(log_f32(gap), log1p_f32(-gap), near_one);
}

// Box and Muller's method. The radius takes the high 40 bits and the angle the low 24.
fn random_normal(word: vec2<u32>) -> f32 {
    let radius = sqrt_f32(2.0 * random_exponential(vec2<u32>((word.x & 0xff000000u) | 0x800000u, word.y)));
    return radius * unit_root(2u * (word.x & 0xffffffu) + 1u, 1u << 25u, HALF_PI * 0x1p-25f).x;
}

fn high_product_64(x: vec2<u32>, y: vec2<u32>) -> vec2<u32> {
    let first = add_64(multiply_wide(x.y, y.x), u64_from_u32(multiply_wide(x.x, y.x).y));
    let second = add_64(multiply_wide(x.x, y.y), u64_from_u32(first.x));
    return add_64(add_64(multiply_wide(x.y, y.y), u64_from_u32(first.y)), u64_from_u32(second.y));
}

// An integer below `span`, where 0 stands for 2^64, by Lemire's method.
fn random_below(word: vec2<u32>, span: vec2<u32>) -> vec2<u32> {
    var candidate = word;
    if (less_u64(multiply_64(word, span), span)) {
        let excess = remainder_u64(negative_64(span), span);
        for (var n = 0u; n < MAX_ATTEMPTS && less_u64(multiply_64(candidate, span), excess); n++) {
            candidate = further_word(word, n);
        }
    }
    return select(high_product_64(candidate, span), word, is_zero_64(span));
}

// log(1 + t) - t + t^2 / 2 - t^3 / 3, with no cancellation for a small t.
fn log1p_past_cubic(t: f32) -> f32 {
    var p = fma(1.0 / 13.0, t, -1.0 / 12.0);
    p = fma(fma(fma(fma(p, t, 1.0 / 11.0), t, -1.0 / 10.0), t, 1.0 / 9.0), t, -1.0 / 8.0);
    p = fma(fma(fma(fma(p, t, 1.0 / 7.0), t, -1.0 / 6.0), t, 1.0 / 5.0), t, -1.0 / 4.0);
    let direct = log1p_f32(t) - t * fma(fma(1.0 / 3.0, t, -0.5), t, 1.0);
    return select(direct, p * (t * t) * (t * t), abs(t) < 0.25);
}

// Marsaglia and Tsang's method, for a shape of at least 1.
fn random_gamma(word: vec2<u32>, shape: f32) -> f32 {
    let d = shape - 1.0 / 3.0;
    let c = inverseSqrt(d) / 3.0;
    var t = 0.0;
    for (var n = 0u; n < MAX_ATTEMPTS; n++) {
        t = c * random_normal(further_word(word, 2u * n));
        let allowance = random_exponential(further_word(word, 2u * n + 1u));
        if (t > -1.0 && -3.0 * log1p_past_cubic(t) * d < allowance) {
            break;
        }
    }
    let root = opaque(1.0 + t);
    return select(shape, d * root * root * root, is_finite(shape));
}

// The logarithm of Poisson's probability of mean + offset, less a constant. Written about the
// mean, it has no large terms to cancel. Stirling's series is taken 3 counts on, where it is exact.
fn log_poisson_weight(offset: f32, mean: f32) -> f32 {
    let step = 1.0 / mean;
    let e = (offset + 3.0) * step;
    let deviance = fma(1.0 + e, log1p_past_cubic(e), e * e * fma(fma(1.0 / 3.0, e, -1.0 / 6.0), e, 0.5));
    let r = step / (1.0 + e);
    let stirling = r * fma(fma(r * r, 1.0 / 1260.0, -1.0 / 360.0), r * r, 1.0 / 12.0);
    let back = sqrt(1.0 + e) * (1.0 + e - step) * (1.0 + e - 2.0 * step);
    return log_f32(back) - mean * deviance - stirling;
}

// Inverts the upper tail, so that the chance of a rare event keeps its precision.
fn few_successes(word: vec2<u32>, mean: f32, chance: f32) -> u32 {
    let p = max(chance, 1.0e-9);
    let log_of_none = mean * (log1p_f32(-p) / p);
    var term = exp_f32(log_of_none);
    var tail = -expm1_f32(log_of_none);
    let negligible = tail * 0x1p-26f;
    let u = f32_from_u64(word) * 0x1p-64f;
    var k = 0u;
    for (; k < MAX_ATTEMPTS && u < tail && term > negligible; k++) {
        term *= (mean - f32(k) * chance) / (f32(k + 1u) * (1.0 - chance));
        tail = opaque(tail - term);
    }
    return k;
}

// Hormann's transformed rejection, for a mean of at least 10.
fn many_successes(word: vec2<u32>, mean: f32, chance: f32) -> vec2<u32> {
    let failures = mean * ((1.0 - chance) / max(chance, 1.0e-9));
    let spread = sqrt(mean * (1.0 - chance));
    let b = 1.15 + 2.53 * spread;
    let a = -0.0873 + 0.0248 * b + 0.01 * chance;
    let height = (2.83 + 5.1 / b) * spread;
    let fraction = opaque(mean - floor(mean));
    let mode = floor(fraction + chance) - fraction;
    let peak = log_poisson_weight(mode, mean) + log_poisson_weight(-mode, failures);
    var steps = 0.0;
    for (var n = 0u; n < MAX_ATTEMPTS; n++) {
        let bits = further_word(word, n);
        let u = f32(2 * i32(bits.y >> 8u) - 0xffffff) * 0x1p-25f;
        let v = f32(i32(bits.x >> 8u) + 1) * 0x1p-24f;
        let edge = 0.5 - abs(u);
        steps = floor((2.0 * a / edge + b) * u + fraction + 0.5);
        let offset = opaque(steps - fraction);
        if (offset > -mean - 0.5 && offset < failures + 0.5 && abs(offset) < 12.0 * spread + 20.0) {
            let weight = log_poisson_weight(offset, mean) + log_poisson_weight(-offset, failures);
            if (log_f32(v * height / (a / (edge * edge) + b)) <= weight - peak) {
                break;
            }
        }
    }
    return add_64(i64_from_f32(mean), i64_from_f32(steps));
}

// A binomial count with this mean, and a chance of at most 1/2. With a chance of 0 it is Poisson's.
fn random_successes(word: vec2<u32>, mean: f32, chance: f32) -> vec2<u32> {
    if (mean >= 10.0) {
        return many_successes(word, mean, chance);
    }
    return u64_from_u32(few_successes(word, mean, chance));
}

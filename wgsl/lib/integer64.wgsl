// 64-bit integers as vec2<u32>(low, high), in two's complement, with NumPy's results.
//
// A function named _64 serves both i64 and u64.

const ZERO_64 = vec2<u32>(0u, 0u);
const ONE_64 = vec2<u32>(1u, 0u);

fn is_zero_64(x: vec2<u32>) -> bool { return (x.x | x.y) == 0u; }
fn is_negative_i64(x: vec2<u32>) -> bool { return x.y >= SIGN_BIT; }
fn equal_64(x: vec2<u32>, y: vec2<u32>) -> bool { return (x.x == y.x) & (x.y == y.y); }

fn less_u64(x: vec2<u32>, y: vec2<u32>) -> bool {
    return (x.y < y.y) | ((x.y == y.y) & (x.x < y.x));
}

fn less_i64(x: vec2<u32>, y: vec2<u32>) -> bool {
    return (i32(x.y) < i32(y.y)) | ((x.y == y.y) & (x.x < y.x));
}

fn maximum_u64(x: vec2<u32>, y: vec2<u32>) -> vec2<u32> { return select(x, y, less_u64(x, y)); }
fn minimum_u64(x: vec2<u32>, y: vec2<u32>) -> vec2<u32> { return select(y, x, less_u64(x, y)); }
fn maximum_i64(x: vec2<u32>, y: vec2<u32>) -> vec2<u32> { return select(x, y, less_i64(x, y)); }
fn minimum_i64(x: vec2<u32>, y: vec2<u32>) -> vec2<u32> { return select(y, x, less_i64(x, y)); }

fn add_64(x: vec2<u32>, y: vec2<u32>) -> vec2<u32> {
    let low = x.x + y.x;
    return vec2<u32>(low, x.y + y.y + u32(low < x.x));
}

fn subtract_64(x: vec2<u32>, y: vec2<u32>) -> vec2<u32> {
    return vec2<u32>(x.x - y.x, x.y - y.y - u32(x.x < y.x));
}

fn negative_64(x: vec2<u32>) -> vec2<u32> { return subtract_64(ZERO_64, x); }

fn negate_if_64(condition: bool, x: vec2<u32>) -> vec2<u32> {
    return select(x, negative_64(x), condition);
}

fn abs_i64(x: vec2<u32>) -> vec2<u32> { return negate_if_64(is_negative_i64(x), x); }
fn sign_u64(x: vec2<u32>) -> vec2<u32> { return select(ONE_64, ZERO_64, is_zero_64(x)); }
fn sign_i64(x: vec2<u32>) -> vec2<u32> { return negate_if_64(is_negative_i64(x), sign_u64(x)); }

// The whole product of two words, from their 16-bit halves.
fn multiply_wide(x: u32, y: u32) -> vec2<u32> {
    let low = (x & 0xffffu) * (y & 0xffffu);
    let first = (x >> 16u) * (y & 0xffffu) + (low >> 16u);
    let second = (x & 0xffffu) * (y >> 16u) + (first & 0xffffu);
    return vec2<u32>(x * y, (x >> 16u) * (y >> 16u) + (first >> 16u) + (second >> 16u));
}

fn multiply_64(x: vec2<u32>, y: vec2<u32>) -> vec2<u32> {
    let product = multiply_wide(x.x, y.x);
    return vec2<u32>(product.x, product.y + x.x * y.y + x.y * y.x);
}

// The loop runs once for each bit of y.
fn pow_64(x: vec2<u32>, y: vec2<u32>) -> vec2<u32> {
    var result = ONE_64;
    var square = x;
    for (var bits = y; !is_zero_64(bits); bits = shift_right_u64(bits, 1u)) {
        result = select(result, multiply_64(result, square), (bits.x & 1u) != 0u);
        square = multiply_64(square, square);
    }
    return result;
}

// Any count is allowed. One that wraps below zero is past the width, so its term is 0.
fn shift_left_64(x: vec2<u32>, count: u32) -> vec2<u32> {
    let carried = right_shift_u32(x.x, 32u - count) | left_shift_u32(x.x, count - 32u);
    return vec2<u32>(left_shift_u32(x.x, count), left_shift_u32(x.y, count) | carried);
}

fn shift_right_u64(x: vec2<u32>, count: u32) -> vec2<u32> {
    let carried = left_shift_u32(x.y, 32u - count) | right_shift_u32(x.y, count - 32u);
    return vec2<u32>(right_shift_u32(x.x, count) | carried, right_shift_u32(x.y, count));
}

fn shift_right_i64(x: vec2<u32>, count: u32) -> vec2<u32> {
    let fill = vec2<u32>(u32(i32(x.y) >> 31u));
    return shift_right_u64(x ^ fill, count) ^ fill;
}

fn shift_count_64(y: vec2<u32>) -> u32 { return select(min(y.x, 64u), 64u, y.y != 0u); }

fn approximate_u64(x: vec2<u32>) -> f32 { return fma(f32(x.y), 4294967296.0, f32(x.x)); }

// Adds about 18 more correct bits to a quotient that is too low, and leaves it not too high.
fn refine_quotient(quotient: vec2<u32>, x: vec2<u32>, y: vec2<u32>, inverse: f32) -> vec2<u32> {
    let rest = subtract_64(x, multiply_64(quotient, y));
    return add_64(quotient, truncate_to_u64(approximate_u64(rest) * inverse));
}

// Long division with digits estimated in f32, which takes four steps and no loop.
fn floor_divide_u64(x: vec2<u32>, y: vec2<u32>) -> vec2<u32> {
    var quotient = vec2<u32>(x.x / max(y.x, 1u), 0u);
    if ((x.y | y.y) != 0u) {
        // 2^-19 too low, which is more than all of the rounding errors together.
        let inverse = 0.99999809 / max(approximate_u64(y), 1.0);
        quotient = truncate_to_u64(approximate_u64(x) * inverse);
        quotient = refine_quotient(quotient, x, y, inverse);
        quotient = refine_quotient(quotient, x, y, inverse);
        quotient = refine_quotient(quotient, x, y, inverse);
        let rest = subtract_64(x, multiply_64(quotient, y));
        quotient = add_64(quotient, select(ONE_64, ZERO_64, less_u64(rest, y)));
    }
    return select(quotient, ZERO_64, is_zero_64(y));
}

fn floor_divide_i64(x: vec2<u32>, y: vec2<u32>) -> vec2<u32> {
    // Flooring a negative quotient rounds its magnitude up.
    let negative = is_negative_i64(x ^ y);
    let divisor = abs_i64(y);
    let dividend = add_64(abs_i64(x), select(ZERO_64, subtract_64(divisor, ONE_64), negative));
    return negate_if_64(negative, floor_divide_u64(dividend, divisor));
}

// What is left of x after `quotient` times y, and 0 when y is.
fn left_over_64(x: vec2<u32>, y: vec2<u32>, quotient: vec2<u32>) -> vec2<u32> {
    return select(subtract_64(x, multiply_64(quotient, y)), ZERO_64, is_zero_64(y));
}

fn remainder_u64(x: vec2<u32>, y: vec2<u32>) -> vec2<u32> {
    return left_over_64(x, y, floor_divide_u64(x, y));
}

fn remainder_i64(x: vec2<u32>, y: vec2<u32>) -> vec2<u32> {
    return left_over_64(x, y, floor_divide_i64(x, y));
}

fn fmod_i64(x: vec2<u32>, y: vec2<u32>) -> vec2<u32> {
    return negate_if_64(is_negative_i64(x), remainder_u64(abs_i64(x), abs_i64(y)));
}

// Euclid's algorithm, which takes at most 92 steps.
fn gcd_u64(x: vec2<u32>, y: vec2<u32>) -> vec2<u32> {
    var pair = vec4<u32>(x, y);
    while (!is_zero_64(pair.zw)) {
        pair = vec4<u32>(pair.zw, remainder_u64(pair.xy, pair.zw));
    }
    return pair.xy;
}

fn lcm_u64(x: vec2<u32>, y: vec2<u32>) -> vec2<u32> {
    return multiply_64(floor_divide_u64(x, gcd_u64(x, y)), y);
}

fn gcd_i64(x: vec2<u32>, y: vec2<u32>) -> vec2<u32> { return gcd_u64(abs_i64(x), abs_i64(y)); }
fn lcm_i64(x: vec2<u32>, y: vec2<u32>) -> vec2<u32> { return lcm_u64(abs_i64(x), abs_i64(y)); }

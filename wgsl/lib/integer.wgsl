// 32-bit integer operations where WGSL's differ from NumPy's.
//
// Dividing by zero gives 0, and the most negative number divided by -1 gives itself. Signed
// division goes through magnitudes, because Vulkan leaves `%` of a negative operand undefined.

fn floor_divide_u32(x: u32, y: u32) -> u32 { return select(x / max(y, 1u), 0u, y == 0u); }
fn remainder_u32(x: u32, y: u32) -> u32 { return x % max(y, 1u); }

fn magnitude_i32(x: i32) -> u32 { return select(u32(x), 0u - u32(x), x < 0); }
fn negate_if_i32(condition: bool, x: u32) -> i32 { return i32(select(x, 0u - x, condition)); }

fn fmod_i32(x: i32, y: i32) -> i32 {
    return negate_if_i32(x < 0, remainder_u32(magnitude_i32(x), magnitude_i32(y)));
}

fn remainder_i32(x: i32, y: i32) -> i32 {
    let rest = fmod_i32(x, y);
    return select(rest, rest + y, (rest != 0) & ((rest ^ y) < 0));
}

fn floor_divide_i32(x: i32, y: i32) -> i32 {
    // Flooring a negative quotient rounds its magnitude up.
    let negative = (x ^ y) < 0;
    let divisor = magnitude_i32(y);
    let dividend = magnitude_i32(x) + select(0u, divisor - 1u, negative);
    return negate_if_i32(negative, floor_divide_u32(dividend, divisor));
}

// Wraps around, so it serves signed bases too. The loop runs once for each bit of y.
fn pow_u32(x: u32, y: u32) -> u32 {
    var result = 1u;
    var square = x;
    for (var bits = y; bits != 0u; bits = bits >> 1u) {
        result = select(result, result * square, (bits & 1u) != 0u);
        square = square * square;
    }
    return result;
}

// WGSL takes a count modulo 32. NumPy shifts everything out, for a negative count as well.
fn left_shift_u32(x: u32, y: u32) -> u32 { return select(x << (y & 31u), 0u, y > 31u); }
fn right_shift_u32(x: u32, y: u32) -> u32 { return select(x >> (y & 31u), 0u, y > 31u); }
fn right_shift_i32(x: i32, y: i32) -> i32 { return x >> min(u32(y), 31u); }

fn gcd_u32(x: u32, y: u32) -> u32 {
    var pair = vec2<u32>(x, y);
    while (pair.y != 0u) {
        pair = vec2<u32>(pair.y, pair.x % pair.y);
    }
    return pair.x;
}

fn lcm_u32(x: u32, y: u32) -> u32 { return floor_divide_u32(x, gcd_u32(x, y)) * y; }
fn gcd_i32(x: i32, y: i32) -> i32 { return i32(gcd_u32(magnitude_i32(x), magnitude_i32(y))); }
fn lcm_i32(x: i32, y: i32) -> i32 { return i32(lcm_u32(magnitude_i32(x), magnitude_i32(y))); }

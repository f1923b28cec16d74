// Each `check_` function passes values to `put`. The comment before it has what the WGSL
// specification says they are. x holds 0, 1, 2 and 3, so that `at(n)` is an n that is not constant.

var<private> cursor = 0u;
var<private> ticks: i32;

fn put(value: i32) { y[cursor] = u32(value); cursor++; }
fn at(n: u32) -> i32 { return i32(x[n]); }
fn tick() -> i32 { ticks++; return ticks; }
fn digits(a: i32, b: i32, c: i32) -> i32 { return 100 * a + 10 * b + c; }
fn bump(p: ptr<function, i32>) -> i32 { *p += 10; return *p; }

// -> 123 -1 578 111 1213
fn check_operands_are_evaluated_left_to_right() {
    put(digits(tick(), tick(), tick()));
    put(tick() - tick());
    ticks++;
    put(digits(ticks - 1, tick(), tick()));
    var v = 1;
    put(digits(v, bump(&v) - 10, v - 10));
    ticks = 11;
    let pair = vec2(tick(), tick());
    put(pair.x * 100 + pair.y);
}

// -> 2 0 10 12 1 5
fn check_a_target_is_found_once_and_before_its_value() {
    var a = array<i32, 4>();
    a[tick()] = tick();
    put(a[1]); put(a[2]);
    var i = 0;
    a[i] = bump(&i);
    put(a[0]);
    var v = 1;
    v += bump(&v);
    put(v);
    ticks = 0;
    a[tick()] += 3;
    put(ticks); put(a[1]);
}

// -> 0 0 1 0 1 2 1 2 3
fn check_logical_operators_short_circuit() {
    put(i32(at(0) == 1 && tick() > 0)); put(ticks);
    put(i32(at(1) == 1 || tick() > 0)); put(ticks);
    put(i32(at(0) == 1 || (tick() == 1 && tick() == 2))); put(ticks);
    put(i32(at(1) == 1 || at(0) == 1 && tick() > 0));
    put(ticks);
    _ = select(0, tick(), false);
    put(ticks);
}

// -> 2 3 4 3 9
fn check_conditions_with_effects_run_when_reached() {
    if tick() == 5 { put(1); } else if tick() == 2 { put(2); } else if tick() == 3 { put(3); }
    var passes = 0;
    ticks = 0;
    while tick() < 4 { passes++; continue; }
    put(passes); put(ticks);
    passes = 0;
    ticks = 0;
    for (var i = 0; i < 3; i = tick()) { passes++; if i == 1 { continue; } }
    put(passes);
    for (tick(); tick() < 9; tick()) {}
    put(ticks);
}

// -> 0 2 4 5 0 1 3 10 3
fn check_loop_continuing_and_break_if() {
    var i = 0;
    loop {
        let next = i + 1;
        if i % 2 == 1 { continue; }
        let shown = i;
        put(shown);
        continuing { i = next; break if i >= 5; }
    }
    put(i);
    i = 0;
    loop {
        switch i { case 2 { continue; } default { break; } }
        if i == 4 { break; }
        put(i);
        continuing { for (var k = 0; k < 9; k++) { if k == 1 { break; } i++; } }
    }
    put(i + 6);
    loop { i--; if i < 4 { break; } }
    put(i);
}

// -> 7 8 8 9 7 1
fn check_switch() {
    const TWO = 2;
    for (var i = -1; i < 4; i++) {
        switch i {
            case 0, TWO - 1: { put(8); }
            case 3, default { put(7); }
            case TWO, { if at(1) == 1 { put(9); break; } put(0); }
        }
    }
    switch x[3] { case 3 { put(1); } default {} }
}

// -> 0 0 0 0 0
fn check_variables_start_as_zero_each_time() {
    for (var i = 0; i < 2; i++) {
        var v: i32;
        var s: Outer;
        put(v); put(s.inner.list[at(1)] + i32(s.turn[1].z) + i32(s.flag));
        v = 5;
        s = Outer(true, Inner(array(1, 2)), mat2x3(1, 2, 3, 4, 5, 6));
    }
    put(ticks);
}

struct Outer { flag: bool, inner: Inner, turn: mat2x3f }
struct Inner { list: List }
alias List = array<i32, LENGTH>;
const LENGTH = HALF * 2;
const HALF = 1;
const_assert LENGTH == 2 && all(vec2(LENGTH, 3) > vec2(1));

fn changed(list: List) -> List { var copy = list; copy[0] = 9; return copy; }

// -> 1 9 1 7 21
fn check_composites_are_values() {
    var a = List(at(1), 2);
    let b = changed(a);
    put(a[0]); put(b[0]);
    let before = Inner(a);
    a[0] = 7;
    put(before.list[0]); put(a[0]);
    var v = vec2(at(1), 2);
    v = vec2(v.y, v.x);
    put(v.x * 10 + v.y);
}

var<private> table = array(vec3(1, 2, 3), vec3(4, 5, 6));
fn third(p: ptr<private, vec3i>) -> i32 { p.z += 1; return (*p)[2]; }

// -> 5 7 7 4 3
fn check_pointers() {
    var a = array(1, 2, 3);
    var i = 1;
    let p = &a[i];
    i = 2;
    *p = 5;
    put(a[1]);
    put(third(&table[at(1)])); put(table[1].z);
    let buffer = &x;
    put(i32(arrayLength(buffer))); put(i32(buffer[3]));
}

// -> 2 12 1 3 4
fn check_shadowing() {
    let a = at(1);
    { let a = a + 1; put(a); { var a = a + 10; put(a); } }
    put(a);
    { let max = 3; let array = 4; put(max); put(select(0, array, max < array)); }
}

// -> 1 2 3 4 5 6 7 8
fn check_any_name_will_do() {
    let int = at(1); let float = 2; let threadIdx = 3; let kernel = 4;
    let wgsl_min = 5; let größe = 6; let grüße = 7; let 数 = 8;
    /* A comment /* nests */ and */ // ends its line, even with a backslash \
    put(int); put(float); put(threadIdx); put(kernel);
    put(wgsl_min); put(größe); put(grüße); put(数);
}

// -> -2147483648 2147483647 0 -2147483648 -2147483648 -1 -2147483648
fn check_integers_wrap_around() {
    let most = 2147483646 + at(1);
    let least = most + 1;
    put(least); put(least - 1); put(least * 2); put(-least); put(abs(least));
    put(i32(x[0] - 1u)); put(2147483647i + 1i);
}

// -> 7 0 7 0 -2147483648 0 -3 -1 1 -3 -1
fn check_division_is_total() {
    put(7 / at(0)); put(7 % at(0)); put(i32(7u / x[0])); put(i32(7u % x[0]));
    let least = -2147483648;
    put(least / -at(1)); put(least % -at(1));
    put(-7 / at(2)); put(-7 % at(2)); put(7 % -at(2)); put(-7 / 2); put(-7 % 2);
}

// -> 2 -2 2147483646 -8 4
fn check_shifts_are_masked() {
    let count = x[1] + 32u;
    put(1 << count); put(-4 >> count); put(i32(0xfffffffcu >> count)); put(-4 << count);
    put((vec2(1, 2) << vec2(count)).y);
}

// -> 2147483520 -2147483648 -256 0 -2 2147483520 0
fn check_floats_saturate_as_integers() {
    let huge = 1e20 * f32(at(1));
    put(i32(huge)); put(i32(-huge)); put(i32(u32(huge))); put(i32(u32(-huge)));
    put(i32(-2.9 * f32(at(1)))); put(i32(1e20f)); put(i32(u32(-1.5f)));
}

// -> 256 1 0 0 3 0 1 -2147483648 12
fn check_literals_are_abstract_until_used() {
    put((1 << 40) / 4294967296);
    put(i32((16777216.0 + 1.0) - 16777216.0));
    put(i32((16777216f + 1.0) - 16777216.0));
    put(i32((16777216.0 + f32(at(1))) - 16777216.0));
    put(i32(7 / 2 * 1.0));
    let tenth = 0.1;
    put(i32(tenth != 0.1f));
    var u = 1u;
    u = select(u, 4294967295, u == 1);
    put(i32(u >> 31));
    put(bitcast<i32>(-0.0f * 1.0));
    put(i32(0x1.8p3));
}

const PRIMES = array(2, 3, 5, 7);
const UNIT = normalize(vec2(3.0, 4.0));
const ORIGIN = Inner(List(4, 5));
override steps = 3;

// -> 5 8 5 3 30 4321
fn check_constants() {
    put(PRIMES[at(2)]); put(i32(round(UNIT[at(1)] * 10))); put(ORIGIN.list[at(1)]); put(steps);
    const GRID = array(vec3(1.0, 2, 3), vec3(10, 20, 30));
    put(i32(GRID[at(1)][at(2)]));
    put(dot(vec4(vec2(1, 2), 3, 4).wzyx, vec4(1000, 100, vec2(10, at(1)).rg)));
}

// -> 7 3 3 9 9 4 0
fn check_indices_stay_in_range() {
    put(PRIMES[at(3) + 1]); put(i32(x[at(3) * 1000])); put(i32(x[-at(1)]));
    var a = array(1, 2);
    a[at(3)] = 9;
    put(a[1]);
    var v = vec2(1, 2);
    v[at(2)] = 9;
    put(v.y);
    put(i32(mat2x2(1, 2, 3, 4)[at(3)][at(3)]));
    put(i32(x[0]));
}

struct Shared { count: atomic<i32>, mask: atomic<u32> }
var<workgroup> together: Shared;

// -> 0 5 2 2 -4 9 0 6 2 3 1 0 8
fn check_atomics() {
    let count = &together.count;
    put(atomicAdd(count, 5)); put(atomicSub(count, 3)); put(atomicMax(count, -1));
    put(atomicMin(count, -4)); put(atomicExchange(count, 9)); put(atomicLoad(count));
    let mask = &together.mask;
    put(i32(atomicOr(mask, 6))); put(i32(atomicAnd(mask, 3))); put(i32(atomicXor(mask, 1)));
    put(i32(atomicLoad(mask)));
    atomicStore(mask, 1);
    let missed = atomicCompareExchangeWeak(mask, 2, 7);
    put(i32(missed.old_value)); put(i32(missed.exchanged));
    while !atomicCompareExchangeWeak(mask, 1, 8).exchanged {}
    put(i32(atomicLoad(mask)));
}

// -> 1 6 1 5
fn check_precedence_without_parentheses_is_that_of_c() {
    put(at(1) + 2 & 1); put(at(1) + 2 << 1); put(at(1) | 2 & 0); put(at(3)--2);
}

// An index as a position on an axis; negative ones count from the end. One that is out of range is
// reported by its own check, and here only has to stay inside the buffer.

fn position_u32(index: u32, size: u32) -> u32 { return min(index, size - 1u); }

fn position_i32(index: i32, size: u32) -> u32 {
    return position_u32(bitcast<u32>(index) + select(0u, size, index < 0), size);
}

fn position_i64(index: vec2<u32>, size: u32) -> u32 {
    return position_u32(index.x + select(0u, size, index.y != 0u), size);
}

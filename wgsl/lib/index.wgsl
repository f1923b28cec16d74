// An int64 index as a position on an axis; negative ones count from the end. One that is out of
// range is reported by its own check, and here only has to stay inside the buffer.
fn position_in(index: vec2<u32>, size: u32) -> u32 {
  return min(select(index.x, index.x + size, index.y != 0u), size - 1u);
}

// Writes values at computed offsets of buffer 0, or combines them with what is there. Each
// invocation does one. Combining is atomic: natively for sums of integers, and otherwise by
// compare-and-exchange on the word that holds the element.
//
//   jobs  the number of values
//   size  the elements in buffer 0; any other offset is skipped
{% from "fused.wgsl" import declarations, entry, fused %}
{% set type = bindings[0].type %}

{{ declarations(parameters, bindings) }}
{{ fused(offsets, bindings) }}
{{ fused(updates, bindings) }}
{% if not op %}
fn write(at: u32, value: {{ type.value }}) {
  store0(at, value);
}
{% elif op == "add" and type.name in ("i64", "u64") %}
fn write(at: u32, value: vec2<u32>) {
  let low = atomicAdd(&buffer0[2u * at], value.x);
  let high = value.y + u32(low + value.x < low);
  if (high != 0u) {
    atomicAdd(&buffer0[2u * at + 1u], high);
  }
}
{% elif op == "add" and type.name in ("i32", "u32") and not type.bits %}
fn write(at: u32, value: {{ type.value }}) {
  atomicAdd(&buffer0[at], bitcast<u32>(value));
}
{% else %}
{% set complex, bits = type.name == "c64", type.bits or 32 %}
fn {{ "add_part" if complex else "write" }}(at: u32, b: {{ "f32" if complex else type.value }}) {
  let shift = at % {{ 32 // bits }}u * {{ bits }}u;
  let mask = {{ "%#xu" % (2 ** bits - 1) }} << shift;
  var seen = atomicLoad(&buffer0[at / {{ 32 // bits }}u]);
  loop {
    let field = (seen & mask) >> shift;
    {% if complex %}
    let combined = bitcast<f32>(field) + b;
    {% else %}
    let a = {{ (type.decode if type.bits else type.unpack).format("field") }};
    let combined = {{ type.encode.format(combine) }};
    {% endif %}
    let word = (seen & ~mask) | (bitcast<u32>(combined) << shift);
    if (word == seen) {
      return;
    }
    let attempt = atomicCompareExchangeWeak(&buffer0[at / {{ 32 // bits }}u], seen, word);
    if (attempt.exchanged) {
      return;
    }
    seen = attempt.old_value;
  }
}
{% if complex %}

fn write(at: u32, value: vec2<f32>) {
  add_part(2u * at, value.x);
  add_part(2u * at + 1u, value.y);
}
{% endif %}
{% endif %}

{{ entry(workgroup) }}
  let job = group * {{ workgroup }}u + local;
  if (job < params.jobs) {
    let at = bitcast<u32>(offsets(offsets_element(offsets_start(), job))[0]);
    if (at < params.size) {
      write(at, updates(updates_element(updates_start(), job))[0]);
    }
  }
}

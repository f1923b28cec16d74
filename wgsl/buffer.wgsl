{#
One storage binding: `bufferN`, with `loadN(at)` and, if it is writable, `storeN(at, value)`.
`at` counts elements. A packed binding moves four at a time, from a multiple of four.

Elements of 8 or 16 bits share a word. Four of them fill whole words, but one alone is written
with atomics, since its neighbours may belong to other invocations.
#}

{% macro each(format, vector) -%}
{% if format == "{}" %}{{ vector }}{% else -%}
vec4({% for lane in "xyzw" %}{{ format.format(vector ~ "." ~ lane) }}{{ ", " if not loop.last }}{% endfor %})
{%- endif %}
{%- endmacro %}

{% macro buffer(i, binding) %}
{% set type, name, bits = binding.type, "buffer%d" % i, binding.type.bits %}
{% set atomic = binding.atomic or (bits and binding.writable and not binding.packed) %}
{% set vector = {8: "u32", 16: "vec2<u32>"}.get(bits, "vec4<%s>" % type.stored) %}
{% set element = "atomic<u32>" if atomic else vector if binding.packed else type.stored %}
@group(0) @binding({{ i + 1 }}) var<storage, {{ "read_write" if binding.writable else "read" }}> {{ name }}: array<{{ element }}>;
{% if binding.packed %}
fn load{{ i }}(at: u32) -> vec4<{{ type.value }}> {
  let stored = {{ "split_%d(%s[at / 4u])" % (bits, name) if bits else name ~ "[at / 4u]" }};
  return {{ each(type.decode, "stored") }};
}
{% if binding.writable %}
fn store{{ i }}(at: u32, value: vec4<{{ type.value }}>) {
  {{ name }}[at / 4u] = {{ "join_%d(%s)" % (bits, each(type.encode, "value")) if bits else each(type.encode, "value") }};
}
{% endif %}
{% elif bits %}
{% set word, shift = "%s[at / %du]" % (name, 32 // bits), "at %% %du * %du" % (32 // bits, bits) %}
fn load{{ i }}(at: u32) -> {{ type.value }} {
  let word = {{ "atomicLoad(&%s)" % word if atomic else word }};
  return {{ type.decode.format("(word >> (%s)) & %#xu" % (shift, 2 ** bits - 1)) }};
}
{% if binding.writable %}
fn store{{ i }}(at: u32, value: {{ type.value }}) {
  atomicAnd(&{{ word }}, ~({{ "%#xu" % (2 ** bits - 1) }} << ({{ shift }})));
  atomicOr(&{{ word }}, {{ type.encode.format("value") }} << ({{ shift }}));
}
{% endif %}
{% elif not atomic %}
fn load{{ i }}(at: u32) -> {{ type.value }} { return {{ type.decode.format(name ~ "[at]") }}; }
{% if binding.writable %}
fn store{{ i }}(at: u32, value: {{ type.value }}) { {{ name }}[at] = {{ type.encode.format("value") }}; }
{% endif %}
{% endif %}
{% endmacro %}

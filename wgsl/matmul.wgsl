{#
What the matmul kernels share. They work on blocks of 4x4, and treat both operands alike: `outer`
is a row of A or a column of B, and `depth` is the axis that is summed. A block's column q holds
four neighbours along outer, at depth k + q.

A workgroup does one tile of the result, for one matrix of the batch and one span of the depth. With
several spans the results are partial, and a reduction adds them.

  batch, rows, columns, depth      the size of the problem
  row_tiles, column_tiles, tiles   tiles in one matrix, and workgroups in all
  span                             depth to a workgroup
  a_outer_step, a_depth_step, ...  the operands' strides
#}

{# `layout` is the axis along which the buffer holds aligned vectors, or "scattered". Past the
   outer edge it repeats elements, whose products are never stored; past the depth it gives 0.
   Fetching is apart from making a block, since even moving a loaded value waits for memory. #}
{% macro block_loader(name, binding, count, layout, ragged) %}
fn {{ name }}_fetch(start: u32, outer: u32, k: u32) -> mat4x4<f32> {
  let last = params.{{ count }} - 1u;
  {% for i in range(4) %}
  {% if layout != "outer" %}
  let outer{{ i }} = start + min(outer + {{ i }}u, last) * params.{{ name }}_outer_step;
  {% endif %}
  {% if layout != "depth" %}
  let depth{{ i }} = {{ ("min(k + %du, params.depth - 1u)" if ragged else "(k + %du)") % i }} * params.{{ name }}_depth_step;
  {% endif %}
  {% endfor %}
  {% if layout == "outer" %}
  let first = start + min(outer, last);
  return mat4x4(
    {% for q in range(4) %}
    load{{ binding }}(first + depth{{ q }}),
    {% endfor %}
  );
  {% elif layout == "depth" %}
  let depth = {{ "min(k, params.depth - 1u)" if ragged else "k" }};
  return mat4x4(
    {% for i in range(4) %}
    load{{ binding }}(outer{{ i }} + depth),
    {% endfor %}
  );
  {% else %}
  return mat4x4(
    {% for q in range(4) %}
    vec4({% for i in range(4) %}load{{ binding }}(outer{{ i }} + depth{{ q }}){{ ", " if not loop.last }}{% endfor %}),
    {% endfor %}
  );
  {% endif %}
}

fn {{ name }}_block(fetched: mat4x4<f32>, k: u32) -> mat4x4<f32> {
  let block = {{ "transpose(fetched)" if layout == "depth" else "fetched" }};
  {% if ragged %}
  return mat4x4(
    {% for q in range(4) %}
    select(vec4(0.0), block[{{ q }}], k + {{ q }}u < params.depth),
    {% endfor %}
  );
  {% else %}
  return block;
  {% endif %}
}
{% endmacro %}

{% macro helpers(layouts, ragged, sink) %}
{{ block_loader("a", 0, "rows", layouts[0], ragged) }}
{{ block_loader("b", 1, "columns", layouts[1], ragged) }}
{{ storer(sink) -}}
{% endmacro %}

{% macro storer(sink) %}
// Stores four neighbouring results of one row, as far as they are inside the matrix.
fn store(matrix: u32, row: u32, column: u32, sums: vec4<f32>) {
  if (row < params.rows && column < params.columns) {
    let at = sink_row(sink_batch(sink_start(), matrix), row);
    {% if sink.width == 4 %}
    sink(sink_column(at, column), array<f32, 4>(opaque(sums.x), opaque(sums.y), opaque(sums.z), opaque(sums.w)));
    {% else %}
    for (var i = 0u; i < min(4u, params.columns - column); i++) {
      sink(sink_column(at, column + i), array<f32, 1>(opaque(sums[i])));
    }
    {% endif %}
  }
}
{% endmacro %}

{# With a `band`, workgroups go down that many rows of tiles before they move right. Those that run
   together then share more of the cache, which a kernel on matrix units is fast enough to need. #}
{% macro locate_tile(rows, columns, band=0) %}
  {% if band %}
  let band_start = group / params.column_tiles % params.row_tiles / {{ band }}u * {{ band }}u;
  let band_height = min({{ band }}u, params.row_tiles - band_start);
  let in_band = group % (params.row_tiles * params.column_tiles) - band_start * params.column_tiles;
  let first_column = in_band / band_height * {{ columns }}u;
  let first_row = (band_start + in_band % band_height) * {{ rows }}u;
  {% else %}
  let first_column = group % params.column_tiles * {{ columns }}u;
  let first_row = group / params.column_tiles % params.row_tiles * {{ rows }}u;
  {% endif %}
  let matrix = group / params.column_tiles / params.row_tiles;
  let starts = operands_batch(operands_start(), matrix % params.batch);
  let first_k = matrix / params.batch * params.span;
  let end_k = min(first_k + params.span, params.depth);
{%- endmacro %}

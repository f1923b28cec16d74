{# Transforms of a few points, unrolled so that the points stay in registers. #}

{% macro Points(count) %}array<vec2<f32>, {{ count }}>{% endmacro %}

{# `value` times the kth of `roots`. #}
{% macro times_root(value, k, roots) -%}
{%- if k == 0 %}{{ value }}
{%- elif 4 * k == roots | length %}times_minus_i({{ value }})
{%- else %}turned({{ value }}, vec2<f32>{{ roots[k] }})
{%- endif %}
{%- endmacro %}

{# dft6(x) is the transform of 6 points. `factor` divides the radix, and is 1 for a prime. #}
{% macro butterfly(radix, factor, roots) %}
fn dft{{ radix }}(x: {{ Points(radix) }}) -> {{ Points(radix) }} {
  {% if radix == 1 %}
  return x;
  {% elif radix == 2 %}
  return {{ Points(2) }}(x[0] + x[1], x[0] - x[1]);
  {% elif factor == 1 %}
  {# Points n and -n meet the same cosine and opposite sines, and so do outputs k and -k. #}
  {% set half = range(1, radix // 2 + 1) %}
  {% for n in half %}
  let sum{{ n }} = x[{{ n }}] + x[{{ radix - n }}];
  let gap{{ n }} = times_minus_i(x[{{ radix - n }}] - x[{{ n }}]);
  {% endfor %}
  {% for k in half %}
  let even{{ k }} = x[0]{% for n in half %} + sum{{ n }} * {{ roots[n * k % radix][0] }}{% endfor %};
  let odd{{ k }} = {% for n in half %}gap{{ n }} * {{ roots[n * k % radix][1] }}{{ " + " if not loop.last }}{% endfor %};
  {% endfor %}
  return {{ Points(radix) }}(
    x[0]{% for n in half %} + sum{{ n }}{% endfor %},
    {% for k in half %}
    even{{ k }} + odd{{ k }},
    {% endfor %}
    {% for k in half | reverse %}
    even{{ k }} - odd{{ k }},
    {% endfor %}
  );
  {% else %}
  {# Cooley and Tukey: the columns of a table `factor` wide, a rotation, and then the rows. #}
  {% set height = radix // factor %}
  {% for n in range(factor) %}
  let column{{ n }} = dft{{ height }}({{ Points(height) }}({% for i in range(n, radix, factor) %}x[{{ i }}]{{ ", " if not loop.last }}{% endfor %}));
  {% endfor %}
  {% for k in range(height) %}
  let row{{ k }} = dft{{ factor }}({{ Points(factor) }}(
    {% for n in range(factor) %}
    {{ times_root("column%d[%d]" % (n, k), n * k, roots) }},
    {% endfor %}
  ));
  {% endfor %}
  return {{ Points(radix) }}({% for k in range(radix) %}row{{ k % height }}[{{ k // height }}]{{ ", " if not loop.last }}{% endfor %});
  {% endif %}
}
{% endmacro %}

{# name(x, ...) is each x[i] times unit_root(first + i * step). Where arithmetic is dear, a
   `thrifty` one has `first` at 0, and makes most of its roots as products of two others. #}
{% macro rotation(name, count, thrifty) %}
fn {{ name }}(x: {{ Points(count) }}, first: u32, step: u32, n: u32, radians: f32) -> {{ Points(count) }} {
  {% for i in range(1 if thrifty else 0, count) %}
  {% if thrifty and i > 4 and i % 4 %}
  let root{{ i }} = turned(root{{ i - i % 4 }}, root{{ i % 4 }});
  {% else %}
  let root{{ i }} = unit_root(first + {{ i }}u * step, n, radians);
  {% endif %}
  {% endfor %}
  return {{ Points(count) }}(
    {% for i in range(count) %}
    {{ "x[0]" if thrifty and i == 0 else "turned(x[%d], root%d)" % (i, i) }},
    {% endfor %}
  );
}
{% endmacro %}

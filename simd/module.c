// The extension module webtensor.graph._simd, which graph/simd.py calls.
//
// Each function fills its first array and returns True. If a dtype, a size or a layout is not one
// that its kernel takes, it returns False and no kernel runs.

#include "kernels.h"
#include "python.h"

#define ARRAY(name) __attribute__((cleanup(PyBuffer_Release))) Py_buffer name = {0}

// The converter for PyArg_ParseTuple's "O&".
static int borrow(PyObject *array, void *view) {
  return PyObject_GetBuffer(array, view, PyBUF_RECORDS_RO) == 0;
}

static bool equal(const char *a, const char *b) {
  while (*a && *a == *b) a++, b++;
  return *a == *b;
}

// NumPy gives a format of one letter only to an array that is aligned and in native byte order.
static bool holds(const Py_buffer *x, const char *format) { return equal(x->format, format); }

static bool is_dense(const Py_buffer *x, const char *format) {
  return holds(x, format) && PyBuffer_IsContiguous(x, 'C');
}

static bool is_result(const Py_buffer *out, const char *format, double count) {
  return !out->readonly && is_dense(out, format) && out->len == count * out->itemsize;
}

// Of two contiguous arrays.
static bool overlap(const Py_buffer *x, const Py_buffer *y) {
  uintptr_t first = (uintptr_t)x->buf, second = (uintptr_t)y->buf;
  return first < second ? second - first < (size_t)x->len : first - second < (size_t)y->len;
}

// Axes count back from the last, which is 1. A missing one has length 1, and that has no step.
static int length(const Py_buffer *x, int axis) {
  return axis > x->ndim ? 1 : x->shape[x->ndim - axis];
}

static int step(const Py_buffer *x, int axis) {
  return length(x, axis) == 1 ? 0 : x->strides[x->ndim - axis] / x->itemsize;
}

// Matrix products

// The product is repeated along the outer axes, of which the first varies fastest.
typedef struct {
  Product product;
  int rank;
  Axis outer[PyBUF_MAX_NDIM];
} Stack;

// Takes in the next axis outwards. Products that share b, and whose rows of a are evenly spaced,
// become one tall product.
static void extend(Stack *stack, Axis axis) {
  Product *p = &stack->product;
  if (p->stack.length != 1) {
    stack->outer[stack->rank++] = axis;
  } else if (!axis.b_step && (p->m == 1 || axis.a_step == (int64_t)p->m * p->a_row)) {
    if (p->m == 1) p->a_row = axis.a_step;
    p->m *= axis.length;
  } else {
    p->stack = axis;
  }
}

// Follows np.matmul, and checks that `out` has room for exactly the result.
static bool describe(Stack *stack, const Py_buffer *a, const Py_buffer *b, const Py_buffer *out) {
  if (!a->ndim || !b->ndim) return false;
  // A vector has no columns, so it is asked for an axis that it lacks.
  int inner = min(b->ndim, 2), columns = 3 - inner;
  stack->rank = 0;
  stack->product = (Product){
      .m = length(a, 2),
      .k = length(a, 1),
      .n = length(b, columns),
      .a_row = step(a, 2),
      .a_column = step(a, 1),
      .b_row = step(b, inner),
      .b_column = step(b, columns),
      .stack = {1},
  };
  double count = (double)length(a, 2) * length(b, columns);
  for (int axis = 3; axis <= a->ndim || axis <= b->ndim; axis++) {
    int left = length(a, axis), right = length(b, axis), both = left == 1 ? right : left;
    if (right != 1 && right != both) return false;
    count *= both;
    if (both != 1) extend(stack, (Axis){both, step(a, axis), step(b, axis)});
  }
  return length(b, inner) == length(a, 1) && is_result(out, a->format, count);
}

// Returns the end of what it wrote.
static char *multiply_each(const Multiplier *multiplier, const Stack *stack, int rank, int size,
                           const char *a, const char *b, char *c, void *scratch) {
  if (!rank) {
    const Product *p = &stack->product;
    multiplier->run(p, a, b, c, scratch);
    return c + p->stack.length * p->m * p->n * size;
  }
  Axis axis = stack->outer[rank - 1];
  for (int i = 0; i < axis.length; i++, a += axis.a_step * size, b += axis.b_step * size) {
    c = multiply_each(multiplier, stack, rank - 1, size, a, b, c, scratch);
  }
  return c;
}

static PyObject *matmul(PyObject *module, PyObject *arguments) {
  ARRAY(out);
  ARRAY(a);
  ARRAY(b);
  if (!PyArg_ParseTuple(arguments, "O&O&O&", borrow, &out, borrow, &a, borrow, &b)) return NULL;
  const Multiplier *multiplier = holds(&a, "f")   ? &float32_multiplier
                                 : holds(&a, "d") ? &float64_multiplier
                                                  : NULL;
  Stack stack;
  if (!multiplier || !holds(&b, a.format) || !describe(&stack, &a, &b, &out)) {
    return PyBool_FromLong(false);
  }
  if (!out.len) return PyBool_FromLong(true);
  char *scratch = PyMem_Malloc(multiplier->scratch_bytes(&stack.product) + 16);
  if (!scratch) return PyErr_NoMemory();
  char *aligned = scratch + -(uintptr_t)scratch % 16;
  multiply_each(multiplier, &stack, stack.rank, a.itemsize, a.buf, b.buf, out.buf, aligned);
  PyMem_Free(scratch);
  return PyBool_FromLong(true);
}

// Packed weights

typedef struct {
  const Format *format;
  const Py_buffer *first, *second;
  int rows, columns;
} PackedMatrix;

static bool is_plane(const Py_buffer *plane, int rows, int64_t row_bytes) {
  return plane->ndim == 2 && length(plane, 2) == rows &&
         (length(plane, 1) == 1 || step(plane, 1) == 1) &&
         (int64_t)length(plane, 1) * plane->itemsize == row_bytes;
}

// Whether the planes are those of such a matrix. The widths are planes.plane_widths.
static bool fits(PackedMatrix *matrix, const char *name) {
  const Format *form = formats;
  while (form->name && !equal(form->name, name)) form++;
  matrix->format = form;
  int64_t columns = matrix->columns;
  if (!form->name || columns % form->block) return false;
  int high_bits = form->bits % 4;
  int64_t headers = (columns / form->block * form->header_bytes + 3) / 4 * 4;
  return is_plane(matrix->first, matrix->rows, columns * (form->bits - high_bits) / 8) &&
         (!headers || is_plane(matrix->second, matrix->rows, columns * high_bits / 8 + headers));
}

static PackedRow row_of(const PackedMatrix *matrix, int row) {
  const Py_buffer *first = matrix->first, *second = matrix->second->obj ? matrix->second : first;
  return (PackedRow){(uint8_t *)first->buf + row * first->strides[0],
                     (uint8_t *)second->buf + row * second->strides[0]};
}

static PyObject *packed_product(PyObject *module, PyObject *arguments) {
  const char *name;
  ARRAY(out);
  ARRAY(x);
  ARRAY(first);
  ARRAY(second);
  if (!PyArg_ParseTuple(arguments, "O&O&sO&|O&", borrow, &out, borrow, &x, &name, borrow, &first,
                        borrow, &second)) {
    return NULL;
  }
  PackedMatrix matrix = {NULL, &first, &second, length(&first, 2), length(&x, 1)};
  int vectors = length(&x, 2);
  if (x.ndim != 2 || !is_dense(&x, "f") || !fits(&matrix, name) ||
      !is_result(&out, "f", (double)vectors * matrix.rows)) {
    return PyBool_FromLong(false);
  }
  const float *from = x.buf;
  float *to = out.buf;
  for (int row = 0; row < matrix.rows; row++) {
    for (int i = 0; i < vectors; i++) {
      to[i * matrix.rows + row] =
          matrix.format->dot(row_of(&matrix, row), matrix.columns, from + i * matrix.columns);
    }
  }
  return PyBool_FromLong(true);
}

static PyObject *unpack(PyObject *module, PyObject *arguments) {
  const char *name;
  ARRAY(out);
  ARRAY(first);
  ARRAY(second);
  if (!PyArg_ParseTuple(arguments, "O&sO&|O&", borrow, &out, &name, borrow, &first, borrow,
                        &second)) {
    return NULL;
  }
  PackedMatrix matrix = {NULL, &first, &second, length(&out, 2), length(&out, 1)};
  if (!fits(&matrix, name) || !is_result(&out, "f", (double)matrix.rows * matrix.columns)) {
    return PyBool_FromLong(false);
  }
  float *to = out.buf;
  for (int row = 0; row < matrix.rows; row++, to += matrix.columns) {
    matrix.format->unpack(row_of(&matrix, row), matrix.columns, to);
  }
  return PyBool_FromLong(true);
}

// Exponentials

static PyObject *map(void kernel(const float *, float *, int), PyObject *arguments) {
  ARRAY(out);
  ARRAY(x);
  if (!PyArg_ParseTuple(arguments, "O&O&", borrow, &out, borrow, &x)) return NULL;
  int count = x.len / sizeof(float);
  bool suits = is_dense(&x, "f") && is_result(&out, "f", count) &&
               (x.buf == out.buf || !overlap(&x, &out));
  if (suits) kernel(x.buf, out.buf, count);
  return PyBool_FromLong(suits);
}

static PyObject *exponentials(PyObject *module, PyObject *arguments) {
  return map(exp_of_each, arguments);
}

static PyObject *hyperbolic_tangents(PyObject *module, PyObject *arguments) {
  return map(tanh_of_each, arguments);
}

static PyObject *softmax(PyObject *module, PyObject *arguments) {
  int width, logarithm;
  ARRAY(out);
  ARRAY(x);
  if (!PyArg_ParseTuple(arguments, "O&O&ip", borrow, &out, borrow, &x, &width, &logarithm)) {
    return NULL;
  }
  int count = x.len / sizeof(float);
  bool suits = is_dense(&x, "f") && is_result(&out, "f", count) && !overlap(&x, &out) &&
               width > 0 && count % width == 0;
  for (int i = 0; suits && i < count; i += width) {
    softmax_of_row((float *)x.buf + i, (float *)out.buf + i, width, logarithm);
  }
  return PyBool_FromLong(suits);
}

static PyMethodDef functions[] = {
    {"matmul", matmul, METH_VARARGS, "matmul(out, a, b)"},
    {"packed_product", packed_product, METH_VARARGS, "packed_product(out, x, format, *planes)"},
    {"unpack", unpack, METH_VARARGS, "unpack(out, format, *planes)"},
    {"exp", exponentials, METH_VARARGS, "exp(out, x)"},
    {"tanh", hyperbolic_tangents, METH_VARARGS, "tanh(out, x)"},
    {"softmax", softmax, METH_VARARGS, "softmax(out, x, width, logarithm)"},
    {NULL},
};

static PyModuleDef definition = {.ob_base = {1}, .m_name = "_simd", .m_methods = functions};

__attribute__((visibility("default"))) PyObject *PyInit__simd(void) {
  return PyModuleDef_Init(&definition);
}

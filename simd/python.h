// What module.c uses of CPython's stable ABI, declared here so that it builds with no headers.
#pragma once

#include <stddef.h>

typedef ptrdiff_t Py_ssize_t;

typedef struct {
  Py_ssize_t ob_refcnt;
  void *ob_type;
} PyObject;

typedef struct {
  void *buf;
  PyObject *obj;
  Py_ssize_t len, itemsize;
  int readonly, ndim;
  char *format;
  Py_ssize_t *shape, *strides, *suboffsets;
  void *internal;
} Py_buffer;

typedef struct {
  const char *ml_name;
  PyObject *(*ml_meth)(PyObject *module, PyObject *arguments);
  int ml_flags;
  const char *ml_doc;
} PyMethodDef;

typedef struct {
  PyObject ob_base;
  void *m_init;
  Py_ssize_t m_index;
  PyObject *m_copy;
  const char *m_name, *m_doc;
  Py_ssize_t m_size;
  PyMethodDef *m_methods;
  void *m_slots, *m_traverse, *m_clear, *m_free;
} PyModuleDef;

enum { METH_VARARGS = 1, PyBUF_RECORDS_RO = 0x1c, PyBUF_MAX_NDIM = 64 };

#pragma GCC visibility push(default)
int PyArg_ParseTuple(PyObject *arguments, const char *format, ...);
PyObject *PyBool_FromLong(long value);
int PyBuffer_IsContiguous(const Py_buffer *view, char order);
void PyBuffer_Release(Py_buffer *view);
PyObject *PyErr_NoMemory(void);
void PyMem_Free(void *memory);
void *PyMem_Malloc(size_t bytes);
PyObject *PyModuleDef_Init(PyModuleDef *definition);
int PyObject_GetBuffer(PyObject *exporter, Py_buffer *view, int flags);
#pragma GCC visibility pop

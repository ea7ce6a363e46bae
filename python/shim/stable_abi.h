// SPDX-License-Identifier: Apache-2.0
// The few parts of CPython's ABI that the shim uses. None depends on an object's layout, so one
// binary serves every Python 3, and building it needs no Python headers. A test compiles this after
// Python.h, which holds the prototypes and the layouts to the real ones.
#pragma once

#include <sys/types.h>

typedef struct python_buffer {
    void *buf, *obj;
    ssize_t len, itemsize;
    int readonly, ndim;
    char *format;
    ssize_t *shape, *strides, *suboffsets;
    void *internal;
} python_buffer;

typedef struct python_method {
    const char *ml_name;
    void (*ml_meth)(void);
    int ml_flags;
    const char *ml_doc;
} python_method;

enum {
    PYTHON_FASTCALL = 0x80,
    PYTHON_WRITABLE = 0x01,
    PYTHON_STRIDES_AND_FORMAT = 0x1c,
};

#ifndef Py_PYTHON_H
typedef struct PyObject PyObject;
typedef struct PyThreadState PyThreadState;
typedef python_buffer Py_buffer;
typedef python_method PyMethodDef;
#endif

void Py_DecRef(PyObject *);
void PyErr_Clear(void);
PyObject *(PyCFunction_NewEx)(PyMethodDef *, PyObject *, PyObject *);
PyObject *PyObject_CallFunctionObjArgs(PyObject *, ...);
PyObject *PyObject_Type(PyObject *);
PyObject *PyBool_FromLong(long);
PyObject *PyLong_FromSsize_t(ssize_t);
void *PyLong_AsVoidPtr(PyObject *);
PyObject *PyTuple_Pack(ssize_t, ...);
int PyObject_GetBuffer(PyObject *, Py_buffer *, int);
void PyBuffer_Release(Py_buffer *);
PyThreadState *PyEval_SaveThread(void);
void PyEval_RestoreThread(PyThreadState *);

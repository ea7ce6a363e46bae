// SPDX-License-Identifier: Apache-2.0
#include "shortcut.h"

#include <string.h>

// NumPy gives a format of one letter only to aligned values in this processor's byte order.
static bool read_type(const Py_buffer *view, gm_type *type) {
    char letter = view->format[0];
    if (!letter || view->format[1])
        return false;
    if (letter == 'f' || letter == 'd') {
        *type = letter == 'f' ? GM_FLOAT32 : GM_FLOAT64;
        return true;
    }
    bool is_signed = strchr("bhilq", letter);
    *type = (gm_type)(GM_UINT8 + 2 * __builtin_ctz((unsigned)view->itemsize) + is_signed);
    return is_signed || strchr("BHILQ", letter);
}

static bool read_rows(const gm_shortcut *shortcut, const Py_buffer *view, gm_rows *rows) {
    bool is_lone_row = view->ndim == 1 && shortcut->outputs && shortcut->columns > 1;
    if (!is_lone_row && view->ndim != 2)
        return false;
    int last = view->ndim - 1;
    ssize_t row_bytes = view->shape[last] * view->itemsize;
    ssize_t count = is_lone_row ? 1 : view->shape[0];
    ssize_t stride = count > 1 ? view->strides[0] : row_bytes;
    *rows = (gm_rows){view->buf, GM_FLOAT32, (size_t)count, shortcut->columns, (size_t)stride};
    return (size_t)view->shape[last] == shortcut->columns && rows->count <= shortcut->most_rows &&
           view->strides[last] == view->itemsize && stride >= row_bytes &&
           read_type(view, &rows->type);
}

static PyObject *new_result(const gm_shortcut *shortcut, const Py_buffer *view) {
    if (view->ndim == 1)
        return PyObject_CallFunctionObjArgs(shortcut->empty, shortcut->outputs, shortcut->dtype,
                                            NULL);
    PyObject *shape = PyLong_FromSsize_t(view->shape[0]);
    if (shape && shortcut->outputs) {
        PyObject *count = shape;
        shape = PyTuple_Pack(2, count, shortcut->outputs);
        Py_DecRef(count);
    }
    PyObject *result =
        shape ? PyObject_CallFunctionObjArgs(shortcut->empty, shape, shortcut->dtype, NULL) : NULL;
    Py_DecRef(shape);
    return result;
}

// Returns false once an exception is set.
static bool fill(const gm_shortcut *shortcut, const gm_rows *rows, PyObject *result) {
    Py_buffer room;
    if (PyObject_GetBuffer(result, &room, PYTHON_WRITABLE) != 0)
        return false;
    gm_outputs outputs =
        shortcut->outputs ? (gm_outputs){.values = room.buf} : (gm_outputs){.labels = room.buf};
    PyThreadState *thread = PyEval_SaveThread();
    gm_status status = gm_run(shortcut->session, rows, &outputs);
    PyEval_RestoreThread(thread);
    PyBuffer_Release(&room);

    gm_report report;
    gm_session_report(shortcut->session, &report);
    if (status == GM_OK && !report.warning)
        return true;
    PyObject *number = PyLong_FromSsize_t(status);
    PyObject *told = number ? PyObject_CallFunctionObjArgs(shortcut->tell, number, NULL) : NULL;
    Py_DecRef(number);
    Py_DecRef(told);
    return told;
}

static PyObject *run(PyObject *self, PyObject *const *arguments, ssize_t count) {
    (void)self, (void)count;
    const gm_shortcut *shortcut = PyLong_AsVoidPtr(arguments[0]);
    // A subclass may mean more than its buffer shows, as a masked array does.
    PyObject *type = PyObject_Type(arguments[1]);
    Py_DecRef(type);
    Py_buffer view;
    if (type != shortcut->array_type ||
        PyObject_GetBuffer(arguments[1], &view, PYTHON_STRIDES_AND_FORMAT) != 0) {
        PyErr_Clear();
        return PyBool_FromLong(false);
    }
    gm_rows rows;
    bool suits = read_rows(shortcut, &view, &rows);
    PyObject *result = suits ? new_result(shortcut, &view) : PyBool_FromLong(false);
    if (suits && result && !fill(shortcut, &rows, result)) {
        Py_DecRef(result);
        result = NULL;
    }
    PyBuffer_Release(&view);
    return result;
}

PyObject *gm_shortcut_function(void) {
    static PyMethodDef method = {"run", (void (*)(void))run, PYTHON_FASTCALL, NULL};
    return PyCFunction_NewEx(&method, NULL, NULL);
}

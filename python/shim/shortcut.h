// SPDX-License-Identifier: Apache-2.0
// gm_run as a built-in function of Python. For a few rows, the conversions of ctypes would cost
// several times what the model does.
#pragma once

#include "gatemill.h"
#include "stable_abi.h"

typedef struct gm_shortcut {
    gm_session *session;
    size_t columns;
    size_t most_rows;
    PyObject *array_type, *empty, *dtype; // numpy.ndarray, numpy.empty, and the result's type
    PyObject *outputs;                    // values a row, or NULL for labels
    PyObject *tell;                       // called with the status after an error or a warning
} gm_shortcut;

// Returns run(address of a gm_shortcut, rows). That gives the result, or False where the rows need
// converting or are too many.
GM_API PyObject *gm_shortcut_function(void);

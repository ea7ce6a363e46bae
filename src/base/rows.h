// SPDX-License-Identifier: Apache-2.0
// Views of rows. Inside the library a view's stride is never 0: gm_rows_accept fills it in.
#pragma once

#include "gatemill.h"

#define GM_TYPES(X)                                                                                \
    X(GM_FLOAT32, float)                                                                           \
    X(GM_FLOAT64, double)                                                                          \
    X(GM_UINT8, uint8_t)                                                                           \
    X(GM_INT8, int8_t)                                                                             \
    X(GM_UINT16, uint16_t)                                                                         \
    X(GM_INT16, int16_t)                                                                           \
    X(GM_UINT32, uint32_t)                                                                         \
    X(GM_INT32, int32_t)                                                                           \
    X(GM_UINT64, uint64_t)                                                                         \
    X(GM_INT64, int64_t)

size_t gm_type_size(gm_type type);

static inline bool gm_type_fits_float(gm_type type) {
    return type == GM_FLOAT32 || gm_type_size(type) <= 2;
}

// Checks a caller's view, and copies it with its stride filled in.
gm_status gm_rows_accept(const gm_rows *given, gm_rows *rows);

static inline const void *gm_row_at(const gm_rows *rows, size_t row) {
    return (const char *)rows->data + row * rows->stride;
}

static inline gm_rows gm_rows_slice(const gm_rows *rows, size_t first, size_t count) {
    return (gm_rows){gm_row_at(rows, first), rows->type, count, rows->columns, rows->stride};
}

void gm_row_read(const gm_rows *rows, size_t row, double *values);

// Fails with the row and column of the first NaN or infinity in this row.
gm_status gm_row_require_finite(const gm_rows *rows, size_t row);

// Copies at most `count` rows, spread over the whole view and always the same ones. The caller
// frees sample->data.
gm_status gm_rows_sample(const gm_rows *rows, size_t count, gm_rows *sample);

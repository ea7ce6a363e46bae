// SPDX-License-Identifier: Apache-2.0
#include "base/rows.h"

#include "base/memory.h"
#include "base/random.h"
#include "base/status.h"

#include <math.h>
#include <string.h>

size_t gm_type_size(gm_type type) {
#define SIZE(name, c_type) [name] = sizeof(c_type),
    static const uint8_t sizes[] = {GM_TYPES(SIZE)};
#undef SIZE
    return (size_t)type < GM_COUNT_OF(sizes) ? sizes[type] : 0;
}

gm_status gm_rows_accept(const gm_rows *given, gm_rows *rows) {
    if (!given || (!given->data && given->count))
        return GM_FAIL(GM_ERROR_USAGE, "the rows are NULL");
    size_t size = gm_type_size(given->type);
    if (!size)
        return GM_FAIL(GM_ERROR_USAGE, "%d is not a gm_type", (int)given->type);
    size_t row_bytes = 0;
    if (!given->columns || __builtin_mul_overflow(given->columns, size, &row_bytes))
        return GM_FAIL(GM_ERROR_USAGE, "rows cannot have %zu columns", given->columns);
    *rows = *given;
    if (!rows->stride)
        rows->stride = row_bytes;
    if (rows->stride < row_bytes || rows->count > SIZE_MAX / rows->stride)
        return GM_FAIL(GM_ERROR_USAGE, "a stride of %zu bytes does not suit %zu rows of %zu bytes",
                       rows->stride, rows->count, row_bytes);
    if (rows->stride % size || (uintptr_t)rows->data % size)
        return GM_FAIL(GM_ERROR_USAGE, "the rows must be aligned to their %zu-byte values", size);
    return GM_OK;
}

void gm_row_read(const gm_rows *rows, size_t row, double *values) {
    const void *source = gm_row_at(rows, row);
    switch (rows->type) {
#define READ(name, c_type)                                                                         \
    case name:                                                                                     \
        for (size_t column = 0; column < rows->columns; column++)                                  \
            values[column] = (double)((const c_type *)source)[column];                             \
        break;
        GM_TYPES(READ)
#undef READ
    }
}

gm_status gm_row_require_finite(const gm_rows *rows, size_t row) {
    if (rows->type != GM_FLOAT32 && rows->type != GM_FLOAT64)
        return GM_OK;
    const void *source = gm_row_at(rows, row);
    for (size_t column = 0; column < rows->columns; column++) {
        double value = rows->type == GM_FLOAT32 ? (double)((const float *)source)[column]
                                                : ((const double *)source)[column];
        if (!isfinite(value))
            return GM_FAIL(GM_ERROR_INPUT,
                           "row %zu, column %zu is %s; remove the row or fill in a number", row + 1,
                           column + 1, isnan(value) ? "NaN" : "infinite");
    }
    return GM_OK;
}

gm_status gm_rows_sample(const gm_rows *rows, size_t count, gm_rows *sample) {
    count = GM_MIN(count, rows->count);
    size_t row_bytes = rows->columns * gm_type_size(rows->type);
    char *data = gm_alloc(count, row_bytes);
    if (!data)
        return GM_OUT_OF_MEMORY();
    // One row from each equal stretch, at a scattered place so that no period in the data hides.
    uint64_t random = 0;
    for (size_t index = 0; index < count; index++) {
        uint64_t first = (uint64_t)index * rows->count / count;
        uint64_t end = (uint64_t)(index + 1) * rows->count / count;
        size_t row = (size_t)(first + gm_random_next(&random) % (end - first));
        memcpy(data + index * row_bytes, gm_row_at(rows, row), row_bytes);
    }
    *sample = (gm_rows){data, rows->type, count, rows->columns, row_bytes};
    return GM_OK;
}

// SPDX-License-Identifier: Apache-2.0
// Plain loops, which the compiler turns into each instruction set's conversions.
#include "cpu/simd/convert.h"

#define CONVERT(name, c_type)                                                                      \
    case name:                                                                                     \
        for (size_t row = 0; row < joined.count; row++, values += joined.columns) {                \
            const c_type *source = gm_row_at(&joined, row);                                        \
            for (size_t column = 0; column < joined.columns; column++)                             \
                values[column] = (double)source[column];                                           \
        }                                                                                          \
        break;

void gm_rows_to_floats(const gm_rows *rows, float *restrict values) {
    gm_rows joined = gm_rows_joined(rows);
    switch (joined.type) { GM_TYPES(CONVERT) }
}

void gm_rows_to_doubles(const gm_rows *rows, double *restrict values) {
    gm_rows joined = gm_rows_joined(rows);
    switch (joined.type) { GM_TYPES(CONVERT) }
}

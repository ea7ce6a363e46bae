// SPDX-License-Identifier: Apache-2.0
// Rows of any type and stride to floats or doubles that follow each other.
#pragma once

#include "base/rows.h"
#include "cpu/isa.h"

#define gm_rows_to_floats GM_ISA_SYMBOL(gm_rows_to_floats)
#define gm_rows_to_doubles GM_ISA_SYMBOL(gm_rows_to_doubles)

// Each value is the float nearest to the double that gm_row_read gives.
void gm_rows_to_floats(const gm_rows *rows, float *values);
void gm_rows_to_doubles(const gm_rows *rows, double *values);

// The same values as one long row, where no gap parts the rows.
static inline gm_rows gm_rows_joined(const gm_rows *rows) {
    if (rows->stride != rows->columns * gm_type_size(rows->type))
        return *rows;
    return (gm_rows){rows->data, rows->type, 1, rows->count * rows->columns,
                     rows->count * rows->stride};
}

// The rows' own values where they are doubles that follow each other, and otherwise a copy.
static inline const double *gm_rows_as_doubles(const gm_rows *rows, double *room) {
    if (rows->type == GM_FLOAT64 && gm_rows_joined(rows).count == 1)
        return rows->data;
    gm_rows_to_doubles(rows, room);
    return room;
}

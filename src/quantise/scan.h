// SPDX-License-Identifier: Apache-2.0
// One pass over all rows, on the pool, for each column's range.
#pragma once

#include "gatemill.h"

typedef struct gm_column_scan {
    double low, high;
    bool whole;                       // every value is an integer
    size_t low_stretch, high_stretch; // the stretches of rows in which the two were first met
} gm_column_scan;

// There is at least one row. A NaN or an infinity is an error that names its row and column.
gm_status gm_scan_columns(const gm_rows *rows, gm_column_scan *columns);

// The first row that holds this column's highest value, or its lowest.
size_t gm_scan_extreme_row(const gm_rows *rows, const gm_column_scan *columns, size_t column,
                           bool highest);

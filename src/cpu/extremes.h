// SPDX-License-Identifier: Apache-2.0
// The inner loop of a scan over rows.
#pragma once

#include "cpu/isa.h"
#include "gatemill.h"

// One of each a column, in the rows' own type.
typedef struct gm_extremes {
    void *low, *high;
    void *fraction; // stays 0 for whole numbers, and turns NaN at a NaN or an infinity
} gm_extremes;

// Widens the extremes to take in these rows.
typedef void gm_extremes_function(const gm_rows *rows, const gm_extremes *extremes);
GM_ISA_DECLARE(gm_extremes_function, gm_widen_extremes)

// SPDX-License-Identifier: Apache-2.0
// Tables for functions of one argument, made from the function's values alone.
#pragma once

#include "quantise/program.h"
#include "quantise/ranges.h"

typedef struct gm_table_request {
    const gm_function *function;
    uint32_t bits;      // of the codes that come out
    gm_range needed;    // the arguments to serve
    double least_width; // of the domain
    // An end goes out to the function's own, where that is at most so many times as far from 0.
    // Layers that use the function's own ends have the same table.
    double slack;
} gm_table_request;

typedef struct gm_table_format {
    gm_range domain;          // what the first knot and the last stand for
    double offset, step;      // what a code that comes out means
    bool flat_low, flat_high; // the function stays as it is beyond that end
} gm_table_format;

// Fills GM_TABLE_SEGMENTS + 1 knots.
gm_table_format gm_table_build(const gm_table_request *request, int16_t *knots);

// SPDX-License-Identifier: Apache-2.0
// Turns a stretch of a text table into numbers. Stretches are independent, for threads to share.
#pragma once

#include "table/layout.h"

// Slots other than these are places in a row.
#define GM_SLOT_UNUSED UINT32_MAX
#define GM_SLOT_LABEL (UINT32_MAX - 1)

typedef struct gm_record_plan {
    gm_layout layout;
    uint32_t *slots; // one for each column of the file
    size_t features;
    bool has_label;
    bool is_whole; // every column is a feature, in the file's order
} gm_record_plan;

typedef enum gm_mark {
    GM_MARK_POINT,
    GM_MARK_COMMA,
    GM_MARK_COMMA_OR_THOUSANDS, // as in 1,234
    GM_MARK_KINDS,
} gm_mark;

typedef struct gm_place {
    uint64_t line;
    size_t column; // from 1; 0 is nowhere
} gm_place;

// What decides the narrowest type. Its zero value stands for no values.
typedef struct gm_extent {
    double low, high; // of the whole numbers, to within the next power of two
    bool has_fractions;
    bool needs_double;
} gm_extent;

typedef struct gm_stretch {
    gm_cursor cursor;  // moves to the first record that was not read
    const char *limit; // records that start here or later are another stretch's
    size_t max_rows;
    double *values;
    gm_cell *labels;

    size_t rows;
    size_t totals_row; // the last one, from 1, that a first cell of "Total" marks; or 0
    gm_extent extent;
    gm_place first_mark[GM_MARK_KINDS];
    gm_status status; // the message is in the thread that parsed
} gm_stretch;

void gm_stretch_parse(const gm_record_plan *plan, gm_stretch *stretch);

void gm_extent_join(gm_extent *extent, const gm_extent *other);
gm_type gm_extent_type(const gm_extent *extent);

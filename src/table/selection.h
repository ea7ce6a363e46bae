// SPDX-License-Identifier: Apache-2.0
// Which of a table's columns are features, and which holds the labels.
#pragma once

#include "gatemill.h"

#define GM_MAX_TABLE_COLUMNS (1u << 24)
#define GM_NO_COLUMN UINT32_MAX

// The names of the columns. `find` returns how many have this name, and one of them.
typedef struct gm_names {
    size_t (*find)(const void *context, const char *name, size_t length, uint32_t *column);
    const void *context;
} gm_names;

typedef struct gm_selection {
    uint32_t *columns; // the features in the order asked for, from 0
    size_t count;
    uint32_t label; // or GM_NO_COLUMN
    bool is_whole;  // every column is a feature, in the file's order
} gm_selection;

// `names` is NULL where the table has none. Release the selection after a failure too.
gm_status gm_select(const gm_table_options *options, uint64_t width, const gm_names *names,
                    gm_selection *selection);
void gm_selection_release(gm_selection *selection);

// SPDX-License-Identifier: Apache-2.0
// Works out from the first lines of a text table how it was saved.
#pragma once

#include "table/cells.h"
#include "table/table.h"

typedef struct gm_layout {
    size_t width; // columns, without empty ones at the right
    bool first_column_is_text;
    gm_cursor top;  // at the first line
    gm_cursor data; // at the first row; what lies between is titles, headers and comments
} gm_layout;

// True once the text holds enough lines to judge by.
bool gm_layout_has_sample(gm_cursor text);
gm_status gm_layout_detect(gm_cursor text, const gm_table_request *request, gm_layout *layout);

// Skips one blank row or comment, if that is what the cursor is at.
bool gm_layout_skip_filler(const gm_layout *layout, gm_cursor *cursor);

// Whether the first column is the row index that pandas and R write: the only one that the header
// does not name, with a whole number or text on top.
bool gm_layout_has_index(const gm_layout *layout);

// A gm_names.find for a layout whose text is still in memory.
size_t gm_layout_find_name(const void *layout, const char *name, size_t length, uint32_t *column);

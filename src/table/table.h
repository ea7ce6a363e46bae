// SPDX-License-Identifier: Apache-2.0
// What stands behind the public gm_table, and what each format's reader fills.
#pragma once

#include "table/selection.h"
#include "table/source.h"
#include "table/store.h"

struct gm_table {
    char *name; // for messages
    bool is_text, has_header;
    size_t rows, columns;
    gm_store values;
    gm_store labels;      // a number for each row, or a string for each
    bool labels_are_text; // then each ends in a zero byte

    // Where it is read in parts.
    uint64_t first_row; // of this part, from 0
    gm_source source;
    void *reader;                            // the format's own state; NULL once no rows are left
    gm_status (*read_part)(gm_table *table); // appends to the emptied stores
    void (*free_reader)(void *reader);
};

typedef struct gm_table_request {
    gm_table_options options;
    // A file of nothing but labels. If it is text in one column, all its lines become labels, and
    // a first row of numbers is never taken for a header: the caller knows how many rows to expect.
    bool is_label_file;
} gm_table_request;

gm_status gm_table_load(const char *path, const gm_table_request *request, gm_table **table);
// The same from a source, which it closes. Messages name no file.
gm_status gm_table_load_source(gm_source *source, const gm_table_request *request,
                               gm_table **table);
// gm_labels_read, for a label file that is loaded.
gm_status gm_label_file_match(const gm_table *table, const gm_table_options *options,
                              const gm_classes *classes, size_t count, int32_t *labels);
// A reader calls this once no rows are left.
void gm_table_finish(gm_table *table);

// Makes the table out of `values` that hold one line of table->rows values for each column: column
// c of the file is line line_of[c], or line c where that is NULL.
gm_status gm_table_turn(gm_table *table, const gm_selection *selection, const uint32_t *line_of);

#define GM_NO_ROWS() GM_FAIL(GM_ERROR_INPUT, "there are no rows of numbers in it")
#define GM_UNKNOWN_FORMAT()                                                                        \
    GM_FAIL(GM_ERROR_INPUT, "it is not CSV, .npy, .mat or IDX; save it as one of them")

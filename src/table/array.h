// SPDX-License-Identifier: Apache-2.0
// Binary tables. A format only reads its header into a gm_array; the values are read in one place.
#pragma once

#include "table/table.h"

#include <stdio.h>

#define GM_MAX_AXES 32
#define GM_NPY_MAGIC "\x93NUMPY"

typedef enum gm_encoding {
    GM_ENCODING_PLAIN,
    GM_ENCODING_HALF,        // read as GM_FLOAT32
    GM_ENCODING_LONG_DOUBLE, // read as GM_FLOAT64
} gm_encoding;

typedef struct gm_array {
    gm_type type; // in memory
    gm_encoding encoding;
    bool is_big_endian;
    bool is_column_major; // the first axis runs fastest
    size_t axes;
    uint64_t shape[GM_MAX_AXES];
} gm_array;

// The source stands at the first value. It must end with the last, unless it is a part of another.
// It must outlive the table where options->part_rows is set.
gm_status gm_array_read(gm_source *source, const gm_array *array, const gm_table_options *options,
                        gm_table *table);

void gm_swap_bytes(void *values, size_t count, size_t size);

gm_status gm_npy_read_header(gm_source *source, gm_array *array);
// The array is little-endian and row-major, with one or two axes.
void gm_npy_write_header(FILE *stream, const gm_array *array);

bool gm_is_idx(const gm_source *source);
gm_status gm_idx_read_header(gm_source *source, gm_array *array);

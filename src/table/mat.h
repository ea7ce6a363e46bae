// SPDX-License-Identifier: Apache-2.0
// MATLAB's .mat files of versions 5 to 7, read once from start to end.
#pragma once

#include "base/arena.h"
#include "table/array.h"

#include <limits.h>

#define GM_MAT_NAME_BYTES 256

typedef enum gm_mat_kind {
    GM_MAT_OTHER,   // sparse, complex, or a function handle
    GM_MAT_NUMBERS, // also logical
    GM_MAT_TEXT,
    GM_MAT_CELL,
    GM_MAT_STRUCT,
    GM_MAT_OBJECT, // a struct with a class
    GM_MAT_OPAQUE, // an object whose content only MATLAB can read
} gm_mat_kind;

// An array whose header has been read.
typedef struct gm_mat_array {
    gm_source *source;
    uint64_t end; // its position there
    unsigned depth;
    gm_mat_kind kind;
    gm_array layout;
    uint64_t count;               // of its elements
    char path[GM_MAT_NAME_BYTES]; // as MATLAB would write it: results.Network, nets{2}
    char class_name[GM_MAT_NAME_BYTES];
} gm_mat_array;

// An array in memory, with all that it holds.
typedef struct gm_mat_value {
    gm_mat_kind kind;
    size_t rows, count;
    double *numbers; // column by column
    char *text;
    char *field_names; // each in `field_bytes`
    size_t fields, field_bytes;
    struct gm_mat_value *items; // a cell's elements, or the fields of each struct in turn
} gm_mat_value;

bool gm_is_mat(const gm_source *source);

// Takes FILE.mat:NAME apart, and returns the file's path. Any other path stays as it is.
const char *gm_mat_split_path(const char *path, char file[PATH_MAX], const char **variable);

// May read the array's content, or leave it.
typedef gm_status gm_mat_visitor(gm_mat_array *array, void *context);
// Visits each variable that is no struct or cell, and each such array inside those.
gm_status gm_mat_walk(gm_source *source, gm_mat_visitor *visit, void *context);

gm_status gm_mat_read_value(gm_mat_array *array, gm_arena *arena, gm_mat_value *value);
// NULL where the value is NULL, or has no such part.
const gm_mat_value *gm_mat_field(const gm_mat_value *value, const char *name);
const gm_mat_value *gm_mat_item(const gm_mat_value *cell, size_t index);

// Finds the variable that a reader wants: the named one, or else the only one of its kind.
typedef struct gm_mat_search {
    const char *wanted; // or NULL
    const char *kind;   // "network" or "matrix"
    size_t candidates;
    bool is_found;
    gm_status status; // of reading what was found; it waits until no other candidate can come
    char message[2 * GM_MAT_NAME_BYTES];
    char list[2 * GM_MAT_NAME_BYTES];
} gm_mat_search;

// Notes a candidate, and has `read` read it if it may be the one.
void gm_mat_consider(gm_mat_search *search, gm_mat_array *array, gm_mat_visitor *read,
                     void *context);
gm_status gm_mat_conclude(const gm_mat_search *search);

// Leaves the source at the first number, with the array's layout complete.
gm_status gm_mat_start_numbers(gm_mat_array *array);
gm_status gm_mat_read_table(gm_source *source, const gm_table_options *options, gm_table *table);

// SPDX-License-Identifier: Apache-2.0
// Chooses among the variables of a .mat file, and reads a matrix as a table.
#include "table/mat.h"

#include "base/status.h"

#include <inttypes.h>
#include <string.h>

enum {
    LISTED_BYTES = 300
};

static void list_candidate(gm_mat_search *search, const gm_mat_array *array) {
    size_t length = strlen(search->list);
    char *end = search->list + length, size[48] = "";
    if (array->kind == GM_MAT_NUMBERS)
        snprintf(size, sizeof size, " (%" PRIu64 "x%" PRIu64 ")", array->layout.shape[0],
                 array->count / array->layout.shape[0]);
    if (length < LISTED_BYTES)
        snprintf(end, sizeof search->list - length, "%s%.80s%s", length ? ", " : "", array->path,
                 size);
    else if (end[-1] != '.')
        strcpy(end, ", ..."); // NOLINT(clang-analyzer-security.insecureAPI.strcpy): there is room
}

void gm_mat_consider(gm_mat_search *search, gm_mat_array *array, gm_mat_visitor *read,
                     void *context) {
    search->candidates++;
    list_candidate(search, array);
    if (search->is_found || (search->wanted && strcmp(search->wanted, array->path) != 0))
        return;
    search->is_found = true;
    search->status = read(array, context);
    if (search->status != GM_OK)
        snprintf(search->message, sizeof search->message, "variable %.80s: %s", array->path,
                 gm_last_error());
}

gm_status gm_mat_conclude(const gm_mat_search *search) {
    if (!search->candidates)
        return GM_FAIL(GM_ERROR_INPUT, "it holds no %s", search->kind);
    if (!search->is_found)
        return GM_FAIL(GM_ERROR_INPUT, "it holds no %s named '%s'; choose from %s", search->kind,
                       search->wanted, search->list);
    if (!search->wanted && search->candidates > 1)
        return GM_FAIL(GM_ERROR_INPUT,
                       "it holds more than one %s: %s; choose with --variable NAME, or as "
                       "FILE.mat:NAME",
                       search->kind, search->list);
    return search->status == GM_OK ? GM_OK : GM_FAIL(search->status, "%s", search->message);
}

typedef struct table_search {
    gm_mat_search search;
    gm_table_options options;
    gm_table *table;
    char opaque[3 * GM_MAT_NAME_BYTES]; // says what the first such variable is
} table_search;

static gm_status read_matrix(gm_mat_array *array, void *context) {
    table_search *job = context;
    GM_TRY(gm_mat_start_numbers(array));
    GM_TRY(gm_array_read(array->source, &array->layout, &job->options, job->table));
    return array->depth ? GM_OK : gm_source_drain(array->source);
}

// Single numbers, and what is inside structs and cells, are taken only by name.
static gm_status visit(gm_mat_array *array, void *context) {
    table_search *job = context;
    bool is_named = job->search.wanted && strcmp(job->search.wanted, array->path) == 0;
    if (array->kind == GM_MAT_NUMBERS && array->count &&
        (is_named || (array->count > 1 && !array->depth)))
        gm_mat_consider(&job->search, array, read_matrix, job);
    else if (is_named || (array->kind == GM_MAT_OPAQUE && !*job->opaque && !job->search.wanted))
        snprintf(job->opaque, sizeof job->opaque, "%s is %s%s", array->path,
                 *array->class_name ? "a " : "not a full matrix of real numbers",
                 array->class_name);
    return GM_OK;
}

gm_status gm_mat_read_table(gm_source *source, const gm_table_options *options, gm_table *table) {
    table_search job = {{options->variable, .kind = "matrix"}, *options, table, ""};
    job.options.part_rows = 0;
    GM_TRY(gm_mat_walk(source, visit, &job));
    if (!job.search.is_found && *job.opaque)
        return GM_FAIL(GM_ERROR_INPUT,
                       "variable %s; in MATLAB, make it a matrix with table2array, double or full",
                       job.opaque);
    if (!job.search.candidates && !options->variable)
        return GM_FAIL(GM_ERROR_INPUT, "it holds no matrix; name one inside a struct or a cell as "
                                       "FILE.mat:data.x or FILE.mat:data{1}");
    return gm_mat_conclude(&job.search);
}

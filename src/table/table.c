// SPDX-License-Identifier: Apache-2.0
#include "table/table.h"

#include "base/memory.h"
#include "base/rows.h"
#include "base/status.h"
#include "table/array.h"
#include "table/csv.h"
#include "table/mat.h"

#include <string.h>

static const struct {
    const char *magic, *what, *remedy;
} FOREIGN_FORMATS[] = {
    {"PK\3\4", "a zip archive, such as .npz or .xlsx", "save the table as CSV or .npy"},
    {"\xd0\xcf\x11\xe0", "an Excel workbook", "save the sheet as CSV"},
    {"\x89HDF", "an HDF5 file", "save the table as CSV or .npy"},
    {"PAR1\x15", "a Parquet file", "save the table as CSV or .npy"},
    {"BZh91AY", "compressed with bzip2", "unpack it, or use gzip"},
    {"\xfd\x37zXZ", "compressed with xz", "unpack it, or use gzip"},
    {"\x28\xb5\x2f\xfd", "compressed with zstd", "unpack it, or use gzip"},
    {"\x1f\x8b", "gzipped twice", "unpack it once"},
    {"\xff\xfe", "UTF-16 text", "save it as UTF-8"},
    {"\xfe\xff", "UTF-16 text", "save it as UTF-8"},
};

gm_status gm_table_turn(gm_table *table, const gm_selection *selection, const uint32_t *line_of) {
    if (selection->label != GM_NO_COLUMN) {
        size_t line = line_of ? line_of[selection->label] : selection->label;
        size_t bytes = table->rows * gm_type_size(table->values.type);
        void *labels = NULL;
        table->labels.type = table->values.type;
        GM_TRY(gm_store_extend(&table->labels, table->rows, &labels));
        memcpy(labels, table->values.data + line * bytes, bytes);
    }
    uint32_t *lines = gm_alloc(selection->count, sizeof *lines);
    if (!lines)
        return GM_OUT_OF_MEMORY();
    for (size_t index = 0; index < selection->count; index++)
        lines[index] = line_of ? line_of[selection->columns[index]] : selection->columns[index];
    table->columns = selection->count;
    gm_status status = gm_store_transpose(&table->values, table->rows, lines, table->columns);
    free(lines);
    return status;
}

static gm_status read_by_content(gm_source *source, const gm_table_request *request,
                                 gm_table *table) {
    for (size_t index = 0; index < GM_COUNT_OF(FOREIGN_FORMATS); index++)
        if (gm_source_starts_with(source, FOREIGN_FORMATS[index].magic))
            return GM_FAIL(GM_ERROR_INPUT, "it is %s; %s", FOREIGN_FORMATS[index].what,
                           FOREIGN_FORMATS[index].remedy);
    if (gm_is_mat(source))
        return gm_mat_read_table(source, &request->options, table);
    gm_array array;
    if (gm_source_starts_with(source, GM_NPY_MAGIC))
        GM_TRY(gm_npy_read_header(source, &array));
    else if (gm_is_idx(source))
        GM_TRY(gm_idx_read_header(source, &array));
    else
        return gm_csv_read(source, request, table);
    return gm_array_read(source, &array, &request->options, table);
}

gm_status gm_table_load_source(gm_source *source, const gm_table_request *request,
                               gm_table **table) {
    gm_table *made = calloc(1, sizeof *made);
    if (!made) {
        gm_source_close(source);
        return GM_OUT_OF_MEMORY();
    }
    made->source = *source;
    gm_status status = read_by_content(&made->source, request, made);
    if (status != GM_OK) {
        gm_table_free(made);
        return status;
    }
    if (!made->reader)
        gm_source_close(&made->source);
    *table = made;
    return GM_OK;
}

static gm_status load_file(const char *path, const gm_table_request *request, gm_table **table) {
    gm_source source;
    gm_status status = gm_source_open(path, &source);
    if (status == GM_OK)
        return gm_table_load_source(&source, request, table);
    gm_source_close(&source);
    return status;
}

gm_status gm_table_load(const char *path, const gm_table_request *request, gm_table **table) {
    if (!path || !table)
        return GM_FAIL(GM_ERROR_USAGE, "the table's path or its result is NULL");
    *table = NULL;
    const char *shown = strcmp(path, "-") != 0 ? path : "standard input";
    char file[PATH_MAX], *name = strdup(shown);
    gm_table_request named = *request;
    path = gm_mat_split_path(path, file, &named.options.variable);
    gm_status status = name ? load_file(path, &named, table) : GM_OUT_OF_MEMORY();
    if (status != GM_OK) {
        free(name);
        gm_prefix_error("%s", shown);
        return status;
    }
    (*table)->name = name;
    return GM_OK;
}

void gm_table_finish(gm_table *table) {
    if (table->reader)
        table->free_reader(table->reader);
    table->reader = NULL;
}

bool gm_table_has_more(const gm_table *table) {
    return table->reader != NULL;
}

gm_status gm_table_next(gm_table *table) {
    if (!table || !table->reader)
        return GM_FAIL(GM_ERROR_USAGE, "the table has no further part");
    table->first_row += table->rows;
    table->rows = table->values.count = table->labels.count = 0;
    gm_status status = table->read_part(table);
    if (status != GM_OK) {
        table->rows = 0;
        gm_table_finish(table);
        gm_prefix_error("%s", table->name);
    }
    return status;
}

gm_status gm_table_read(const char *path, const gm_table_options *options, gm_table **table) {
    gm_table_request request = {0};
    if (options)
        request.options = *options;
    return gm_table_load(path, &request, table);
}

gm_rows gm_table_rows(const gm_table *table) {
    return (gm_rows){table->values.data, table->values.type, table->rows, table->columns,
                     table->columns * gm_type_size(table->values.type)};
}

void gm_table_free(gm_table *table) {
    if (!table)
        return;
    gm_table_finish(table);
    gm_source_close(&table->source);
    gm_store_release(&table->values);
    gm_store_release(&table->labels);
    free(table->name);
    free(table);
}

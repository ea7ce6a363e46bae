// SPDX-License-Identifier: Apache-2.0
#include "table/array.h"

#include "base/memory.h"
#include "base/rows.h"
#include "base/status.h"

#include <byteswap.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tables need a little-endian processor");

enum {
    STEP_BYTES = 1 << 18, // stays in the cache from the read to the check for NaN
    WIDEST_VALUE_BYTES = 16,
};

// The file is `lines` runs of `length` values. A line is a sample, or else a column.
typedef struct reader {
    gm_source *source;
    gm_array array;
    size_t file_size; // of one value
    uint64_t lines, length;
    bool lines_are_columns;
    uint64_t wanted_rows;
    size_t part_rows;
    bool may_hold_nan; // or an infinity
    gm_selection selection;
    void *encoded; // a step of values that need decoding
} reader;

void gm_swap_bytes(void *values, size_t count, size_t size) {
    if (size == 2)
        for (uint16_t *value = values; count--; value++)
            *value = bswap_16(*value);
    else if (size == 4)
        for (uint32_t *value = values; count--; value++)
            *value = bswap_32(*value);
    else if (size == 8)
        for (uint64_t *value = values; count--; value++)
            *value = bswap_64(*value);
    else if (size == WIDEST_VALUE_BYTES)
        for (uint64_t *value = values; count--; value += 2) {
            uint64_t first = bswap_64(value[0]);
            value[0] = bswap_64(value[1]);
            value[1] = first;
        }
}

static float from_half(uint16_t half) {
    unsigned exponent = half >> 10 & 31, fraction = half & 1023;
    float magnitude = (float)(exponent ? fraction + 1024 : 2 * fraction) * 0x1p-25f *
                      (float)(UINT32_C(1) << exponent);
    if (exponent == 31)
        magnitude = fraction ? NAN : INFINITY;
    return half >> 15 ? -magnitude : magnitude;
}

// Looks at the exponent's bits, which compilers turn into vector code.
static bool holds_nan(const void *values, size_t count, gm_type type) {
    uint32_t found = 0, word = 0;
    if (type == GM_FLOAT32)
        for (size_t index = 0; index < count; index++) {
            memcpy(&word, (const char *)values + 4 * index, sizeof word);
            found |= (word & 0x7f800000) + 0x00800000;
        }
    else if (type == GM_FLOAT64)
        for (size_t index = 0; index < count; index++) {
            memcpy(&word, (const char *)values + 8 * index + 4, sizeof word);
            found |= (word & 0x7ff00000) + 0x00100000;
        }
    return found >> 31;
}

static gm_status read_step(reader *file, size_t count, void *values) {
    gm_encoding encoding = file->array.encoding;
    void *raw = encoding == GM_ENCODING_PLAIN ? values : file->encoded;
    GM_TRY(gm_source_require(file->source, raw, count * file->file_size));
    if (file->array.is_big_endian)
        gm_swap_bytes(raw, count, file->file_size);
    if (encoding == GM_ENCODING_HALF)
        for (size_t index = 0; index < count; index++)
            ((float *)values)[index] = from_half(((const uint16_t *)raw)[index]);
    if (encoding == GM_ENCODING_LONG_DOUBLE)
        for (size_t index = 0; index < count; index++)
            ((double *)values)[index] = (double)((const long double *)raw)[index];
    file->may_hold_nan |= holds_nan(values, count, file->array.type);
    return GM_OK;
}

// The store grows with the values that arrive, whatever the header has promised.
static gm_status append_values(reader *file, uint64_t count, gm_store *store) {
    for (size_t step = 0; count; count -= step) {
        void *values = NULL;
        step = (size_t)GM_MIN(count, STEP_BYTES / file->file_size);
        GM_TRY(gm_store_extend(store, step, &values));
        GM_TRY(read_step(file, step, values));
    }
    return GM_OK;
}

static gm_status append_gathered(const gm_rows *rows, const uint32_t *columns, size_t count,
                                 gm_store *store) {
    void *values = NULL;
    GM_TRY(gm_store_extend(store, rows->count * count, &values));
    gm_gather(rows, columns, count, values);
    return GM_OK;
}

static gm_status append_selected(reader *file, size_t count, gm_store *lines, gm_table *table) {
    const gm_selection *selection = &file->selection;
    size_t length = (size_t)file->length;
    lines->count = 0;
    GM_TRY(append_values(file, count * length, lines));
    gm_rows rows = {lines->data, lines->type, count, length, length * gm_type_size(lines->type)};
    if (selection->label != GM_NO_COLUMN)
        GM_TRY(append_gathered(&rows, &selection->label, 1, &table->labels));
    return append_gathered(&rows, selection->columns, selection->count, &table->values);
}

// Appends the file's next `count` samples.
static gm_status append_samples(reader *file, size_t count, gm_table *table) {
    if (file->selection.is_whole)
        return append_values(file, count * file->length, &table->values);
    gm_store lines = {.type = file->array.type};
    gm_status status = GM_OK;
    for (size_t step = 0; count && status == GM_OK; count -= step) {
        step = GM_MIN(count, gm_divide_up(STEP_BYTES, (size_t)file->length * file->file_size));
        status = append_selected(file, step, &lines, table);
    }
    gm_store_release(&lines);
    return status;
}

// The columns are the axes after the first with the last running fastest, whatever the file's
// order.
static size_t column_of_line(const gm_array *array, uint64_t line) {
    if (array->axes < 3)
        return (size_t)line;
    uint64_t column = 0;
    for (size_t axis = 1; axis < array->axes; axis++) {
        column = column * array->shape[axis] + line % array->shape[axis];
        line /= array->shape[axis];
    }
    return (size_t)column;
}

static gm_status read_wanted_lines(reader *file, uint32_t *line_of, gm_table *table) {
    const uint32_t wanted = 1;
    for (size_t index = 0; index < file->selection.count; index++)
        line_of[file->selection.columns[index]] = wanted;
    if (file->selection.label != GM_NO_COLUMN)
        line_of[file->selection.label] = wanted;
    uint32_t kept = 0;
    for (uint64_t line = 0; line < file->lines; line++) {
        uint32_t *place = &line_of[column_of_line(&file->array, line)];
        size_t count = *place == wanted ? table->rows : 0;
        if (count)
            *place = kept++;
        GM_TRY(append_values(file, count, &table->values));
        GM_TRY(gm_source_skip(file->source, (file->length - count) * file->file_size));
    }
    return gm_table_turn(table, &file->selection, line_of);
}

static gm_status read_columns(reader *file, gm_table *table) {
    uint32_t *line_of = calloc((size_t)file->lines, sizeof *line_of);
    gm_status status = line_of ? read_wanted_lines(file, line_of, table) : GM_OUT_OF_MEMORY();
    free(line_of);
    return status;
}

// Reading on also has zlib compare its checksum.
static gm_status require_end(gm_source *source) {
    char extra = 0;
    size_t got = 0;
    GM_TRY(gm_source_read(source, &extra, 1, &got));
    if (got)
        return GM_FAIL(GM_ERROR_INPUT,
                       "more bytes follow the array that its header describes; save one array a "
                       "file");
    return GM_OK;
}

static gm_status require_finite(const gm_table *table, const gm_selection *selection) {
    gm_rows rows = gm_table_rows(table);
    for (size_t row = 0; row < rows.count; row++) {
        if (!holds_nan(gm_row_at(&rows, row), rows.columns, rows.type))
            continue;
        double value = 0;
        size_t column = 0;
        for (; isfinite(value); column++)
            value = gm_store_value(&table->values, row * rows.columns + column);
        return GM_FAIL(GM_ERROR_INPUT,
                       "row %" PRIu64 ", column %" PRIu32
                       " is %s; remove the row or fill in a number",
                       table->first_row + row + 1, selection->columns[column - 1] + 1,
                       isnan(value) ? "NaN" : "infinite");
    }
    return GM_OK;
}

static gm_status measure(reader *file, bool transpose) {
    const gm_array *array = &file->array;
    if (transpose && array->axes > 2)
        return GM_FAIL(GM_ERROR_INPUT, "it has %zu axes, and --transpose needs two", array->axes);
    uint64_t rows = array->axes ? array->shape[0] : 1, columns = 1, bytes = 0;
    bool overflows = false;
    for (size_t axis = 1; axis < array->axes; axis++)
        overflows |= __builtin_mul_overflow(columns, array->shape[axis], &columns);
    if (overflows || __builtin_mul_overflow(rows, columns, &bytes) ||
        __builtin_mul_overflow(bytes, file->file_size, &bytes))
        return GM_FAIL(GM_ERROR_INPUT, "its header gives an impossible size; save the file again");
    if (!bytes)
        return GM_NO_ROWS();
    const gm_source *source = file->source;
    if (source->size != UINT64_MAX && bytes > source->size - source->position)
        return GM_FAIL(GM_ERROR_INPUT,
                       "the file is cut short: its header promises %" PRIu64 " rows of %" PRIu64
                       " values, and %" PRIu64 " of their %" PRIu64
                       " bytes are there; copy or save it again",
                       rows, columns, source->size - source->position, bytes);
    file->lines = array->is_column_major ? columns : rows;
    file->length = array->is_column_major ? rows : columns;
    file->lines_are_columns = array->is_column_major != transpose;
    return GM_OK;
}

static uint64_t count_samples(const reader *file) {
    return file->lines_are_columns ? file->length : file->lines;
}

static gm_status read_part(gm_table *table) {
    reader *file = table->reader;
    uint64_t left = file->wanted_rows - table->first_row;
    table->rows = (size_t)GM_MIN(left, file->part_rows);
    if (file->source->size != UINT64_MAX)
        GM_TRY(gm_store_reserve(&table->values,
                                (size_t)GM_MIN((uint64_t)table->rows * table->columns, SIZE_MAX)));
    GM_TRY(file->lines_are_columns ? read_columns(file, table)
                                   : append_samples(file, table->rows, table));
    if (table->first_row + table->rows == count_samples(file) && !file->source->outer)
        GM_TRY(require_end(file->source));
    if (file->may_hold_nan)
        GM_TRY(require_finite(table, &file->selection));
    if (table->rows == left)
        gm_table_finish(table);
    return GM_OK;
}

static void free_reader(void *context) {
    reader *file = context;
    gm_selection_release(&file->selection);
    free(file->encoded);
    free(file);
}

gm_status gm_array_read(gm_source *source, const gm_array *array, const gm_table_options *options,
                        gm_table *table) {
    reader *file = malloc(sizeof *file);
    if (!file)
        return GM_OUT_OF_MEMORY();
    *file = (reader){.source = source, .array = *array, .file_size = gm_type_size(array->type)};
    table->reader = file;
    table->read_part = read_part;
    table->free_reader = free_reader;
    if (array->encoding != GM_ENCODING_PLAIN) {
        file->file_size = array->encoding == GM_ENCODING_HALF ? 2 : sizeof(long double);
        file->encoded = gm_alloc(STEP_BYTES, 1);
        if (!file->encoded)
            return GM_OUT_OF_MEMORY();
    }
    GM_TRY(measure(file, options->transpose));
    GM_TRY(gm_select(options, file->lines_are_columns ? file->lines : file->length, NULL,
                     &file->selection));
    file->wanted_rows = GM_MIN(count_samples(file), options->rows ? options->rows : UINT64_MAX);
    file->part_rows =
        options->part_rows && !file->lines_are_columns ? options->part_rows : SIZE_MAX;
    table->columns = file->selection.count;
    table->values.type = table->labels.type = array->type;
    return read_part(table);
}

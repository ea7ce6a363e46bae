// SPDX-License-Identifier: Apache-2.0
// Writes rows and labels as .npy or CSV.
#include "base/file.h"
#include "base/memory.h"
#include "base/pool.h"
#include "base/rows.h"
#include "base/status.h"
#include "base/text.h"
#include "table/array.h"
#include "table/cells.h"

#include <errno.h>
#include <math.h>
#include <string.h>

enum {
    NUMBER_BYTES = 26, // the longest number with its separator
    BLOCK_VALUES = 4096,
    BLOCKS = 16,
    // Python's limits for writing a float without an exponent.
    MIN_PLAIN_EXPONENT = -4,
    MAX_PLAIN_EXPONENT = 15,
};

// ---- Numbers ------------------------------------------------------------------------------------

static char *put_text(char *out, const char *text, size_t length) {
    return mempcpy(out, text, length);
}

static char *put_zeros(char *out, int count) {
    return (char *)memset(out, '0', (size_t)count) + count;
}

static char *put_unsigned(char *out, uint64_t value) {
    char *end = out + 1;
    for (uint64_t power = 10; end - out < 20 && power <= value; power *= 10)
        end++;
    for (char *digit = end; digit > out; value /= 10)
        *--digit = (char)('0' + value % 10);
    return end;
}

static char *put_signed(char *out, int64_t value) {
    *out = '-';
    return put_unsigned(out + (value < 0), value < 0 ? 0 - (uint64_t)value : (uint64_t)value);
}

static char *put_decimal(char *out, gm_decimal decimal) {
    char digits[NUMBER_BYTES];
    int count = (int)(put_unsigned(digits, decimal.digits) - digits);
    int exponent = decimal.exponent + count - 1;
    if (exponent < MIN_PLAIN_EXPONENT || exponent > MAX_PLAIN_EXPONENT) {
        *out++ = digits[0];
        if (count > 1)
            out = put_text(put_text(out, ".", 1), digits + 1, (size_t)count - 1);
        out = put_text(out, exponent < 0 ? "e-" : "e+", 2);
        return put_unsigned(put_zeros(out, abs(exponent) < 10), (uint64_t)abs(exponent));
    }
    if (exponent < 0)
        return put_text(put_zeros(put_text(out, "0.", 2), -exponent - 1), digits, (size_t)count);
    if (decimal.exponent >= 0)
        return put_text(put_zeros(put_text(out, digits, (size_t)count), decimal.exponent), ".0", 2);
    out = put_text(put_text(out, digits, (size_t)exponent + 1), ".", 1);
    return put_text(out, digits + exponent + 1, (size_t)-decimal.exponent);
}

static char *put_real(char *out, double value, bool is_float32) {
    if (isnan(value))
        return put_text(out, "nan", 3);
    *out = '-';
    out += signbit(value) != 0;
    if (isinf(value) || value == 0)
        return put_text(out, value == 0 ? "0.0" : "inf", 3);
    return put_decimal(out, is_float32 ? gm_decimal_of_float((float)value)
                                       : gm_decimal_of_double(value));
}

static char *put_value(char *out, const void *row, size_t column, gm_type type) {
    switch (type) {
#define PUT(name, c_type)                                                                          \
    case name: {                                                                                   \
        c_type value = ((const c_type *)row)[column];                                              \
        if ((name) == GM_FLOAT32 || (name) == GM_FLOAT64)                                          \
            return put_real(out, (double)value, (name) == GM_FLOAT32);                             \
        return value > 0 ? put_unsigned(out, (uint64_t)value) : put_signed(out, (int64_t)value);   \
    }
        GM_TYPES(PUT)
#undef PUT
    }
    return out;
}

// ---- Rows ---------------------------------------------------------------------------------------

typedef struct text_job {
    const gm_rows *rows;
    char separator;
    size_t first_value;
    size_t lengths[BLOCKS];
    char text[BLOCKS][BLOCK_VALUES * NUMBER_BYTES];
} text_job;

static void format_block(void *context, size_t block, unsigned worker) {
    (void)worker;
    text_job *job = context;
    const gm_rows rows = *job->rows;
    size_t first = job->first_value + block * BLOCK_VALUES;
    size_t count = GM_MIN(BLOCK_VALUES, rows.count * rows.columns - first);
    char *out = job->text[block];
    for (size_t row = first / rows.columns, column = first % rows.columns; count--;) {
        out = put_value(out, gm_row_at(&rows, row), column, rows.type);
        bool ends_row = ++column == rows.columns;
        *out++ = ends_row ? '\n' : job->separator;
        row += ends_row;
        column = ends_row ? 0 : column;
    }
    job->lengths[block] = (size_t)(out - job->text[block]);
}

static gm_status write_csv(FILE *stream, const gm_rows *rows, char separator) {
    text_job *job = malloc(sizeof *job);
    if (!job)
        return GM_OUT_OF_MEMORY();
    job->rows = rows;
    job->separator = separator;
    size_t values = job->rows->count * job->rows->columns;
    for (size_t first = 0; first < values && !ferror(stream); first += BLOCKS * BLOCK_VALUES) {
        size_t blocks = GM_MIN(BLOCKS, gm_divide_up(values - first, BLOCK_VALUES));
        job->first_value = first;
        gm_pool_run(blocks, format_block, job);
        for (size_t block = 0; block < blocks; block++)
            fwrite(job->text[block], 1, job->lengths[block], stream);
    }
    free(job);
    return GM_OK;
}

static void write_values(FILE *stream, const gm_rows *rows) {
    size_t row_bytes = rows->columns * gm_type_size(rows->type);
    size_t step = rows->stride == row_bytes ? rows->count : 1;
    for (size_t row = 0; row < rows->count; row += step)
        fwrite(gm_row_at(rows, row), row_bytes, step, stream);
}

// ---- The writer ---------------------------------------------------------------------------------

struct gm_writer {
    gm_output output;
    char *path;
    bool is_npy;
    char separator;
    gm_array array;       // all that has been written; it has no axes before the first part
    uint64_t stated_rows; // in the .npy header
};

// Text under such a name would open in no program.
gm_status gm_writer_check_name(const char *path) {
    static const char *const others[] = {".gz",  ".bz2", ".xz",      ".zip", ".zst", ".npz",
                                         ".mat", ".h5",  ".parquet", ".xls", ".xlsx"};
    for (size_t index = 0; index < GM_COUNT_OF(others); index++)
        if (gm_has_suffix(path, others[index]))
            return GM_FAIL(GM_ERROR_USAGE,
                           "%s: cannot write %s files; name a .csv, .tsv or .npy file", path,
                           others[index]);
    return GM_OK;
}

gm_status gm_writer_open(const char *path, gm_writer **writer) {
    if (!writer)
        return GM_FAIL(GM_ERROR_USAGE, "gm_writer_open needs a place for the writer");
    GM_TRY(gm_writer_check_name(path));
    gm_writer *made = calloc(1, sizeof *made);
    char *copy = strdup(path ? path : "-");
    gm_status status = made && copy ? gm_output_open(copy, &made->output) : GM_OUT_OF_MEMORY();
    if (status != GM_OK) {
        free(copy);
        free(made);
        return status;
    }
    made->path = copy;
    made->is_npy = gm_has_suffix(path, ".npy");
    made->separator = gm_has_suffix(path, ".tsv") ? '\t' : ',';
    *writer = made;
    return GM_OK;
}

static gm_status begin_part(gm_writer *writer, const gm_rows *rows, bool as_vector) {
    gm_array part = {.type = rows->type,
                     .axes = as_vector && rows->columns == 1 ? 1 : 2,
                     .shape = {rows->count, rows->columns}};
    gm_array *all = &writer->array;
    if (all->axes && (all->type != part.type || all->shape[1] != part.shape[1]))
        return GM_FAIL(GM_ERROR_USAGE, "the parts of a table must have one type and one width");
    if (all->axes) {
        all->shape[0] += rows->count;
        return GM_OK;
    }
    *all = part;
    writer->stated_rows = rows->count;
    if (writer->is_npy)
        gm_npy_write_header(writer->output.stream, all);
    return GM_OK;
}

gm_status gm_writer_add_rows(gm_writer *writer, const gm_rows *rows, bool as_vector) {
    gm_rows accepted;
    GM_TRY(gm_rows_accept(rows, &accepted));
    GM_TRY(begin_part(writer, &accepted, as_vector));
    if (writer->is_npy)
        write_values(writer->output.stream, &accepted);
    else
        GM_TRY(write_csv(writer->output.stream, &accepted, writer->separator));
    return gm_output_flush(&writer->output);
}

static gm_status correct_header(const gm_writer *writer) {
    if (!writer->is_npy || writer->stated_rows == writer->array.shape[0])
        return GM_OK;
    if (fseek(writer->output.stream, 0, SEEK_SET) != 0)
        return GM_FAIL(GM_ERROR_IO, "%s: a long .npy cannot go to a pipe; write CSV or a file",
                       writer->path);
    gm_npy_write_header(writer->output.stream, &writer->array);
    return GM_OK;
}

static gm_status finish(gm_writer *writer, gm_status status) {
    status = gm_output_close(&writer->output, status == GM_OK ? correct_header(writer) : status);
    free(writer->path);
    free(writer);
    return status;
}

gm_status gm_writer_close(gm_writer *writer, bool keep) {
    gm_status status = writer ? finish(writer, keep ? GM_OK : GM_ERROR_USAGE) : GM_OK;
    return keep ? status : GM_OK;
}

gm_status gm_rows_write(const char *path, const gm_rows *rows, bool as_vector) {
    gm_writer *writer = NULL;
    GM_TRY(gm_writer_open(path, &writer));
    return finish(writer, gm_writer_add_rows(writer, rows, as_vector));
}

// ---- Labels -------------------------------------------------------------------------------------

typedef struct label_job {
    const gm_classes *classes;
    const int32_t *labels;
    size_t count;
    int64_t *integers; // each class's name
    char **lines;      // each class's name as a line of CSV
} label_job;

// A spreadsheet would run a name that starts like a formula, so that gets an apostrophe in front.
static char *line_of_name(const char *name) {
    size_t length = strlen(name);
    char *line = malloc(2 * length + sizeof "\"'\"\n"), *out = line;
    if (!line)
        return NULL;
    bool is_formula = length > 1 && strchr("=+-@\t\r", *name) &&
                      !gm_cell_is_number((gm_cell){name, (uint32_t)length, false});
    bool is_quoted = !length || strpbrk(name, ",;\"\t\r\n#%");
    out = put_text(put_text(out, "\"", is_quoted), "'", is_formula);
    for (; *name; name++)
        out = put_text(put_text(out, "\"", *name == '"'), name, 1);
    put_text(put_text(out, "\"", is_quoted), "\n", sizeof "\n");
    return line;
}

static gm_status write_names(FILE *stream, const label_job *job) {
    for (size_t index = 0; index < job->classes->count; index++) {
        job->lines[index] = line_of_name(job->classes->names[index]);
        if (!job->lines[index])
            return GM_OUT_OF_MEMORY();
    }
    flockfile(stream);
    for (size_t row = 0; row < job->count; row++)
        fputs_unlocked(job->lines[job->labels[row]], stream);
    funlockfile(stream);
    return GM_OK;
}

static gm_status write_integer_names(gm_writer *writer, const label_job *job) {
    GM_TRY(begin_part(writer, &(gm_rows){NULL, GM_INT64, job->count, 1, 0}, true));
    for (size_t first = 0; first < job->count; first += BLOCK_VALUES) {
        int64_t block[BLOCK_VALUES];
        size_t count = GM_MIN(BLOCK_VALUES, job->count - first);
        for (size_t index = 0; index < count; index++)
            block[index] = job->integers[job->labels[first + index]];
        fwrite(block, sizeof *block, count, writer->output.stream);
    }
    return GM_OK;
}

static bool read_integer_names(const gm_classes *classes, int64_t *integers) {
    for (size_t index = 0; index < classes->count; index++) {
        char *end = NULL;
        errno = 0;
        integers[index] = strtoll(classes->names[index], &end, 10);
        if (errno || end == classes->names[index] || (*end && strcmp(end, ".0") != 0))
            return false;
    }
    return true;
}

gm_status gm_writer_add_labels(gm_writer *writer, const gm_classes *classes, size_t count,
                               const int32_t *labels) {
    gm_rows indices = {labels, GM_INT32, count, 1, 0};
    if (!classes || !classes->names || !labels)
        return gm_writer_add_rows(writer, &indices, true);
    for (size_t row = 0; row < count; row++)
        if (labels[row] < 0 || (size_t)labels[row] >= classes->count)
            return GM_FAIL(GM_ERROR_USAGE, "the label of row %zu is none of the %zu classes",
                           row + 1, classes->count);
    label_job job = {classes, labels, count, gm_alloc(classes->count, sizeof *job.integers),
                     gm_alloc(classes->count, sizeof *job.lines)};
    gm_status status = GM_OK;
    if (!job.integers || !job.lines)
        status = GM_OUT_OF_MEMORY();
    else if (!writer->is_npy)
        status = write_names(writer->output.stream, &job);
    else if (read_integer_names(classes, job.integers))
        status = write_integer_names(writer, &job);
    else
        status = gm_writer_add_rows(writer, &indices, true);
    for (size_t index = 0; job.lines && index < classes->count; index++)
        free(job.lines[index]);
    free(job.lines);
    free(job.integers);
    return status == GM_OK ? gm_output_flush(&writer->output) : status;
}

gm_status gm_labels_write(const char *path, const gm_classes *classes, size_t count,
                          const int32_t *labels) {
    gm_writer *writer = NULL;
    GM_TRY(gm_writer_open(path, &writer));
    return finish(writer, gm_writer_add_labels(writer, classes, count, labels));
}

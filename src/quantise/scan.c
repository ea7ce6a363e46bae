// SPDX-License-Identifier: Apache-2.0
#include "quantise/scan.h"

#include "base/memory.h"
#include "base/pool.h"
#include "base/rows.h"
#include "base/status.h"
#include "cpu/extremes.h"

#include <math.h>
#include <string.h>

enum {
    MAX_STRETCHES = 64,
    MIN_STRETCH_ROWS = 256,
    MIN_STRETCH_VALUES = 1 << 16,
    LINE_VALUES = 256, // narrow rows are read several to a line, so that the vectors are full
    FIELDS = 3,        // of gm_extremes
};

typedef struct scan_job {
    const gm_rows *rows;
    gm_extremes_function *widen;
    size_t line_rows;
    size_t field_bytes;
    char *fields; // FIELDS lines for each stretch
} scan_job;

static size_t stretch_rows(const gm_rows *rows) {
    size_t least = GM_MAX(MIN_STRETCH_ROWS, MIN_STRETCH_VALUES / rows->columns);
    return GM_MAX(least, gm_divide_up(rows->count, MAX_STRETCHES));
}

static gm_rows stretch_at(const gm_rows *rows, size_t stretch) {
    size_t length = stretch_rows(rows), first = stretch * length;
    return gm_rows_slice(rows, first, GM_MIN(length, rows->count - first));
}

static gm_extremes extremes_of(const scan_job *job, size_t stretch) {
    char *low = job->fields + stretch * FIELDS * job->field_bytes;
    return (gm_extremes){low, low + job->field_bytes, low + 2 * job->field_bytes};
}

static void scan_stretch(void *context, size_t stretch, unsigned worker) {
    (void)worker;
    const scan_job *job = context;
    gm_rows rows = stretch_at(job->rows, stretch);
    gm_extremes extremes = extremes_of(job, stretch);
    size_t row_bytes = rows.columns * gm_type_size(rows.type);
    gm_rows lines = {rows.data, rows.type, rows.count / job->line_rows,
                     rows.columns * job->line_rows, rows.stride * job->line_rows};
    for (size_t place = 0; place < job->line_rows; place++) {
        memcpy((char *)extremes.low + place * row_bytes, rows.data, row_bytes);
        memcpy((char *)extremes.high + place * row_bytes, rows.data, row_bytes);
    }
    size_t done = lines.count * job->line_rows;
    gm_rows rest = gm_rows_slice(&rows, done, rows.count - done);
    job->widen(&lines, &extremes);
    job->widen(&rest, &extremes);
}

static gm_status name_bad_value(const gm_rows *rows, size_t stretch) {
    for (size_t row = stretch * stretch_rows(rows); row < rows->count; row++)
        GM_TRY(gm_row_require_finite(rows, row));
    return GM_OK;
}

static gm_status merge_stretch(const scan_job *job, size_t stretch, double *line,
                               gm_column_scan *columns) {
    size_t width = job->rows->columns, values = width * job->line_rows;
    gm_rows fields = {extremes_of(job, stretch).low, job->rows->type, FIELDS, values,
                      job->field_bytes};
    for (size_t field = 0; field < FIELDS; field++)
        gm_row_read(&fields, field, line + field * values);
    for (const double *low = line; low < line + values; low += width) {
        const double *high = low + values, *fraction = high + values;
        for (size_t index = 0; index < width; index++) {
            gm_column_scan *column = &columns[index];
            if (isnan(fraction[index]))
                return name_bad_value(job->rows, stretch);
            column->whole &= fraction[index] == 0;
            if (low[index] < column->low) {
                column->low = low[index];
                column->low_stretch = stretch;
            }
            if (high[index] > column->high) {
                column->high = high[index];
                column->high_stretch = stretch;
            }
        }
    }
    return GM_OK;
}

gm_status gm_scan_columns(const gm_rows *rows, gm_column_scan *columns) {
    static gm_extremes_function *const variants[] = {GM_ISA_ADDRESSES(gm_widen_extremes)};
    size_t row_bytes = rows->columns * gm_type_size(rows->type);
    bool packed = rows->stride == row_bytes && rows->count >= LINE_VALUES;
    scan_job job = {
        .rows = rows,
        .widen = variants[gm_isa_best()],
        .line_rows = packed ? gm_divide_up(LINE_VALUES, rows->columns) : 1,
    };
    size_t stretches = gm_divide_up(rows->count, stretch_rows(rows));
    job.field_bytes = gm_round_up(job.line_rows * row_bytes, GM_CACHE_LINE);
    job.fields = gm_alloc(stretches * FIELDS, job.field_bytes);
    double *line = gm_alloc(FIELDS * job.line_rows * rows->columns, sizeof *line);
    gm_status status = job.fields && line ? GM_OK : GM_OUT_OF_MEMORY();
    if (status == GM_OK)
        gm_pool_run(stretches, scan_stretch, &job);

    for (size_t column = 0; column < rows->columns; column++)
        columns[column] = (gm_column_scan){.low = INFINITY, .high = -INFINITY, .whole = true};
    for (size_t stretch = 0; status == GM_OK && stretch < stretches; stretch++)
        status = merge_stretch(&job, stretch, line, columns);
    free(line);
    free(job.fields);
    return status;
}

size_t gm_scan_extreme_row(const gm_rows *rows, const gm_column_scan *columns, size_t column,
                           bool highest) {
    const gm_column_scan *scan = &columns[column];
    size_t row = (highest ? scan->high_stretch : scan->low_stretch) * stretch_rows(rows);
    double extreme = highest ? scan->high : scan->low;
    switch (rows->type) {
#define FIND(name, c_type)                                                                         \
    case name:                                                                                     \
        while (row + 1 < rows->count &&                                                            \
               (double)((const c_type *)gm_row_at(rows, row))[column] != extreme)                  \
            row++;                                                                                 \
        break;
        GM_TYPES(FIND)
#undef FIND
    }
    return row;
}

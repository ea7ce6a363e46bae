// SPDX-License-Identifier: Apache-2.0
#include "quantise/kmeans.h"

#include "base/memory.h"
#include "base/rows.h"
#include "base/status.h"
#include "quantise/centroids.h"

#include <math.h>

enum {
    SAMPLE_BYTES = 8 << 20,
    LEAST_ROWS = 256,
    MOST_ROWS_IN_CALL = 1024,
    ROWS_IN_COMPILE = 8192,
    ROWS_PER_SAMPLED_ROW = 128,
    RAREST_ONE_IN = 256,
    WILD_FACTOR = 64, // times the median row's distance
};

size_t gm_sample_size(const gm_rows *rows, size_t wanted) {
    size_t fitting = SAMPLE_BYTES / (rows->columns * gm_type_size(rows->type));
    return GM_MIN(GM_MIN(wanted, rows->count), GM_MAX(fitting, 2));
}

double gm_widest_range(const gm_graph *graph, const gm_survey *survey) {
    double widest = 0;
    for (size_t column = 0; column < graph->inputs; column++)
        widest = fmax(widest, (survey->high[column] - survey->low[column]) *
                                  fabs(graph->input.scale[column]));
    return widest;
}

double gm_refine_grid(double grid, double value) {
    while (grid > 0) {
        // Adding 2^52 drops a fraction, and larger numbers have none.
        double units = fabs(value) / grid;
        if (value == 0 || units >= 0x1p52 || (units >= 1 && units + 0x1p52 - 0x1p52 == units))
            break;
        grid /= 2;
    }
    return grid;
}

typedef struct sample {
    gm_rows rows;
    bool *left_out;
    double *row, *median;
} sample;

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static gm_status leave_out_far_rows(const gm_graph *graph, const sample *taken, gm_trim trim) {
    size_t count = taken->rows.count;
    double *distances = gm_alloc(2 * count, sizeof *distances), *sorted = distances + count;
    if (!distances)
        return GM_OUT_OF_MEMORY();
    for (size_t row = 0; row < count; row++) {
        gm_row_read(&taken->rows, row, taken->row);
        for (size_t column = 0; column < graph->inputs; column++) {
            double own =
                fabs((taken->row[column] - taken->median[column]) * graph->input.scale[column]);
            distances[row] = GM_MAX(own, distances[row]);
        }
        sorted[row] = distances[row];
    }
    qsort(sorted, count, sizeof *sorted, compare_doubles);
    double limit = trim == GM_TRIM_WILD ? WILD_FACTOR * sorted[count / 2]
                                        : sorted[count - 1 - count / RAREST_ONE_IN];
    for (size_t row = 0; row < count; row++)
        taken->left_out[row] = distances[row] > limit;
    free(distances);
    return GM_OK;
}

static void add_row(const double *restrict row, const double *restrict median, size_t columns,
                    double *restrict low, double *restrict high, double *restrict total,
                    double *restrict deviation) {
    for (size_t column = 0; column < columns; column++) {
        low[column] = GM_MIN(row[column], low[column]);
        high[column] = GM_MAX(row[column], high[column]);
        total[column] += row[column] - median[column];
        deviation[column] += fabs(row[column] - median[column]);
    }
}

// Returns whether all of the sums are finite.
static bool measure_columns(const sample *taken, gm_survey *survey) {
    size_t columns = taken->rows.columns, kept = 0;
    for (size_t column = 0; column < columns; column++)
        survey->low[column] = survey->high[column] = taken->median[column];
    for (size_t row = 0; row < taken->rows.count; row++) {
        if (taken->left_out[row])
            continue;
        kept++;
        gm_row_read(&taken->rows, row, taken->row);
        add_row(taken->row, taken->median, columns, survey->low, survey->high, survey->centre,
                survey->deviation);
    }
    bool finite = true;
    for (size_t column = 0; column < columns; column++) {
        finite &= isfinite(survey->deviation[column]) != 0;
        // The mean is the better estimate, unless a tail on one side has drawn it away.
        bool balanced = fabs(survey->centre[column]) < survey->deviation[column] * 0.75;
        survey->centre[column] =
            taken->median[column] + (balanced ? survey->centre[column] / (double)kept : 0);
        survey->deviation[column] /= (double)kept;
    }
    return finite;
}

static bool is_on_grid(const double *row, size_t columns, double grid) {
    double gain = 1 / grid;
    uint64_t strays = 0;
    for (size_t column = 0; column < columns; column++) {
        double units = fabs(row[column]) * gain;
        strays |= units + 0x1p52 - 0x1p52 != units;
    }
    return !strays;
}

static double find_grid(const sample *taken, const gm_survey *survey) {
    size_t columns = taken->rows.columns;
    double span = 0, largest = 0;
    for (size_t column = 0; column < columns; column++) {
        span = fmax(span, survey->high[column] - survey->low[column]);
        largest = fmax(largest, fmax(survey->high[column], -survey->low[column]));
    }
    if (!(largest < 0x1p100))
        return 0;
    // A grid coarser than 1 is worth its risk only where it brings the rows within 16 bits.
    double grid = span < 0x1p16 ? 1 : ldexp(1, ilogb(span) - 14);
    double finest = fmax(fmax(ldexp(span, -GM_MAX_HALVES_BITS), largest * 0x1p-50), 0x1p-100);
    bool integers = taken->rows.type != GM_FLOAT32 && taken->rows.type != GM_FLOAT64;
    for (size_t row = 0; row < taken->rows.count && grid >= finest; row++) {
        if (taken->left_out[row] || (integers && grid == 1))
            continue;
        gm_row_read(&taken->rows, row, taken->row);
        if (is_on_grid(taken->row, columns, grid))
            continue;
        for (size_t column = 0; column < columns && grid >= finest; column++)
            grid = gm_refine_grid(grid, taken->row[column]);
    }
    return grid >= finest ? grid : 0;
}

static gm_status survey_sample(const gm_graph *graph, const gm_rows *rows, const sample *taken,
                               gm_trim trim, gm_survey *survey) {
    gm_rows_middle(&taken->rows, taken->median);
    if (trim != GM_TRIM_NOTHING)
        GM_TRY(leave_out_far_rows(graph, taken, trim));
    if (!measure_columns(taken, survey))
        for (size_t row = 0; row < rows->count; row++)
            GM_TRY(gm_row_require_finite(rows, row));
    survey->grid = find_grid(taken, survey);
    return GM_OK;
}

gm_status gm_survey_rows(const gm_graph *graph, const gm_rows *rows, bool for_one_call,
                         gm_trim trim, gm_survey *survey) {
    size_t columns = rows->columns, wanted = ROWS_IN_COMPILE;
    if (for_one_call && trim == GM_TRIM_NOTHING)
        wanted = GM_MIN(GM_MAX(rows->count / ROWS_PER_SAMPLED_ROW, LEAST_ROWS), MOST_ROWS_IN_CALL);
    else if (for_one_call)
        wanted = MOST_ROWS_IN_CALL;
    sample taken = {0};
    GM_TRY(gm_rows_sample(rows, gm_sample_size(rows, wanted), &taken.rows));
    taken.left_out = gm_alloc(taken.rows.count, sizeof(bool));
    double *room = gm_alloc(6 * columns, sizeof *room);
    gm_status status = taken.left_out && room ? GM_OK : GM_OUT_OF_MEMORY();
    if (status == GM_OK) {
        *survey = (gm_survey){
            .low = room,
            .high = room + columns,
            .centre = room + 2 * columns,
            .deviation = room + 3 * columns,
            .complete = for_one_call && taken.rows.count == rows->count,
            .in_float32 = gm_type_fits_float(rows->type),
            .type_is_final = for_one_call,
        };
        taken.row = room + 4 * columns;
        taken.median = room + 5 * columns;
        status = survey_sample(graph, rows, &taken, trim, survey);
    }
    if (status != GM_OK) {
        free(room);
        *survey = (gm_survey){0};
    }
    free(taken.left_out);
    free((void *)taken.rows.data);
    return status;
}

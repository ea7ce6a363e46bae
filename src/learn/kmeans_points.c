// SPDX-License-Identifier: Apache-2.0
#include "learn/kmeans.h"

#include "base/memory.h"
#include "base/pool.h"
#include "base/rows.h"
#include "base/status.h"
#include "import/import.h"
#include "quantise/centroids.h"

#include <math.h>
#include <string.h>

enum {
    BLOCK_VALUES = 16384, // stay in the second cache from their labelling to their visit
    BLOCK_UNIT = 32,      // rows, which fill the screen's tiles
    MOST_BLOCK_ROWS = 2048,
    MOST_TILED_COLUMNS = 16384,
    STRETCH_WORK = 400000, // multiplications that are worth waking a thread for
    MOMENT_BYTES = 16 << 20,
};

void gm_points_read(const gm_points *points, const gm_rows *rows, size_t row, double *values) {
    gm_row_read(rows, row, values);
    for (size_t column = 0; points->is_mapped && column < points->rows.columns; column++)
        values[column] = (values[column] - points->map.origin[column]) * points->map.scale[column];
}

gm_status gm_points_graph(const gm_points *points, const gm_rows *centroids, gm_graph *graph) {
    *graph = (gm_graph){0};
    GM_TRY(gm_import_centroids(centroids, graph));
    memcpy(graph->input.offset, points->map.origin, graph->inputs * sizeof(double));
    memcpy(graph->input.scale, points->map.scale, graph->inputs * sizeof(double));
    return GM_OK;
}

// ---- Passes -------------------------------------------------------------------------------------

typedef struct sweep {
    const gm_points *points;
    const gm_pass *pass;
    size_t stretch_rows;
    gm_kernel *kernel;
    size_t kernel_bytes;
    char *kernel_scratch;
} sweep;

size_t gm_points_stretches(const gm_points *points, size_t k) {
    double work = (double)points->rows.count * (double)(points->padded + 4) * (double)(k + 8);
    size_t most = GM_MIN(gm_divide_up(points->rows.count, 2 * BLOCK_UNIT), GM_MAX_STRETCHES);
    // A power of two shares out evenly.
    return (size_t)1 << ilogb(fmin(work / STRETCH_WORK + 1, (double)most));
}

// No row is flagged, since the rows and the centroids are finite and of limited size.
static void label(const sweep *call, const gm_block *block, int32_t *labels, uint8_t *flags) {
    const gm_kernel *kernel = call->kernel;
    for (size_t first = 0; first < block->rows.count; first += kernel->block_rows) {
        size_t count = GM_MIN(kernel->block_rows, block->rows.count - first);
        gm_rows rows = gm_rows_slice(&block->rows, first, count);
        kernel->run(kernel, &rows, &(gm_outputs){labels + first, NULL, flags},
                    call->kernel_scratch + block->worker * call->kernel_bytes);
    }
}

static void run_stretch(void *context, size_t stretch, unsigned worker) {
    const sweep *call = context;
    const gm_points *points = call->points;
    const gm_pass *pass = call->pass;
    char *scratch = points->scratch + worker * points->worker_bytes;
    int32_t own_labels[MOST_BLOCK_ROWS];
    uint8_t flags[MOST_BLOCK_ROWS];
    size_t first = stretch * call->stretch_rows;
    size_t end = GM_MIN(first + call->stretch_rows, points->rows.count);
    for (; first < end; first += points->block_rows) {
        gm_rows raw = gm_rows_slice(&points->rows, first, GM_MIN(points->block_rows, end - first));
        int32_t *labels = pass->labels ? pass->labels + first : own_labels;
        gm_block block = {stretch, first, worker, points->loops->as_floating(&raw, scratch),
                          labels};
        if (call->kernel)
            label(call, &block, labels, flags);
        if (pass->visit)
            pass->visit(pass->context, &block);
    }
}

gm_status gm_points_pass(const gm_points *points, const gm_pass *pass) {
    size_t k = pass->graph ? gm_graph_outputs(pass->graph) : 1;
    size_t stretches = pass->stretches ? pass->stretches : gm_points_stretches(points, k);
    sweep call = {points, pass,
                  .stretch_rows =
                      gm_round_up(gm_divide_up(points->rows.count, stretches), BLOCK_UNIT)};
    if (pass->graph) {
        GM_TRY(gm_float_kmeans_create(pass->graph, gm_isa_best(), &call.kernel));
        call.kernel_bytes = gm_round_up(call.kernel->scratch_bytes, GM_CACHE_LINE);
        call.kernel_scratch = gm_alloc(stretches > 1 ? gm_pool_size() : 1, call.kernel_bytes);
    }
    gm_status status = !pass->graph || call.kernel_scratch ? GM_OK : GM_OUT_OF_MEMORY();
    if (status == GM_OK)
        gm_pool_run(stretches, run_stretch, &call);
    free(call.kernel_scratch);
    gm_kernel_free(call.kernel);
    return status;
}

// ---- The first look at the rows -----------------------------------------------------------------

typedef struct moments {
    const gm_points *points;
    const double *weights;
    double *sums; // [stretch][padded column]
    double squares[GM_MAX_STRETCHES];
} moments;

static void add_moments(void *context, const gm_block *block) {
    moments *found = context;
    const gm_points *points = found->points;
    found->squares[block->stretch] += points->loops->add_moments(
        &block->rows, &points->centred, found->sums + block->stretch * points->padded);
}

static void add_squares(void *context, const gm_block *block) {
    static const int32_t labels[MOST_BLOCK_ROWS];
    moments *found = context;
    const gm_points *points = found->points;
    found->squares[block->stretch] += points->loops->inertia(
        &block->rows, &points->map, labels, points->centre, found->weights + block->first);
}

static double total_squares(const moments *found) {
    double total = 0;
    for (size_t stretch = 0; stretch < GM_MAX_STRETCHES; stretch++)
        total += found->squares[stretch];
    return total;
}

static gm_status find_weighted_squares(gm_points *points) {
    moments found = {points, .weights = points->weights};
    if (points->weights)
        GM_TRY(gm_points_pass(points, &(gm_pass){.visit = add_squares, .context = &found}));
    points->weighted_squares = points->weights ? total_squares(&found) : points->centred_squares;
    return GM_OK;
}

// The origin is made of each column's own values, so whole numbers stay whole around it.
static void find_centre(gm_points *points) {
    const gm_rows *rows = &points->rows;
    const double *origin = points->centred.origin, *scale = points->map.scale;
    double squares[GM_MIDDLE_OF] = {0}, *row = points->mean;
    size_t used = GM_MIN(rows->count, GM_MIDDLE_OF);
    gm_rows_middle(rows, points->centred.origin);
    for (size_t column = 0; column < rows->columns; column++)
        points->centre[column] = (origin[column] - points->map.origin[column]) * scale[column];
    for (size_t index = 0; index < used; index++) {
        gm_points_read(points, rows, gm_middle_row(rows, index), row);
        for (size_t column = 0; column < rows->columns; column++) {
            double gap = row[column] - points->centre[column];
            squares[index] += gap * gap;
        }
    }
    points->usual_square = gm_median_of_few(squares, used);
}

static gm_status find_moments(gm_points *points) {
    size_t fitting = MOMENT_BYTES / sizeof(double) / points->padded;
    size_t stretches = GM_MIN(gm_points_stretches(points, 1), fitting);
    moments found = {points, .sums = gm_alloc(stretches * points->padded, sizeof(double))};
    if (!found.sums)
        return GM_OUT_OF_MEMORY();
    gm_status status = gm_points_pass(
        points, &(gm_pass){.stretches = stretches, .visit = add_moments, .context = &found});
    points->squares = points->centred_squares = total_squares(&found);
    for (size_t column = 0; column < points->rows.columns; column++) {
        double sum = 0;
        for (size_t stretch = 0; stretch < stretches; stretch++)
            sum += found.sums[stretch * points->padded + column];
        double shift = sum / (double)points->rows.count;
        points->mean[column] = points->centre[column] + shift;
        points->squares = fmax(points->squares - sum * shift, 0);
    }
    free(found.sums);
    return status;
}

static gm_status check_sizes(const gm_points *points) {
    double largest = sqrt(points->centred_squares);
    for (size_t column = 0; column < points->rows.columns; column++)
        largest += fabs(points->centre[column]);
    if (largest < GM_LARGEST_COORDINATE)
        return GM_OK;
    for (size_t row = 0; row < points->rows.count; row++)
        GM_TRY(gm_row_require_finite(&points->rows, row));
    return GM_FAIL(GM_ERROR_INPUT,
                   "the values are so large that their squares overflow float64; scale them down");
}

gm_status gm_points_survey(gm_points *points) {
    size_t columns = points->rows.columns, rows = GM_MIN(BLOCK_VALUES / columns, MOST_BLOCK_ROWS);
    points->loops = gm_kmeans_loops_for(gm_isa_best());
    points->block_rows =
        columns > MOST_TILED_COLUMNS ? 1 : GM_MAX(rows / BLOCK_UNIT, 1) * BLOCK_UNIT;
    if (points->rows.type != GM_FLOAT32 && points->rows.type != GM_FLOAT64) {
        size_t values = GM_MIN(points->block_rows, points->rows.count) * columns;
        points->worker_bytes = gm_round_up(values * sizeof(double), GM_CACHE_LINE);
    }
    points->scratch = gm_alloc(gm_pool_size(), points->worker_bytes);
    if (!points->scratch)
        return GM_OUT_OF_MEMORY();
    find_centre(points);
    GM_TRY(find_moments(points));
    GM_TRY(check_sizes(points));
    GM_TRY(find_weighted_squares(points));
    if (!(points->weighted_squares < GM_LARGEST_COORDINATE * GM_LARGEST_COORDINATE))
        return GM_FAIL(GM_ERROR_INPUT, "the weighted squares overflow float64; scale the weights "
                                       "or the values down");
    return GM_OK;
}

// SPDX-License-Identifier: Apache-2.0
#include "support/points.h"

#include "base/memory.h"
#include "base/rows.h"
#include "cpu/kernel.h"
#include "model/evaluate.h"
#include "support/check.h"
#include "support/models.h"
#include "support/typed_rows.h"

#include <assert.h>
#include <math.h>

static bool one_in(int64_t count) {
    return random_between(1, count) == 1;
}

static double draw_value(const problem *task, size_t point, uint32_t column) {
    static const int64_t census_highest[] = {7, 11, 12, 4, 4, 9, 5, 2};
    assert(task->k > 0);
    switch (task->points) {
    case POINTS_BLOBS:
        return 100 * sin((double)(point % task->k * (column + 1))) + random_normal();
    case POINTS_CENSUS:
        return (double)random_between(column % 8 == 2, census_highest[column % 8]);
    case POINTS_PIXELS:
        return one_in(4) ? (double)random_between(0, 255) : 0;
    case POINTS_WIDE_UNSIGNED:
        return (double)random_between(0, UINT16_MAX);
    case POINTS_NEAR_4_MILLION:
        return 4e6 + (double)random_between(-40, 40) / 4;
    case POINTS_HEAVY_TAILS:
        return random_normal() / random_normal();
    case POINTS_SENTINELS:
        return one_in(300 * task->columns) ? 999999 : random_normal();
    case POINTS_WHOLE_WITH_SENTINELS:
        return one_in(20 * task->columns) ? 999999 : (double)random_between(0, 50);
    case POINTS_CONSTANT_COLUMNS:
        return column % 2 ? random_normal() : 0.1 * column;
    case POINTS_WILD_SCALES:
        return random_normal() * pow(10, (double)(column * 7 % 19) - 9);
    case POINTS_TINY:
        return 1e-30 * random_normal();
    case POINTS_HUGE:
        return 1e30 * random_normal();
    case POINTS_SQUARES_UNDERFLOW:
        return 1e-161 * random_normal();
    case POINTS_SQUARES_OVERFLOW:
        return 1e154 * random_normal();
    case POINTS_FAR_FROM_ZERO:
        return 1e13 + random_normal();
    case POINTS_NEARLY_WHOLE:
        return (double)random_between(-1, 3) +
               (one_in(400) ? ldexp(random_normal(), -(int)random_between(22, 56)) : 0);
    default:
        return random_normal();
    }
}

static void place_centroid(const problem *task, uint32_t index, double *centroid) {
    double scale = task->scale ? task->scale : 1;
    double nudge = one_in(3) ? 0 : ldexp(1, -(int)random_between(8, 54));
    double far = pow(10, (double)random_between(2, one_in(4) ? 200 : 12));
    for (uint32_t column = 0; column < task->columns; column++) {
        double value = draw_value(task, index, column);
        if (task->centroids == CENTROIDS_ARE_MEANS)
            value += random_uniform(0, 1) * (draw_value(task, index, column) - value);
        centroid[column] = (value - task->offset) * scale;
        if (task->centroids == CENTROIDS_IN_CLOSE_PAIRS && index % 2)
            centroid[column] = (centroid - task->columns)[column] * (1 + nudge * random_normal());
        if (task->centroids == CENTROIDS_WITH_FAR_ONES && index % 5 == 0)
            centroid[column] = far * random_normal();
    }
}

void make_problem(problem *task) {
    size_t columns = task->columns;
    make_kmeans_graph(task->k, task->columns, &task->graph);
    for (size_t column = 0; column < columns; column++) {
        task->graph.input.offset[column] = task->offset;
        task->graph.input.scale[column] = task->scale ? task->scale : 1;
    }
    for (uint32_t index = 0; index < task->k; index++)
        place_centroid(task, index, task->graph.layers->terms[0].weights + index * columns);
    double *values = must_alloc(task->count * columns, sizeof *values);
    for (size_t index = 0; index < task->count * columns; index++)
        values[index] = draw_value(task, index / columns, index % columns);
    task->rows = make_typed_rows(values, task->count, columns, task->type, task->gap);
    free(values);
}

void make_varied_problem(problem *task) {
    static const double scales[] = {1.0 / 255, 0.25, -3, 1e-20}, offsets[] = {0, 3, -0.1, 1e9};
    task->type = (gm_type)random_between(GM_FLOAT32, one_in(3) ? GM_INT64 : GM_FLOAT64);
    if (task->points == POINTS_SQUARES_OVERFLOW || task->points == POINTS_SQUARES_UNDERFLOW)
        task->type = GM_FLOAT64;
    task->gap = one_in(3) ? (size_t)random_between(1, 40) : 0;
    bool mapped = one_in(3);
    task->scale = mapped ? scales[random_between(0, GM_COUNT_OF(scales) - 1)] : 1;
    task->offset = mapped ? offsets[random_between(0, GM_COUNT_OF(offsets) - 1)] : 0;
    make_problem(task);
    if (mapped && one_in(4))
        task->graph.input.scale[0] = 0;
}

void free_problem(problem *task) {
    gm_graph_release(&task->graph);
    free((void *)task->rows.data);
}

size_t assert_exact_labels(const problem *task, const gm_outputs *outputs) {
    double *tensors = must_alloc(gm_graph_tensor_values(&task->graph), sizeof *tensors);
    size_t flagged = 0;
    for (size_t row = 0; row < task->rows.count; row++) {
        flagged += outputs->flags[row];
        gm_row_read(&task->rows, row, tensors);
        int32_t label = gm_graph_evaluate(&task->graph, tensors);
        if (!outputs->flags[row] && outputs->labels[row] != label)
            fail_msg("row %zu has label %d, not %d (points %d, centroids %d, N %u, K %u, type %d, "
                     "offset %g, scale %g)",
                     row, outputs->labels[row], label, task->points, task->centroids, task->columns,
                     task->k, task->type, task->offset, task->scale);
    }
    free(tensors);
    return flagged;
}

gm_outputs label_rows(const gm_kernel *kernel, const gm_graph *graph, const gm_rows *rows) {
    gm_outputs outputs = make_outputs(graph, rows->count, true, false);
    void *scratch = must_alloc(kernel->scratch_bytes, 1);
    for (size_t row = 0; row < rows->count; row++)
        outputs.flags[row] = 2;
    for (size_t first = 0; first < rows->count; first += kernel->block_rows) {
        gm_rows block = gm_rows_slice(rows, first, GM_MIN(kernel->block_rows, rows->count - first));
        gm_outputs part = gm_outputs_from(graph, &outputs, first);
        size_t flagged = kernel->run(kernel, &block, &part, scratch);
        for (size_t row = 0; row < block.count; row++)
            flagged -= part.flags[row];
        assert_int_equal(flagged, 0);
    }
    free(scratch);
    return outputs;
}

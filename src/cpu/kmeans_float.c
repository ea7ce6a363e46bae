// SPDX-License-Identifier: Apache-2.0
// K-means for `cpu`: a screen, and float64 distances for the rows that it leaves open. Only a row
// with no finite distance is flagged.
#include "base/memory.h"
#include "base/rows.h"
#include "base/status.h"
#include "cpu/exact.h"
#include "cpu/kernel.h"
#include "cpu/screen.h"
#include "quantise/centroids.h"

#include <float.h>
#include <math.h>
#include <string.h>

// The farthest centroid is scaled to about 2^40, which leaves float32 room for rows that are 2^24
// times farther and centroids that are 2^80 times nearer. Everyday sizes are spared the scaling.
#define FARTHEST_BITS 40
#define LEAST_UNSCALED 0x1p-12
// Between these, float64's own squares neither overflow nor underflow on rows that a screen
// decides.
#define LARGEST_DISTANCE 1e140
#define SMALLEST_DISTANCE 1e-120

typedef struct float_kmeans {
    gm_kernel kernel;
    const gm_graph *graph;
    const gm_feature_map *map; // NULL where it changes nothing
    const gm_exact_loops *loops;
    gm_screen *screen;
    gm_screen_shape shape;
} float_kmeans;

typedef struct float_judge {
    gm_judge judge;
    const float_kmeans *kmeans;
    const gm_rows *rows;
    uint8_t *flags;
    size_t flagged;
    double *row, *distances;
} float_judge;

static double distance_in_order(const double *row, const double *centroid, size_t columns) {
    double squares = 0;
    for (size_t column = 0; column < columns; column++)
        squares += (row[column] - centroid[column]) * (row[column] - centroid[column]);
    return squares;
}

static int32_t settle(gm_judge *base, size_t row, const uint32_t *candidates, size_t count) {
    float_judge *judge = (float_judge *)base;
    const float_kmeans *kmeans = judge->kmeans;
    const gm_graph *graph = kmeans->graph;
    size_t columns = graph->inputs;
    gm_rows own = gm_rows_slice(judge->rows, row, 1);
    const double *point = kmeans->loops->map_row(&own, kmeans->map, judge->row);

    double least = INFINITY;
    for (size_t index = 0; index < count; index++) {
        const double *centroid = gm_centroid(graph, candidates[index]);
        judge->distances[index] = kmeans->loops->squared_distance(point, centroid, columns);
        least = GM_MIN(judge->distances[index], least);
    }
    if (!(least < DBL_MAX / 2)) {
        judge->flags[row] = 1;
        judge->flagged++;
        return 0;
    }
    // The order of the additions matters only between those that are this close.
    double close = least * (1 + 0x1p-50 * (double)columns) + DBL_MIN;
    size_t rivals = 0;
    for (size_t index = 0; index < count; index++)
        rivals += judge->distances[index] <= close;
    uint32_t label = 0;
    least = INFINITY;
    for (size_t index = 0; index < count; index++) {
        if (judge->distances[index] > close)
            continue;
        const double *centroid = gm_centroid(graph, candidates[index]);
        double distance = rivals > 1 ? distance_in_order(point, centroid, columns) : 0;
        label = distance < least ? candidates[index] : label;
        least = GM_MIN(distance, least);
    }
    return (int32_t)label;
}

static bool on_grid(gm_judge *base) {
    const float_judge *judge = (const float_judge *)base;
    return judge->kmeans->loops->are_whole_numbers(judge->rows);
}

static size_t run(const gm_kernel *kernel, const gm_rows *rows, const gm_outputs *outputs,
                  void *scratch) {
    const float_kmeans *kmeans = (const float_kmeans *)kernel;
    gm_batch batch;
    float_judge judge = {.judge = {settle, on_grid}, .kmeans = kmeans, .rows = &batch.rows};
    judge.row = (double *)((char *)scratch + kmeans->shape.scratch_bytes);
    judge.distances = judge.row + rows->columns;
    memset(outputs->flags, 0, rows->count);
    for (size_t first = 0; first < rows->count; first += batch.rows.count) {
        size_t count = GM_MIN(rows->count - first, kmeans->shape.batch_rows);
        batch.rows = batch.source = gm_rows_slice(rows, first, count);
        batch.rows_after = rows->count - first - count;
        batch.labels = outputs->labels + first;
        judge.flags = outputs->flags + first;
        gm_screen_run(kmeans->screen, &batch, &judge.judge, scratch);
    }
    return judge.flagged;
}

static void release(gm_kernel *kernel) {
    gm_screen_free(((float_kmeans *)kernel)->screen);
    free(kernel);
}

// ---- The screen's plan --------------------------------------------------------------------------

typedef struct frame {
    const gm_graph *graph;
    double *origin, *scale; // for raw rows
    double *middle;         // the origin, after the input map
    bool *repeats;
    double gain; // a power of two
} frame;

static double describe(const void *context, uint32_t index, double *weights) {
    const frame *view = context;
    const double *centroid = gm_centroid(view->graph, index);
    if (view->repeats[index])
        return -INFINITY;
    double squares = 0;
    for (size_t column = 0; column < view->graph->inputs; column++) {
        weights[column] = (centroid[column] - view->middle[column]) * view->gain;
        squares += weights[column] * weights[column];
    }
    return -squares / 2;
}

static double farthest_centroid(const float_kmeans *kmeans, const double *point) {
    double farthest = 0;
    for (size_t index = 0; index < gm_graph_outputs(kmeans->graph); index++) {
        const double *centroid = gm_centroid(kmeans->graph, index);
        farthest =
            fmax(farthest, kmeans->loops->squared_distance(point, centroid, kmeans->graph->inputs));
    }
    return sqrt(farthest);
}

// Returns false where the input map could overflow.
static bool choose_origin(const float_kmeans *kmeans, frame *view) {
    const gm_feature_map *map = &kmeans->graph->input;
    gm_rows centroids = gm_centroid_rows(kmeans->graph);
    gm_rows_middle(&centroids, view->middle);
    double spread = farthest_centroid(kmeans, view->middle);
    bool in_range = true;
    for (size_t column = 0; column < kmeans->graph->inputs; column++) {
        double offset = map->offset[column], scale = map->scale[column];
        double origin = scale != 0 ? view->middle[column] / scale + offset : 0;
        // Rows can stay in float32 only where the origin is a float32 number.
        if (fabs(((double)(float)origin - origin) * scale) <= spread || spread == 0)
            origin = (float)origin;
        in_range &= fabs(origin) + fabs(offset) < LARGEST_DISTANCE;
        view->origin[column] = origin;
        view->middle[column] = (origin - offset) * scale;
    }
    return in_range;
}

static gm_status make_screen(float_kmeans *kmeans, frame *view, gm_isa isa) {
    const gm_graph *graph = kmeans->graph;
    size_t columns = graph->inputs, centroids = gm_graph_outputs(graph);
    GM_TRY(gm_centroids_find_repeats(graph, view->repeats));
    bool in_range = choose_origin(kmeans, view);
    double farthest = farthest_centroid(kmeans, view->middle);
    if (farthest == 0 && !memchr(view->repeats + 1, false, centroids - 1))
        farthest = 0x1p40; // any scale will do: only a row that is not finite can be in doubt
    in_range &= farthest > SMALLEST_DISTANCE && farthest < LARGEST_DISTANCE;
    bool suits_float = farthest > LEAST_UNSCALED && farthest < ldexp(1, FARTHEST_BITS);
    view->gain = in_range && !suits_float ? ldexp(1, FARTHEST_BITS - 1 - ilogb(farthest)) : 1;

    double middle_size = 0;
    for (size_t column = 0; column < columns; column++) {
        view->scale[column] = graph->input.scale[column] * view->gain;
        in_range &= graph->input.scale[column] == 0 || isnormal(view->scale[column]);
        middle_size += fabs(view->middle[column]);
    }
    gm_rows all = gm_centroid_rows(graph);
    bool whole = !kmeans->map && kmeans->loops->are_whole_numbers(&all);
    gm_screen_plan plan = {
        .columns = graph->inputs,
        .centroids = gm_graph_outputs(graph),
        .blind = !in_range,
        .origin = view->origin,
        .scale = view->scale,
        .describe = describe,
        .context = view,
        .by_distance = true,
        // The input map's rounding, as the size at which float32's own is as large.
        .least_size = kmeans->map ? 0x1p-29 * middle_size * view->gain : 0,
        // The rounding of the float64 distances that define the answer.
        .lead = {[2] = 0x1p-53 * (double)(columns + 3)},
        .grid = whole ? view->gain * view->gain / 2 : 0,
    };
    return gm_screen_create(&plan, isa, &kmeans->screen, &kmeans->shape);
}

gm_status gm_float_kmeans_create(const gm_graph *graph, gm_isa isa, gm_kernel **kernel) {
    size_t columns = graph->inputs, centroids = gm_graph_outputs(graph);
    float_kmeans *made = gm_alloc(1, sizeof *made);
    frame view = {.graph = graph,
                  .origin = gm_alloc(3 * columns, sizeof(double)),
                  .repeats = gm_alloc(centroids, sizeof(bool))};
    gm_status status = made && view.origin && view.repeats ? GM_OK : GM_OUT_OF_MEMORY();
    if (status == GM_OK) {
        view.scale = view.origin + columns;
        view.middle = view.scale + columns;
        made->graph = graph;
        made->map = gm_feature_map_is_identity(&graph->input, graph->inputs) ? NULL : &graph->input;
        made->loops = gm_exact_loops_for(isa);
        status = make_screen(made, &view, isa);
    }
    free(view.origin);
    free(view.repeats);
    if (status != GM_OK) {
        free(made);
        return status;
    }
    size_t judge_bytes = (columns + centroids) * sizeof(double);
    made->kernel = (gm_kernel){.block_rows = made->shape.block_rows,
                               .scratch_bytes = made->shape.scratch_bytes + judge_bytes,
                               .run = run,
                               .free = release};
    *kernel = &made->kernel;
    return GM_OK;
}

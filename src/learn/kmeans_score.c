// SPDX-License-Identifier: Apache-2.0
// Distances from the rows to given centroids, in float64.
#include "learn/kmeans.h"

#include "base/memory.h"
#include "base/pool.h"
#include "base/rows.h"
#include "base/status.h"
#include "quantise/centroids.h"

#include <stdatomic.h>

// ---- Inertia ------------------------------------------------------------------------------------

typedef struct scoring {
    const gm_points *points;
    const gm_graph *graph;
    atomic_bool *used;
    atomic_size_t unused;
    double inertia[GM_MAX_STRETCHES];
} scoring;

static void score_block(void *context, const gm_block *block) {
    scoring *call = context;
    const gm_points *points = call->points;
    call->inertia[block->stretch] += points->loops->inertia(
        &block->rows, &points->map, block->labels, gm_centroid(call->graph, 0),
        points->weights ? points->weights + block->first : NULL);
    for (size_t row = 0; row < block->rows.count && call->unused; row++) {
        atomic_bool *used = &call->used[block->labels[row]];
        if (!*used && !atomic_exchange(used, true))
            call->unused--;
    }
}

gm_status gm_points_score(const gm_points *points, const gm_graph *graph, int32_t *labels,
                          double *inertia, size_t *distinct) {
    size_t k = gm_graph_outputs(graph);
    scoring call = {points, graph, gm_alloc(k, sizeof(atomic_bool)), .unused = k};
    if (!call.used)
        return GM_OUT_OF_MEMORY();
    gm_status status = gm_points_pass(points, &(gm_pass){0, graph, labels, score_block, &call});
    *inertia = 0;
    for (size_t stretch = 0; stretch < GM_MAX_STRETCHES; stretch++)
        *inertia += call.inertia[stretch];
    if (distinct)
        *distinct = k - call.unused;
    free(call.used);
    return status;
}

// ---- All distances ------------------------------------------------------------------------------

typedef struct measuring {
    const gm_points *points;
    size_t k;
    double *centroids; // turned
    double *room;      // four rows for each worker
    gm_type type;
    char *distances;
} measuring;

static void measure_block(void *context, const gm_block *block) {
    const measuring *call = context;
    const gm_points *points = call->points;
    points->loops->distances(&block->rows, &points->map, call->centroids, call->k, call->type,
                             call->distances + block->first * call->k * gm_type_size(call->type),
                             call->room + 4 * points->padded * block->worker);
}

gm_status gm_points_distances(const gm_points *points, const gm_graph *graph, gm_type type,
                              void *distances) {
    size_t k = gm_graph_outputs(graph), stride = gm_round_up(k, GM_DISTANCE_UNIT);
    measuring call = {points,
                      k,
                      gm_alloc(stride, graph->inputs * sizeof(double)),
                      gm_alloc(gm_pool_size(), 4 * points->padded * sizeof(double)),
                      type,
                      distances};
    gm_status status = call.centroids && call.room ? GM_OK : GM_OUT_OF_MEMORY();
    for (size_t index = 0; status == GM_OK && index < k; index++)
        for (size_t column = 0; column < graph->inputs; column++)
            call.centroids[column * stride + index] = gm_centroid(graph, index)[column];
    gm_pass pass = {gm_points_stretches(points, k), .visit = measure_block, .context = &call};
    if (status == GM_OK)
        status = gm_points_pass(points, &pass);
    free(call.room);
    free(call.centroids);
    return status;
}

// ---- The farthest rows --------------------------------------------------------------------------

typedef struct outlier {
    double distance;
    size_t row;
    int32_t label;
} outlier;

// Holds twice as many as are wanted, and drops the nearer half when it is full.
typedef struct shortlist {
    _Alignas(GM_CACHE_LINE) outlier *rows;
    size_t count;
    double least; // distance that may still be among the farthest
} shortlist;

typedef struct search {
    const gm_points *points;
    const gm_graph *graph;
    size_t wanted;
    double *noise; // of each centroid: a row this near differs from it by rounding alone
    shortlist *lists;
} search;

static int compare_outliers(const void *a, const void *b) {
    const outlier *one = a, *other = b;
    if (one->distance != other->distance)
        return one->distance > other->distance ? -1 : 1;
    return (one->row > other->row) - (one->row < other->row);
}

static void shorten(shortlist *list, size_t wanted) {
    qsort(list->rows, list->count, sizeof *list->rows, compare_outliers);
    list->count = GM_MIN(list->count, wanted);
    if (list->count == wanted)
        list->least = list->rows[wanted - 1].distance;
}

static void offer(shortlist *list, size_t wanted, outlier row) {
    if (row.distance < list->least)
        return;
    list->rows[list->count++] = row;
    if (list->count == 2 * wanted)
        shorten(list, wanted);
}

static void search_block(void *context, const gm_block *block) {
    const search *call = context;
    const gm_points *points = call->points;
    for (size_t row = 0; row < block->rows.count; row++) {
        gm_rows one = gm_rows_slice(&block->rows, row, 1);
        const int32_t *label = block->labels + row;
        double distance =
            points->loops->inertia(&one, &points->map, label, gm_centroid(call->graph, 0), NULL);
        bool has_weight = !points->weights || points->weights[block->first + row] > 0;
        if (has_weight && distance > call->noise[*label])
            offer(&call->lists[block->worker], call->wanted,
                  (outlier){distance, block->first + row, *label});
    }
}

// The mean of equal rows is not quite that row, and must not look like a reason to reseed.
static void find_noise(const search *call) {
    for (size_t index = 0; index < gm_graph_outputs(call->graph); index++)
        for (size_t column = 0; column < call->graph->inputs; column++) {
            double value = gm_centroid(call->graph, index)[column];
            double from_centre = 0x1p-36 * (value - call->points->centre[column]);
            call->noise[index] += from_centre * from_centre + 0x1p-100 * value * value;
        }
}

static void hand_over(const search *call, gm_kmeans_sums *sums) {
    const gm_points *points = call->points;
    shortlist *all = call->lists;
    for (const shortlist *list = all + 1; list < all + gm_pool_size(); list++)
        for (size_t index = 0; index < list->count; index++)
            offer(all, call->wanted, list->rows[index]);
    shorten(all, call->wanted);
    sums->far_count = all->count;
    for (size_t index = 0; index < all->count; index++) {
        const outlier *row = &all->rows[index];
        double weight = points->weights ? points->weights[row->row] : 1;
        sums->far[index] = (gm_far_row){row->distance, weight, (uint64_t)row->label};
        gm_points_read(points, &points->rows, row->row,
                       sums->far_values + index * points->rows.columns);
    }
}

gm_status gm_points_find_far(const gm_points *points, const gm_graph *graph, size_t count,
                             gm_kmeans_sums *sums) {
    search call = {points, graph, count, gm_alloc(gm_graph_outputs(graph), sizeof(double)),
                   gm_alloc(gm_pool_size(), sizeof(shortlist))};
    outlier *room = gm_alloc(gm_pool_size(), 2 * count * sizeof *room);
    gm_status status = call.noise && call.lists && room ? GM_OK : GM_OUT_OF_MEMORY();
    if (status == GM_OK) {
        for (unsigned worker = 0; worker < gm_pool_size(); worker++)
            call.lists[worker].rows = room + 2 * count * worker;
        find_noise(&call);
        status = gm_points_pass(points, &(gm_pass){0, graph, NULL, search_block, &call});
    }
    if (status == GM_OK)
        hand_over(&call, sums);
    free(room);
    free(call.lists);
    free(call.noise);
    return status;
}

// SPDX-License-Identifier: Apache-2.0
// The two halves of an iteration: each partition's sums, and the centroids that they give.
#include "learn/kmeans.h"

#include "base/memory.h"
#include "base/status.h"
#include "quantise/centroids.h"

#include <math.h>
#include <string.h>

#define DEFAULT_TOLERANCE 1e-4
// A difference of sums that is a smaller share of them than this has lost too many digits.
#define LEAST_INERTIA_SHARE 1e-10

// ---- Sums ---------------------------------------------------------------------------------------

double gm_inertia_from_sums(const gm_points *points, const gm_graph *graph,
                            const gm_kmeans_sums *sums, double squares) {
    size_t columns = graph->inputs;
    double explained = 0, weight = 0, map_error = 0;
    for (size_t cluster = 0; cluster < gm_graph_outputs(graph); cluster++) {
        const double *centroid = gm_centroid(graph, cluster), *sum = sums->sums + cluster * columns;
        double own = 0;
        for (size_t column = 0; column < columns; column++) {
            double gap = centroid[column] - points->centre[column];
            own +=
                gap * (2 * sum[column] * points->map.scale[column] - sums->weights[cluster] * gap);
        }
        explained += own;
        weight += sums->weights[cluster];
    }
    // The map rounds each row, and the sums know nothing of that.
    for (size_t column = 0; points->is_mapped && column < columns; column++)
        map_error += 0x1p-104 * points->centre[column] * points->centre[column];
    double least = LEAST_INERTIA_SHARE * squares + weight * map_error / LEAST_INERTIA_SHARE;
    return squares - explained >= least ? squares - explained : NAN;
}

static gm_status step(gm_points *points, const gm_graph *graph, gm_kmeans_sums *sums) {
    size_t columns = graph->inputs, k = gm_graph_outputs(graph), empty = 0;
    sums->inertia = NAN;
    GM_TRY(points->backend ? gm_sum_in_integers(points, graph, sums)
                           : gm_sum_in_floats(points, graph, NULL, sums));
    if (isnan(sums->inertia))
        sums->inertia = gm_inertia_from_sums(points, graph, sums, points->weighted_squares);
    if (isnan(sums->inertia))
        GM_TRY(gm_points_score(points, graph, NULL, &sums->inertia, NULL));
    for (size_t cluster = 0; cluster < k; cluster++) {
        double *sum = sums->sums + cluster * columns, weight = sums->weights[cluster];
        for (size_t column = 0; column < columns; column++)
            sum[column] = sum[column] * points->map.scale[column] + weight * points->centre[column];
        empty += weight == 0;
    }
    memcpy(sums->mean, points->mean, columns * sizeof *sums->mean);
    sums->squares = points->squares;
    sums->far_count = 0;
    points->report.rows += points->rows.count;
    return empty && sums->far ? gm_points_find_far(points, graph, empty, sums) : GM_OK;
}

gm_status gm_points_step(gm_points *points, const gm_rows *centroids, gm_kmeans_sums *sums) {
    gm_graph graph;
    gm_status status = gm_points_graph(points, centroids, &graph);
    if (status == GM_OK)
        status = step(points, &graph, sums);
    gm_graph_release(&graph);
    return status;
}

// ---- Centroids ----------------------------------------------------------------------------------

typedef struct total {
    const gm_kmeans_sums *parts;
    size_t count, k, columns;
    double *sums, *weights;
    size_t *taken; // of each part's far rows
} total;

static double rows_of(const gm_kmeans_sums *part, size_t k) {
    uint64_t rows = 0;
    for (size_t cluster = 0; cluster < k; cluster++)
        rows += part->counts[cluster];
    return (double)rows;
}

// Of the columns, over all parts. Uses `mean` to work in.
static double mean_variance(const total *all, double *mean) {
    double rows = 0, squares = 0;
    for (const gm_kmeans_sums *part = all->parts; part < all->parts + all->count; part++) {
        double own = rows_of(part, all->k), before = rows;
        rows += own;
        squares += part->squares;
        for (size_t column = 0; own > 0 && column < all->columns; column++) {
            double gap = part->mean[column] - mean[column];
            squares += gap * gap * before * (own / rows);
            mean[column] += gap * (own / rows);
        }
    }
    return squares / rows / (double)all->columns;
}

// Moves the farthest row that is left from its own cluster to an empty one.
static void reseed(const total *all, size_t empty) {
    const gm_far_row *farthest = NULL;
    size_t source = 0, columns = all->columns;
    for (size_t index = 0; index < all->count; index++) {
        if (all->taken[index] == all->parts[index].far_count)
            continue;
        const gm_far_row *row = &all->parts[index].far[all->taken[index]];
        if (!farthest || row->distance > farthest->distance) {
            farthest = row;
            source = index;
        }
    }
    if (!farthest)
        return;
    const double *values = all->parts[source].far_values + all->taken[source]++ * columns;
    size_t old = (size_t)farthest->cluster;
    for (size_t column = 0; column < columns; column++) {
        all->sums[empty * columns + column] = values[column] * farthest->weight;
        all->sums[old * columns + column] -= values[column] * farthest->weight;
    }
    all->weights[empty] = farthest->weight;
    // Weights that should cancel may leave a rounding error.
    double left = all->weights[old] - farthest->weight;
    all->weights[old] = left > 0x1p-30 * farthest->weight ? left : 0;
}

static bool is_empty(const total *all, size_t cluster) {
    for (size_t index = 0; index < all->count; index++)
        if (all->parts[index].weights[cluster] > 0)
            return false;
    return true;
}

static gm_status move_centroids(const total *all, double *centroids, gm_kmeans_move *move) {
    size_t columns = all->columns, largest = 0;
    for (const gm_kmeans_sums *part = all->parts; part < all->parts + all->count; part++) {
        for (size_t at = 0; at < all->k * columns; at++)
            all->sums[at] += part->sums[at];
        for (size_t cluster = 0; cluster < all->k; cluster++)
            all->weights[cluster] += part->weights[cluster];
        move->inertia += part->inertia;
    }
    for (size_t cluster = 0; cluster < all->k; cluster++)
        if (is_empty(all, cluster)) {
            move->empty_clusters++;
            reseed(all, cluster);
        }
    for (size_t cluster = 0; cluster < all->k; cluster++)
        largest = all->weights[cluster] > all->weights[largest] ? cluster : largest;
    if (!(all->weights[largest] > 0))
        return GM_FAIL(GM_ERROR_INPUT, "every row has a weight of 0; give some a weight above it");
    for (size_t cluster = 0; cluster < all->k; cluster++) {
        size_t source = all->weights[cluster] > 0 ? cluster : largest;
        const double *sum = all->sums + source * columns, weight = all->weights[source];
        double *centroid = centroids + cluster * columns, shift = 0;
        for (size_t column = 0; column < columns; column++) {
            double mean = sum[column] / weight;
            shift += (mean - centroid[column]) * (mean - centroid[column]);
            centroid[column] = mean;
        }
        move->shift += shift;
    }
    return GM_OK;
}

gm_status gm_combine_sums(const gm_kmeans_sums *parts, size_t count, size_t k, size_t columns,
                          double tolerance, double *centroids, gm_kmeans_move *move) {
    total all = {parts,
                 count,
                 k,
                 columns,
                 gm_alloc(k + 1, (columns + 1) * sizeof(double)),
                 .taken = gm_alloc(count, sizeof(size_t))};
    gm_status status = all.sums && all.taken ? GM_OK : GM_OUT_OF_MEMORY();
    *move = (gm_kmeans_move){0};
    if (status == GM_OK) {
        all.weights = all.sums + k * columns;
        status = move_centroids(&all, centroids, move);
    }
    // Labels that stay as they were give the same centroids, so no labels need be compared.
    tolerance = tolerance == 0 ? DEFAULT_TOLERANCE : fmax(tolerance, 0);
    if (status == GM_OK)
        move->converged = move->shift <= tolerance * mean_variance(&all, all.weights + k);
    free(all.taken);
    free(all.sums);
    return status;
}

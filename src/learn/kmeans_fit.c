// SPDX-License-Identifier: Apache-2.0
// Lloyd's algorithm, from one start or several.
#include "learn/kmeans.h"

#include "base/memory.h"
#include "base/rows.h"
#include "base/status.h"
#include "learn/twister.h"

#include <string.h>

// Two runs that found the same clusters may differ by this much in their inertia.
#define SAME_INERTIA 1e-12

enum {
    DEFAULT_ITERATIONS = 300,
    RANDOM_RESTARTS = 10,
};

typedef struct fitting {
    gm_points *points;
    size_t k;
    const gm_kmeans_options *options;
    gm_twister random;
    size_t *rows;
    gm_kmeans_sums sums;
    gm_kmeans_result run;
    gm_rows centroids; // the run's
} fitting;

gm_status gm_kmeans_tell(const gm_kmeans_options *options, gm_kmeans_progress progress) {
    gm_status status = options->observer ? options->observer(options->context, &progress) : GM_OK;
    return status == GM_OK ? GM_OK : GM_FAIL(status, "K-means was stopped by its observer");
}

static gm_status start(fitting *fit, size_t restart) {
    const gm_rows *given = fit->options->start;
    if (!given)
        GM_TRY(
            gm_points_start(fit->points, fit->k, fit->options, restart, &fit->random, fit->rows));
    for (size_t index = 0; index < fit->k; index++) {
        double *centroid = fit->run.centroids + index * fit->centroids.columns;
        if (given)
            gm_row_read(given, index, centroid);
        else
            gm_points_read(fit->points, &fit->points->rows, fit->rows[index], centroid);
    }
    return GM_OK;
}

static gm_status iterate(fitting *fit, size_t restart) {
    const gm_kmeans_options *options = fit->options;
    gm_kmeans_result *run = &fit->run;
    size_t most = options->max_iterations ? options->max_iterations : DEFAULT_ITERATIONS;
    gm_float_sums_free(fit->points);
    run->converged = false;
    for (run->iterations = 0; run->iterations < most && !run->converged;) {
        gm_kmeans_move move;
        GM_TRY(gm_points_step(fit->points, &fit->centroids, &fit->sums));
        GM_TRY(gm_combine_sums(&fit->sums, 1, fit->k, fit->centroids.columns, options->tolerance,
                               run->centroids, &move));
        if (run->iterations < run->curve_room)
            run->curve[run->iterations] = move.inertia;
        run->converged = move.converged;
        GM_TRY(gm_kmeans_tell(
            options, (gm_kmeans_progress){restart, fit->k, ++run->iterations, move.inertia}));
    }
    return GM_OK;
}

static gm_status score(const fitting *fit, gm_kmeans_result *run, int32_t *labels) {
    gm_rows centroids = fit->centroids;
    centroids.data = run->centroids;
    gm_graph graph;
    gm_status status = gm_points_graph(fit->points, &centroids, &graph);
    if (status == GM_OK)
        status =
            gm_points_score(fit->points, &graph, labels, &run->inertia, &run->distinct_clusters);
    gm_graph_release(&graph);
    return status;
}

static void keep(const fitting *fit, gm_kmeans_result *best) {
    const gm_kmeans_result *run = &fit->run;
    memcpy(best->centroids, run->centroids, fit->k * fit->centroids.stride);
    if (run->curve_room)
        memcpy(best->curve, run->curve, GM_MIN(run->iterations, run->curve_room) * sizeof(double));
    best->inertia = run->inertia;
    best->iterations = run->iterations;
    best->converged = run->converged;
    best->distinct_clusters = run->distinct_clusters;
}

static gm_status find_best(fitting *fit, gm_kmeans_result *best) {
    const gm_kmeans_options *options = fit->options;
    size_t restarts = options->method == GM_KMEANS_RANDOM ? RANDOM_RESTARTS : 1;
    restarts = options->start ? 1 : options->restarts ? options->restarts : restarts;
    bool has_labels = false; // of the best run
    gm_twister_seed(&fit->random, options->seed);
    for (size_t restart = 0; restart < restarts; restart++) {
        GM_TRY(start(fit, restart));
        GM_TRY(iterate(fit, restart));
        GM_TRY(score(fit, &fit->run, restart ? NULL : best->labels));
        if (restart && fit->run.inertia >= best->inertia * (1 - SAME_INERTIA))
            continue;
        keep(fit, best);
        has_labels = !restart;
    }
    return has_labels || !best->labels ? GM_OK : score(fit, best, best->labels);
}

gm_status gm_points_fit(gm_points *points, size_t k, const gm_kmeans_options *options,
                        gm_kmeans_result *result) {
    size_t columns = points->rows.columns, row_bytes = columns * sizeof(double);
    fitting fit = {
        .points = points,
        .k = k,
        .options = options,
        .rows = gm_alloc(k, sizeof(size_t)),
        .sums = {.sums = gm_alloc(k, row_bytes),
                 .weights = gm_alloc(k, sizeof(double)),
                 .counts = gm_alloc(k, sizeof(uint64_t)),
                 .mean = gm_alloc(1, row_bytes),
                 .far = gm_alloc(k, sizeof(gm_far_row)),
                 .far_values = reallocarray(NULL, k, row_bytes)},
        .run = {.centroids = gm_alloc(k, row_bytes),
                .curve_room = result->curve ? result->curve_room : 0},
    };
    fit.run.curve = calloc(fit.run.curve_room + 1, sizeof(double));
    fit.centroids = (gm_rows){fit.run.centroids, GM_FLOAT64, k, columns, row_bytes};
    void *arrays[] = {fit.rows,      fit.sums.sums, fit.sums.weights,    fit.sums.counts,
                      fit.sums.mean, fit.sums.far,  fit.sums.far_values, fit.run.centroids,
                      fit.run.curve};
    bool whole = true;
    for (size_t index = 0; index < GM_COUNT_OF(arrays); index++)
        whole &= arrays[index] != NULL;
    gm_status status = whole ? find_best(&fit, result) : GM_OUT_OF_MEMORY();
    for (size_t index = 0; index < GM_COUNT_OF(arrays); index++)
        free(arrays[index]);
    return status;
}

// SPDX-License-Identifier: Apache-2.0
// Part of gatemill.h; include that.
//
// Fitting K-means. The usual program calls gm_points_create, then gm_kmeans_fit. Centroids are in
// the units of the rows after their offset and scale. No result depends on the number of threads.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

// ---- Rows held on a device ----------------------------------------------------------------------

// They serve one call at a time; others wait.
typedef struct gm_points gm_points;

typedef struct gm_points_options {
    const double *weights;        // NULL, or one a row, none below 0; they must outlive the points
    const double *offset, *scale; // as in gm_model_set_scaling; they are copied
    size_t offset_count, scale_count;
    double timeout; // as in gm_session_options
} gm_points_options;

// The device and the rows' data must outlive the points, and the data must not change. The first
// iteration sends the rows to the device, and a board with memory keeps them.
GM_API gm_status gm_points_create(gm_device *device, const gm_rows *rows,
                                  const gm_points_options *options, gm_points **points);
GM_API void gm_points_free(gm_points *points);

// Describes the last gm_kmeans_fit or gm_kmeans_step. Each row counts once an iteration, in `rows`
// as in `redone_rows`. Its strings live until the points' next call.
GM_API void gm_points_report(const gm_points *points, gm_report *report);

// ---- Fitting ------------------------------------------------------------------------------------

typedef enum gm_kmeans_method {
    GM_KMEANS_PLUS_PLUS, // greedy k-means++
    GM_KMEANS_RANDOM,    // different rows, drawn by weight
} gm_kmeans_method;

typedef struct gm_kmeans_progress {
    size_t restart;   // from 0
    size_t chosen;    // centroids of the start
    size_t iteration; // finished so far; 0 while the start is being chosen
    double inertia;   // before the centroids last moved
} gm_kmeans_progress;

// Runs on the caller's thread after each chosen centroid and each iteration, and must not use the
// points. Any status but GM_OK stops the call, which returns it. The points stay usable.
typedef gm_status gm_kmeans_observer(void *context, const gm_kmeans_progress *progress);

typedef struct gm_kmeans_options {
    const gm_rows *start; // NULL, or K centroids to start from in place of the method's
    gm_kmeans_method method;
    uint32_t seed;         // draws what scikit-learn's random_state does
    size_t trials;         // candidates for each centroid of k-means++; 0 is 2 + ln K
    size_t restarts;       // runs, of which the best is kept; 0 is 10 from random rows, otherwise 1
    size_t max_iterations; // of a run; 0 is 300
    // A run ends when the centroids' squared moves add up to no more than this, times the columns'
    // mean variance. 0 is 1e-4; below 0, it ends when they do not move at all.
    double tolerance;
    gm_kmeans_observer *observer;
    void *context;
} gm_kmeans_options;

typedef struct gm_kmeans_result {
    // The caller's arrays. Only the centroids are required.
    double *centroids; // K x columns
    int32_t *labels;   // of each row, exact for those centroids
    double *curve;     // the inertia before each iteration of the best run, as far as there is room
    size_t curve_room;

    double inertia;    // the weighted sum of squared distances from each row to its centroid
    size_t iterations; // of the best run
    bool converged;
    size_t distinct_clusters; // below K where there are too few distinct rows
} gm_kmeans_result;

// Lloyd's algorithm. After a failure the result is undefined.
GM_API gm_status gm_kmeans_fit(gm_points *points, size_t k, const gm_kmeans_options *options,
                               gm_kmeans_result *result);

// The start of gm_kmeans_fit's first run, by the options' method: K x columns values, and the K
// rows that they come from, counted from 0. Either may be NULL.
GM_API gm_status gm_kmeans_start(gm_points *points, size_t k, const gm_kmeans_options *options,
                                 double *centroids, size_t *rows);

// ---- Given centroids, on this processor ---------------------------------------------------------

// Each row's nearest centroid, and the inertia. Either may be NULL.
GM_API gm_status gm_kmeans_score(gm_points *points, const gm_rows *centroids, int32_t *labels,
                                 double *inertia);
// Rows x K Euclidean distances, worked out in float64 and stored as GM_FLOAT32 or GM_FLOAT64.
GM_API gm_status gm_kmeans_distances(gm_points *points, const gm_rows *centroids, gm_type type,
                                     void *distances);
// Draws the clusters, and a curve of `count` inertias, as SVG: whole or not at all.
GM_API gm_status gm_kmeans_plot(gm_points *points, const gm_rows *centroids, const double *curve,
                                size_t count, const char *path);

// ---- One iteration, for rows in several partitions ----------------------------------------------

typedef struct gm_far_row {
    double distance; // squared, to its centroid
    double weight;
    uint64_t cluster;
} gm_far_row;

// Plain numbers in the caller's arrays, so that they can travel between machines.
typedef struct gm_kmeans_sums {
    double *sums;     // K x columns: of each cluster's rows, times their weights
    double *weights;  // K
    uint64_t *counts; // K
    double inertia;   // to 1e-4 or better; gm_kmeans_score is exact

    // For the tolerance, and without weights: the rows' mean, and the sum of squares around it.
    double *mean; // columns
    double squares;

    // For each cluster that is empty here, one of the rows that are farthest from their centroids.
    // Finding them takes a pass on the host, which is left out where `far` is NULL.
    gm_far_row *far;    // K
    double *far_values; // K x columns
    size_t far_count;
} gm_kmeans_sums;

// Assigns the rows on their device. The last bits of the sums may depend on earlier steps.
GM_API gm_status gm_kmeans_step(gm_points *points, const gm_rows *centroids, gm_kmeans_sums *sums);

typedef struct gm_kmeans_move {
    double inertia; // of all parts, before the move
    double shift;   // the sum of the centroids' squared moves
    bool converged;
    size_t empty_clusters; // before they were reseeded
} gm_kmeans_move;

// Moves the K x columns centroids that the parts were made with to their clusters' means. An empty
// cluster takes a far row, or with none the largest cluster's mean. `tolerance` is as above.
GM_API gm_status gm_kmeans_combine(const gm_kmeans_sums *parts, size_t count, size_t k,
                                   size_t columns, double tolerance, double *centroids,
                                   gm_kmeans_move *move);

#ifdef __cplusplus
}
#endif

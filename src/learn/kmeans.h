// SPDX-License-Identifier: Apache-2.0
// What stands behind the public gm_points, and the parts of K-means fitting. Arguments are checked
// in api/kmeans.c.
#pragma once

#include "cpu/kernel.h"
#include "cpu/kmeans_loops.h"
#include "runtime/backend.h"

#include <pthread.h>

// Of a value or a centroid, so that no sum of squares overflows.
#define GM_LARGEST_COORDINATE 1e140

typedef struct gm_float_sums gm_float_sums;
typedef struct gm_integer_sums gm_integer_sums;

struct gm_points {
    pthread_mutex_t lock;
    const gm_backend *backend; // NULL where the device computes in floating point
    gm_engine *engine;
    double timeout;

    gm_rows rows;
    const double *weights;
    size_t padded;    // columns
    gm_frame map;     // the user's offset and scale
    bool is_mapped;   // they change something
    gm_frame centred; // the same scale, around a usual row
    double *centre;   // that row, after the map

    double *mean;
    double squares;          // around the mean
    double centred_squares;  // around the centre
    double weighted_squares; // the same, with weights
    double usual_square;     // of one row, around the centre

    const gm_kmeans_loops *loops;
    size_t block_rows;
    size_t worker_bytes;
    char *scratch;

    gm_float_sums *float_sums;
    gm_integer_sums *integer_sums;
    gm_report report;
    double survey_seconds; // until a report takes them
    size_t widest_column;  // of the device's format
    char warning[256];
};

// ---- kmeans_points.c: the rows, and passes over them on this processor --------------------------

// Takes the rows, the weights and the map, which the caller has set, and fills in the rest.
gm_status gm_points_survey(gm_points *points);
// A row of these, or of the points' own, after the map.
void gm_points_read(const gm_points *points, const gm_rows *rows, size_t row, double *values);
// With the points' map. Release the graph, also after a failure.
gm_status gm_points_graph(const gm_points *points, const gm_rows *centroids, gm_graph *graph);

// Up to block_rows rows, as float32 or float64.
typedef struct gm_block {
    size_t stretch, first;
    unsigned worker;
    gm_rows rows;
    const int32_t *labels; // where the pass has any
} gm_block;

// A pass cuts the rows into stretches, whatever the number of threads, and takes each one's blocks
// in order.
typedef struct gm_pass {
    size_t stretches;      // 0 is gm_points_stretches
    const gm_graph *graph; // NULL, or the centroids to label the rows with
    int32_t *labels;       // NULL, or of all rows: written with a graph, and read without one
    void (*visit)(void *context, const gm_block *block); // may be NULL
    void *context;
} gm_pass;

#define GM_MAX_STRETCHES 256

// How many are worth the while, for work on so many centroids.
size_t gm_points_stretches(const gm_points *points, size_t k);
gm_status gm_points_pass(const gm_points *points, const gm_pass *pass);

// ---- kmeans_score.c -----------------------------------------------------------------------------

// `labels` may be NULL. So may `distinct`, which counts the clusters that have a row.
gm_status gm_points_score(const gm_points *points, const gm_graph *graph, int32_t *labels,
                          double *inertia, size_t *distinct);
gm_status gm_points_distances(const gm_points *points, const gm_graph *graph, gm_type type,
                              void *distances);
// Sets sums->far_count to at most `count`.
gm_status gm_points_find_far(const gm_points *points, const gm_graph *graph, size_t count,
                             gm_kmeans_sums *sums);

// ---- kmeans_float_sums.c and kmeans_integer_sums.c: the sums of one iteration -------------------

// They fill in weights, counts, and sums in raw units around the centre. With no labels, the host
// finds them.
gm_status gm_sum_in_floats(gm_points *points, const gm_graph *graph, int32_t *labels,
                           gm_kmeans_sums *sums);
// The next sums will owe nothing to earlier ones.
void gm_float_sums_free(gm_points *points);
// Also sets the inertia, or leaves it NaN.
gm_status gm_sum_in_integers(gm_points *points, const gm_graph *graph, gm_kmeans_sums *sums);
void gm_integer_sums_free(gm_points *points);

// Labels any rows on this processor.
gm_status gm_label_rows(const gm_graph *graph, const gm_rows *rows, int32_t *labels);

// The inertia of rows with these sums and these squares around the centre; NaN where too many
// digits cancel.
double gm_inertia_from_sums(const gm_points *points, const gm_graph *graph,
                            const gm_kmeans_sums *sums, double squares);

// ---- kmeans_step.c, kmeans_start.c and kmeans_fit.c ---------------------------------------------

// Adds to the points' report.
gm_status gm_points_step(gm_points *points, const gm_rows *centroids, gm_kmeans_sums *sums);
gm_status gm_combine_sums(const gm_kmeans_sums *parts, size_t count, size_t k, size_t columns,
                          double tolerance, double *centroids, gm_kmeans_move *move);

typedef struct gm_twister gm_twister;

gm_status gm_points_start(const gm_points *points, size_t k, const gm_kmeans_options *options,
                          size_t restart, gm_twister *random, size_t *rows);
gm_status gm_points_fit(gm_points *points, size_t k, const gm_kmeans_options *options,
                        gm_kmeans_result *result);
// Calls the options' observer, if there is one.
gm_status gm_kmeans_tell(const gm_kmeans_options *options, gm_kmeans_progress progress);

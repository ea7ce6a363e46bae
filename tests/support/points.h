// SPDX-License-Identifier: Apache-2.0
// Seeded K-means problems, from the ordinary to the hostile.
#pragma once

#include "model/graph.h"

typedef enum point_kind {
    POINTS_GAUSSIAN,
    POINTS_BLOBS,
    POINTS_CENSUS, // whole numbers below 13
    POINTS_PIXELS, // 0 to 255, mostly 0
    POINTS_WIDE_UNSIGNED,
    POINTS_NEAR_4_MILLION,
    POINTS_HEAVY_TAILS,
    POINTS_SENTINELS,
    POINTS_WHOLE_WITH_SENTINELS,
    POINTS_CONSTANT_COLUMNS,
    POINTS_WILD_SCALES,
    POINTS_TINY,
    POINTS_HUGE,
    POINTS_SQUARES_UNDERFLOW,
    POINTS_SQUARES_OVERFLOW,
    POINTS_FAR_FROM_ZERO,
    POINTS_NEARLY_WHOLE, // a few values are a hair off, which decides ties
    POINTS_KIND_COUNT,
} point_kind;

typedef enum centroid_kind {
    CENTROIDS_ARE_POINTS,
    CENTROIDS_ARE_MEANS,
    CENTROIDS_IN_CLOSE_PAIRS, // equal, or apart by a rounding error or a little more
    CENTROIDS_WITH_FAR_ONES,
    CENTROIDS_KIND_COUNT,
} centroid_kind;

typedef struct problem {
    point_kind points;
    centroid_kind centroids;
    size_t count;
    uint32_t columns, k;
    gm_type type;
    size_t gap;           // as in make_typed_rows
    double offset, scale; // the input map; a scale of 0 stands for 1

    gm_graph graph;
    gm_rows rows;
} problem;

// Fills in the graph and the rows.
void make_problem(problem *task);
// Draws the type, the gap and the input map, then does the above.
void make_varied_problem(problem *task);
void free_problem(problem *task);

// Every row that is not flagged must have gm_graph_evaluate's label. Returns how many are flagged.
size_t assert_exact_labels(const problem *task, const gm_outputs *outputs);

// Runs a kernel block by block, and checks its counts of flags. Free the outputs.
typedef struct gm_kernel gm_kernel;
gm_outputs label_rows(const gm_kernel *kernel, const gm_graph *graph, const gm_rows *rows);

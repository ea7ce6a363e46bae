// SPDX-License-Identifier: Apache-2.0
// What the K-means quantiser and the float kernel both need to know about a graph's centroids.
#pragma once

#include "model/graph.h"

static inline const double *gm_centroid(const gm_graph *graph, size_t index) {
    return graph->layers->terms[0].weights + index * graph->inputs;
}

// Sets repeats[k] where centroid k equals an earlier one, and so can never be a label.
gm_status gm_centroids_find_repeats(const gm_graph *graph, bool *repeats);

static inline gm_rows gm_centroid_rows(const gm_graph *graph) {
    return (gm_rows){gm_centroid(graph, 0), GM_FLOAT64, gm_graph_outputs(graph), graph->inputs,
                     graph->inputs * sizeof(double)};
}

#define GM_MIDDLE_OF 15

// A point among the rows that a few far ones do not move: each column's median over up to
// GM_MIDDLE_OF of them, which the next function names.
void gm_rows_middle(const gm_rows *rows, double *middle);

static inline size_t gm_middle_row(const gm_rows *rows, size_t index) {
    return rows->count > GM_MIDDLE_OF ? (size_t)((uint64_t)index * rows->count / GM_MIDDLE_OF)
                                      : index;
}

// Sorts at most a few dozen values, and returns the middle one.
double gm_median_of_few(double *values, size_t count);

// SPDX-License-Identifier: Apache-2.0
// What the K-means quantiser and the float kernel both need to know about a graph's centroids.
#pragma once

#include "model/graph.h"

static inline const double *gm_centroid(const gm_graph *graph, size_t index) {
    return graph->layers->terms[0].weights + index * graph->inputs;
}

// Sets repeats[k] where centroid k equals an earlier one, and so can never be a label.
gm_status gm_centroids_find_repeats(const gm_graph *graph, bool *repeats);

// A point among the centroids that a few far ones do not move: each column's median over some.
void gm_centroids_middle(const gm_graph *graph, double *middle);

// Sorts at most a few dozen values, and returns the middle one.
double gm_median_of_few(double *values, size_t count);

// SPDX-License-Identifier: Apache-2.0
// The programs of a K-means fit: one input format, and new weights for each iteration's centroids.
#pragma once

#include "quantise/program.h"

typedef struct gm_kmeans_plan gm_kmeans_plan;

// Only the graph's input map counts. The rows are finite, and must outlive the plan.
gm_status gm_kmeans_plan_create(const gm_graph *graph, const gm_rows *rows, gm_kmeans_plan **plan);
void gm_kmeans_plan_free(gm_kmeans_plan *plan);

// `flagged` is the share of the rows that the last program flagged. The format changes only where
// that was too many and another format does clearly better.
gm_status gm_kmeans_plan_program(gm_kmeans_plan *plan, const gm_graph *graph, double flagged,
                                 gm_program **program);

// The last program's format, at an address of its own that lasts as long as the plan.
const gm_input_format *gm_kmeans_plan_format(const gm_kmeans_plan *plan);
// The most by which that format changes a raw value of this column.
double gm_kmeans_plan_rounding(const gm_kmeans_plan *plan, size_t column);
// After the graph's input map.
size_t gm_kmeans_plan_widest_column(const gm_kmeans_plan *plan, const gm_graph *graph);

// SPDX-License-Identifier: Apache-2.0
// The loops with which the K-means kernels settle a row, for one instruction set.
#pragma once

#include "cpu/isa.h"
#include "model/graph.h"

typedef struct gm_exact_loops {
    // Tensor 0 of one row, as gm_graph_evaluate has it. A NULL map changes nothing.
    const double *(*map_row)(const gm_rows *row, const gm_feature_map *map, double *room);
    // Added up in any order.
    double (*squared_distance)(const double *a, const double *b, size_t count);
    bool (*are_whole_numbers)(const gm_rows *rows);

    int64_t (*dot)(const int16_t *weights, const int16_t *codes, size_t count);
    int64_t (*total_magnitude)(const int16_t *codes, size_t count);
} gm_exact_loops;

GM_ISA_DECLARE(const gm_exact_loops, gm_exact)

static inline const gm_exact_loops *gm_exact_loops_for(gm_isa isa) {
    static const gm_exact_loops *const builds[] = {GM_ISA_ADDRESSES(gm_exact)};
    return builds[isa];
}

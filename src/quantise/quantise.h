// SPDX-License-Identifier: Apache-2.0
// From a float graph and sample rows to an integer program.
#pragma once

#include "quantise/program.h"

#define GM_DEFAULT_TOLERANCE 0.005
#define GM_ORDINARY_REDO_SHARE 0.02

typedef struct gm_quantise_options {
    unsigned bits;    // 0, 8 or 16, as in gm_compile_options
    double tolerance; // above 0
    // The program is for these rows alone and is made inside a timed call: their own ranges need no
    // headroom, a sample does for the rest, and no layer's deviation is wanted.
    bool for_one_call;
    bool expects_others; // with that, a K-means program has headroom all the same
} gm_quantise_options;

// There is at least one row, of the graph's width. A NaN that is met is an error that names it.
gm_status gm_quantise_network(const gm_graph *graph, const gm_rows *rows,
                              const gm_quantise_options *options, gm_program **program);
gm_status gm_quantise_kmeans(const gm_graph *graph, const gm_rows *rows,
                             const gm_quantise_options *options, gm_program **program);

static inline gm_status gm_quantise(const gm_graph *graph, const gm_rows *rows,
                                    const gm_quantise_options *options, gm_program **program) {
    return (graph->is_kmeans ? gm_quantise_kmeans : gm_quantise_network)(graph, rows, options,
                                                                         program);
}

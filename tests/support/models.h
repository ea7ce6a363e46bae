// SPDX-License-Identifier: Apache-2.0
// Seeded random graphs, programs and rows, and the comparison with the plain C program.
#pragma once

#include "cpu/isa.h"
#include "quantise/program.h"

// The next that this processor has, or GM_ISA_COUNT.
static inline gm_isa next_isa(gm_isa isa) {
    while (++isa < GM_ISA_COUNT && !gm_isa_is_supported(isa))
        continue;
    return isa;
}

// A chain of dense layers: widths[0] inputs, then `layers` more widths. The last has no function.
void make_dense_graph(const uint32_t *widths, uint32_t layers, gm_function hidden, gm_graph *graph);
// Any network of up to this width: every function, Adds, heads and feature maps.
void make_random_graph(uint32_t max_width, gm_graph *graph);
// Centroids are normal numbers.
void make_kmeans_graph(uint32_t centroids, uint32_t columns, gm_graph *graph);

// A valid program of the graph's shape, with random and extreme numbers that owe nothing to the
// graph's weights. For a network `input_bits` is 8 or 16 and `bits` is 16, or both are 8. K-means
// has 16-bit weights and any input width.
gm_program *make_random_program(const gm_graph *graph, uint32_t input_bits, uint32_t bits);

// Float64 rows that cover the program's input range, a few of them outside it. Free their data.
gm_rows make_rows_for(const gm_program *program, size_t count);

// Room for the outputs of `count` rows, flags included.
gm_outputs make_outputs(const gm_graph *graph, size_t count, bool labels, bool values);
void free_outputs(gm_outputs *outputs);

// Labels and flags must equal gm_reference_run's, and values to float32 rounding.
void assert_matches_reference(const gm_program *program, const gm_graph *graph, const gm_rows *rows,
                              const gm_outputs *outputs);

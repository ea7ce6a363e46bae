// SPDX-License-Identifier: Apache-2.0
// Kernels: a graph or a program, laid out for one instruction set. The caller shares out the rows.
#pragma once

#include "cpu/isa.h"
#include "quantise/program.h"

typedef struct gm_kernel gm_kernel;

// The first member of each kernel's own struct. It points into the graph and the program.
struct gm_kernel {
    size_t block_rows;    // the most rows that one call takes, and the number that suits it best
    size_t shared_rows;   // a call of no more rows than this spreads itself over the pool
    size_t scratch_bytes; // for each thread: aligned to a cache line, and zero before its first use

    // Writes the labels or values that are asked for and every row's flag (0 or 1), and returns how
    // many rows it flagged. It reads and writes nothing past the rows and outputs it is given.
    size_t (*run)(const gm_kernel *kernel, const gm_rows *rows, const gm_outputs *outputs,
                  void *scratch);
    void (*free)(gm_kernel *kernel);
};

static inline void gm_kernel_free(gm_kernel *kernel) {
    if (kernel)
        kernel->free(kernel);
}

// A network in float32. It flags the rows that float32 cannot vouch for, such as those with an
// input or a result that is not finite.
gm_status gm_float_network_create(const gm_graph *graph, gm_isa isa, gm_kernel **kernel);

// The same, but slower in batches: a row's every bit is what it would be alone.
gm_status gm_float_network_create_apart(const gm_graph *graph, gm_isa isa, gm_kernel **kernel);

// Runs like the above, and stores each layer's sums, before its function: sums[layer][row][output].
size_t gm_float_network_trace(const gm_kernel *kernel, const gm_rows *rows,
                              const gm_outputs *outputs, float *const *sums, void *scratch);

// K-means labels in float32. It flags each row whose label it cannot prove to be the exact one.
gm_status gm_float_kmeans_create(const gm_graph *graph, gm_isa isa, gm_kernel **kernel);

// Integer programs, with the labels and flags of gm_reference_run, and its values to float32
// rounding.
gm_status gm_int_network_create(const gm_program *program, const gm_graph *graph, gm_isa isa,
                                gm_kernel **kernel);
gm_status gm_int_kmeans_create(const gm_program *program, gm_isa isa, gm_kernel **kernel);

// The same answers with next to no set-up, at many times the cost a row. It pays up to this many.
#define GM_BRIEF_ROWS 16
gm_status gm_brief_int_kmeans_create(const gm_program *program, gm_isa isa, gm_kernel **kernel);

static inline gm_status gm_float_kernel_create(const gm_graph *graph, gm_isa isa,
                                               gm_kernel **kernel) {
    return (graph->is_kmeans ? gm_float_kmeans_create : gm_float_network_create)(graph, isa,
                                                                                 kernel);
}

static inline gm_status gm_int_kernel_create(const gm_program *program, const gm_graph *graph,
                                             gm_isa isa, gm_kernel **kernel) {
    return graph->is_kmeans ? gm_int_kmeans_create(program, isa, kernel)
                            : gm_int_network_create(program, graph, isa, kernel);
}

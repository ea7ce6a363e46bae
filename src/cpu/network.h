// SPDX-License-Identifier: Apache-2.0
// What the float and the integer network kernels share, whatever the instruction set.
#pragma once

#include "base/memory.h"
#include "cpu/kernel.h"

// Rows pass through all the layers in batches of at most this many.
#define GM_MOST_BATCH_ROWS 192
// Weights of up to this size stay in the second-level cache.
#define GM_NEAR_WEIGHT_BYTES (224 * 1024)
// More outputs than this are finished a few rows at a time, and fewer with a row in each lane.
#define GM_MOST_COLUMNS 79
#define GM_ENDING_ROWS 4

typedef gm_status gm_float_network_creator(const gm_graph *graph, bool keeps_rows_apart,
                                           gm_kernel **kernel);
typedef gm_status gm_int_network_creator(const gm_program *program, const gm_graph *graph,
                                         gm_isa isa, gm_kernel **kernel);
GM_ISA_DECLARE(gm_float_network_creator, gm_float_network_create)
GM_ISA_DECLARE(gm_int_network_creator, gm_int_network_create)

// How each float network starts, so that gm_float_network_trace finds its build.
typedef struct gm_traced_kernel {
    gm_kernel kernel;
    size_t (*trace)(const gm_kernel *kernel, const gm_rows *rows, const gm_outputs *outputs,
                    float *const *sums, void *scratch);
} gm_traced_kernel;

// Where a tensor's values are, in a batch of one row; a larger batch multiplies the offset.
typedef struct gm_tensor_place {
    size_t offset, stride; // in values
} gm_tensor_place;

// A multiple of `unit` that keeps rows from sharing a few of the cache's sets.
static inline size_t gm_padded_stride(size_t width, size_t unit) {
    size_t stride = gm_round_up(width, unit);
    return stride % 256 ? stride : stride + GM_MAX(unit, 16);
}

// Like gm_alloc, but not zeroed, and on huge pages where it is large enough.
void *gm_alloc_weights(size_t count, size_t size);

// Places tensors `first` to `last` so that those alive together do not overlap, with strides that
// are multiples of `unit`. `total` gets the values that a row needs. Release `places` with free.
gm_status gm_place_tensors(const gm_graph *graph, uint32_t first, uint32_t last, size_t unit,
                           gm_tensor_place **places, size_t *total);

// The rows of a batch, for weights of this size and this much scratch a row.
size_t gm_batch_rows(uint64_t weight_bytes, size_t row_bytes);
// The rows of a call: enough batches to hide its cost.
size_t gm_block_rows(const gm_graph *graph, size_t batch_rows);

// The scratch in which a batch's last sums become values.
static inline size_t gm_ending_bytes(size_t rows, size_t outputs) {
    if (outputs <= GM_MOST_COLUMNS)
        return outputs * gm_round_up(rows * sizeof(float), GM_CACHE_LINE);
    size_t row_bytes = gm_round_up(outputs * sizeof(float), GM_CACHE_LINE);
    return (GM_MIN(rows, GM_ENDING_ROWS) + 2) * row_bytes; // the two hold a row of doubles
}

// Takes `bytes` from the end of the scratch, and returns their offset.
static inline size_t gm_reserve_scratch(size_t *scratch_bytes, size_t bytes) {
    size_t offset = *scratch_bytes;
    *scratch_bytes += gm_round_up(bytes, GM_CACHE_LINE);
    return offset;
}

// Runs one batch, whose outputs always have flags. `first` counts from the call's first row.
typedef void gm_batch_runner(const void *context, const gm_rows *rows, const gm_outputs *outputs,
                             size_t first);
// Returns the number of flagged rows.
size_t gm_run_batches(const gm_graph *graph, size_t batch_rows, const gm_rows *rows,
                      const gm_outputs *outputs, gm_batch_runner *runner, const void *context);

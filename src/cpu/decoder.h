// SPDX-License-Identifier: Apache-2.0
// The inside of a decoder, which simd/decode.c reads.
#pragma once

#include "cpu/decode.h"

// Takes scores in rows `stride` apart or, with a stride of 0, in the gm_columns of whole strips,
// which it overwrites. The outputs have flags, and the scratch has gm_ending_bytes.
typedef void gm_batch_decoder(const gm_decoder *decoder, const int32_t *scores, size_t stride,
                              size_t rows, const gm_outputs *outputs, void *scratch);
GM_ISA_DECLARE(gm_batch_decoder, gm_decode_batch)

struct gm_decoder {
    const gm_program *program;
    const gm_graph *graph;
    gm_batch_decoder *decode_batch;
    bool ranks_by_sums, maps_outputs;
    bool always_checks_gap; // even where no labels are wanted
    bool is_uniform;        // all outputs share an offset and a step, so scores rank as sums do
    bool fits_floats;       // whatever the scores
};

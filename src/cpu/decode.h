// SPDX-License-Identifier: Apache-2.0
// A network's scores to its values and labels. emu and the engine share it, so that their float
// results are the same to the bit, however the rows are split into calls.
#pragma once

#include "cpu/isa.h"
#include "quantise/program.h"

typedef struct gm_decoder gm_decoder;

gm_status gm_decoder_create(const gm_program *program, const gm_graph *graph, gm_isa isa,
                            gm_decoder **decoder);
void gm_decoder_free(gm_decoder *decoder);
size_t gm_decoder_scratch_bytes(const gm_decoder *decoder);

// Takes scores[row][output], for any number of rows. It sets the flags of near ties, and leaves the
// others as they are.
void gm_decode(const gm_decoder *decoder, const int32_t *scores, size_t rows,
               const gm_outputs *outputs, void *scratch);

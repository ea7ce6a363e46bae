// SPDX-License-Identifier: Apache-2.0
// Raw rows to the codes of tensor 0, for emu and for the engine: gm_reference_encode in SIMD.
#pragma once

#include "cpu/isa.h"
#include "quantise/program.h"

typedef struct gm_encoder gm_encoder;

gm_status gm_encoder_create(const gm_input_format *input, gm_isa isa, gm_encoder **encoder);
void gm_encoder_free(gm_encoder *encoder);

// Writes gm_input_width codes a row, `stride` codes apart, and every row's flag (0 or 1).
void gm_encode(const gm_encoder *encoder, const gm_rows *rows, int16_t *codes, size_t stride,
               uint8_t *flags);

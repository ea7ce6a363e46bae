// SPDX-License-Identifier: Apache-2.0
// Raw rows to tensor 0 of an integer network. The codes and flags are gm_encode's, with short cuts
// for float32 rows, since the products are often too quick to hide that encoder.
#pragma once

#include "cpu/encode.h"
#include "cpu/simd/int_layer.h"

#define gm_int_input_create GM_ISA_SYMBOL(gm_int_input_create)
#define gm_int_input_release GM_ISA_SYMBOL(gm_int_input_release)
#define gm_encode_rows GM_ISA_SYMBOL(gm_encode_rows)
#define gm_encode_columns GM_ISA_SYMBOL(gm_encode_columns)

typedef struct gm_int_input {
    gm_encoder *encoder;
    uint32_t bits;
    float *offset, *gain; // NULL where the format allows no short cut
} gm_int_input;

gm_status gm_int_input_create(const gm_input_format *format, gm_isa isa, gm_int_input *input);
// Also takes one that is half built.
void gm_int_input_release(gm_int_input *input);

void gm_encode_rows(const gm_int_input *input, const gm_rows *rows, gm_codes codes, uint8_t *flags);

// COLUMN_ROWS rows to columns of pairs of codes. `scratch` holds their codes and a cache line more.
// It fetches part of the next batch, and returns the rest for products of `product_steps`.
gm_fetch_cursor gm_encode_columns(const gm_int_input *input, const gm_rows *rows,
                                  size_t product_steps, int16_t *scratch, vint *pairs,
                                  uint8_t *flags);

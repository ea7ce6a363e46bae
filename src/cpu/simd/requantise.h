// SPDX-License-Identifier: Apache-2.0
// A layer's integer sums to its codes or scores, as program.h defines them.
#pragma once

#include "cpu/isa.h"
#include "cpu/simd/int_vector.h"
#include "quantise/program.h"

#define gm_requantise GM_ISA_SYMBOL(gm_requantise)
#define gm_requantise_columns GM_ISA_SYMBOL(gm_requantise_columns)
#define gm_shift_scores GM_ISA_SYMBOL(gm_shift_scores)
#define gm_shift_score_columns GM_ISA_SYMBOL(gm_shift_score_columns)

// The sums of a batch. In an 8-bit program they are `low`, and `high` is NULL. Otherwise each is
// high * 2^16 + low, where low is 0 to 65535.
typedef struct gm_sums {
    int32_t *low, *high;
    size_t rows;
    size_t stride, step; // to the next row and to the next output; by columns, the stride is 1
} gm_sums;

// `shifts` are the layer's, padded. It sets the flags of the rows that saturate.
void gm_requantise(const gm_int_layer *layer, const int32_t *shifts, const gm_sums *sums,
                   int16_t *codes, size_t code_stride, uint8_t *flags);
// The same by columns: each two columns of sums give one of pairs of codes.
void gm_requantise_columns(const gm_int_layer *layer, const gm_sums *sums, vint *codes,
                           uint8_t *flags);

// Both leave the scores in `low`; columns then follow each other.
void gm_shift_scores(size_t width, const int32_t *shifts, const gm_sums *sums);
void gm_shift_score_columns(const gm_int_layer *layer, const gm_sums *sums);

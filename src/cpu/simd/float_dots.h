// SPDX-License-Identifier: Apache-2.0
// A float layer with many inputs and too few outputs to fill a vector: each lane is an input.
#pragma once

#include "cpu/simd/product.h"

#define gm_dot_matrix_create GM_ISA_SYMBOL(gm_dot_matrix_create)
#define gm_multiply_dots GM_ISA_SYMBOL(gm_multiply_dots)

typedef struct gm_dot_matrix {
    size_t outputs, vectors; // of inputs
    vfloat *weights;         // [output][vector]; release with free
} gm_dot_matrix;

// Adding up the lanes costs each row about as much as 12 multiplications an output.
INLINE bool gm_dots_pay(size_t outputs, size_t inputs) {
    return outputs < LANES && outputs * (gm_divide_up(inputs, LANES) + 12) < inputs;
}

gm_status gm_dot_matrix_create(const double *weights, size_t outputs, size_t inputs,
                               gm_dot_matrix *matrix);

// Like gm_multiply, for `words` inputs from a first one that is a multiple of LANES.
void gm_multiply_dots(const gm_dot_matrix *matrix, const gm_product *product, size_t words);

// SPDX-License-Identifier: Apache-2.0
// Between product.c, which chooses the loops, and product_loops.h.
#pragma once

#include "cpu/simd/product.h"

#define gm_float_loops GM_ISA_SYMBOL(gm_float_loops)
#define gm_pair_loops GM_ISA_SYMBOL(gm_pair_loops)
#define gm_quad_loops GM_ISA_SYMBOL(gm_quad_loops)

// One chunk of one panel.
typedef struct gm_piece {
    const vint *weights, *next;
    size_t words, vectors;
    size_t first_output;
    bool is_far;       // the matrix is too large for the second-level cache
    size_t next_bytes; // of the next piece, to fetch for each row
    gm_lookahead ahead;
} gm_piece;

// Each array is indexed by its loop's vectors, or outputs, less one.
typedef struct gm_product_loops {
    void (*tiles[4])(const gm_product *product, const gm_piece *piece, size_t first_row,
                     size_t rows, size_t vector);
    void (*lists[PANEL_VECTORS])(const gm_product *product, const gm_piece *piece,
                                 size_t first_row);
    void (*columns[OUTPUT_GROUP])(const gm_column_product *product, size_t output);
} gm_product_loops;

extern const gm_product_loops gm_float_loops, gm_pair_loops, gm_quad_loops;

INLINE void gm_fetch_for_row(const gm_piece *piece, size_t row) {
    gm_fetch((const char *)piece->next + row * piece->next_bytes, piece->next_bytes);
    if (piece->ahead.bytes)
        gm_fetch(piece->ahead.at + row * piece->ahead.stride,
                 piece->ahead.bytes + GM_CACHE_LINE - 1);
}

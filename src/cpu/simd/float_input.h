// SPDX-License-Identifier: Apache-2.0
// Raw rows of any type to tensor 0 of a float network.
#pragma once

#include "cpu/simd/product.h"
#include "model/graph.h"

#define gm_float_input_create GM_ISA_SYMBOL(gm_float_input_create)
#define gm_float_input_read GM_ISA_SYMBOL(gm_float_input_read)

typedef struct gm_float_input {
    const gm_feature_map *map;
    bool is_identity;
    bool fits_floats;
    // The offsets, as the sum of two floats, and the scales. Release offset_high with free.
    float *offset_high, *offset_low, *scale;
} gm_float_input;

gm_status gm_float_input_create(const gm_graph *graph, gm_float_input *input);

INLINE bool gm_float_input_is_in_place(const gm_float_input *input, const gm_rows *rows) {
    return input->is_identity && rows->type == GM_FLOAT32;
}

// The `count` features from `first` on of every row: in the rows themselves where they need no
// change, and otherwise in `buffer`, which has room for twice as many, in whole vectors.
gm_words gm_float_input_read(const gm_float_input *input, const gm_rows *rows, size_t first,
                             size_t count, float *buffer);

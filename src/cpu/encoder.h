// SPDX-License-Identifier: Apache-2.0
// The inside of an encoder, between encode.c and simd/encode.c.
#pragma once

#include "cpu/encode.h"

// Narrow rows are encoded a run of rows at a time, as if they were one long row. Wide rows are
// encoded in pieces.
enum {
    GM_ENCODE_RUN_VALUES = 1024, // the most in a run or a piece
    GM_ENCODE_RUN_UNIT = 16,     // rows, so that every run fills whole vectors
};

typedef void gm_encode_function(const gm_encoder *encoder, const gm_rows *rows, int16_t *codes,
                                size_t stride, uint8_t *flags);

struct gm_encoder {
    gm_encode_function *encode;
    gm_input_format input; // without its arrays
    size_t run_rows;       // 1 where rows are wide
    // Floats or doubles, as input.in_float32 says, for run_rows rows and a vector more.
    void *offset, *gain;
};

// SPDX-License-Identifier: Apache-2.0
// The integer program in plain C, a row at a time. The SIMD kernels and the RTL must agree with it.
#pragma once

#include "quantise/program.h"

typedef enum gm_flag_cause {
    GM_NOT_FLAGGED,
    GM_FLAGGED_BY_INPUT, // `where` is the column
    GM_FLAGGED_BY_LAYER, // `where` is the layer
    GM_FLAGGED_BY_TIE,
} gm_flag_cause;

// The first reason that a row has to be flagged.
typedef struct gm_row_flag {
    gm_flag_cause cause;
    uint32_t where;
} gm_row_flag;

// One row's working values, which stay readable after gm_reference_run.
typedef struct gm_reference {
    const gm_program *program;
    const gm_graph *graph;
    int16_t **codes; // of each tensor but the last
    int64_t *sums;   // of the last layer
    double *raw;
    double *values;
} gm_reference;

gm_status gm_reference_create(const gm_program *program, const gm_graph *graph,
                              gm_reference **reference);
void gm_reference_free(gm_reference *reference);

// Writes that row's label and values; the flag is returned, not stored.
gm_row_flag gm_reference_run(gm_reference *reference, const gm_rows *rows, size_t row,
                             const gm_outputs *outputs);

// Its first step: one raw row as gm_input_width codes.
gm_row_flag gm_reference_encode(const gm_input_format *input, const double *raw, int16_t *codes);

// Whether the host flags near ties among these outputs' scores.
bool gm_checks_tie_gap(const gm_graph *graph, const gm_outputs *outputs);

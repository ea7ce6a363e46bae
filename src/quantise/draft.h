// SPDX-License-Identifier: Apache-2.0
// One integer program for a network, as it is built from the input to the last layer.
#pragma once

#include "quantise/program.h"
#include "quantise/ranges.h"

// The choices that trade precision against room for unseen rows.
typedef struct gm_plan {
    gm_headroom input, hidden;
    double table_slack; // as in gm_table_request
    bool own_steps;     // each output has its finest step, even if the device then cannot rank them
} gm_plan;

// What the codes of each feature mean to the float graph, and how they spread.
typedef struct gm_coding {
    double *step;
    double *mean;      // of the value
    double *mean_code; // the code of that value, before rounding
    double *code_variance;
} gm_coding;

typedef struct gm_draft {
    const gm_calibration *calibration;
    const double *level_reaches;
    const gm_plan *plan;
    unsigned asked_bits; // 0, 8 or 16
    bool for_one_call;

    gm_program *program;
    gm_coding coding;
    double ranking_step; // of the last layer's sums, where they can be ranked; otherwise 0
} gm_draft;

static inline gm_coding gm_tensor_coding(const gm_draft *draft, uint32_t tensor) {
    size_t start = draft->calibration->starts[tensor];
    const gm_coding *all = &draft->coding;
    return (gm_coding){all->step + start, all->mean + start, all->mean_code + start,
                       all->code_variance + start};
}

// Each fills in its part of the program and the coding of its tensor, from those before it.
gm_status gm_draft_input(gm_draft *draft);
gm_status gm_draft_layer(gm_draft *draft, uint32_t index);

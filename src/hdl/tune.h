// SPDX-License-Identifier: Apache-2.0
// The search for the smallest design that keeps the tolerance.
#pragma once

#include "hdl/design.h"

// A design beside the float model, on the study's rows.
typedef struct gm_verdict {
    double error, held_back_error; // as shares of the outputs' units
    size_t saturated_rows, wrong_labels;
    double strain; // at most 1 where the design is good enough
    uint64_t luts;
} gm_verdict;

// Free the design after a failure too.
gm_status gm_tune(gm_study *study, const gm_fabric *fabric, const gm_circuit_options *options,
                  gm_design **design, gm_verdict *verdict);
void gm_design_free(gm_design *design);

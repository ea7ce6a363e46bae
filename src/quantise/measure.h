// SPDX-License-Identifier: Apache-2.0
// An integer program beside the float model, on the calibration sample.
#pragma once

#include "quantise/calibrate.h"
#include "quantise/program.h"

typedef struct gm_row_error {
    double deviation; // the worst output's, as a share of its unit
    double gap;       // the program's, from gm_graph_finish
    double gap_error; // from the float model's gap
    double exposure;  // the deviation that its sums' errors would make where the ending is steepest
    bool saturated;
    bool label_differs;
} gm_row_error;

// Fills one a sample row. The program has no margins or tie gap yet.
gm_status gm_measure_rows(const gm_calibration *calibration, const gm_program *program,
                          gm_row_error *errors);

// Fills each hidden layer's deviation, from as many of the sample's rows as plain C runs quickly.
gm_status gm_measure_layers(const gm_calibration *calibration, gm_program *program);

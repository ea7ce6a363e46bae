// SPDX-License-Identifier: Apache-2.0
// What stands behind the public gm_perceptron.
#pragma once

#include "base/file.h"

struct gm_perceptron {
    size_t inputs, outputs, classes;
    char **class_names; // NULL names them 0, 1, 2...
    double *weights;    // as in gm_perceptron_state
    double *offset, *scale;
    bool is_standardised;
};

gm_status gm_perceptron_to_onnx(const gm_perceptron *perceptron, gm_bytes *bytes);

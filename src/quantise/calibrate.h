// SPDX-License-Identifier: Apache-2.0
// What a float network does on sample rows: how each feature spreads, and the answers.
#pragma once

#include "model/graph.h"
#include "quantise/scan.h"

// For the input these are raw values, and for a layer its sums, before the function.
typedef struct gm_spread {
    double low, high, mean, deviation;
} gm_spread;

typedef struct gm_calibration {
    const gm_graph *graph;
    const gm_column_scan *columns; // of all the rows
    gm_rows sample;
    bool is_whole;      // the sample is all the rows, and not a copy
    size_t spread_rows; // that the spreads were taken from

    size_t *starts;     // each tensor's first feature, then the number of features
    gm_spread *spreads; // one a feature

    // The float model's last sums on the sample, and what gm_graph_finish makes of them.
    double *sums, *values, *gaps;
    int32_t *labels;
    double *units; // one an output: what its tolerance is a share of
} gm_calibration;

// Takes at most `sample_rows` rows, fewer where they would need much memory. The inputs' ranges are
// those of `columns`. Release the result after a failure too.
gm_status gm_calibrate(const gm_graph *graph, const gm_rows *rows, const gm_column_scan *columns,
                       size_t sample_rows, gm_calibration *calibration);

// Takes all spreads again, the inputs' too, without the sample rows that `left_out` marks.
gm_status gm_calibration_narrow(gm_calibration *calibration, const uint8_t *left_out);

void gm_calibration_release(gm_calibration *calibration);

// What a deviation is a share of: the range, or a fiftieth of the magnitude where that is more.
double gm_deviation_unit(double low, double high);

static inline gm_spread *gm_tensor_spreads(const gm_calibration *calibration, uint32_t tensor) {
    return calibration->spreads + calibration->starts[tensor];
}

static inline size_t gm_feature_count(const gm_calibration *calibration) {
    return calibration->starts[calibration->graph->layer_count + 1];
}

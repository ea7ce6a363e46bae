// SPDX-License-Identifier: Apache-2.0
// What the float model does on the calibration rows: how far each feature reaches, and how much an
// error in it matters. Errors are counted in tolerances.
#pragma once

#include "hdl/stash.h"
#include "model/graph.h"
#include "quantise/ranges.h"
#include "quantise/scan.h"

typedef enum gm_ending {
    GM_END_IN_VALUES, // a softmax is left to the host
    GM_END_IN_LABEL,
    GM_END_IN_SOFTMAX,
} gm_ending;

// One column of a tensor. For an input, its sums are the raw values.
typedef struct gm_feature {
    double *sums, *values; // [rows]
    double *importance;    // [fit_rows] the outputs' squared error for an error of 1 in the sum
    double seen_low, seen_high, deviation;
    double low, high;                        // that its sums may reach on unseen rows
    double sum_importance, value_importance; // over all rows
    uint32_t fan_out;
    // Its function was flat on every row, and cannot be otherwise, or raises the flag if it is.
    bool is_dead, is_watched;
} gm_feature;

typedef struct gm_study {
    // The model with the same answers, in the form that is built. K-means is a softmax classifier.
    gm_graph graph;
    gm_ending ending;
    bool stops_at_sums; // the last function does not change the label, and is not built
    bool is_classifier; // labels must agree
    bool is_exact, is_kmeans;
    double tolerance;

    gm_column_scan *columns; // of all the rows
    // All columns are integers of a byte, as pixels are, so any may take any code of this range.
    bool takes_bytes;
    double byte_low, byte_high;
    size_t rows, fit_rows; // of the sample; the rest are held back
    size_t *starts;        // each tensor's first feature, then the number of features
    gm_feature *features;

    double *answers, *slopes, *shares; // [row][output]; for the last two see gm_study_expose
    double *units;                     // one an output: what the tolerance is a share of
    int32_t *labels;
    double *gaps;
    gm_stash stash;
} gm_study;

// Takes `ending`, `tolerance` and `is_exact` as they are. Release the stash after a failure too.
gm_status gm_study_model(const gm_graph *graph, const gm_rows *rows, gm_study *study);

// The two halves of that, after the float model has run: ranges, and then importance.
void gm_study_reach(gm_study *study);
gm_status gm_study_importance(gm_study *study);

// What a feature's values may reach on rows that raise no flag.
gm_range gm_study_values(const gm_study *study, size_t index);

// Turns errors of a row's last sums into the errors of its outputs, as they would be if the row
// were nearer to where the model's ending is steep. A saturated softmax would hide them.
void gm_study_expose(const gm_study *study, size_t row, double *errors);

// The tail of some numbers, taken as exponential with this scale, or as a power law.
typedef struct gm_tail {
    double highest, start, scale, power;
    double share; // of the numbers that lie in it
} gm_tail;

gm_tail gm_tail_of(const double *values, size_t count, double sign);

static inline gm_feature *gm_study_tensor(const gm_study *study, uint32_t tensor) {
    return study->features + study->starts[tensor];
}

// A neuron's inputs are those of its layer's dense term, then one for each diagonal term.
typedef struct gm_synapse {
    size_t feature;
    double weight;
} gm_synapse;

uint32_t gm_dense_inputs(const gm_graph *graph, const gm_layer *layer);
uint32_t gm_fan_in(const gm_graph *graph, const gm_layer *layer);
gm_synapse gm_synapse_at(const gm_study *study, const gm_layer *layer, uint32_t neuron,
                         uint32_t input);

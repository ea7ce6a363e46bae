// SPDX-License-Identifier: Apache-2.0
// A layer's weights and biases in integers, with the sources' steps and offsets folded in.
#pragma once

#include "quantise/draft.h"

typedef struct gm_neuron {
    // From gm_survey_weights. An effect is a weight times its source's step.
    double largest_effect, total_effect;
    double mean_sum;
    double magnitude; // of what the mean sum adds up, to which its float32 error is proportional

    // For gm_round_weights.
    double weight_step; // what 1 in the integer sum stands for
    double origin;      // the float sum that an integer sum of 0 stands for
    double half;        // added to the bias, so that the shift rounds to nearest
} gm_neuron;

void gm_survey_weights(const gm_draft *draft, uint32_t index, gm_neuron *neurons);

// The least weight step at which the weights fit their width and no sum can overflow, where the
// origin lies this far from the mean sum.
double gm_least_weight_step(const gm_draft *draft, const gm_neuron *neuron, double distance);

// Fills the integer layer's weights and biases. Each bias makes up for its rounded weights at the
// sources' means.
void gm_round_weights(const gm_draft *draft, uint32_t index, gm_neuron *neurons);

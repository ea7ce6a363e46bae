// SPDX-License-Identifier: Apache-2.0
// Rounding a neuron's weights to few signed digits, so that their errors cancel on real rows.
#pragma once

#include "hdl/study.h"

#define GM_MULTIPLIER_BITS 17 // unsigned: what one DSP of any family takes on both sides

// How a neuron's squared error depends on the errors of its weights. That is a quadratic form, kept
// as sum_i pivots[i] * (e[i] + sum_{k<i} links[i][k] * e[k])^2 for each block of inputs.
typedef struct gm_neuron_form {
    uint32_t *order; // of its inputs
    double *pivots, *links;
} gm_neuron_form;

// Gives one form for each feature of the study, in the study's stash.
gm_status gm_find_neuron_forms(gm_study *study, gm_neuron_form **forms);

// What a neuron is fed.
typedef struct gm_feed {
    double weight; // the float model's
    double unit;   // the weight that an integer of 1 stands for
    unsigned bits; // 0 for a constant
    bool has_multiplier;
} gm_feed;

typedef struct gm_rounding {
    const gm_neuron_form *form;
    const gm_feed *feeds;
    uint32_t fan_in;
    unsigned cut;    // a product's bits below this place are dropped
    double noise;    // the squared error that is worth one LUT
    double bit_luts; // for each bit of each digit's product
} gm_rounding;

void gm_round_neuron(const gm_rounding *task, int64_t *weights);

// The bits that a digit in this place adds to a sum.
static inline int gm_digit_bits(unsigned input_bits, unsigned place, unsigned cut) {
    return (int)input_bits - (place < cut ? (int)(cut - place) : 0);
}

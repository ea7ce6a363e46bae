// SPDX-License-Identifier: Apache-2.0
// The perceptron's training on this processor. Every instruction set gives the same bits.
#pragma once

#include "cpu/isa.h"
#include "learn/lesson.h"

#define GM_NEURON_ALIGN 8 // inputs are padded with zeros to a multiple of this

// Some of a lesson's outputs, with all that one thread needs to train them.
typedef struct gm_neurons {
    const gm_lesson *lesson;
    const gm_perceptron_program *program; // NULL in float64
    uint32_t first_output, outputs;
    size_t width;  // of a padded row
    void *weights; // [output][width], doubles or the program's integers, with every step so far
    void *settled; // the same as they were when the batch began; of integers, the top halves
    void *inputs;  // room for GM_NEURON_ROWS rows of doubles
    bool batch_is_open;
    double loss;
    uint64_t coded_loss, excess;
} gm_neurons;

#define GM_NEURON_ROWS 8

typedef struct gm_neuron_kernels {
    // Writes a row's codes, the constant's too.
    void (*encode)(const gm_lesson *lesson, size_t row, int32_t *codes);
    void (*train)(gm_neurons *neurons, const gm_turn *turn);
    // Adds each column's distances from `centre`, and their squares, to what the arrays hold, and
    // widens `low` and `high` to hold the distances.
    void (*survey)(const gm_rows *rows, const double *centre, double *sums, double *squares,
                   double *low, double *high);
} gm_neuron_kernels;

GM_ISA_DECLARE(const gm_neuron_kernels, gm_neuron_kernels)

static inline const gm_neuron_kernels *gm_neuron_kernels_for(gm_isa isa) {
    static const gm_neuron_kernels *const builds[] = {GM_ISA_ADDRESSES(gm_neuron_kernels)};
    return builds[isa];
}

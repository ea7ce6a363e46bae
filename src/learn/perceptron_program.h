// SPDX-License-Identifier: Apache-2.0
// The perceptron's training in integers: what emu and the engine compute, bit for bit.
//
// A row is its codes, then one more for the constant 1 that carries the bias. For each output:
//
//   sum       = the sum of (code * (the weight's top 32 bits when the batch began)) >> 8
//   position  = (sum * 2^16) >> shift, held to 25 bits: z, from -16 to 16, in steps of 2^-20
//   step      = -curve(position) for a row of another class; curve(its mirror) for one of its own
//   weight   += step * code
//
// Weights that pass 2^62 spoil the result, and the caller starts again with a wider range.
#pragma once

#include "gatemill.h"

#define GM_CODE_BITS 24
#define GM_MAX_CODED_INPUTS 16384 // with the constant; a sum of so many terms fits 64 bits
#define GM_CURVE_ENTRIES 512
#define GM_CURVE_BITS 29 // of a step and of a loss

// A knot, and the rise to the next.
typedef struct gm_curve_entry {
    int32_t step, step_rise, loss, loss_rise;
} gm_curve_entry;

typedef struct gm_perceptron_program {
    int code_bits, weight_bits; // after the point
    unsigned shift;
    gm_curve_entry curve[GM_CURVE_ENTRIES];
} gm_perceptron_program;

// `reach` is the largest magnitude of an input, from 1 to below 2^23. Weights get room up to
// `largest_weight` or more, and `row_rate` is the rate over the batch size.
gm_status gm_perceptron_program_make(double reach, double largest_weight, double row_rate,
                                     gm_perceptron_program *program);

static inline int64_t gm_perceptron_term(int32_t code, int32_t top) {
    return ((int64_t)code * top) >> 8;
}

static inline int32_t gm_perceptron_step(const gm_perceptron_program *program, int64_t sum,
                                         bool is_own_class, uint64_t *loss) {
    const int64_t limit = 1 << 24;
    int64_t held = sum < -limit ? -limit : sum > limit ? limit : sum;
    int64_t z = program->shift >= 16 ? sum >> (program->shift - 16)
                                     : held * ((int64_t)1 << (16 - program->shift));
    int64_t position = z < -limit ? 0 : z >= limit ? 2 * limit - 1 : z + limit;
    if (is_own_class)
        position = 2 * limit - 1 - position;
    const gm_curve_entry *entry = &program->curve[position >> 16];
    int64_t fraction = position & 0xffff;
    *loss += (uint64_t)(entry->loss + ((entry->loss_rise * fraction) >> 16));
    int32_t step = entry->step + (int32_t)((entry->step_rise * fraction) >> 16);
    return is_own_class ? step : -step;
}

// The top bit is set where the weight has passed 2^62.
static inline uint64_t gm_perceptron_excess(uint64_t weight) {
    return weight ^ (weight << 1);
}

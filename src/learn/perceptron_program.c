// SPDX-License-Identifier: Apache-2.0
#include "learn/perceptron_program.h"

#include "base/memory.h"
#include "base/status.h"

#include <math.h>

static const double STEEPEST = 4.0 / 27; // the largest value of o * o * (1 - o)

// The most bits after the point that keep `largest` below 2^bits.
static int fraction_bits(double largest, int bits) {
    return bits - 1 - ilogb(largest);
}

static void knot(int index, double step_scale, int32_t *step, int32_t *loss) {
    double output = 1 / (1 + exp(16 - index / 16.0));
    // Past the table's ends its last knots hold, and there no row may move a weight.
    bool is_end = index <= 1 || index >= GM_CURVE_ENTRIES - 1;
    *step = is_end ? 0 : (int32_t)lrint(output * output * (1 - output) * step_scale);
    *loss = (int32_t)lrint(ldexp(output * output / 2, GM_CURVE_BITS));
}

gm_status gm_perceptron_program_make(double reach, double largest_weight, double row_rate,
                                     gm_perceptron_program *program) {
    // The margin keeps a code that rounds up inside its bits.
    int code_bits = fraction_bits(reach * 1.001, GM_CODE_BITS - 1);
    if (code_bits < 0)
        return GM_FAIL(GM_ERROR_INPUT,
                       "a feature reaches %g, and the engine trains on less than 8e6; standardise "
                       "the features, or scale them down",
                       reach);
    int step_bits = GM_MIN(fraction_bits(row_rate * STEEPEST, GM_CURVE_BITS),
                           fraction_bits(largest_weight, 62) - code_bits);
    int weight_bits = step_bits + code_bits;
    int shift = weight_bits - 32 + code_bits - 8 + 16 - 20;
    if (shift < 0 || shift > 63 || ldexp(row_rate * STEEPEST, step_bits) < 256)
        return GM_FAIL(GM_ERROR_TOLERANCE,
                       "the engine's weights cannot hold these steps; standardise the features, "
                       "bring the rate nearer to 1, or train on cpu");
    *program = (gm_perceptron_program){code_bits, weight_bits, .shift = (unsigned)shift};
    for (int index = 0; index < GM_CURVE_ENTRIES; index++) {
        gm_curve_entry *entry = &program->curve[index];
        knot(index, ldexp(row_rate, step_bits), &entry->step, &entry->loss);
        knot(index + 1, ldexp(row_rate, step_bits), &entry->step_rise, &entry->loss_rise);
        entry->step_rise -= entry->step;
        entry->loss_rise -= entry->loss;
    }
    return GM_OK;
}

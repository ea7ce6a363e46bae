// SPDX-License-Identifier: Apache-2.0
// How a neuron's sum is cut to a code, and its function applied.
#pragma once

#include "hdl/design.h"

typedef struct gm_format {
    double unit;                  // what 1 in the sum stands for; 0 where the neuron is a constant
    double origin;                // the sum at code 0
    unsigned guard;               // the sum's bits below the code's
    uint64_t top;                 // the highest code; 0 where the sum is passed on whole
    bool flags_under, flags_over; // the function is not flat beyond that end
    double table_unit;            // what 1 in a table stands for
} gm_format;

// `is_bare` tells that the sum itself is an output.
gm_format gm_format_choose(const gm_design *design, const gm_function *function,
                           const gm_feature *feature, bool is_bare);
// For a sum that is built already, and loses nothing.
gm_format gm_format_exact(const gm_netlist *net, const gm_function *function, const gm_addends *sum,
                          double unit);

// Gives the function of the sum, and in *saturated whether the sum left the format.
gm_signal gm_format_apply(gm_design *design, const gm_format *format, const gm_function *function,
                          const gm_addends *sum, gm_wire *saturated);

// The highest power of two that divides the number; infinite for 0.
double gm_lowest_power(double value);

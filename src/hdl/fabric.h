// SPDX-License-Identifier: Apache-2.0
// What the circuit compiler knows of each FPGA family: its adders and its delays.
#pragma once

#include "gatemill.h"

typedef struct gm_fabric {
    const char *name;
    unsigned adder_inputs; // that one LUT a bit can add
    unsigned carry_bits;   // of the Xilinx carry primitive for three-input adders, or 0
    unsigned lut_inputs;
    double usual_mhz;

    // Nanoseconds.
    double flip_flop;  // clock to output, set-up and skew
    double lut;        // with the route to it
    double carry;      // into a carry chain and out of it
    double carry_bit;  // along it
    double third;      // more, for an adder's third input
    double multiplier; // with no registers inside
} gm_fabric;

// NULL is the generic one.
gm_status gm_fabric_find(const char *name, const gm_fabric **fabric);

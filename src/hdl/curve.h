// SPDX-License-Identifier: Apache-2.0
// A smooth function of a wire, as the sum of a few small tables.
#pragma once

#include "hdl/addends.h"

typedef struct gm_curve {
    double (*at)(double x, const void *context);
    const void *context;
    double origin, step; // x at code 0, and from one code to the next
    double unit;         // what 1 in the result stands for
} gm_curve;

// Pushes addends whose sum is within about 1 of curve(code) / unit.
void gm_net_tabulate(gm_netlist *net, gm_wire code, const gm_curve *curve, gm_addends *sum);

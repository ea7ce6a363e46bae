// SPDX-License-Identifier: Apache-2.0
#include "hdl/fabric.h"

#include "base/memory.h"
#include "base/status.h"

#include <string.h>

// The delays are estimates for the slower speed grades, with typical routes. The ECP5's are
// fitted to nextpnr's, which bench/ecp5_circuits.py gives.
// clang-format off
static const gm_fabric FABRICS[] = {
    // name     adder carry LUT  MHz  flip-flop LUT   carry  a bit  third multiplier
    {"generic",  2,    0,    6,  100,  1.0,     0.90, 0.70,  0.035, 0,    5.0},
    {"xc7",      3,    4,    6,  125,  0.8,     0.80, 0.65,  0.030, 0.70, 4.6},
    {"xcup",     3,    8,    6,  300,  0.3,     0.35, 0.25,  0.005, 0.30, 2.2},
    {"cyclonev", 3,    0,    6,  100,  1.0,     0.90, 0.70,  0.035, 0.40, 5.0},
    {"ecp5",     2,    0,    4,  100,  1.25,    1.20, 0.90,  0.036, 0,    5.5},
};
// clang-format on

gm_status gm_fabric_find(const char *name, const gm_fabric **fabric) {
    for (*fabric = FABRICS; *fabric < FABRICS + GM_COUNT_OF(FABRICS); ++*fabric)
        if (!name || strcmp(name, (*fabric)->name) == 0)
            return GM_OK;
    return GM_FAIL(GM_ERROR_USAGE,
                   "there is no family '%.40s'; choose generic, xc7, xcup, cyclonev or ecp5", name);
}

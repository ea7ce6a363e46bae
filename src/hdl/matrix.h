// SPDX-License-Identifier: Apache-2.0
// Wires times a constant matrix, as shifts and shared adders.
#pragma once

#include "hdl/addends.h"

typedef struct gm_constant_matrix {
    uint32_t inputs, columns;
    const gm_wire *wires;   // one an input
    const int64_t *weights; // [column][stride], in units of 2^-cut
    size_t stride;
    unsigned cut;   // with 0, the products are exact
    unsigned depth; // levels of adders that a column should stay within; 0 for a few to spare
} gm_constant_matrix;

// Pushes each column's addends to its sum, and adds the time of the search to *seconds.
void gm_net_multiply_matrix(gm_netlist *net, const gm_constant_matrix *matrix, gm_addends *sums,
                            double *seconds);

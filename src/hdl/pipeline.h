// SPDX-License-Identifier: Apache-2.0
// Dropping the nodes that no output needs, and placing registers by the delay model.
#pragma once

#include "hdl/netlist.h"

typedef struct gm_pipeline {
    unsigned stages;
    double slowest; // nanoseconds from register to register
} gm_pipeline;

// For each node, the bits that the wires depend on directly or through other nodes. `read` is
// zeroed.
void gm_net_find_read_bits(const gm_netlist *net, const gm_wire *wires, size_t count,
                           uint64_t *read);

// Copies what the wires need into `staged`, a stage at a time, and moves the wires there. Each
// stage ends in registers, unless `period` is 0. Release `staged` after a failure too.
gm_status gm_net_stage(const gm_netlist *net, double period, gm_wire *wires, size_t count,
                       gm_netlist *staged, gm_pipeline *pipeline);

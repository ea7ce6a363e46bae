// SPDX-License-Identifier: Apache-2.0
// The netlist on the processor, many rows at a time. This defines a circuit's answer.
#pragma once

#include "hdl/netlist.h"
#include "hdl/stash.h"

// The values of some nodes on some rows. The netlist may grow between two fills.
typedef struct gm_waves {
    const gm_netlist *net;
    const uint64_t *codes; // [field][stride], as GM_NODE_INPUT takes them
    size_t stride, rows;

    uint64_t **columns; // for each node, NULL or its values
    size_t known, capacity;
    gm_stash stash;
} gm_waves;

// Computes these wires from the inputs and from what earlier calls kept, and keeps them.
gm_status gm_waves_fill(gm_waves *waves, const gm_wire *wires, size_t count);
void gm_waves_release(gm_waves *waves);

static inline uint64_t gm_waves_at(const gm_waves *waves, gm_wire wire, size_t row) {
    return waves->columns[wire.node][row] >> wire.drop & gm_low_mask(wire.bits);
}

// SPDX-License-Identifier: Apache-2.0
// The FPGA-to-SDRAM port, with a board's bandwidth and latency. It serves bursts in order, so a
// write reaches memory well after the master is rid of it. It checks the master against Avalon's
// rules.
#pragma once

#include "board/board.h"
#include "link/sim_pace.h"
#include "sim/avalon_shell.h"

#define GM_SIM_PORT_BURSTS 8U // queued
#define GM_SIM_PORT_BEATS 16U // of a burst, at most

typedef struct gm_sim_port_burst {
    uint32_t address;
    unsigned beats, taken, served; // `taken` counts a write's beats
    bool writes;
    uint64_t due;
    uint8_t data[GM_SIM_PORT_BEATS][GM_AVALON_BEAT_BYTES];
} gm_sim_port_burst;

typedef struct gm_sim_port {
    // The memory of one beat, or NULL after setting `violation`.
    uint8_t *(*reach)(struct gm_sim_port *port, uint32_t address, bool writes);
    void *context;
    unsigned latency, stall_seed;
    bool is_dead; // takes and answers nothing, like a port that U-Boot did not enable
    gm_sim_pace pace;

    gm_sim_port_burst bursts[GM_SIM_PORT_BURSTS];
    unsigned asked, served;        // running counts of whole bursts
    gm_avalon_master_pins waiting; // as in the last cycle, if that request was kept waiting
    uint64_t cycle, last_beat_cycle;
    const char *violation; // the first rule that the master broke
} gm_sim_port;

// Set `reach` next.
gm_sim_port gm_sim_port_make(const gm_board *board, unsigned stall_seed);
// Returns `holds`.
bool gm_sim_port_require(gm_sim_port *port, bool holds, const char *violation);
// One cycle: reads the master's pins, and sets the port's for the coming edge.
void gm_sim_port_step(gm_sim_port *port, gm_avalon_master_pins *pins);

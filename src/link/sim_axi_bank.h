// SPDX-License-Identifier: Apache-2.0
// A bank of memory behind an AXI4 port, with a board's bandwidth and latency. It checks the master
// against AXI's rules and those of Vitis, and answers DECERR outside what is allocated.
#pragma once

#include "board/board.h"
#include "link/sim_pace.h"
#include "sim/vitis_shell.h"

#define GM_SIM_AXI_BURSTS 64 // outstanding, each way

typedef struct gm_sim_region {
    struct gm_sim_region *next; // by address
    uint64_t address;
    size_t size;
    uint8_t *data;
} gm_sim_region;

typedef struct gm_sim_burst {
    uint8_t *data; // of the next beat; NULL outside every region
    unsigned beats;
    uint64_t due;
} gm_sim_burst;

typedef struct gm_sim_bursts {
    gm_sim_burst ring[GM_SIM_AXI_BURSTS];
    unsigned asked, moved, answered; // running counts
    gm_axi_request waiting;          // offered and not taken in the last cycle
} gm_sim_bursts;

typedef struct gm_sim_axi_bank {
    uint64_t base;
    size_t size;
    gm_sim_region *regions;
    unsigned latency, stall_seed;
    gm_sim_pace pace;

    gm_sim_bursts reads, writes;
    bool beat_waiting;
    uint8_t waiting_beat[GM_AXI_BEAT_BYTES];
    uint64_t cycle, last_beat_cycle;
    const char *violation; // the first rule that the master broke
} gm_sim_axi_bank;

gm_sim_axi_bank gm_sim_axi_bank_make(const gm_board *board, unsigned index, unsigned stall_seed);

// Gives a region, whose size and data are set, the lowest address where it fits.
bool gm_sim_axi_bank_place(gm_sim_axi_bank *bank, gm_sim_region *region);
void gm_sim_axi_bank_remove(gm_sim_axi_bank *bank, const gm_sim_region *region);

// One cycle: reads the master's pins, and sets the bank's for the coming edge.
void gm_sim_axi_bank_step(gm_sim_axi_bank *bank, gm_axi_pins *pins);
bool gm_sim_axi_bank_is_quiet(const gm_sim_axi_bank *bank);

// SPDX-License-Identifier: Apache-2.0
// A bank of memory behind an AXI4 port, with a board's bandwidth and latency. It checks the master
// against AXI's rules and those of Vitis, and answers DECERR outside what is allocated. A
// user's kernel has one for each of its ports, and those share memories.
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

typedef struct gm_sim_memory {
    uint64_t base;
    size_t size;
    size_t gap; // left free after each region
    gm_sim_region *regions;
    gm_sim_pace pace;
} gm_sim_memory;

typedef struct gm_sim_burst {
    uint8_t *data; // of the next beat; NULL outside every region
    size_t room;   // from there to the region's end
    gm_sim_memory *memory;
    unsigned beats;
    uint64_t due;
} gm_sim_burst;

typedef struct gm_sim_bursts {
    gm_sim_burst ring[GM_SIM_AXI_BURSTS];
    unsigned asked, moved, answered; // running counts
    bool is_paid;                    // the next beat has had its share of the bandwidth
    gm_axi_request waiting;          // offered and not taken in the last cycle
} gm_sim_bursts;

typedef struct gm_sim_axi_bank {
    gm_sim_memory own;
    // For a user's kernel: the memories that take its place, ending in NULL. Their data fills whole
    // pages. Such a master may stall and write part of a beat, and a stray access is a violation.
    gm_sim_memory *const *shared;
    unsigned beat_bytes, latency, stall_seed;

    gm_sim_bursts reads, writes;
    bool beat_waiting, response_waiting;
    uint8_t waiting_beat[GM_AXI_BEAT_BYTES];
    uint64_t cycle, last_beat_cycle;
    const char *violation; // the first rule that the master broke
} gm_sim_axi_bank;

gm_sim_axi_bank gm_sim_axi_bank_make(const gm_board *board, unsigned index, unsigned stall_seed);

// Gives a region, whose size is set, the lowest address where it fits.
bool gm_sim_memory_place(gm_sim_memory *memory, gm_sim_region *region);
void gm_sim_memory_remove(gm_sim_memory *memory, const gm_sim_region *region);
// Call once a cycle for each shared memory.
void gm_sim_memory_tick(gm_sim_memory *memory);

// A cycle is these two. The first sets the bank's pins for the coming edge, without a look at the
// master's. The second reads the master's, which may have followed them.
void gm_sim_axi_bank_offer(gm_sim_axi_bank *bank, gm_axi_pins *pins);
void gm_sim_axi_bank_observe(gm_sim_axi_bank *bank, const gm_axi_pins *pins);
// Both, for a master whose outputs come from registers.
void gm_sim_axi_bank_step(gm_sim_axi_bank *bank, gm_axi_pins *pins);
bool gm_sim_axi_bank_is_quiet(const gm_sim_axi_bank *bank);

// SPDX-License-Identifier: Apache-2.0
// A simulated card with a user's buffer kernel, behind XRT's calls. A runner carries out the calls:
// RTL against the models of the banks, or C natively on their content.
#pragma once

#include "base/status.h"
#include "link/card.h"
#include "link/kernel_build.h"
#include "link/sim_object.h"

#define GM_SIM_FIRST_ARGUMENT_AT 0x10

typedef struct gm_sim_card gm_sim_card;

typedef struct gm_sim_unit {
    gm_sim_card *card;
    const gm_compute_unit *described;
    void *state; // the runner's

    uint8_t registers[GM_CARD_REGISTER_BYTES];
    gm_sim_object *objects[GM_CARD_ARGUMENTS];
    bool is_running;
    double begins_at, ends_at;
    uint64_t cycles;
    char failure[GM_MESSAGE_BYTES / 2]; // of the last call, or empty
} gm_sim_unit;

typedef struct gm_sim_runner {
    // Sets the unit's state, which is closed even on failure.
    gm_status (*open)(gm_sim_unit *unit, const gm_kernel_source *source);
    void (*close)(gm_sim_unit *unit);
    // Drops the call, and leaves the unit as new.
    void (*reset)(gm_sim_unit *unit);
    // The call ends as is_running is cleared, with ends_at or failure set.
    void (*start)(gm_sim_unit *unit);
    void (*run)(gm_sim_unit *unit, double seconds);
} gm_sim_runner;

extern const gm_sim_runner gm_sim_rtl_runner, gm_sim_native_runner;

struct gm_sim_card {
    gm_sim_host host;
    gm_board board; // with the bandwidth that was asked for
    const gm_card *described;
    const gm_sim_runner *runner;
    const void *table; // of the built kernel
    unsigned stall_seed;
    uint64_t cycle; // to which the RTL has run

    // In the order of the described banks. Their content is shared with child processes.
    gm_sim_memory memories[GM_CARD_BANKS];
    uint8_t *contents[GM_CARD_BANKS];
    gm_sim_unit units[];
};

// Lists the units and banks that v++ would link, from the kernel and its link.cfg.
gm_status gm_sim_card_describe(const gm_kernel_source *source, const void *table,
                               const gm_board *board, gm_card *card);

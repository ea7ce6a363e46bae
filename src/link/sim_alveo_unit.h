// SPDX-License-Identifier: Apache-2.0
// One compute unit of a simulated Alveo card: the shell's RTL, a stream kernel, a memory bank, and
// the register sequence with which XRT's driver runs an ap_ctrl_chain kernel.
#pragma once

#include "link/sim_axi_bank.h"
#include "rtl/gm_vitis_pkg.h"

// From GM_VITIS_JOB on, gaps included.
#define GM_SIM_ARGUMENT_WORDS ((GM_VITIS_RESET - GM_VITIS_JOB) / 4 + 1)

typedef struct gm_sim_command {
    uint32_t arguments[GM_SIM_ARGUMENT_WORDS];
    struct gm_sim_command *next;
    double cycles; // from the end of the command before; infinite where it never ends
} gm_sim_command;

typedef struct gm_sim_alveo_unit {
    const gm_vitis_shell *shell;
    const gm_stream_kernel *kernel;
    gm_sim_axi_bank bank;

    void *shell_instance, *kernel_instance;
    gm_vitis_pins pins;
    uint64_t last_stream_cycle;
} gm_sim_alveo_unit;

// The first three members are set, and the rest zero. Close it even on failure.
gm_status gm_sim_alveo_unit_open(gm_sim_alveo_unit *unit);
void gm_sim_alveo_unit_close(gm_sim_alveo_unit *unit);

// Runs a list of commands to the end, each queued behind the one before, and sets their cycles.
void gm_sim_alveo_unit_run(gm_sim_alveo_unit *unit, gm_sim_command *commands);

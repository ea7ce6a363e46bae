// SPDX-License-Identifier: Apache-2.0
// The FPGA of the DE10-Nano: the Avalon shell and a stream kernel, on the SDRAM port.
#pragma once

#include "link/sim_soc_port.h"

typedef struct gm_sim_fabric {
    const gm_avalon_shell *shell;
    const gm_stream_kernel *kernel;
    void *shell_instance, *kernel_instance;
    gm_avalon_pins pins;
    gm_sim_port port;
    uint64_t last_stream_cycle;
} gm_sim_fabric;

// Set `port.reach` next. Close it also where this fails.
gm_status gm_sim_fabric_open(const gm_board *board, unsigned stall_seed, gm_sim_fabric *fabric);
void gm_sim_fabric_close(gm_sim_fabric *fabric);

void gm_sim_fabric_reset(gm_sim_fabric *fabric);
void gm_sim_fabric_tick(gm_sim_fabric *fabric);
// Since a beat last moved, to or from the kernel or the memory.
uint64_t gm_sim_fabric_silent_cycles(const gm_sim_fabric *fabric);

// Each takes as many cycles as the lightweight bridge.
uint32_t gm_sim_fabric_load(gm_sim_fabric *fabric, uint32_t offset);
void gm_sim_fabric_store(gm_sim_fabric *fabric, uint32_t offset, uint32_t value);

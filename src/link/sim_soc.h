// SPDX-License-Identifier: Apache-2.0
// A DE10-Nano as the soc link sees it: Linux's UIO and u-dma-buf files, in front of the simulated
// FPGA and cache. Its clock runs only while the host reaches a register or waits.
#pragma once

#include "link/sim_soc_cache.h"
#include "link/sim_soc_fabric.h"
#include "link/soc_system.h"
#include "rtl/gm_avalon_pkg.h"

typedef struct gm_sim_soc {
    gm_soc_system system;
    gm_sim_fabric fabric;
    gm_sim_cache cache;
    double hertz, skipped_seconds;
    uint64_t silent_cycles; // after which a wait skips to its end
    bool interrupt_enabled, interrupted;
    uint32_t window[GM_AVALON_WINDOW_BYTES / 4]; // only its addresses are used
} gm_sim_soc;

// `system.release` frees it.
gm_status gm_sim_soc_create(const gm_board *board, unsigned stall_seed, gm_sim_soc **soc);

// SPDX-License-Identifier: Apache-2.0
// A DMA buffer behind the worst cache there could be: it writes nothing back and drops nothing
// unless it is told to, and fetches rubbish while the device writes. So every missing sync shows.
#pragma once

#include "link/sim_soc_port.h"

typedef struct gm_sim_cache {
    uint32_t address, size;
    uint8_t *cached, *memory; // what the processor sees, and what the device does
    uint8_t *expected;        // of each beat: whether the device may write it
} gm_sim_cache;

// Close it also where this fails.
gm_status gm_sim_cache_open(uint32_t address, uint32_t size, gm_sim_cache *cache);
void gm_sim_cache_close(gm_sim_cache *cache);

// Takes u-dma-buf's command of one write. False where it is not one, or is out of range.
bool gm_sim_cache_sync(gm_sim_cache *cache, bool for_device, uint64_t command);

// For a port whose context is the cache.
uint8_t *gm_sim_cache_reach(gm_sim_port *port, uint32_t address, bool writes);

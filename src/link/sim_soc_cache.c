// SPDX-License-Identifier: Apache-2.0
#include "link/sim_soc_cache.h"

#include "base/status.h"
#include "link/soc_memory.h"

#include <string.h>
#include <sys/mman.h>

enum {
    BEAT_BYTES = GM_AVALON_BEAT_BYTES,
    LINE_BYTES = 32, // of a Cortex-A9
    RUBBISH = 0xa5,
};

static size_t whole_bytes(const gm_sim_cache *cache) {
    return 2 * (size_t)cache->size + cache->size / BEAT_BYTES;
}

gm_status gm_sim_cache_open(uint32_t address, uint32_t size, gm_sim_cache *cache) {
    *cache = (gm_sim_cache){.address = address, .size = size};
    uint8_t *data =
        mmap(NULL, whole_bytes(cache), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        return GM_OUT_OF_MEMORY();
    cache->cached = data;
    cache->memory = cache->cached + size;
    cache->expected = cache->memory + size;
    return GM_OK;
}

void gm_sim_cache_close(gm_sim_cache *cache) {
    if (cache->cached)
        munmap(cache->cached, whole_bytes(cache));
}

bool gm_sim_cache_sync(gm_sim_cache *cache, bool for_device, uint64_t command) {
    uint32_t offset = (uint32_t)(command >> 32), bytes = (uint32_t)command & ~15U;
    uint32_t direction = (uint32_t)command & (GM_SOC_TO_DEVICE | GM_SOC_FROM_DEVICE);
    bool sends = direction == GM_SOC_TO_DEVICE, receives = direction == GM_SOC_FROM_DEVICE;
    if (!(sends || receives) || (offset | bytes) % LINE_BYTES ||
        (uint64_t)offset + bytes > cache->size)
        return false;
    if (for_device && sends)
        memcpy(cache->memory + offset, cache->cached + offset, bytes);
    else if (for_device)
        memset(cache->cached + offset, RUBBISH, bytes);
    else if (receives)
        memcpy(cache->cached + offset, cache->memory + offset, bytes);
    memset(cache->expected + offset / BEAT_BYTES, for_device && receives, bytes / BEAT_BYTES);
    return true;
}

uint8_t *gm_sim_cache_reach(gm_sim_port *port, uint32_t address, bool writes) {
    const gm_sim_cache *cache = port->context;
    uint32_t offset = address - cache->address;
    if (!gm_sim_port_require(port, offset < cache->size, "the DMA left its buffer"))
        return NULL;
    if (!cache->expected[offset / BEAT_BYTES]) {
        gm_sim_port_require(port, !writes,
                            "the DMA wrote where a cache line could be evicted over it");
        gm_sim_port_require(port,
                            memcmp(cache->cached + offset, cache->memory + offset, BEAT_BYTES) == 0,
                            "the DMA read data that was still in the processor's cache");
    }
    return cache->memory + offset;
}

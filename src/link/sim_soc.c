// SPDX-License-Identifier: Apache-2.0
#include "link/sim_soc.h"

#include "base/memory.h"
#include "base/status.h"
#include "link/sim.h"
#include "link/soc.h"
#include "link/soc_shell.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static const uint32_t BUFFER_ADDRESS =
    0x38000000; // near the top of 1 GiB, where Linux keeps its CMA

// A file's descriptor is its place in this list.
enum {
    UIO,
    UIO_NAME,
    BUFFER,
    BUFFER_ADDRESS_FILE,
    BUFFER_SIZE,
    SYNC_MODE,
    SYNC_FOR_DEVICE,
    SYNC_FOR_CPU,
    FILES
};
#define ATTRIBUTE(name) ("/sys/class/u-dma-buf/" GM_SOC_NAME "/" name)
static const char *const paths[FILES] = {
    [UIO] = "/dev/uio0",
    [UIO_NAME] = "/sys/class/uio/uio0/name",
    [BUFFER] = ("/dev/" GM_SOC_NAME),
    [BUFFER_ADDRESS_FILE] = ATTRIBUTE("phys_addr"),
    [BUFFER_SIZE] = ATTRIBUTE("size"),
    [SYNC_MODE] = ATTRIBUTE("sync_mode"),
    [SYNC_FOR_DEVICE] = ATTRIBUTE("sync_for_device"),
    [SYNC_FOR_CPU] = ATTRIBUTE("sync_for_cpu"),
};

static int refuse(int cause) {
    errno = cause;
    return -1;
}

static int sim_open(gm_soc_system *system, const char *path, int flags) {
    (void)system, (void)flags;
    for (int file = 0; file < FILES; file++)
        if (strcmp(path, paths[file]) == 0)
            return file;
    return refuse(ENOENT);
}

static ssize_t sim_read(gm_soc_system *system, int file, void *data, size_t size) {
    gm_sim_soc *soc = (gm_sim_soc *)system;
    switch (file) {
    case UIO:
        // The real read would never end.
        if (!soc->interrupted)
            return refuse(EDEADLK);
        soc->interrupted = false;
        return (ssize_t)size;
    case UIO_NAME:
        return snprintf(data, size, GM_SOC_NAME "\n");
    case BUFFER_ADDRESS_FILE:
        return snprintf(data, size, "0x%08x\n", (unsigned)soc->cache.address);
    case BUFFER_SIZE:
        return snprintf(data, size, "%u\n", (unsigned)soc->cache.size);
    case SYNC_MODE:
        return snprintf(data, size, "1\n");
    default:
        return refuse(EINVAL);
    }
}

static ssize_t sim_write(gm_soc_system *system, int file, const void *data, size_t size) {
    gm_sim_soc *soc = (gm_sim_soc *)system;
    if (file == UIO && size == sizeof(uint32_t)) {
        soc->interrupt_enabled = *(const uint32_t *)data != 0;
        return (ssize_t)size;
    }
    char text[32];
    snprintf(text, sizeof text, "%.*s", (int)size, (const char *)data);
    bool synced = (file == SYNC_FOR_DEVICE || file == SYNC_FOR_CPU) &&
                  gm_sim_cache_sync(&soc->cache, file == SYNC_FOR_DEVICE, strtoull(text, NULL, 0));
    return synced ? (ssize_t)size : refuse(EINVAL);
}

// Each link has a board of its own, so there is nothing to lock, unmap or close.
static int sim_lock(gm_soc_system *system, int file, bool take) {
    (void)system, (void)file, (void)take;
    return 0;
}

static void *sim_map(gm_soc_system *system, int file, size_t size) {
    (void)size;
    gm_sim_soc *soc = (gm_sim_soc *)system;
    return file == UIO ? (void *)soc->window : soc->cache.cached;
}

static void sim_unmap(gm_soc_system *system, void *data, size_t size) {
    (void)system, (void)data, (void)size;
}

static void sim_close(gm_soc_system *system, int file) {
    (void)system, (void)file;
}

static double sim_now(gm_soc_system *system) {
    const gm_sim_soc *soc = (gm_sim_soc *)system;
    return (double)soc->fabric.port.cycle / soc->hertz + soc->skipped_seconds;
}

static int sim_poll(gm_soc_system *system, int file, double seconds) {
    (void)file;
    gm_sim_soc *soc = (gm_sim_soc *)system;
    gm_sim_fabric *fabric = &soc->fabric;
    double cycles = seconds * soc->hertz;
    for (uint64_t cycle = 0; !soc->interrupted && !fabric->port.violation; cycle++) {
        if (soc->interrupt_enabled && fabric->pins.irq) {
            soc->interrupt_enabled = false;
            soc->interrupted = true;
        } else if ((double)cycle >= cycles) {
            break;
        } else if (GM_MIN(cycle, gm_sim_fabric_silent_cycles(fabric)) > soc->silent_cycles) {
            soc->skipped_seconds += seconds - (double)cycle / soc->hertz;
            break;
        } else {
            gm_sim_fabric_tick(fabric);
        }
    }
    return soc->interrupted;
}

static uint32_t offset_of(const gm_sim_soc *soc, const volatile uint32_t *word) {
    return (uint32_t)(word - soc->window) * sizeof *word;
}

static uint32_t sim_load(gm_soc_system *system, const volatile uint32_t *word) {
    gm_sim_soc *soc = (gm_sim_soc *)system;
    uint32_t value = gm_sim_fabric_load(&soc->fabric, offset_of(soc, word));
    system->violation = soc->fabric.port.violation;
    return value;
}

static void sim_store(gm_soc_system *system, volatile uint32_t *word, uint32_t value) {
    gm_sim_soc *soc = (gm_sim_soc *)system;
    gm_sim_fabric_store(&soc->fabric, offset_of(soc, word), value);
}

static void sim_release(gm_soc_system *system) {
    gm_sim_soc *soc = (gm_sim_soc *)system;
    gm_sim_cache_close(&soc->cache);
    gm_sim_fabric_close(&soc->fabric);
    free(soc);
}

gm_status gm_sim_soc_create(const gm_board *board, unsigned stall_seed, gm_sim_soc **soc) {
    gm_sim_soc *made = calloc(1, sizeof *made);
    if (!made)
        return GM_OUT_OF_MEMORY();
    gm_status status = gm_sim_fabric_open(board, stall_seed, &made->fabric);
    if (status == GM_OK)
        status = gm_sim_cache_open(BUFFER_ADDRESS, (uint32_t)board->memory_bytes, &made->cache);
    if (status != GM_OK) {
        sim_release(&made->system);
        return status;
    }
    made->system =
        (gm_soc_system){sim_open, sim_read,  sim_write, sim_lock,  sim_map, sim_unmap,
                        sim_poll, sim_close, sim_load,  sim_store, sim_now, .release = sim_release};
    made->fabric.port.reach = gm_sim_cache_reach;
    made->fabric.port.context = &made->cache;
    made->hertz = board->engine->clock_khz * 1e3;
    made->silent_cycles = GM_SIM_SILENT_CYCLES;
    *soc = made;
    return GM_OK;
}

gm_status gm_sim_dma_avalon_open(const gm_board *board, const gm_uri *uri, gm_link **link) {
    unsigned stall_seed = 0;
    gm_sim_soc *soc = NULL;
    GM_TRY(gm_uri_allow(uri, (const char *const[]){"stall", NULL}));
    GM_TRY(gm_uri_number(uri, "stall", 0, UINT32_MAX, &stall_seed));
    GM_TRY(gm_sim_soc_create(board, stall_seed, &soc));
    GM_TRY(gm_soc_open(&soc->system, "", NULL, link));
    snprintf((*link)->name, sizeof(*link)->name, "sim:%s", board->name);
    (*link)->is_simulated = true;
    return GM_OK;
}

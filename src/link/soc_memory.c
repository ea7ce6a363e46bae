// SPDX-License-Identifier: Apache-2.0
#include "link/soc_memory.h"

#include "base/memory.h"
#include "base/status.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const char MANAGER[] = "/dev/u-dma-buf-mgr";
static const char NAME_CHARACTERS[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.,@+";
enum {
    WANTED_BYTES = 64 << 20, // from the manager
    UNCACHED_ALWAYS = 4,     // in sync_mode
};

typedef struct path {
    char text[128];
} path;

static path attribute(const gm_soc_memory *memory, const char *name) {
    path made;
    snprintf(made.text, sizeof made.text, "/sys/class/u-dma-buf/%s/%s", memory->name, name);
    return made;
}

static gm_status read_attribute(const gm_soc_memory *memory, const char *name, uint64_t *number) {
    path file = attribute(memory, name);
    return gm_soc_read_number(memory->system, file.text, number);
}

static bool has_attribute(const gm_soc_memory *memory, const char *name) {
    char text[32];
    path file = attribute(memory, name);
    return gm_soc_read_text(memory->system, file.text, text, sizeof text);
}

static gm_status require_manager(const gm_soc_memory *memory) {
    int file = memory->system->open(memory->system, MANAGER, O_WRONLY);
    if (file < 0 && errno != ENOENT)
        return gm_soc_refused(MANAGER, "open");
    if (file < 0)
        return GM_FAIL(GM_ERROR_DEVICE,
                       "there is no DMA buffer '%s'; load u-dma-buf (dmesg tells if it found no "
                       "memory), and name one from insmod as in soc?buffer=udmabuf0",
                       memory->name);
    memory->system->close(memory->system, file);
    return GM_OK;
}

// The buffer is never deleted: a killed program's job may still be writing to it.
static gm_status create(const gm_soc_memory *memory) {
    char command[128];
    for (unsigned size = WANTED_BYTES; size >= GM_SOC_LEAST_BYTES; size /= 2) {
        // Some versions report success, and keep the name, when they found no memory.
        snprintf(command, sizeof command, "create %s %u\n", memory->name, size);
        bool accepted = gm_soc_write_text(memory->system, MANAGER, command);
        if (has_attribute(memory, "size"))
            return GM_OK;
        snprintf(command, sizeof command, "delete %s\n", memory->name);
        if (accepted)
            gm_soc_write_text(memory->system, MANAGER, command);
    }
    return GM_FAIL(GM_ERROR_DEVICE, "%s found no memory for the buffer '%s'; boot with cma=128M",
                   MANAGER, memory->name);
}

static gm_status measure(gm_soc_memory *memory) {
    uint64_t address = 0, size = 0, coherent = 0;
    GM_TRY(read_attribute(memory, "phys_addr", &address));
    GM_TRY(read_attribute(memory, "size", &size));
    if (has_attribute(memory, "dma_coherent"))
        GM_TRY(read_attribute(memory, "dma_coherent", &coherent));
    if (size < GM_SOC_LEAST_BYTES)
        return GM_FAIL(GM_ERROR_DEVICE,
                       "the DMA buffer '%s' has only %" PRIu64
                       " bytes; give it at least %u, and room for the weights if you can",
                       memory->name, size, GM_SOC_LEAST_BYTES);
    if (address > UINT32_MAX || size > UINT32_MAX - address)
        return GM_FAIL(GM_ERROR_DEVICE,
                       "the DMA buffer '%s' is past the 4 GiB that the FPGA reaches; give it "
                       "`dma-mask = <32>`",
                       memory->name);
    // Linux would skip every sync.
    if (coherent)
        return GM_FAIL(GM_ERROR_DEVICE,
                       "the DMA buffer '%s' is marked coherent, and the FPGA-to-SDRAM port is not; "
                       "remove `dma-coherent` from the device tree",
                       memory->name);
    memory->address = (uint32_t)address;
    memory->size = (uint32_t)size;
    return GM_OK;
}

static gm_status open_sync(const gm_soc_memory *memory, const char *name, int *file) {
    path sync = attribute(memory, name);
    *file = memory->system->open(memory->system, sync.text, O_WRONLY);
    return *file < 0 ? gm_soc_refused(sync.text, "open") : GM_OK;
}

// An uncached mapping is slow, and ARM faults on an unaligned access to it.
static gm_status allow_caching(const gm_soc_memory *memory) {
    uint64_t mode = 0;
    GM_TRY(read_attribute(memory, "sync_mode", &mode));
    char text[] = {(char)('0' + mode % UNCACHED_ALWAYS), '\0'};
    path file = attribute(memory, "sync_mode");
    if (mode > UNCACHED_ALWAYS && !gm_soc_write_text(memory->system, file.text, text))
        return gm_soc_refused(file.text, "write");
    return GM_OK;
}

gm_status gm_soc_memory_open(gm_soc_system *system, const char *name, bool take,
                             gm_soc_memory *memory) {
    *memory = (gm_soc_memory){.system = system, .file = -1, .for_device = -1, .for_cpu = -1};
    size_t length = strlen(name);
    if (!length || length >= sizeof memory->name || strspn(name, NAME_CHARACTERS) != length ||
        *name == '.')
        return GM_FAIL(GM_ERROR_USAGE,
                       "buffer=%.100s is no buffer's name; give one from /sys/class/u-dma-buf",
                       name);
    memcpy(memory->name, name, length);
    if (!has_attribute(memory, "size")) {
        GM_TRY(require_manager(memory));
        if (!take)
            return GM_OK;
        GM_TRY(create(memory));
    }
    GM_TRY(measure(memory));

    path device;
    snprintf(device.text, sizeof device.text, "/dev/%s", memory->name);
    GM_TRY(gm_soc_claim(system, device.text, take, &memory->file));
    GM_TRY(open_sync(memory, "sync_for_device", &memory->for_device));
    GM_TRY(open_sync(memory, "sync_for_cpu", &memory->for_cpu));
    if (!take)
        return GM_OK;
    GM_TRY(allow_caching(memory));
    memory->data = system->map(system, memory->file, memory->size);
    return memory->data ? GM_OK : gm_soc_refused(device.text, "map");
}

void gm_soc_memory_close(gm_soc_memory *memory) {
    const int files[] = {memory->for_cpu, memory->for_device, memory->file};
    if (memory->data)
        memory->system->unmap(memory->system, memory->data, memory->size);
    for (size_t index = 0; memory->system && index < GM_COUNT_OF(files); index++)
        if (files[index] >= 0)
            memory->system->close(memory->system, files[index]);
}

// One write carries the whole command, in place of four to separate files.
static gm_status sync_cache(const gm_soc_memory *memory, int file, uint32_t address, size_t bytes,
                            unsigned direction) {
    char command[24];
    int length =
        snprintf(command, sizeof command, "0x%08" PRIx32 "%08zx", address - memory->address,
                 gm_round_up(bytes, GM_PIECE_ALIGN) | direction | GM_SOC_SYNC_NOW);
    if (memory->system->write(memory->system, file, command, (size_t)length) < 0)
        return gm_soc_refused(memory->name, "sync the DMA buffer");
    return GM_OK;
}

gm_status gm_soc_memory_send(const gm_soc_memory *memory, uint32_t address, size_t bytes) {
    return sync_cache(memory, memory->for_device, address, bytes, GM_SOC_TO_DEVICE);
}

gm_status gm_soc_memory_expect(const gm_soc_memory *memory, uint32_t address, size_t bytes) {
    return sync_cache(memory, memory->for_device, address, bytes, GM_SOC_FROM_DEVICE);
}

gm_status gm_soc_memory_receive(const gm_soc_memory *memory, uint32_t address, size_t bytes) {
    return sync_cache(memory, memory->for_cpu, address, bytes, GM_SOC_FROM_DEVICE);
}

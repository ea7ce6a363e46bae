// SPDX-License-Identifier: Apache-2.0
// soc[:UIO][?buffer=NAME] is the FPGA beside this processor. Its buffers are parts of one DMA
// buffer, after the descriptor lists of the two jobs that may be in flight.
#include "link/soc.h"

#include "base/memory.h"
#include "base/status.h"
#include "link/descriptor.h"
#include "link/soc_memory.h"
#include "link/soc_shell.h"

#include <assert.h>
#include <stdio.h>

enum {
    PAGE_BYTES = 4096,
    LIST_BYTES = (GM_DESCRIPTOR_LIST_BYTES + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES,
    LISTS_BYTES = GM_LINK_DEPTH * LIST_BYTES,
};
static_assert(LISTS_BYTES < GM_SOC_LEAST_BYTES, "the smallest buffer must hold the lists");

typedef struct soc_buffer {
    gm_dma_buffer dma;
    struct soc_buffer *next; // by address
} soc_buffer;

typedef struct soc_link {
    gm_link link;
    gm_soc_system *system;
    gm_soc_shell shell;
    gm_soc_memory memory;
    soc_buffer *buffers;
} soc_link;

static gm_status allocate(gm_link *link, unsigned unit, size_t size, gm_buffer **buffer) {
    soc_link *soc = (soc_link *)link;
    size_t offset = LISTS_BYTES;
    soc_buffer **next = &soc->buffers;
    for (; *next; next = &(*next)->next) {
        size_t taken = (size_t)((*next)->dma.buffer.data - soc->memory.data);
        if (size <= taken - offset)
            break;
        offset = taken + gm_round_up((*next)->dma.buffer.size, PAGE_BYTES);
    }
    if (size > LISTS_BYTES + link->memory_bytes - offset)
        return GM_FAIL(GM_ERROR_MEMORY,
                       "the DMA buffer '%s' has no room for %zu more bytes; make it larger",
                       soc->memory.name, size);
    soc_buffer *made = malloc(sizeof *made);
    if (!made)
        return GM_OUT_OF_MEMORY();
    *made = (soc_buffer){{{soc->memory.data + offset, size, unit}, soc->memory.address + offset},
                         *next};
    *next = made;
    *buffer = &made->dma.buffer;
    return GM_OK;
}

static void release(gm_link *link, gm_buffer *buffer) {
    soc_buffer **next = &((soc_link *)link)->buffers;
    while (&(*next)->dma.buffer != buffer)
        next = &(*next)->next;
    *next = (*next)->next;
    free(buffer);
}

static uint32_t address_of(const gm_piece *piece) {
    return (uint32_t)(((const gm_dma_buffer *)piece->buffer)->address + piece->offset);
}

static gm_status publish(gm_link *link, const gm_piece *piece) {
    return gm_soc_memory_send(&((soc_link *)link)->memory, address_of(piece), piece->bytes);
}

static gm_status start(gm_link *link, const gm_transfer *transfer, double timeout) {
    (void)timeout;
    soc_link *soc = (soc_link *)link;
    uint32_t offset = gm_soc_shell_slot(&soc->shell) * LIST_BYTES;
    uint32_t address = soc->memory.address + offset;
    size_t bytes = gm_descriptors_write(transfer, soc->memory.data + offset);
    GM_TRY(gm_soc_memory_send(&soc->memory, address, bytes));
    GM_TRY(gm_soc_memory_expect(&soc->memory, address_of(&transfer->reply), transfer->reply.bytes));
    gm_soc_shell_start(&soc->shell, address, (uint32_t)bytes);
    return GM_OK;
}

static gm_status finish(gm_link *link, const gm_transfer *transfer, double timeout) {
    soc_link *soc = (soc_link *)link;
    GM_TRY(gm_soc_shell_finish(&soc->shell, timeout));
    return gm_soc_memory_receive(&soc->memory, address_of(&transfer->reply), transfer->reply.bytes);
}

static gm_status reset(gm_link *link, double timeout) {
    (void)timeout;
    return gm_soc_shell_reset(&((soc_link *)link)->shell);
}

static double now(gm_link *link) {
    gm_soc_system *system = ((soc_link *)link)->system;
    return system->now(system);
}

static void close_parts(soc_link *soc) {
    gm_soc_memory_close(&soc->memory);
    gm_soc_shell_close(&soc->shell);
}

static void release_system(gm_soc_system *system) {
    if (system->release)
        system->release(system);
}

static void close_link(gm_link *link) {
    soc_link *soc = (soc_link *)link;
    close_parts(soc);
    release_system(soc->system);
    free(soc);
}

// The shell comes first: a killed program's job must end before the buffer is touched.
static gm_status open_parts(soc_link *soc, unsigned number, const char *buffer, bool take) {
    GM_TRY(gm_soc_shell_open(soc->system, number, take, &soc->shell));
    return gm_soc_memory_open(soc->system, buffer ? buffer : GM_SOC_NAME, take, &soc->memory);
}

gm_status gm_soc_open(gm_soc_system *system, const char *uio, const char *buffer, gm_link **link) {
    static const gm_link_ops ops = {.allocate = allocate,
                                    .release = release,
                                    .publish = publish,
                                    .start = start,
                                    .finish = finish,
                                    .reset = reset,
                                    .now = now,
                                    .close = close_link};
    soc_link *soc = malloc(sizeof *soc);
    if (!soc) {
        release_system(system);
        return GM_OUT_OF_MEMORY();
    }
    *soc = (soc_link){.link = {.ops = &ops, .units = 1}, .system = system};
    unsigned number = 0;
    gm_status status = gm_soc_shell_find(system, uio, &number);
    if (status == GM_OK)
        status = open_parts(soc, number, buffer, true);
    if (status != GM_OK) {
        close_link(&soc->link);
        return status;
    }
    snprintf(soc->link.name, sizeof soc->link.name, "soc:uio%u", number);
    soc->link.memory_bytes = soc->memory.size / PAGE_BYTES * PAGE_BYTES - LISTS_BYTES;
    *link = &soc->link;
    return GM_OK;
}

static void describe(gm_soc_system *system, unsigned number, gm_device_info *info) {
    soc_link soc = {.system = system};
    info->usable = open_parts(&soc, number, NULL, false) == GM_OK;
    snprintf(info->uri, sizeof info->uri, "soc:uio%u", number);
    char buffer[64] = "DMA buffer from the manager";
    if (soc.memory.size)
        snprintf(buffer, sizeof buffer, "DMA buffer of %u KiB", (unsigned)soc.memory.size >> 10);
    snprintf(info->detail, sizeof info->detail, "%s%s",
             info->usable ? "the FPGA beside this processor, with a " : "",
             info->usable ? buffer : gm_last_error());
    close_parts(&soc);
}

size_t gm_soc_list(gm_soc_system *system, gm_device_info *devices, size_t capacity) {
    size_t count = 0;
    unsigned number = 0;
    for (; gm_soc_shell_next(system, GM_SOC_NAME, &number); number++, count++)
        if (count < capacity)
            describe(system, number, &devices[count]);
    // Only a processor with an FPGA is told what it lacks.
    char state[64];
    if (count || !gm_soc_read_text(system, GM_SOC_FPGA_STATE, state, sizeof state))
        return count;
    if (capacity) {
        *devices = (gm_device_info){"soc", gm_soc_shell_find(system, "", &number) == GM_OK, ""};
        snprintf(devices->detail, sizeof devices->detail, "%s", gm_last_error());
    }
    return 1;
}

static gm_status open_link(const gm_uri *uri, gm_link **link) {
    GM_TRY(gm_uri_allow(uri, (const char *const[]){"buffer", NULL}));
    return gm_soc_open(&gm_soc_linux, uri->target, gm_uri_option(uri, "buffer"), link);
}

static size_t list(gm_device_info *devices, size_t capacity) {
    return gm_soc_list(&gm_soc_linux, devices, capacity);
}

const gm_link_kind gm_soc_link = {"soc", open_link, list};

// SPDX-License-Identifier: Apache-2.0
// xdma[:N] is the first streaming channel of card N, with gm_xdma_shell behind it.
#include "link/stream.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/random.h"
#include "base/status.h"
#include "rtl/gm_xdma_pkg.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

enum {
    MOST_CARDS = 64,
    READ_UNIT = 64, // of a C2H descriptor
};

static gm_status identify(gm_duplex_device *device) {
    gm_system *system = device->system;
    const gm_duplex_file *file = &device->registers;
    uint32_t identity = 0;
    if (system->pread(system, file->number, &identity, 4, GM_XDMA_IDENTITY_ADDRESS) < 0)
        return gm_duplex_fault(file->path, errno);
    if (identity == UINT32_MAX) // what a read gives where the link is down
        return gm_duplex_fault(file->path, EIO);
    uint32_t bytes = identity - GM_XDMA_IDENTITY;
    if (bytes != 8 && bytes != 16 && bytes != 32 && bytes != 64)
        return GM_FAIL(GM_ERROR_DEVICE, "%s is not a Gatemill shell; load its bitstream",
                       file->path);
    device->word_bytes = bytes;
    return GM_OK;
}

// The marker's tlast closes a descriptor. One page is one descriptor, so that ends some read.
static gm_status discard_until_marker(gm_duplex *stream, uint32_t nonce, double timeout) {
    _Alignas(GM_STREAM_PAGE_BYTES) uint8_t stale[GM_STREAM_PAGE_BYTES];
    const uint32_t marker[] = {nonce, ~nonce};
    double deadline = gm_duplex_now(stream) + timeout;
    do {
        size_t bytes = 0;
        GM_TRY(gm_duplex_start(
            stream, &(gm_exchange){.reply = {stale, sizeof stale}, .reply_bytes = &bytes}));
        GM_TRY(gm_duplex_finish(stream, timeout));
        if (bytes >= sizeof marker && !memcmp(stale + bytes - sizeof marker, marker, sizeof marker))
            return GM_OK;
    } while (gm_duplex_now(stream) < deadline);
    return GM_FAIL(GM_ERROR_DEVICE, "the card keeps sending after a reset; load its bitstream");
}

static gm_status connect_card(gm_duplex_device *device, gm_duplex *stream, double timeout) {
    gm_system *system = device->system;
    // Only C2H is exclusive, so it goes first. O_TRUNC would cost an interrupt for each page.
    GM_TRY(gm_duplex_open_file(system, &device->reader, O_RDONLY));
    GM_TRY(gm_duplex_open_file(system, &device->writer, O_WRONLY));
    if (gm_duplex_open_file(system, &device->registers, O_RDWR) != GM_OK) {
        gm_prefix_error("the card's AXI-Lite registers");
        return GM_ERROR_DEVICE;
    }
    GM_TRY(identify(device));
    uint64_t seed = (uint64_t)(gm_now() * 1e9);
    uint32_t nonce = (uint32_t)gm_random_next(&seed);
    if (system->pwrite(system, device->registers.number, &nonce, 4, GM_XDMA_RESET_ADDRESS) < 0)
        return gm_duplex_fault(device->registers.path, errno);
    return discard_until_marker(stream, nonce, timeout);
}

gm_status gm_xdma_open(gm_system *system, const char *target, gm_duplex **stream) {
    char *end = NULL;
    long card = strtol(target, &end, 10);
    if (*end || card < 0 || card >= MOST_CARDS) {
        system->destroy(system);
        return GM_FAIL(GM_ERROR_USAGE, "give the card's number, from 0 to %d, as in xdma:0",
                       MOST_CARDS - 1);
    }
    gm_duplex_device device = {.system = system,
                               .reader.sleeps = true,
                               .writer.sleeps = true,
                               .read_unit = READ_UNIT,
                               .loses_data = true,
                               .check = "that the card holds a Gatemill bitstream",
                               .connect = connect_card};
    snprintf(device.reader.path, PATH_MAX, "/dev/xdma%ld_c2h_0", card);
    snprintf(device.writer.path, PATH_MAX, "/dev/xdma%ld_h2c_0", card);
    snprintf(device.registers.path, PATH_MAX, "/dev/xdma%ld_user", card);
    return gm_duplex_create(&device, stream);
}

static gm_status open_link(const gm_uri *uri, gm_link **link) {
    return gm_duplex_link_open(gm_xdma_open, "xdma", uri, link);
}

static size_t list(gm_device_info *devices, size_t capacity) {
    size_t count = 0;
    for (int card = 0; card < MOST_CARDS; card++) {
        char path[32], target[12];
        struct stat status;
        snprintf(path, sizeof path, "/dev/xdma%d_control", card);
        snprintf(target, sizeof target, "%d", card);
        if (stat(path, &status) == 0 && count++ < capacity)
            gm_duplex_describe(gm_xdma_open, "xdma", target, &devices[count - 1]);
    }
    if (!count && capacity)
        gm_duplex_describe(gm_xdma_open, "xdma", "", devices);
    return GM_MAX(count, 1);
}

const gm_link_kind gm_xdma_link = {"xdma", open_link, list};

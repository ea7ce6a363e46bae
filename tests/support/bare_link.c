// SPDX-License-Identifier: Apache-2.0
#include "support/bare_link.h"

#include "api/device.h"
#include "base/memory.h"
#include "base/status.h"
#include "link/sim_module.h"
#include "runtime/engine.h"
#include "support/check.h"

#include <string.h>

enum {
    STRETCH_CYCLES = 300,
    SILENT_CYCLES_LIMIT = 2000000
};

static gm_status allocate(gm_link *link, unsigned unit, size_t size, gm_buffer **buffer) {
    bare_link *bare = (bare_link *)link;
    if (link->memory_bytes && bare->allocated_bytes + size > link->memory_bytes)
        return GM_OUT_OF_MEMORY();
    bare->allocated_bytes += size;
    bare->allocations++;
    // The second half is the device's copy, which only `publish` brings up to date.
    *buffer = must_alloc(1, sizeof **buffer);
    **buffer = (gm_buffer){must_alloc(2, size), size, unit};
    return GM_OK;
}

static void release(gm_link *link, gm_buffer *buffer) {
    ((bare_link *)link)->allocated_bytes -= buffer->size;
    free(buffer->data);
    free(buffer);
}

static uint8_t *device_copy(const gm_piece *piece) {
    assert_true(piece->bytes && piece->offset + piece->bytes <= piece->buffer->size);
    assert_true(piece->offset % GM_PIECE_ALIGN == 0 && piece->bytes % GM_PIECE_ALIGN == 0);
    return piece->buffer->data + piece->buffer->size + piece->offset;
}

static gm_status publish(gm_link *link, const gm_piece *piece) {
    (void)link;
    memcpy(device_copy(piece), piece->buffer->data + piece->offset, piece->bytes);
    return GM_OK;
}

static gm_status start(gm_link *link, const gm_transfer *transfer, double timeout) {
    (void)link, (void)timeout;
    assert_in_range(transfer->piece_count, 1, GM_MAX_PIECES);
    return GM_OK;
}

static gm_status finish(gm_link *link, const gm_transfer *transfer, double timeout) {
    (void)timeout;
    bare_link *bare = (bare_link *)link;
    gm_stream_pins *pins = &bare->pins;
    size_t beat = bare->kernel->stream_bytes, sent = 0, received = 0;
    const gm_piece *piece = transfer->pieces, *end = piece + transfer->piece_count;
    uint8_t *reply = transfer->reply.buffer->data + transfer->reply.offset;
    int64_t in_eagerness = 16, out_eagerness = 16;
    for (int silent = 0; received < transfer->reply.bytes; silent++, bare->cycle++) {
        if (silent > SILENT_CYCLES_LIMIT)
            return GM_FAIL(GM_ERROR_TIMEOUT, "the engine has stopped");
        // Stalls come in stretches, long enough to fill and to empty the engine's queues.
        if (bare->cycle % STRETCH_CYCLES == 0) {
            in_eagerness = random_between(0, 24);
            out_eagerness = random_between(-4, 24);
        }
        pins->out_ready = random_between(0, 15) < out_eagerness;
        if (pins->out_ready && pins->out_valid) {
            memcpy(reply + received, pins->out_data, beat);
            received += beat;
            silent = 0;
        }
        if (!pins->in_valid && piece < end && random_between(0, 15) < in_eagerness) {
            memcpy(pins->in_data, device_copy(piece) + sent, beat);
            pins->in_valid = true;
            sent = (sent + beat) % piece->bytes;
            piece += sent == 0;
        }
        bool taken = pins->in_ready;
        bare->kernel->tick(bare->instance, pins);
        pins->in_valid &= !taken;
    }
    return bare->tamper ? bare->tamper(reply, received) : GM_OK;
}

static gm_status reset(gm_link *link, double timeout) {
    (void)timeout;
    bare_link *bare = (bare_link *)link;
    bare->pins = (gm_stream_pins){.reset = true};
    bare->kernel->tick(bare->instance, &bare->pins);
    bare->pins.reset = false;
    bare->resets++;
    return GM_OK;
}

static double now(gm_link *link) {
    return (double)((bare_link *)link)->cycle * 1e-8;
}

static void close_link(gm_link *link) {
    bare_link *bare = (bare_link *)link;
    assert_int_equal(bare->allocated_bytes, 0);
    bare->kernel->destroy(bare->instance);
    free(bare);
}

bare_link *open_bare_link(const char *module, size_t memory_bytes) {
    static const gm_link_ops ops = {allocate, release, publish, start,
                                    finish,   reset,   now,     close_link};
    const void *kernel = NULL;
    if (gm_sim_module_load(module, GM_STREAM_KERNEL_SYMBOL, &kernel) != GM_OK) {
        print_message("%s\n", gm_last_error());
        exit(77);
    }
    bare_link *bare = must_alloc(1, sizeof *bare);
    *bare = (bare_link){.link = {&ops, "bare", true, .units = 1, .memory_bytes = memory_bytes},
                        .kernel = kernel};
    bare->instance = bare->kernel->create();
    assert_non_null(bare->instance);
    assert_ok(reset(&bare->link, 0));
    return bare;
}

gm_device *open_bare_device(bare_link *link) {
    gm_device *device = must_alloc(1, sizeof *device);
    *device = (gm_device){.name = strdup("bare"), .backend = &gm_engine_backend};
    assert_ok(gm_engine_open(&link->link, &device->engine));
    return device;
}

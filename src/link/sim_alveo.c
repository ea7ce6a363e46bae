// SPDX-License-Identifier: Apache-2.0
// The engine's RTL, fed from one HBM bank at the bank's own bandwidth and latency.
#include "link/sim.h"

#include "base/memory.h"
#include "base/random.h"
#include "base/status.h"
#include "link/sim_module.h"
#include "sim/stream_kernel.h"

#include <stdio.h>
#include <string.h>

static const double CLOCK_HZ = 300e6, BANK_BYTES_A_CYCLE = 12.5e9 / 300e6;
static const double PCIE_BYTES_A_SECOND = 11e9, LAUNCH_SECONDS = 40e-6;
enum {
    READ_LATENCY_CYCLES = 75,
    BANK_BYTES = 512 << 20,
    PAGE_BYTES = 4096
};

typedef struct sim_link {
    gm_link link;
    const gm_stream_kernel *kernel;
    void *instance;
    gm_stream_pins pins;
    unsigned stall_seed; // 0, or both streams stall at random
    uint64_t random;
    double seconds;
} sim_link;

static gm_status allocate(gm_link *link, unsigned unit, size_t size, gm_buffer **buffer) {
    (void)link;
    gm_buffer *made = malloc(sizeof *made);
    uint8_t *data = aligned_alloc(PAGE_BYTES, gm_round_up(size, PAGE_BYTES));
    if (!made || !data) {
        free(made);
        free(data);
        return GM_OUT_OF_MEMORY();
    }
    *made = (gm_buffer){data, size, unit};
    *buffer = made;
    return GM_OK;
}

static void release(gm_link *link, gm_buffer *buffer) {
    (void)link;
    free(buffer->data);
    free(buffer);
}

static gm_status publish(gm_link *link, const gm_piece *piece) {
    ((sim_link *)link)->seconds += (double)piece->bytes / PCIE_BYTES_A_SECOND;
    return GM_OK;
}

static gm_status start(gm_link *link, const gm_transfer *transfer, double timeout) {
    (void)link, (void)transfer, (void)timeout;
    return GM_OK;
}

// Stalls come in stretches, long enough to fill and to empty the engine's queues.
static bool stalls(sim_link *sim, uint64_t cycle, unsigned stream) {
    uint64_t stretch = sim->stall_seed + 2 * (cycle / 300) + stream;
    return sim->stall_seed && gm_random_next(&sim->random) % 16 < gm_random_next(&stretch) % 17;
}

static gm_status finish(gm_link *link, const gm_transfer *transfer, double timeout) {
    sim_link *sim = (sim_link *)link;
    gm_stream_pins *pins = &sim->pins;
    size_t beat = sim->kernel->stream_bytes, sent = 0, received = 0;
    const gm_piece *piece = transfer->pieces, *end = piece + transfer->piece_count;
    uint8_t *reply = transfer->reply.buffer->data + transfer->reply.offset;
    double budget = 0;
    uint64_t cycle = READ_LATENCY_CYCLES;
    for (; received < transfer->reply.bytes; cycle++) {
        if ((double)cycle > timeout * CLOCK_HZ)
            return GM_FAIL(GM_ERROR_TIMEOUT, "no answer within %g simulated seconds", timeout);
        budget = GM_MIN(budget + BANK_BYTES_A_CYCLE, 2.0 * (double)beat);
        pins->out_ready = pins->out_valid && budget >= (double)beat && !stalls(sim, cycle, 0);
        if (pins->out_ready) {
            memcpy(reply + received, pins->out_data, beat);
            received += beat;
            budget -= (double)beat;
        }
        if (!pins->in_valid && piece < end && budget >= (double)beat && !stalls(sim, cycle, 1)) {
            memcpy(pins->in_data, piece->buffer->data + piece->offset + sent, beat);
            pins->in_valid = true;
            budget -= (double)beat;
            sent = (sent + beat) % piece->bytes;
            piece += sent == 0;
        }
        bool taken = pins->in_ready;
        sim->kernel->tick(sim->instance, pins);
        pins->in_valid &= !taken;
    }
    sim->seconds +=
        LAUNCH_SECONDS + (double)cycle / CLOCK_HZ + (double)received / PCIE_BYTES_A_SECOND;
    return GM_OK;
}

static gm_status reset(gm_link *link, double timeout) {
    (void)timeout;
    sim_link *sim = (sim_link *)link;
    sim->pins = (gm_stream_pins){.reset = true};
    sim->kernel->tick(sim->instance, &sim->pins);
    sim->pins.reset = false;
    return GM_OK;
}

static double now(gm_link *link) {
    return ((sim_link *)link)->seconds;
}

static void close_link(gm_link *link) {
    sim_link *sim = (sim_link *)link;
    sim->kernel->destroy(sim->instance);
    free(sim);
}

gm_status gm_sim_dma_axi_open(const gm_board *board, const gm_uri *uri, gm_link **link) {
    static const gm_link_ops ops = {allocate, release, publish, start,
                                    finish,   reset,   now,     close_link};
    GM_TRY(gm_uri_allow(uri, (const char *const[]){"stall", NULL}));
    sim_link sim = {.link = {&ops, "", true, 1, BANK_BYTES}};
    snprintf(sim.link.name, sizeof sim.link.name, "sim:%s", board->name);
    GM_TRY(gm_uri_number(uri, "stall", 0, UINT32_MAX, &sim.stall_seed));
    const void *kernel = NULL;
    GM_TRY(gm_sim_module_load(board->engine->name, GM_STREAM_KERNEL_SYMBOL, &kernel));
    sim.kernel = kernel;
    sim_link *made = malloc(sizeof *made);
    sim.instance = made ? sim.kernel->create() : NULL;
    if (!sim.instance) {
        free(made);
        return GM_OUT_OF_MEMORY();
    }
    *made = sim;
    *link = &made->link;
    return reset(*link, 0);
}

// SPDX-License-Identifier: Apache-2.0
#include "link/xrt.h"

#include "base/memory.h"
#include "base/status.h"
#include "link/descriptor.h"
#include "rtl/gm_vitis_pkg.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

// A job's buffer is its receipt, then its list.
#define RECEIPT_BYTES ((size_t)GM_PIECE_ALIGN)
#define PAGE_BYTES 4096

// Beyond a timeout, for the watchdog's job to wind down and for the driver to say so.
static const double GRACE_SECONDS = 0.5;

const uint32_t gm_xrt_argument_offsets[] = {GM_VITIS_JOB, GM_VITIS_LIST_BYTES, GM_VITIS_WATCHDOG,
                                            GM_VITIS_RESET};

typedef struct xrt_buffer {
    gm_dma_buffer dma;
    void *object;
} xrt_buffer;

typedef struct xrt_job {
    void *run;
    gm_buffer *buffer;
    double timeout; // of its watchdog
} xrt_job;

typedef struct xrt_unit {
    void *kernel;
    uint32_t bank;
    size_t allocated_bytes;
    xrt_job jobs[GM_LINK_DEPTH];
    unsigned oldest, running;
    double oldest_since; // by when the oldest job had the unit to itself
} xrt_unit;

typedef struct xrt_link {
    gm_link link;
    gm_xrt_calls xrt;
    void *device;
    double watchdog_steps_a_second;
    xrt_unit units[GM_MAX_UNITS];
} xrt_link;

static gm_status refused(const xrt_link *card, const char *action) {
    return GM_FAIL(GM_ERROR_DEVICE,
                   "XRT could not %s (%s); check the card with " GM_XRT_TOOL("examine"), action,
                   card->xrt.why(card->device));
}

static void *object_of(const gm_buffer *buffer) {
    return ((const xrt_buffer *)buffer)->object;
}

static void release(gm_link *link, gm_buffer *buffer) {
    xrt_link *card = (xrt_link *)link;
    card->units[buffer->unit].allocated_bytes -= gm_round_up(buffer->size, PAGE_BYTES);
    card->xrt.release(object_of(buffer));
    free(buffer);
}

static gm_status allocate(gm_link *link, unsigned index, size_t size, gm_buffer **buffer) {
    xrt_link *card = (xrt_link *)link;
    xrt_unit *unit = &card->units[index];
    xrt_buffer *made = malloc(sizeof *made);
    if (!made)
        return GM_OUT_OF_MEMORY();
    // XRT prints its refusals, so it is not asked for what cannot fit.
    bool fits = size <= (link->memory_bytes - unit->allocated_bytes) / PAGE_BYTES * PAGE_BYTES;
    made->object = fits ? card->xrt.allocate(card->device, size, 0, unit->bank) : NULL;
    if (!made->object) {
        free(made);
        return GM_FAIL(GM_ERROR_MEMORY, "the card's memory bank has no room for %zu bytes", size);
    }
    unit->allocated_bytes += gm_round_up(size, PAGE_BYTES);
    made->dma = (gm_dma_buffer){{card->xrt.map(made->object), size, index},
                                card->xrt.address(made->object)};
    if (!made->dma.buffer.data) {
        gm_status status = refused(card, "map a buffer");
        release(link, &made->dma.buffer);
        return status;
    }
    *buffer = &made->dma.buffer;
    return GM_OK;
}

static gm_status sync_piece(xrt_link *card, const gm_piece *piece, int direction) {
    if (card->xrt.sync(object_of(piece->buffer), direction, piece->bytes, piece->offset) == 0)
        return GM_OK;
    return refused(card, direction == GM_XRT_TO_DEVICE ? "copy to the card" : "copy from the card");
}

static gm_status publish(gm_link *link, const gm_piece *piece) {
    return sync_piece((xrt_link *)link, piece, GM_XRT_TO_DEVICE);
}

static double now(gm_link *link) {
    xrt_link *card = (xrt_link *)link;
    return card->xrt.now(card->device);
}

// Without a transfer, the job resets the unit.
static gm_status launch(xrt_link *card, xrt_unit *unit, const gm_transfer *transfer,
                        double timeout) {
    assert(unit->running < GM_LINK_DEPTH);
    const gm_xrt_calls *xrt = &card->xrt;
    xrt_job *job = &unit->jobs[(unit->oldest + unit->running) % GM_LINK_DEPTH];
    job->timeout = timeout;
    uint32_t watchdog = (uint32_t)fmin(ceil(timeout * card->watchdog_steps_a_second), UINT32_MAX);
    // The blank receipt goes along, so that an earlier job's cannot be taken for this one's.
    memset(job->buffer->data, 0, RECEIPT_BYTES);
    size_t bytes = transfer ? gm_descriptors_write(transfer, job->buffer->data + RECEIPT_BYTES) : 0;
    GM_TRY(publish(&card->link, &(gm_piece){job->buffer, 0, RECEIPT_BYTES + bytes}));
    if (xrt->set_argument(job->run, GM_XRT_LIST_BYTES, (uint32_t)bytes) ||
        xrt->set_argument(job->run, GM_XRT_WATCHDOG, watchdog) ||
        xrt->set_argument(job->run, GM_XRT_RESET, (uint32_t)!transfer) || xrt->start(job->run))
        return refused(card, "start a job");
    if (!unit->running++)
        unit->oldest_since = now(&card->link);
    return GM_OK;
}

static gm_status start(gm_link *link, const gm_transfer *transfer, double timeout) {
    xrt_link *card = (xrt_link *)link;
    return launch(card, &card->units[transfer->unit], transfer, timeout);
}

// Waits for the unit's oldest job, and returns its state. XRT starts its wait afresh at each other
// job's end, so it is only trusted with a millisecond.
static int retire(xrt_link *card, xrt_unit *unit, double deadline) {
    do {
        int state = card->xrt.wait(unit->jobs[unit->oldest].run, 1);
        if (state != GM_XRT_TIMEOUT) {
            unit->oldest = (unit->oldest + 1) % GM_LINK_DEPTH;
            unit->running--;
            unit->oldest_since = now(&card->link);
            return state;
        }
    } while (now(&card->link) < deadline);
    return GM_XRT_TIMEOUT;
}

static gm_status collect(xrt_link *card, xrt_unit *unit, double timeout) {
    gm_buffer *buffer = unit->jobs[unit->oldest].buffer;
    int state = retire(card, unit, now(&card->link) + timeout);
    if (state == GM_XRT_TIMEOUT)
        return gm_dma_outcome(GM_DMA_STATUS_ABORTED, timeout);
    if (state != GM_XRT_COMPLETED)
        return refused(card, "finish a job");
    GM_TRY(sync_piece(card, &(gm_piece){buffer, 0, RECEIPT_BYTES}, GM_XRT_FROM_DEVICE));
    uint32_t receipt = 0;
    memcpy(&receipt, buffer->data, sizeof receipt);
    uint32_t status = receipt - GM_VITIS_RECEIPT;
    if (status >> GM_DMA_STATUS_BITS)
        return GM_FAIL(
            GM_ERROR_DEVICE,
            "a job ended %s; build the xclbin again with this release's `gatemill project`",
            receipt ? "with another release's receipt" : "without a receipt");
    return gm_dma_outcome(status, timeout);
}

static gm_status finish(gm_link *link, const gm_transfer *transfer, double timeout) {
    xrt_link *card = (xrt_link *)link;
    GM_TRY(collect(card, &card->units[transfer->unit], timeout));
    return sync_piece(card, &transfer->reply, GM_XRT_FROM_DEVICE);
}

static gm_status stuck(void) {
    return GM_FAIL(GM_ERROR_TIMEOUT, "the card has stopped answering; run " GM_XRT_TOOL("reset"));
}

// A job cannot be called back: it ends by itself or by its watchdog.
static gm_status reset(gm_link *link, double timeout) {
    (void)timeout;
    xrt_link *card = (xrt_link *)link;
    xrt_unit *end = card->units + link->units;
    for (xrt_unit *unit = card->units; unit < end; unit++) {
        while (unit->running) {
            double allowed = unit->jobs[unit->oldest].timeout + GRACE_SECONDS;
            if (retire(card, unit, unit->oldest_since + allowed) == GM_XRT_TIMEOUT)
                return stuck();
        }
        GM_TRY(launch(card, unit, NULL, 0));
    }
    for (xrt_unit *unit = card->units; unit < end; unit++) {
        gm_status status = collect(card, unit, GRACE_SECONDS);
        GM_TRY(status == GM_ERROR_TIMEOUT ? stuck() : status);
    }
    return GM_OK;
}

static void close_link(gm_link *link) {
    xrt_link *card = (xrt_link *)link;
    for (xrt_unit *unit = card->units; unit < card->units + link->units && unit->kernel; unit++) {
        for (xrt_job *job = unit->jobs; job < unit->jobs + GM_LINK_DEPTH; job++) {
            if (job->run)
                card->xrt.close_run(job->run);
            if (job->buffer)
                release(link, job->buffer);
        }
        card->xrt.close_kernel(unit->kernel);
    }
    card->xrt.close_device(card->device);
    free(card);
}

static gm_status open_unit(xrt_link *card, const gm_xclbin *xclbin, unsigned index) {
    const gm_xrt_calls *xrt = &card->xrt;
    xrt_unit *unit = &card->units[index];
    // Only a kernel that names one unit has one bank. Sharing it would mix two programs' weights.
    char name[2 * GM_XCLBIN_NAME_BYTES];
    snprintf(name, sizeof name, GM_XCLBIN_KERNEL ":{%s}", xclbin->instances[index]);
    unit->kernel = xrt->open_kernel(card->device, xclbin->uuid, name);
    if (!unit->kernel)
        return GM_FAIL(GM_ERROR_DEVICE,
                       "XRT could not open the unit %s (%s); close any other program that uses "
                       "it, or link the xclbin again",
                       xclbin->instances[index], xrt->why(card->device));
    // XRT takes a call's arguments for whatever the xclbin says they are.
    for (int argument = 0; argument < GM_XRT_ARGUMENTS; argument++)
        if (xrt->argument_offset(unit->kernel, argument) != gm_xrt_argument_offsets[argument])
            return GM_FAIL(GM_ERROR_DEVICE, "the kernel has other arguments; build the xclbin "
                                            "again with this release's `gatemill project`");
    int bank = xrt->argument_bank(unit->kernel, GM_XRT_JOB);
    if (bank < 0)
        return refused(card, "find a unit's memory bank");
    unit->bank = (uint32_t)bank;
    for (xrt_job *job = unit->jobs; job < unit->jobs + GM_LINK_DEPTH; job++) {
        GM_TRY(
            allocate(&card->link, index, RECEIPT_BYTES + GM_DESCRIPTOR_LIST_BYTES, &job->buffer));
        job->run = xrt->open_run(unit->kernel);
        if (!job->run || xrt->set_argument(job->run, GM_XRT_JOB, object_of(job->buffer)))
            return refused(card, "prepare a job");
    }
    return GM_OK;
}

gm_status gm_xrt_attach(const gm_xrt_calls *calls, void *device, const gm_xclbin *xclbin,
                        unsigned clock_khz, gm_link **link) {
    static const gm_link_ops ops = {allocate, release, publish, start,
                                    finish,   reset,   now,     close_link};
    xrt_link *card = malloc(sizeof *card);
    if (!card) {
        calls->close_device(device);
        return GM_OUT_OF_MEMORY();
    }
    *card = (xrt_link){{&ops, .units = xclbin->units, .memory_bytes = xclbin->bank_bytes},
                       *calls,
                       device,
                       .watchdog_steps_a_second = clock_khz * 1e3 / (1 << GM_VITIS_WATCHDOG_SHIFT)};
    gm_status status = GM_OK;
    for (unsigned unit = 0; status == GM_OK && unit < xclbin->units; unit++)
        status = open_unit(card, xclbin, unit);
    if (status == GM_OK)
        status = reset(&card->link, 0);
    if (status == GM_OK)
        *link = &card->link;
    else
        close_link(&card->link);
    return status;
}

// SPDX-License-Identifier: Apache-2.0
// Linux's Xillybus driver and its core, for asynchronous streams. Data moves in DMA buffers, and
// one that is not full stays where it is until a flush, a read of just that size, or a 10 ms timer.
// A buffer takes the link's latency to reach the other side; a register write takes no time.
#include "link/sim_fifo.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

enum {
    BUFFERS = 32,
    BUFFER_BYTES = 128 << 10,
    ELEMENT_BYTES = 4, // what the driver counts in, however wide the stream
    OPEN_CYCLES = 16,
};
static const double TIMER_SECONDS = 10e-3;

// One direction. Buffers from `oldest` up to `newest` have been handed over.
typedef struct ring {
    unsigned oldest, newest;
    size_t taken, filled; // of the oldest, and of the newest
    size_t sizes[BUFFERS];
    uint64_t arrivals[BUFFERS];
    uint8_t data[BUFFERS][BUFFER_BYTES];
} ring;

typedef struct xillybus {
    gm_sim_driver driver;
    ring down, up;
    uint64_t flush_cycle;
    size_t word_bytes; // of the next word for the shell, which waits until it is whole
    size_t up_limit;   // at which the core hands over its newest buffer

    // The read in progress.
    bool is_reading, is_late;
    size_t read_bytes;
    uint64_t read_deadline;
} xillybus;

static bool has_room(const ring *buffers) {
    return buffers->newest - buffers->oldest < BUFFERS;
}

static bool has_arrived(const ring *buffers, uint64_t cycle) {
    return buffers->oldest != buffers->newest &&
           buffers->arrivals[buffers->oldest % BUFFERS] <= cycle;
}

static size_t put(ring *buffers, const uint8_t *data, size_t bytes) {
    bytes = GM_MIN(bytes, BUFFER_BYTES - buffers->filled);
    memcpy(buffers->data[buffers->newest % BUFFERS] + buffers->filled, data, bytes);
    buffers->filled += bytes;
    return bytes;
}

// A part of an element stays behind, so it needs the next buffer.
static void hand_over(ring *buffers, const gm_sim_driver *driver) {
    size_t rest = buffers->filled % ELEMENT_BYTES, bytes = buffers->filled - rest;
    if (!bytes || (rest && buffers->newest - buffers->oldest == BUFFERS - 1))
        return;
    unsigned index = buffers->newest++ % BUFFERS;
    buffers->sizes[index] = bytes;
    buffers->arrivals[index] = driver->cycle + driver->latency_cycles;
    buffers->filled = 0;
    put(buffers, buffers->data[index] + bytes, rest);
}

static size_t take(ring *buffers, uint64_t cycle, uint8_t *data, size_t most) {
    size_t done = 0;
    while (done < most && has_arrived(buffers, cycle)) {
        unsigned index = buffers->oldest % BUFFERS;
        size_t bytes = GM_MIN(most - done, buffers->sizes[index] - buffers->taken);
        memcpy(data + done, buffers->data[index] + buffers->taken, bytes);
        done += bytes;
        buffers->taken = (buffers->taken + bytes) % buffers->sizes[index];
        buffers->oldest += !buffers->taken;
    }
    return done;
}

static void step(gm_sim_driver *driver) {
    xillybus *model = (xillybus *)driver;
    gm_fifo_pins *pins = &driver->card.core;
    if (driver->cycle >= model->flush_cycle)
        hand_over(&model->down, driver);
    model->word_bytes += take(&model->down, driver->cycle, pins->down_data + model->word_bytes,
                              GM_FIFO_WORD_BYTES - model->word_bytes);
    pins->down_valid = gm_sim_driver_moves(
        driver, GM_SIM_WRITER, model->word_bytes == GM_FIFO_WORD_BYTES && pins->down_ready);
    pins->up_ready = gm_sim_driver_moves(driver, GM_SIM_READER,
                                         pins->up_open && pins->up_valid && has_room(&model->up));
    gm_sim_card_tick(&driver->card);
    if (pins->down_valid)
        model->word_bytes = 0;
    if (pins->up_ready)
        put(&model->up, pins->up_data, GM_FIFO_WORD_BYTES);
    if (model->up.filled >= model->up_limit) {
        hand_over(&model->up, driver);
        model->up_limit = BUFFER_BYTES;
    }
}

static bool is_ready(const gm_sim_driver *driver, int file) {
    const xillybus *model = (const xillybus *)driver;
    if (file == GM_SIM_WRITER)
        return has_room(&model->down);
    return has_arrived(&model->up, driver->cycle) ||
           (model->is_reading && !model->is_late && driver->cycle >= model->read_deadline);
}

static void set_open(xillybus *model, int file, bool is_open) {
    gm_sim_driver *driver = &model->driver;
    ring *buffers = file == GM_SIM_WRITER ? &model->down : &model->up;
    buffers->oldest = buffers->newest;
    buffers->taken = buffers->filled = 0;
    driver->is_open[file] = is_open;
    if (file == GM_SIM_WRITER) {
        driver->card.core.down_open = is_open;
        model->word_bytes = 0;
    } else {
        driver->card.core.up_open = is_open;
        model->is_reading = false;
    }
    model->up_limit = BUFFER_BYTES;
    for (int cycle = 0; cycle < OPEN_CYCLES; cycle++)
        gm_sim_driver_step(driver);
}

static int model_open(gm_system *system, const char *path, int flags) {
    xillybus *model = (xillybus *)system;
    int file = gm_sim_driver_find(&model->driver, path);
    if (file < 0)
        return file;
    if ((flags & O_ACCMODE) != (file == GM_SIM_WRITER ? O_WRONLY : O_RDONLY))
        return gm_sim_fail(ENODEV);
    if (model->driver.is_open[file])
        return gm_sim_fail(EBUSY);
    set_open(model, file, true);
    return file;
}

static void model_close(gm_system *system, int file) {
    set_open((xillybus *)system, file, false);
}

static ssize_t model_write(gm_system *system, int file, const void *data, size_t bytes) {
    xillybus *model = (xillybus *)system;
    if (file != GM_SIM_WRITER)
        return gm_sim_fail(EBADF);
    size_t done = 0;
    while (done < bytes && has_room(&model->down)) {
        done += put(&model->down, (const uint8_t *)data + done, bytes - done);
        if (model->down.filled == BUFFER_BYTES)
            hand_over(&model->down, &model->driver);
    }
    if (!bytes)
        hand_over(&model->down, &model->driver);
    model->flush_cycle = model->driver.cycle + gm_sim_driver_cycles(&model->driver, TIMER_SECONDS);
    return bytes && !done ? gm_sim_fail(EAGAIN) : (ssize_t)done;
}

static ssize_t model_read(gm_system *system, int file, void *data, size_t bytes) {
    xillybus *model = (xillybus *)system;
    uint64_t cycle = model->driver.cycle;
    if (file != GM_SIM_READER)
        return gm_sim_fail(EBADF);
    if (!model->is_reading) {
        model->is_reading = true;
        model->read_bytes = 0;
        model->read_deadline = cycle + gm_sim_driver_cycles(&model->driver, TIMER_SECONDS);
    }
    model->read_bytes +=
        take(&model->up, cycle, (uint8_t *)data + model->read_bytes, bytes - model->read_bytes);
    model->is_late = cycle >= model->read_deadline;
    if (model->read_bytes == bytes || (model->is_late && model->read_bytes)) {
        model->is_reading = false;
        return (ssize_t)model->read_bytes;
    }
    // A limit names the buffer that the driver waits for, which may be on its way already.
    if (model->up.oldest == model->up.newest)
        model->up_limit = model->is_late ? 1 : GM_MIN(bytes - model->read_bytes, BUFFER_BYTES);
    return gm_sim_fail(EAGAIN);
}

const gm_sim_driver_kind gm_sim_xillybus = {
    .size = sizeof(xillybus),
    .shell = GM_XILLYBUS_SHELL_SYMBOL,
    .paths = {"/dev/xillybus_read_128", "/dev/xillybus_write_128"},
    .calls = {.open = model_open, .close = model_close, .read = model_read, .write = model_write},
    .step = step,
    .is_ready = is_ready,
};

// SPDX-License-Identifier: Apache-2.0
// AMD's XDMA driver and its core, in streaming mode. Data moves only during a call, straight from
// or to the caller's memory. The link's latency comes before a write's data, and after a read's.
#include "link/sim_fifo.h"

#include "base/memory.h"

#include <errno.h>
#include <string.h>

enum {
    DESCRIPTOR_UNIT = 64,
    DESCRIPTOR_BYTES = 4096, // at most, as each has one page
    RING_DESCRIPTORS = 2048,
    FIRST_DESCRIPTOR = RING_DESCRIPTORS - 2, // wherever earlier programs left the ring
    MOST_REGISTER_CYCLES = 1000,
};
static const double CALL_SECONDS = 5e-6; // beside the latency
static const double TIMEOUT_SECONDS = 10;

typedef struct call {
    uint8_t *data; // NULL between calls
    size_t bytes, done;
    size_t gaps;                      // of those done: what a tlast left empty of its descriptor
    size_t first_part;                // up to the ring's end, where the driver splits the call
    uint64_t first_cycle, last_cycle; // the last is the timeout's, until all has moved
} call;

typedef struct xdma {
    gm_sim_driver driver;
    call calls[GM_SIM_WRITER + 1];
    size_t descriptors_used[GM_SIM_WRITER + 1];
} xdma;

static bool wants_to_move(const call *current, uint64_t cycle) {
    return current->done < current->bytes && cycle >= current->first_cycle;
}

static uint64_t delay(const gm_sim_driver *driver, bool is_latency) {
    return is_latency ? driver->latency_cycles : gm_sim_driver_cycles(driver, CALL_SECONDS);
}

static void close_descriptor(call *up) {
    size_t rest = -(uintptr_t)(up->data + up->done) % DESCRIPTOR_BYTES;
    rest = GM_MIN(rest, up->bytes - up->done);
    up->done += rest;
    up->gaps += rest;
}

static void step(gm_sim_driver *driver) {
    xdma *model = (xdma *)driver;
    gm_fifo_pins *pins = &driver->card.core;
    call *down = &model->calls[GM_SIM_WRITER], *up = &model->calls[GM_SIM_READER];
    if (gm_sim_driver_moves(driver, GM_SIM_WRITER,
                            !pins->down_valid && wants_to_move(down, driver->cycle))) {
        size_t bytes = GM_MIN(down->bytes - down->done, GM_FIFO_WORD_BYTES);
        memset(pins->down_data, 0, GM_FIFO_WORD_BYTES);
        memcpy(pins->down_data, down->data + down->done, bytes);
        pins->down_valid = true;
        down->done += bytes;
        if (down->done == down->bytes)
            down->last_cycle = driver->cycle + delay(driver, false);
    }
    pins->up_ready = gm_sim_driver_moves(driver, GM_SIM_READER,
                                         pins->up_valid && wants_to_move(up, driver->cycle));
    if (pins->up_ready) {
        memcpy(up->data + up->done, pins->up_data, GM_FIFO_WORD_BYTES);
        up->done += GM_FIFO_WORD_BYTES;
        if (pins->up_last)
            close_descriptor(up);
        if (up->done == up->bytes)
            up->last_cycle = driver->cycle + delay(driver, true);
    }
    bool down_waits = pins->down_valid && !pins->down_ready;
    bool write_waits = pins->write_valid && !pins->write_ready;
    bool read_waits = pins->read_valid && !pins->read_ready;
    gm_sim_card_tick(&driver->card);
    pins->down_valid = down_waits;
    pins->write_valid = write_waits;
    pins->read_valid = read_waits;
}

static bool is_ready(const gm_sim_driver *driver, int file) {
    return driver->cycle >= ((const xdma *)driver)->calls[file].last_cycle;
}

static int model_open(gm_system *system, const char *path, int flags) {
    (void)flags;
    xdma *model = (xdma *)system;
    int file = gm_sim_driver_find(&model->driver, path);
    if (file == GM_SIM_READER) {
        if (model->driver.is_open[file])
            return gm_sim_fail(EBUSY);
        model->driver.is_open[file] = true;
    }
    return file;
}

// The card never learns of it.
static void model_close(gm_system *system, int file) {
    xdma *model = (xdma *)system;
    model->driver.is_open[file] = false;
    if (file != GM_SIM_REGISTERS)
        model->calls[file] = (call){0};
}

// Takes a call's descriptors, and returns the bytes of those before the ring's end.
static size_t take_descriptors(size_t *used, const void *data, size_t bytes) {
    size_t offset = (uintptr_t)data % DESCRIPTOR_BYTES;
    size_t left = RING_DESCRIPTORS - (FIRST_DESCRIPTOR + *used) % RING_DESCRIPTORS;
    *used += gm_round_up(offset + bytes, DESCRIPTOR_BYTES) / DESCRIPTOR_BYTES;
    return GM_MIN(bytes, left * DESCRIPTOR_BYTES - offset);
}

// An abort in a later part gives the first part's count and no error, and loses what came since.
static ssize_t outcome(const call *ended) {
    if (ended->done == ended->bytes)
        return (ssize_t)(ended->done - ended->gaps);
    return ended->done >= ended->first_part ? (ssize_t)ended->first_part : gm_sim_fail(ETIMEDOUT);
}

static ssize_t transfer(xdma *model, int file, void *data, size_t bytes) {
    const gm_sim_driver *driver = &model->driver;
    call *current = &model->calls[file];
    if (!bytes)
        return gm_sim_fail(EINVAL);
    if (!current->data)
        *current =
            (call){data, bytes,
                   .first_part = take_descriptors(&model->descriptors_used[file], data, bytes),
                   .first_cycle = driver->cycle + delay(driver, file == GM_SIM_WRITER),
                   .last_cycle = driver->cycle + gm_sim_driver_cycles(driver, TIMEOUT_SECONDS)};
    if (!is_ready(driver, file))
        return gm_sim_fail(EAGAIN);
    ssize_t result = outcome(current);
    *current = (call){0};
    return result;
}

static ssize_t model_read(gm_system *system, int file, void *data, size_t bytes) {
    if (file != GM_SIM_READER || ((uintptr_t)data | bytes) % DESCRIPTOR_UNIT)
        return gm_sim_fail(EINVAL);
    return transfer((xdma *)system, file, data, bytes);
}

static ssize_t model_write(gm_system *system, int file, const void *data, size_t bytes) {
    if (file != GM_SIM_WRITER)
        return gm_sim_fail(EINVAL);
    return transfer((xdma *)system, file, (void *)data, bytes);
}

// The driver moves one register, whatever size the caller gives.
static ssize_t access_register(gm_system *system, int file, off_t offset, bool writes,
                               uint32_t *value) {
    gm_sim_driver *driver = (gm_sim_driver *)system;
    gm_fifo_pins *pins = &driver->card.core;
    if (file != GM_SIM_REGISTERS || offset % (off_t)sizeof *value)
        return gm_sim_fail(EPROTO);
    pins->address = (uint32_t)offset;
    pins->value_to_write = *value;
    pins->write_valid = writes;
    pins->read_valid = !writes;
    int cycles = 0;
    do
        gm_sim_driver_step(driver);
    while ((pins->write_valid || pins->read_valid || !pins->has_answer) &&
           ++cycles < MOST_REGISTER_CYCLES);
    *value = pins->has_answer ? pins->value_read : UINT32_MAX;
    return sizeof *value;
}

static ssize_t model_pread(gm_system *system, int file, void *data, size_t bytes, off_t offset) {
    (void)bytes;
    return access_register(system, file, offset, false, data);
}

static ssize_t model_pwrite(gm_system *system, int file, const void *data, size_t bytes,
                            off_t offset) {
    (void)bytes;
    uint32_t value = *(const uint32_t *)data;
    return access_register(system, file, offset, true, &value);
}

const gm_sim_driver_kind gm_sim_xdma = {
    .size = sizeof(xdma),
    .shell = GM_XDMA_SHELL_SYMBOL,
    .paths = {"/dev/xdma0_c2h_0", "/dev/xdma0_h2c_0", "/dev/xdma0_user"},
    .calls = {.open = model_open,
              .close = model_close,
              .read = model_read,
              .write = model_write,
              .pread = model_pread,
              .pwrite = model_pwrite},
    .step = step,
    .is_ready = is_ready,
};

// SPDX-License-Identifier: Apache-2.0
// sim:ulx3s is the real serial link, whose system calls go to this model.
//
// A byte takes hundreds of cycles, in which little happens. So time goes in slots of one byte, and
// the shell gets only the cycles that it needs. The kernel's clock stops once its streams have been
// quiet for a while, and runs again when it has input or the line is empty. Any synchronous kernel
// gives the same words that way; one that works in silence only finishes later.
#include "link/sim_uart.h"

#include "base/memory.h"
#include "base/status.h"
#include "link/serial.h"
#include "link/sim.h"
#include "link/sim_fifo.h"
#include "link/sim_module.h"
#include "rtl/gm_uart_pkg.h"
#include "sim/uart_shell.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    BUFFER_BYTES = 4096, // of the port's driver, each way
    RESET_CYCLES = 8,
    SEND_CYCLES = 4,     // from one byte of the shell to its next
    ANSWER_CYCLES = 16,  // from a frame's end to its first word at the kernel
    LINGER_CYCLES = 128, // of quiet streams, before the kernel's clock stops
};

// One direction. Each byte has the slot in which it reaches the far end.
typedef struct wire {
    uint8_t bytes[BUFFER_BYTES];
    uint64_t slots[BUFFER_BYTES];
    uint64_t entered, left;
} wire;

typedef struct sim_uart {
    gm_system system;
    const gm_uart_shell *shell;
    const gm_stream_kernel *kernel;
    void *shell_instance, *kernel_instance;
    gm_uart_pins line;
    gm_stream_pins pins;
    wire down, up;

    double slots_a_second;
    uint64_t slot, latency_slots;
    unsigned slot_cycles, awake_cycles;
    uint64_t cycle, silent_cycles; // of the kernel's clock

    gm_sim_uart_faults faults;
    uint64_t random;
    bool has_lost; // a byte, since the host last ran out of patience
} sim_uart;

static size_t length(const wire *line) {
    return (size_t)(line->entered - line->left);
}

static uint64_t next_arrival(const wire *line) {
    return length(line) ? line->slots[line->left % BUFFER_BYTES] : UINT64_MAX;
}

static uint8_t take(wire *line) {
    return line->bytes[line->left++ % BUFFER_BYTES];
}

static void put(sim_uart *sim, wire *line, uint8_t byte) {
    uint64_t draw = sim->faults.noise ? gm_random_next(&sim->random) : 0;
    bool is_hit = sim->faults.noise && (uint32_t)draw % sim->faults.noise == 0;
    bool is_lost = length(line) == BUFFER_BYTES || (is_hit && draw >> 63);
    sim->has_lost |= is_hit || is_lost;
    if (is_lost)
        return;
    line->bytes[line->entered % BUFFER_BYTES] = is_hit ? byte ^ (uint8_t)(draw >> 32) : byte;
    line->slots[line->entered++ % BUFFER_BYTES] = sim->slot + sim->latency_slots;
}

static void tick(sim_uart *sim) {
    gm_stream_pins *pins = &sim->pins, next = *pins;
    bool runs = sim->awake_cycles &&
                (pins->reset || !gm_sim_stalls(sim->faults.stall_seed, 0, sim->cycle++));
    next.in_ready &= runs;
    next.out_valid &= runs;
    sim->shell->tick(sim->shell_instance, &sim->line, &next);
    sim->line.received = sim->line.send_ready = false;
    if (runs) {
        bool moves = (pins->in_valid && pins->in_ready) || (pins->out_valid && pins->out_ready);
        sim->silent_cycles = moves || pins->reset ? 0 : sim->silent_cycles + 1;
        sim->kernel->tick(sim->kernel_instance, pins);
        sim->awake_cycles--;
    }
    pins->reset = next.reset;
    pins->in_valid = next.in_valid;
    pins->out_ready = next.out_ready;
    memcpy(pins->in_data, next.in_data, GM_UART_WORD_BYTES);
    bool has_work = pins->out_valid ? pins->out_ready
                                    : pins->in_valid && sim->silent_cycles < GM_SIM_SILENT_CYCLES;
    if (pins->reset || has_work)
        sim->awake_cycles = LINGER_CYCLES;
}

static void run_slot(sim_uart *sim) {
    unsigned cycles = 0;
    if (next_arrival(&sim->down) <= sim->slot) {
        sim->line.received = true;
        sim->line.received_byte = take(&sim->down);
        cycles = sim->line.received_byte == GM_UART_DELIMITER ? ANSWER_CYCLES : 1;
    }
    if (sim->line.send_valid) {
        put(sim, &sim->up, sim->line.send_byte);
        sim->line.send_ready = true;
        cycles = GM_MAX(cycles, SEND_CYCLES);
    }
    for (unsigned cycle = 0; cycle < cycles || (sim->awake_cycles && cycle < sim->slot_cycles);
         cycle++)
        tick(sim);
    sim->slot++;
}

// Runs a slot, or skips those before the deadline in which nothing can happen.
static void advance(sim_uart *sim, uint64_t deadline) {
    uint64_t arrival = GM_MIN(next_arrival(&sim->down), next_arrival(&sim->up));
    if (sim->awake_cycles || sim->line.send_valid || arrival <= sim->slot) {
        run_slot(sim);
    } else if (arrival != UINT64_MAX) {
        sim->slot = GM_MIN(arrival, deadline);
    } else if (sim->has_lost || sim->silent_cycles >= GM_SIM_SILENT_CYCLES) {
        sim->slot = deadline;
        sim->has_lost = false;
    } else {
        sim->awake_cycles = sim->slot_cycles;
    }
}

// ---- System calls -------------------------------------------------------------------------------

static int model_poll(gm_system *system, struct pollfd *files, nfds_t count, double seconds) {
    (void)count;
    sim_uart *sim = (sim_uart *)system;
    double limit = seconds < 0 ? GM_LONGEST_WAIT : GM_MIN(seconds, GM_LONGEST_WAIT);
    for (uint64_t deadline = sim->slot + (uint64_t)(limit * sim->slots_a_second) + 1;;) {
        int ready = (next_arrival(&sim->up) <= sim->slot ? POLLIN : 0) |
                    (length(&sim->down) <= BUFFER_BYTES / 2 ? POLLOUT : 0);
        files->revents = (short)(files->events & ready);
        if (files->revents || sim->slot >= deadline)
            return files->revents != 0;
        advance(sim, deadline);
    }
}

static ssize_t model_read(gm_system *system, int file, void *data, size_t bytes) {
    (void)file;
    sim_uart *sim = (sim_uart *)system;
    size_t count = 0;
    while (count < bytes && next_arrival(&sim->up) <= sim->slot)
        ((uint8_t *)data)[count++] = take(&sim->up);
    return count ? (ssize_t)count : gm_sim_fail(EAGAIN);
}

static ssize_t model_write(gm_system *system, int file, const void *data, size_t bytes) {
    (void)file;
    sim_uart *sim = (sim_uart *)system;
    size_t count = 0;
    while (count < bytes && length(&sim->down) < BUFFER_BYTES)
        put(sim, &sim->down, ((const uint8_t *)data)[count++]);
    return count ? (ssize_t)count : gm_sim_fail(EAGAIN);
}

static void model_close(gm_system *system, int file) {
    (void)system, (void)file;
}

static double model_now(gm_system *system) {
    const sim_uart *sim = (sim_uart *)system;
    return (double)sim->slot / sim->slots_a_second;
}

static void model_destroy(gm_system *system) {
    sim_uart *sim = (sim_uart *)system;
    sim->shell->destroy(sim->shell_instance);
    sim->kernel->destroy(sim->kernel_instance);
    free(sim);
}

gm_status gm_sim_uart_create(const gm_board *board, gm_sim_uart_faults faults, gm_system **system) {
    const void *shell = NULL;
    const gm_stream_kernel *kernel = NULL;
    GM_TRY(gm_sim_kernel_of(board, &kernel));
    GM_TRY(gm_sim_module_load("uart", GM_UART_SHELL_SYMBOL, &shell));
    sim_uart *sim = calloc(1, sizeof *sim);
    if (!sim)
        return GM_OUT_OF_MEMORY();
    sim->system = (gm_system){.close = model_close,
                              .read = model_read,
                              .write = model_write,
                              .poll = model_poll,
                              .now = model_now,
                              .destroy = model_destroy,
                              .is_model = true};
    sim->shell = shell;
    sim->kernel = kernel;
    sim->shell_instance = sim->shell->create();
    sim->kernel_instance = gm_stream_kernel_create(kernel);
    if (!sim->shell_instance || !sim->kernel_instance) {
        model_destroy(&sim->system);
        return GM_OUT_OF_MEMORY();
    }
    sim->slots_a_second = board->link_bytes_a_second;
    sim->latency_slots = (uint64_t)ceil(board->link_seconds * sim->slots_a_second);
    sim->slot_cycles = (unsigned)(1e3 * board->engine->clock_khz / sim->slots_a_second);
    sim->faults = faults;
    sim->random = faults.stall_seed;
    sim->line.reset = true;
    for (int cycle = 0; cycle < RESET_CYCLES; cycle++)
        tick(sim);
    sim->line.reset = false;
    *system = &sim->system;
    return GM_OK;
}

gm_status gm_sim_uart_open(const gm_board *board, const gm_uri *uri, gm_link **link) {
    gm_sim_uart_faults faults = {0};
    GM_TRY(gm_uri_allow(uri, (const char *const[]){"noise", "stall", NULL}));
    GM_TRY(gm_uri_number(uri, "stall", 0, UINT32_MAX, &faults.stall_seed));
    GM_TRY(gm_uri_number(uri, "noise", 0, UINT32_MAX, &faults.noise));
    gm_system *system = NULL;
    GM_TRY(gm_sim_uart_create(board, faults, &system));
    char name[sizeof(*link)->name];
    snprintf(name, sizeof name, "sim:%s", board->name);
    return gm_serial_connect(system, 0, GM_UART_BAUD, name, link);
}

// SPDX-License-Identifier: Apache-2.0
// A simulated card with a FIFO shell, and what the models of its two drivers share.
#pragma once

#include "board/board.h"
#include "link/sim_pace.h"
#include "link/stream_system.h"
#include "sim/fifo_shell.h"

// A shell and the kernel behind it.
typedef struct gm_sim_card {
    const gm_fifo_shell *shell;
    const gm_stream_kernel *kernel;
    void *shell_instance, *kernel_instance;
    gm_fifo_pins core;
    gm_stream_pins kernel_pins;
    uint64_t silent_cycles; // since a word last entered or left the kernel
} gm_sim_card;

// The shell is a symbol of its module. The card has been through its reset.
gm_status gm_sim_card_create(const char *shell, const gm_board *board, gm_sim_card *card);
void gm_sim_card_tick(gm_sim_card *card);
void gm_sim_card_destroy(gm_sim_card *card);

// The descriptors that a model gives out.
enum {
    GM_SIM_READER,
    GM_SIM_WRITER,
    GM_SIM_REGISTERS,
    GM_SIM_FILES,
};

typedef struct gm_sim_driver gm_sim_driver;

typedef struct gm_sim_driver_kind {
    size_t size; // of its struct, which starts with a gm_sim_driver
    const char *shell;
    const char *paths[GM_SIM_FILES];
    gm_system calls; // all but stat, poll, now and destroy
    // One clock cycle of the PCIe core and the card.
    void (*step)(gm_sim_driver *driver);
    // Whether a call on the file would now get further.
    bool (*is_ready)(const gm_sim_driver *driver, int file);
} gm_sim_driver_kind;

extern const gm_sim_driver_kind gm_sim_xillybus, gm_sim_xdma;

struct gm_sim_driver {
    gm_system system;
    const gm_sim_driver_kind *kind;
    gm_sim_card card;
    double hertz;
    uint64_t cycle, latency_cycles;
    gm_sim_pace paces[GM_SIM_WRITER + 1];
    unsigned stall_seed;
    bool is_open[GM_SIM_FILES];
};

// The system calls of a host that has this board, with its engine, behind that driver.
gm_status gm_sim_driver_create(const gm_sim_driver_kind *kind, const gm_board *board,
                               unsigned stall_seed, gm_system **system);

// As a system call does: -1, with errno set.
int gm_sim_fail(int error);
// The descriptor of a path, as `open` gives it, without opening it.
int gm_sim_driver_find(const gm_sim_driver *driver, const char *path);
void gm_sim_driver_step(gm_sim_driver *driver);

static inline uint64_t gm_sim_driver_cycles(const gm_sim_driver *driver, double seconds) {
    return (uint64_t)(seconds * driver->hertz + 0.5);
}

// Call once a cycle for each direction. Says whether the link moves a word that is waiting.
static inline bool gm_sim_driver_moves(gm_sim_driver *driver, int file, bool wanted) {
    return gm_sim_pace_grants(
        &driver->paces[file],
        wanted && !gm_sim_stalls(driver->stall_seed, (unsigned)file, driver->cycle));
}

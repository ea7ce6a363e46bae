// SPDX-License-Identifier: Apache-2.0
// sim:ac701 is the real xillybus or xdma link, whose system calls go to a model of the driver.
#include "link/sim_fifo.h"

#include "base/memory.h"
#include "base/status.h"
#include "link/sim.h"
#include "link/sim_module.h"
#include "link/stream.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum {
    RESET_CYCLES = 4
};

gm_status gm_sim_card_create(const char *shell, const gm_board *board, gm_sim_card *card) {
    const void *shell_table = NULL;
    const gm_stream_kernel *kernel = NULL;
    GM_TRY(gm_sim_module_load("fifo", shell, &shell_table));
    GM_TRY(gm_sim_kernel_of(board, &kernel));
    *card = (gm_sim_card){.shell = shell_table, .kernel = kernel, .core.reset = true};
    if (card->kernel->stream_bytes != GM_FIFO_WORD_BYTES)
        return GM_FAIL(GM_ERROR_DEVICE,
                       "the kernel's streams are %u bytes wide, and the shell's %d",
                       card->kernel->stream_bytes, GM_FIFO_WORD_BYTES);
    card->shell_instance = card->shell->create();
    card->kernel_instance = gm_stream_kernel_create(kernel);
    if (!card->shell_instance || !card->kernel_instance) {
        gm_sim_card_destroy(card);
        return GM_OUT_OF_MEMORY();
    }
    for (int cycle = 0; cycle < RESET_CYCLES; cycle++)
        gm_sim_card_tick(card);
    card->core.reset = false;
    return GM_OK;
}

void gm_sim_card_tick(gm_sim_card *card) {
    gm_stream_pins *pins = &card->kernel_pins, next = *pins;
    bool moves = (pins->in_valid && pins->in_ready) || (pins->out_valid && pins->out_ready);
    card->silent_cycles = moves ? 0 : card->silent_cycles + 1;
    card->shell->tick(card->shell_instance, &card->core, &next);
    card->kernel->tick(card->kernel_instance, pins);
    pins->reset = next.reset;
    pins->in_valid = next.in_valid;
    pins->out_ready = next.out_ready;
    memcpy(pins->in_data, next.in_data, GM_FIFO_WORD_BYTES);
}

void gm_sim_card_destroy(gm_sim_card *card) {
    card->shell->destroy(card->shell_instance);
    card->kernel->destroy(card->kernel_instance);
}

int gm_sim_fail(int error) {
    errno = error;
    return -1;
}

int gm_sim_driver_find(const gm_sim_driver *driver, const char *path) {
    for (int file = 0; file < GM_SIM_FILES; file++)
        if (driver->kind->paths[file] && strcmp(path, driver->kind->paths[file]) == 0)
            return file;
    return gm_sim_fail(ENOENT);
}

void gm_sim_driver_step(gm_sim_driver *driver) {
    driver->kind->step(driver);
    driver->cycle++;
}

static int model_stat(gm_system *system, const char *path, struct stat *status) {
    *status = (struct stat){.st_mode = S_IFCHR};
    return gm_sim_driver_find((gm_sim_driver *)system, path) < 0 ? -1 : 0;
}

static int model_poll(gm_system *system, struct pollfd *files, nfds_t count, double seconds) {
    gm_sim_driver *driver = (gm_sim_driver *)system;
    double limit = seconds < 0 ? GM_LONGEST_WAIT : GM_MIN(seconds, GM_LONGEST_WAIT);
    uint64_t deadline = driver->cycle + gm_sim_driver_cycles(driver, limit) + 1;
    driver->card.silent_cycles = 0;
    for (;;) {
        int ready = 0;
        for (struct pollfd *file = files; file < files + count; file++) {
            file->revents = (short)(driver->kind->is_ready(driver, file->fd) ? file->events : 0);
            ready += file->revents != 0;
        }
        if (ready || driver->cycle >= deadline)
            return ready;
        if (driver->card.silent_cycles > GM_SIM_SILENT_CYCLES)
            driver->cycle = deadline;
        else
            gm_sim_driver_step(driver);
    }
}

static double model_now(gm_system *system) {
    const gm_sim_driver *driver = (gm_sim_driver *)system;
    return (double)driver->cycle / driver->hertz;
}

static void model_destroy(gm_system *system) {
    gm_sim_card_destroy(&((gm_sim_driver *)system)->card);
    free(system);
}

gm_status gm_sim_driver_create(const gm_sim_driver_kind *kind, const gm_board *board,
                               unsigned stall_seed, gm_system **system) {
    gm_sim_card card;
    GM_TRY(gm_sim_card_create(kind->shell, board, &card));
    gm_sim_driver *driver = calloc(1, kind->size);
    if (!driver) {
        gm_sim_card_destroy(&card);
        return GM_OUT_OF_MEMORY();
    }
    double hertz = 1e3 * board->engine->clock_khz;
    gm_sim_pace pace = {.beats_a_cycle = board->link_bytes_a_second / GM_FIFO_WORD_BYTES / hertz};
    *driver = (gm_sim_driver){
        kind->calls, kind, card, hertz, .paces = {pace, pace}, .stall_seed = stall_seed};
    driver->latency_cycles = gm_sim_driver_cycles(driver, board->link_seconds);
    driver->system.stat = model_stat;
    driver->system.poll = model_poll;
    driver->system.now = model_now;
    driver->system.destroy = model_destroy;
    driver->system.is_model = true;
    *system = &driver->system;
    return GM_OK;
}

gm_status gm_sim_fifo_open(const gm_board *board, const gm_uri *uri, gm_link **link) {
    unsigned stall_seed = 0;
    GM_TRY(gm_uri_allow(uri, (const char *const[]){"link", "stall", NULL}));
    GM_TRY(gm_uri_number(uri, "stall", 0, UINT32_MAX, &stall_seed));
    const char *choice = gm_uri_option(uri, "link");
    bool is_xdma = choice && strcmp(choice, "xdma") == 0;
    if (choice && !is_xdma && strcmp(choice, "xillybus") != 0)
        return GM_FAIL(GM_ERROR_USAGE, "link=%.100s is neither xillybus nor xdma", choice);

    gm_system *system = NULL;
    gm_duplex *stream = NULL;
    GM_TRY(gm_sim_driver_create(is_xdma ? &gm_sim_xdma : &gm_sim_xillybus, board, stall_seed,
                                &system));
    GM_TRY(is_xdma ? gm_xdma_open(system, "0", &stream)
                   : gm_xillybus_open(system, "read_128,write_128", &stream));
    char name[sizeof(*link)->name];
    snprintf(name, sizeof name, "sim:%s%s", board->name, is_xdma ? "?link=xdma" : "");
    return gm_duplex_link(stream, name, true, link);
}

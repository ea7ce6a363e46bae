// SPDX-License-Identifier: Apache-2.0
// sim:BOARD is that board's shell and engine under Verilator. With ?kernel=PATH, a user's stream
// kernel takes the engine's place.
#include "link/sim.h"

#include "base/memory.h"
#include "base/status.h"
#include "base/text.h"
#include "link/sim_kernel.h"
#include "link/sim_module.h"
#include "link/sim_waves.h"

#include <stdio.h>
#include <string.h>

static gm_sim_opener *const openers[] = {
    [GM_SHELL_FIFO] = gm_sim_fifo_open,
    [GM_SHELL_DMA_AXI] = gm_sim_dma_axi_open,
    [GM_SHELL_DMA_AVALON] = gm_sim_dma_avalon_open,
    [GM_SHELL_UART] = gm_sim_uart_open,
};

gm_status gm_sim_kernel_of(const gm_board *board, const gm_stream_kernel **kernel) {
    const void *table = board->own_kernel;
    if (!table)
        GM_TRY(gm_sim_module_load(board->engine->name, GM_STREAM_KERNEL_SYMBOL, &table));
    *kernel = gm_sim_watch(table);
    return GM_OK;
}

static gm_status open_own(const gm_board *board, const gm_uri *uri, gm_link **link) {
    unsigned units = 1;
    GM_TRY(gm_uri_number(uri, "units", 1, 1, &units));
    gm_uri rest = {.scheme = uri->scheme, .target = uri->target};
    for (size_t index = 0; index < uri->option_count; index++)
        if (strcmp(uri->options[index].key, "kernel") != 0)
            rest.options[rest.option_count++] = uri->options[index];
    const char *path = gm_uri_option(uri, "kernel"), *core = gm_uri_option(uri, "link");
    bool is_xillybus = board->shell == GM_SHELL_FIFO && (!core || strcmp(core, "xdma") != 0);
    GM_TRY(gm_sim_kernel_create(path, is_xillybus, &board));
    gm_status status = openers[board->shell](board, &rest, link);
    if (status != GM_OK) {
        gm_sim_kernel_free(board);
        return status;
    }
    gm_sim_kernel_give(board, *link);
    gm_append((*link)->name, sizeof(*link)->name, "%ckernel=%s",
              strchr((*link)->name, '?') ? '&' : '?', path);
    return GM_OK;
}

static gm_status open_link(const gm_uri *uri, gm_link **link) {
    const gm_board *board = gm_boards;
    if (*uri->target)
        GM_TRY(gm_board_find(uri->target, &board));
    return (gm_uri_option(uri, "kernel") ? open_own : openers[board->shell])(board, uri, link);
}

static size_t list(gm_device_info *devices, size_t capacity) {
    for (size_t index = 0; index < GM_MIN(capacity, gm_board_count); index++) {
        const gm_board *board = &gm_boards[index];
        gm_device_info *info = &devices[index];
        const void *kernel = NULL;
        info->usable =
            gm_sim_module_load(board->engine->name, GM_STREAM_KERNEL_SYMBOL, &kernel) == GM_OK;
        snprintf(info->uri, sizeof info->uri, "sim:%s", board->name);
        snprintf(info->detail, sizeof info->detail, "%s%s", info->usable ? "simulated " : "",
                 info->usable ? board->summary : gm_last_error());
    }
    return gm_board_count;
}

const gm_link_kind gm_sim_link = {"sim", open_link, list};

// SPDX-License-Identifier: Apache-2.0
// sim:BOARD is that board's shell and engine under Verilator.
#include "link/sim.h"

#include "base/memory.h"
#include "base/status.h"
#include "link/sim_module.h"
#include "sim/stream_kernel.h"

#include <stdio.h>

static gm_sim_opener *const openers[] = {
    [GM_SHELL_FIFO] = gm_sim_fifo_open,
    [GM_SHELL_DMA_AXI] = gm_sim_dma_axi_open,
    [GM_SHELL_DMA_AVALON] = gm_sim_dma_avalon_open,
};

static gm_status open_link(const gm_uri *uri, gm_link **link) {
    const gm_board *board = gm_boards;
    if (*uri->target)
        GM_TRY(gm_board_find(uri->target, &board));
    return openers[board->shell](board, uri, link);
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

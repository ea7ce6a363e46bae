// SPDX-License-Identifier: Apache-2.0
#include "board/board.h"

#include "base/memory.h"
#include "base/status.h"

#include <stdio.h>
#include <strings.h>

#define SHAPE(id, ...) static const gm_engine_shape id##_shape = {.name = #id, __VA_ARGS__};
#include "board/shapes.def"

#define ALVEO                                                                                      \
    .shell = GM_SHELL_DMA_AXI, .engine = &alveo_shape, .most_units = 31,                           \
    .link_bytes_a_second = 11e9, .launch_seconds = 40e-6, .queued_launch_seconds = 3e-6,           \
    .memory_bytes_a_second = 12.5e9, .memory_read_seconds = 250e-9

const gm_board gm_boards[] = {
    {"alveo-u55c", "Alveo U55C, with an HBM bank for each unit", ALVEO, .memory_bytes = 512 << 20},
    {"alveo-u50", "Alveo U50, with an HBM bank for each unit", ALVEO, .memory_bytes = 256 << 20},
    {"ac701", "AC701 on PCIe Gen2 x4", GM_SHELL_FIFO, &ac701_shape, .most_units = 1,
     .link_bytes_a_second = 1.6e9, .link_seconds = 50e-6},
    {"de10-nano", "DE10-Nano, sharing the processor's SDRAM", GM_SHELL_DMA_AVALON, &de10_shape,
     .most_units = 1, .memory_bytes = 64 << 20, .memory_bytes_a_second = 1.4e9,
     .memory_read_seconds = 300e-9},
    {"ulx3s", "ULX3S on a serial port at 3 Mbaud", GM_SHELL_UART, &ulx3s_shape, .most_units = 1,
     .link_bytes_a_second = 3e5, .link_seconds = 1e-3},
};
const size_t gm_board_count = GM_COUNT_OF(gm_boards);

gm_status gm_board_find(const char *name, const gm_board **board) {
    char names[128];
    int length = 0;
    for (*board = gm_boards; *board < gm_boards + gm_board_count; ++*board) {
        if (strcasecmp(name, (*board)->name) == 0)
            return GM_OK;
        length += snprintf(names + length, sizeof names - (size_t)length, "%s%s",
                           length ? ", " : "", (*board)->name);
    }
    return GM_FAIL(GM_ERROR_USAGE, "there is no board '%.100s'; choose from %s", name, names);
}

// SPDX-License-Identifier: Apache-2.0
// The boards: what each holds and how fast data reaches it. The simulator and the project writer
// both read this table.
#pragma once

#include "gatemill.h"

// The parameters of rtl/engine/gm_engine.sv.
typedef struct gm_engine_shape {
    const char *name; // of its simulator module
    unsigned lanes, stream_bits, weight_words, param_tiles, row_words, table_slots;
    unsigned sum_words, perceptron_inputs, ecp5_multipliers, ultra_ram, clock_khz;
} gm_engine_shape;

typedef enum gm_shell {
    GM_SHELL_FIFO,
    GM_SHELL_DMA_AXI,
    GM_SHELL_DMA_AVALON,
    GM_SHELL_UART,
} gm_shell;

typedef struct gm_board {
    const char *name;
    const char *summary;
    gm_shell shell;
    const gm_engine_shape *engine;
    unsigned most_units;

    // Between the host and the board; 0 where they share memory.
    double link_bytes_a_second; // each way
    double link_seconds;        // one way
    double launch_seconds, queued_launch_seconds;

    // The memory that one unit reads and writes; 0 where it has none.
    size_t memory_bytes;
    double memory_bytes_a_second; // reads and writes together
    double memory_read_seconds;

    // In a simulator's copy of a board: the kernel that takes the engine's place.
    const struct gm_stream_kernel *own_kernel;
} gm_board;

extern const gm_board gm_boards[];
extern const size_t gm_board_count;

gm_status gm_board_find(const char *name, const gm_board **board);

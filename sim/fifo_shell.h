// SPDX-License-Identifier: Apache-2.0
// What the simulator module of the FIFO shells exports. A shell's outputs come from registers, so
// the PCIe core and the kernel on either side of it can be simulated apart from it.
#pragma once

#include "stream_kernel.h"

#define GM_XILLYBUS_SHELL_SYMBOL "gm_xillybus_shell_1"
#define GM_XDMA_SHELL_SYMBOL "gm_xdma_shell_1"
#define GM_FIFO_WORD_BYTES 16

// The core's side. Down is from the host, and up is to it.
typedef struct gm_fifo_pins {
    // To the shell, for the coming clock edge.
    bool reset;
    bool down_valid; // Xillybus's wren
    bool up_ready;   // its rden, which the data follows by a cycle
    uint8_t down_data[GM_FIFO_WORD_BYTES];
    bool down_open, up_open;      // Xillybus alone
    bool write_valid, read_valid; // XDMA alone: its AXI-Lite master
    uint32_t address, value_to_write;

    // From the shell, since the last edge.
    bool down_ready;
    bool up_valid;
    bool up_last;
    uint8_t up_data[GM_FIFO_WORD_BYTES];
    bool write_ready, read_ready, has_answer;
    uint32_t value_read;
} gm_fifo_pins;

typedef struct gm_fifo_shell {
    // As in gm_stream_kernel.
    void *(*create)(void);
    // Takes the kernel's outputs, and sets its inputs for the edge after this one.
    void (*tick)(void *instance, gm_fifo_pins *core, gm_stream_pins *kernel);
    void (*destroy)(void *instance);
} gm_fifo_shell;

// SPDX-License-Identifier: Apache-2.0
// What the simulator module of rtl/shell/gm_avalon_shell.sv exports. The shell's outputs come from
// registers, so the models around it run apart from it.
#pragma once

#include "stream_kernel.h"

#define GM_AVALON_SHELL_MODULE "avalon-shell"
#define GM_AVALON_SHELL_SYMBOL "gm_avalon_shell_1"
#define GM_AVALON_BEAT_BYTES 16

// In each struct, the shell's inputs are for the coming clock edge, and its outputs since the last.

typedef struct gm_avalon_master_pins {
    bool waitrequest, readdatavalid;
    uint8_t readdata[GM_AVALON_BEAT_BYTES];

    struct gm_avalon_request {
        uint32_t address;
        uint16_t burstcount, byteenable;
        bool read, write;
    } request;
    uint8_t writedata[GM_AVALON_BEAT_BYTES];
} gm_avalon_master_pins;

typedef struct gm_avalon_pins {
    bool reset, read, write;
    uint32_t offset, writedata;

    bool irq;
    uint32_t readdata;

    gm_avalon_master_pins memory;
    // `tick` sets what the kernel sees at the same edge, so the kernel ticks second.
    gm_stream_pins stream;
} gm_avalon_pins;

typedef struct gm_avalon_shell {
    void *(*create)(void); // as in gm_stream_kernel
    void (*tick)(void *instance, gm_avalon_pins *pins);
    void (*destroy)(void *instance);
} gm_avalon_shell;

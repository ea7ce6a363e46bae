// SPDX-License-Identifier: Apache-2.0
// What the simulator module of rtl/shell/gm_vitis_shell.sv exports. The shell's outputs do not
// depend on its inputs of the same cycle, so the models around it run apart from it.
#pragma once

#include "stream_kernel.h"

#define GM_VITIS_SHELL_MODULE "vitis-shell"
#define GM_VITIS_SHELL_SYMBOL "gm_vitis_shell_1"
#define GM_AXI_BEAT_BYTES 64

// In each struct, the shell's inputs are for the coming clock edge, and its outputs since the last.

// Responses are taken at once, and all bytes are written.
typedef struct gm_axi_lite_pins {
    bool write_valid, read_valid; // AW and W together, and AR
    uint16_t address;
    uint32_t write_data;

    bool write_ready, write_answered, read_ready, read_answered, interrupt;
    uint32_t read_data;
} gm_axi_lite_pins;

typedef struct gm_axi_request {
    bool valid;
    uint8_t length, size, burst;
    uint64_t address;
} gm_axi_request;

typedef struct gm_axi_pins {
    bool arready, awready, wready, rvalid, rlast, bvalid;
    uint8_t rresp, bresp;
    const uint8_t *rdata;

    gm_axi_request ar, aw;
    bool wvalid, wlast, rready, bready;
    uint64_t wstrb;
    const uint8_t *wdata; // until the next tick
} gm_axi_pins;

typedef struct gm_vitis_pins {
    bool reset;
    gm_axi_lite_pins control;
    gm_axi_pins memory;
    // `tick` sets what the kernel sees at the same edge, so the kernel ticks second.
    gm_stream_pins stream;
} gm_vitis_pins;

typedef struct gm_vitis_shell {
    void *(*create)(void); // as in gm_stream_kernel
    void (*tick)(void *instance, gm_vitis_pins *pins);
    void (*destroy)(void *instance);
} gm_vitis_shell;

// SPDX-License-Identifier: Apache-2.0
// What the simulator module of the UART shell exports: gm_uart_session, which is the shell above
// the line's bits. It has no timer, so the cycles in which it waits for a byte can be left out.
#pragma once

#include "stream_kernel.h"

#define GM_UART_SHELL_SYMBOL "gm_uart_shell_1"
#define GM_UART_WORD_BYTES 4

typedef struct gm_uart_pins {
    // To the shell, for the coming clock edge.
    bool reset;
    bool received;
    uint8_t received_byte;
    bool send_ready;

    // From the shell, since the last edge.
    bool send_valid;
    uint8_t send_byte;
} gm_uart_pins;

typedef struct gm_uart_shell {
    // As in gm_stream_kernel.
    void *(*create)(void);
    // Takes the kernel's outputs, and sets its inputs for the edge after this one.
    void (*tick)(void *instance, gm_uart_pins *line, gm_stream_pins *kernel);
    void (*destroy)(void *instance);
} gm_uart_shell;

// SPDX-License-Identifier: Apache-2.0
// A serial port, its line, the UART shell and a kernel, behind the port's system calls.
#pragma once

#include "board/board.h"
#include "link/stream_system.h"

typedef struct gm_sim_uart_faults {
    unsigned stall_seed;
    unsigned noise; // one byte in so many is changed or lost, on average; none where it is 0
} gm_sim_uart_faults;

// The system has one port, which is open under any number.
gm_status gm_sim_uart_create(const gm_board *board, gm_sim_uart_faults faults, gm_system **system);

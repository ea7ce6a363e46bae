// SPDX-License-Identifier: Apache-2.0
// A link to rtl/shell/gm_uart_shell.sv through a serial port.
#pragma once

#include "link/link.h"
#include "link/stream_system.h"

// A start bit, 8 bits and a stop bit.
#define GM_SERIAL_BYTE_BITS 10

// Takes over the system, and a port of it that is open, raw and non-blocking, also where it fails.
gm_status gm_serial_connect(gm_system *system, int port, unsigned baud, const char *name,
                            gm_link **link);

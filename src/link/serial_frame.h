// SPDX-License-Identifier: Apache-2.0
// The frames of rtl/shell/gm_uart_shell.sv, to and from the bytes on its line.
#pragma once

#include "rtl/gm_uart_pkg.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GM_SERIAL_FRAME_WORDS 256 // of payload, at most

// As on the line, where numbers are little-endian. Positions count a stream's words, and wrap.
typedef struct gm_serial_frame_header {
    uint16_t position; // of the payload, in the sender's stream
    uint16_t received; // the first word that the sender lacks of the other stream
    uint8_t attempt, flags;
    uint16_t limit; // the first word of that stream for which it has no room
    uint32_t session;
} gm_serial_frame_header;

typedef struct gm_serial_frame {
    gm_serial_frame_header header;
    uint32_t payload[GM_SERIAL_FRAME_WORDS + 1]; // then the checksum
} gm_serial_frame;

// Every byte may need an escape, and there is a delimiter at each end.
#define GM_SERIAL_FRAME_LINE_BYTES (2 * sizeof(gm_serial_frame) + 2)

// Adds the checksum to the frame, and returns how many bytes it has put in `line`.
size_t gm_serial_frame_encode(gm_serial_frame *frame, size_t words,
                              uint8_t line[GM_SERIAL_FRAME_LINE_BYTES]);

// Starts as zeros.
typedef struct gm_serial_frame_decoder {
    gm_serial_frame frame;
    size_t bytes;
    bool is_escaped;
} gm_serial_frame_decoder;

// Whether this byte ends a sound frame. That stays in the decoder until the next byte.
bool gm_serial_frame_decode(gm_serial_frame_decoder *decoder, uint8_t byte, size_t *words);

// SPDX-License-Identifier: Apache-2.0
#include "link/serial_frame.h"

#include <assert.h>
#include <zlib.h>

static_assert(sizeof(gm_serial_frame_header) == GM_UART_HEADER_WORDS * sizeof(uint32_t),
              "no padding");
static_assert(GM_UART_REPLY_WORDS <= GM_SERIAL_FRAME_WORDS, "the board's frames fit");

static uint32_t checksum(const gm_serial_frame *frame, size_t words) {
    return (uint32_t)crc32_z(0, (const Bytef *)frame, sizeof frame->header + 4 * words);
}

size_t gm_serial_frame_encode(gm_serial_frame *frame, size_t words,
                              uint8_t line[GM_SERIAL_FRAME_LINE_BYTES]) {
    frame->payload[words] = checksum(frame, words);
    size_t length = 0;
    line[length++] = GM_UART_DELIMITER;
    for (size_t index = 0; index < sizeof frame->header + 4 * (words + 1); index++) {
        uint8_t byte = ((const uint8_t *)frame)[index];
        if (byte == GM_UART_DELIMITER || byte == GM_UART_ESCAPE) {
            line[length++] = GM_UART_ESCAPE;
            byte ^= GM_UART_FLIP;
        }
        line[length++] = byte;
    }
    line[length++] = GM_UART_DELIMITER;
    return length;
}

bool gm_serial_frame_decode(gm_serial_frame_decoder *decoder, uint8_t byte, size_t *words) {
    gm_serial_frame *frame = &decoder->frame;
    uint8_t plain = decoder->is_escaped ? byte ^ GM_UART_FLIP : byte;
    decoder->is_escaped = byte == GM_UART_ESCAPE;
    if (byte != GM_UART_DELIMITER) {
        if (!decoder->is_escaped && decoder->bytes < sizeof *frame)
            ((uint8_t *)frame)[decoder->bytes++] = plain;
        return false;
    }
    size_t bytes = decoder->bytes;
    decoder->bytes = 0;
    if (bytes <= sizeof frame->header || bytes % 4)
        return false;
    *words = (bytes - sizeof frame->header) / 4 - 1;
    return frame->payload[*words] == checksum(frame, *words);
}

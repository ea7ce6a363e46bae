// SPDX-License-Identifier: Apache-2.0
// Packet headers. Their constants and fields come from the RTL, through runtime/wire.h.
#pragma once

#include "runtime/wire.h"

#include <stdint.h>

#define GM_BLOCK_BYTES ((size_t)GM_WIRE_BLOCK_BITS / 8)
#define GM_TILE ((uint32_t)GM_WIRE_TILE)

// The last word is not sent. It lets a field be reached as part of two whole words.
typedef struct gm_packet_header {
    uint64_t words[GM_BLOCK_BYTES / 8 + 1];
} gm_packet_header;

// Sets a field that is still 0, as in gm_header_put(header, GM_HEAD_OP, op). High bits that do not
// fit are dropped, which is how addresses wrap.
static inline void gm_header_put(gm_packet_header *header, unsigned bit, unsigned width,
                                 uint64_t value) {
    value &= ((uint64_t)1 << width) - 1;
    header->words[bit / 64] |= value << bit % 64;
    header->words[bit / 64 + 1] |= value >> 1 >> (63 - bit % 64);
}

static inline uint64_t gm_header_get(const gm_packet_header *header, unsigned bit, unsigned width) {
    uint64_t low = header->words[bit / 64] >> bit % 64;
    uint64_t high = header->words[bit / 64 + 1] << 1 << (63 - bit % 64);
    return (low | high) & (((uint64_t)1 << width) - 1);
}

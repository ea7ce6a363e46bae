// SPDX-License-Identifier: Apache-2.0
// Codes to the engine's wire order, and its labels back.
#pragma once

#include "cpu/isa.h"

#include <stddef.h>
#include <stdint.h>

// Codes are read eight at a time, so this many after the last row's end must be readable.
#define GM_PACK_OVERREAD 8

// Rows of codes, in whole groups.
typedef struct gm_code_groups {
    const int16_t *codes;
    size_t stride, columns, groups;
    unsigned group_rows; // 1, 2, 4 or 8
    unsigned bits;       // 4, 8 or 16; a column of a group makes 1 to 8 bytes
} gm_code_groups;

typedef struct gm_packer {
    // Writes group after group and column after column, the first row in a column's lowest bits.
    void (*pack)(const gm_code_groups *groups, uint8_t *packed);
    // Splits labels of 1, 2 or 4 bytes into indices and flags, which it adds to those already set.
    // Returns the largest index.
    uint32_t (*unpack_labels)(const uint8_t *packed, unsigned bytes_log2, size_t rows,
                              int32_t *labels, uint8_t *flags);
} gm_packer;

GM_ISA_DECLARE(const gm_packer, gm_packer)

static inline const gm_packer *gm_packer_for(gm_isa isa) {
    static const gm_packer *const builds[] = {GM_ISA_ADDRESSES(gm_packer)};
    return builds[isa];
}

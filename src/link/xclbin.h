// SPDX-License-Identifier: Apache-2.0
// What an xclbin holds. XRT crashes on an empty one and loads a cut one, so it is checked here
// first.
#pragma once

#include "base/file.h"
#include "link/link.h"

#define GM_XCLBIN_KERNEL "gatemill"
#define GM_XCLBIN_NAME_BYTES 64

typedef struct gm_card gm_card;

typedef struct gm_xclbin {
    uint8_t uuid[16];
    char platform[GM_XCLBIN_NAME_BYTES + 1];
    unsigned units; // of the kernel GM_XCLBIN_KERNEL; 0 where it has only others
    char instances[GM_MAX_UNITS][GM_XCLBIN_NAME_BYTES];
    size_t bank_bytes; // the least that any unit has to itself
} gm_xclbin;

gm_status gm_xclbin_parse(const gm_bytes *file, gm_xclbin *xclbin);

// SPDX-License-Identifier: Apache-2.0
// A link to no device. It reads the scheduler's packets, answers with zeros, and keeps the clock of
// a host that talks to the board of the table.
#pragma once

#include "board/board.h"
#include "link/link.h"

// What the transfers have taken so far. Each of the four times is as if nothing else held it up.
typedef struct gm_link_load {
    double host_seconds, link_seconds;      // of all units
    double memory_seconds, compute_seconds; // of the first unit, which has the most to do
    uint64_t row_bytes, reply_bytes;        // in the payloads of runs, and in their replies
    uint64_t packets;
} gm_link_load;

typedef struct gm_modelled_link {
    gm_link base;
    // The host's seconds for each of those bytes, which the clock then counts.
    double row_byte_seconds, reply_byte_seconds;
    bool clears_replies; // needed only where they are read
    gm_link_load load;
} gm_modelled_link;

gm_status gm_modelled_link_open(const gm_board *board, unsigned units, gm_modelled_link **link);

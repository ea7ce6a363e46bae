// SPDX-License-Identifier: Apache-2.0
// The cycles that a board's engine takes for a transfer, worked out a packet at a time. It follows
// gm_dispatcher.sv and gm_sequencer.sv, and tests/runtime/test_advise.c holds it to them.
#pragma once

#include "board/board.h"
#include "runtime/protocol.h"

#include <stdbool.h>

// Something that passes blocks at a steady rate, and may get so many ahead of the engine.
typedef struct gm_pipe {
    double block_cycles, depth;
    double done; // with the last block asked of it
} gm_pipe;

// Times are in cycles from the transfer's first header.
typedef struct gm_timing {
    unsigned lanes;
    bool pairs_rows;
    gm_pipe source, input, output;
    bool shares_source; // replies take the source's time too, as in a memory
    // A serial shell passes a frame on only once all of it has been checked.
    double frame_blocks, blocks, taken; // 0 where there are no frames; of the transfer; so far
    double lead;                        // that the first header took to come
    double next_header, idle;
} gm_timing;

// With `is_ideal`, the engine's streams never wait for the link or the memory.
gm_timing gm_timing_begin(const gm_board *board, size_t bytes, bool is_ideal);
// Takes any packet that running a model sends. Returns the blocks of its reply, header included.
size_t gm_timing_add(gm_timing *timing, const gm_packet_header *header);
// After the Counters packet, `idle` is what the engine counted. This is the whole transfer's
// length.
double gm_timing_end(const gm_timing *timing);

// A link's bytes a second for the kernel's streams, after its own framing; 0 where there is no
// link.
double gm_link_payload_rate(const gm_board *board);

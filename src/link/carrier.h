// SPDX-License-Identifier: Apache-2.0
// A carrier takes whole records to a kernel and brings its replies back: bare, in the frames of
// rtl/shell/gm_adapter.sv, or in the engine's loopback packets. gm_stream sits on one.
#pragma once

#include "link/link.h"

// Replies fill the room that a read has offered. The rest is kept, in order, for later reads.
typedef struct gm_inbox {
    uint8_t *place;
    size_t room;
    uint8_t *kept;
    size_t first, end, capacity;
    bool has_ended; // the design has said that nothing more will come
} gm_inbox;

static inline size_t gm_inbox_kept(const gm_inbox *inbox) {
    return inbox->end - inbox->first;
}

// Offers room, and moves what is kept into it.
void gm_inbox_offer(gm_inbox *inbox, void *place, size_t room);
gm_status gm_inbox_put(gm_inbox *inbox, const uint8_t *data, size_t bytes);

// It ends once all the data has gone and, if it reads, the inbox has no room left.
typedef struct gm_passage {
    const uint8_t *data;
    size_t bytes;
    gm_inbox *inbox;
    bool reads;
    // Where not 0, it then waits that long for the inbox to keep something. Silence is no error.
    double wait;
    size_t hoped_bytes;
    double timeout; // since anything last moved
} gm_passage;

// The first member of each carrier's own struct.
typedef struct gm_carrier gm_carrier;
struct gm_carrier {
    gm_status (*pass)(gm_carrier *carrier, const gm_passage *passage);
    double (*now)(gm_carrier *carrier);
    void (*close)(gm_carrier *carrier);
    gm_link *link;
    size_t in_bytes, out_bytes;
};

// Resets the link, unless it is fresh, and finds out what is behind it. Whatever a bare design
// sends meanwhile is kept in the inbox.
gm_status gm_carrier_open(gm_link *link, gm_inbox *inbox, double timeout, gm_carrier **carrier);

// `hello` is the adapter's block, or NULL to ask for it.
gm_status gm_frames_open(gm_link *link, const uint8_t *hello, double timeout, gm_carrier **carrier);
bool gm_frames_is_hello(const uint8_t *data, size_t bytes);

static inline double gm_carrier_link_now(gm_carrier *carrier) {
    return carrier->link->ops->now(carrier->link);
}

// SPDX-License-Identifier: Apache-2.0
#include "link/carrier.h"

#include "base/memory.h"
#include "base/status.h"
#include "link/stream.h"

#include <string.h>

#define MOST_KEPT_BYTES ((size_t)1 << 30)

// A design that is not ours may be sent nothing to find out what it is. So on Xillybus the adapter
// speaks first, which takes it under a millisecond. A real host may be slow to hear it.
static const double HELLO_SECONDS = 0.25, SIMULATED_HELLO_SECONDS = 1e-3;

static size_t fill_room(gm_inbox *inbox, const uint8_t *data, size_t bytes) {
    bytes = GM_MIN(bytes, inbox->room);
    if (bytes) {
        memcpy(inbox->place, data, bytes);
        inbox->place += bytes;
        inbox->room -= bytes;
    }
    return bytes;
}

void gm_inbox_offer(gm_inbox *inbox, void *place, size_t room) {
    inbox->place = place;
    inbox->room = room;
    if (gm_inbox_kept(inbox))
        inbox->first += fill_room(inbox, inbox->kept + inbox->first, gm_inbox_kept(inbox));
}

// Leaves half of it free, so that each byte is moved only a few times.
static gm_status make_room(gm_inbox *inbox, size_t bytes) {
    size_t kept = gm_inbox_kept(inbox), needed = kept + bytes;
    if (needed > MOST_KEPT_BYTES)
        return GM_FAIL(GM_ERROR_DEVICE, "over 1 GiB of replies is unread; read between the writes");
    if (kept)
        memmove(inbox->kept, inbox->kept + inbox->first, kept);
    inbox->first = 0;
    inbox->end = kept;
    if (needed + kept <= inbox->capacity)
        return GM_OK;
    uint8_t *grown = realloc(inbox->kept, needed + kept);
    if (!grown)
        return GM_OUT_OF_MEMORY();
    inbox->kept = grown;
    inbox->capacity = needed + kept;
    return GM_OK;
}

gm_status gm_inbox_put(gm_inbox *inbox, const uint8_t *data, size_t bytes) {
    size_t placed = fill_room(inbox, data, bytes), rest = bytes - placed;
    if (!rest)
        return GM_OK;
    if (rest > inbox->capacity - inbox->end)
        GM_TRY(make_room(inbox, rest));
    memcpy(inbox->kept + inbox->end, data + placed, rest);
    inbox->end += rest;
    return GM_OK;
}

static gm_status pass_bare(gm_carrier *carrier, const gm_passage *passage) {
    return gm_duplex_pass(gm_duplex_of(carrier->link), passage);
}

static void close_bare(gm_carrier *carrier) {
    free(carrier);
}

gm_status gm_carrier_open(gm_link *link, gm_inbox *inbox, double timeout, gm_carrier **carrier) {
    if (link->is_used)
        GM_TRY(link->ops->reset(link, timeout));
    link->is_used = true;
    gm_duplex *duplex = gm_duplex_of(link);
    const gm_duplex_device *device = duplex ? gm_duplex_device_of(duplex) : NULL;
    if (!device || !device->takes_any_design)
        return gm_frames_open(link, NULL, timeout, carrier);
    double wait = link->is_simulated ? SIMULATED_HELLO_SECONDS : HELLO_SECONDS;
    if (!device->has_no_reset)
        GM_TRY(gm_duplex_pass(duplex, &(gm_passage){.inbox = inbox,
                                                    .wait = wait,
                                                    .hoped_bytes = GM_PIECE_ALIGN,
                                                    .timeout = timeout}));
    if (gm_frames_is_hello(inbox->kept, gm_inbox_kept(inbox))) {
        inbox->end = 0;
        return gm_frames_open(link, inbox->kept, timeout, carrier);
    }
    *carrier = malloc(sizeof **carrier);
    if (!*carrier)
        return GM_OUT_OF_MEMORY();
    **carrier = (gm_carrier){pass_bare, gm_carrier_link_now, close_bare,
                             link,      device->word_bytes,  .out_bytes = device->word_bytes};
    return GM_OK;
}

// SPDX-License-Identifier: Apache-2.0
// The packets of one unit. They collect in one slot while the other slot's transfer is in flight,
// so the host packs and unpacks while the device works. Its buffers are allocated once.
#pragma once

#include "link/link.h"
#include "runtime/protocol.h"
#include "runtime/trace.h"

// What the sender wants to be told again when the reply comes.
typedef struct gm_reply_tag {
    void *context;
    uint32_t layer, first_group, groups, first_output, outputs;
    bool ends_chunk;
} gm_reply_tag;

typedef gm_status gm_reply_reader(const gm_reply_tag *tag, const gm_packet_header *header,
                                  const uint8_t *payload);

typedef struct gm_packet {
    unsigned op;
    gm_packet_header header; // all but the head
    size_t payload_bytes;    // the queue pads this and reply_bytes to whole blocks
    gm_piece source;         // where the payload already is, if it has a buffer
    gm_reply_reader *reader; // NULL where there is no reply
    size_t reply_bytes;
    gm_reply_tag tag;
} gm_packet;

typedef struct gm_traffic {
    gm_counters counters;
    uint64_t bytes_to_device, bytes_from_device;
} gm_traffic;

typedef struct gm_queue_slot gm_queue_slot;

typedef struct gm_queue {
    gm_link *link;
    unsigned unit;
    size_t payload_room, reply_room; // the most that one packet may carry and ask for
    double timeout;
    uint32_t clock_khz; // for the trace
    gm_traffic traffic; // added to as transfers finish

    gm_queue_slot *slots;
    unsigned current;
    uint16_t sequence;
} gm_queue;

gm_status gm_queue_create(gm_link *link, unsigned unit, gm_queue *queue);
void gm_queue_release(gm_queue *queue);

// Adds a packet. Without a source, the caller then writes its payload at *payload. To make room it
// may submit, and wait for an earlier transfer and call that one's readers.
gm_status gm_queue_send(gm_queue *queue, const gm_packet *packet, uint8_t **payload);

// Starts what has collected, if anything.
gm_status gm_queue_submit(gm_queue *queue);
// Waits until only the last transfer submitted can still be in flight.
gm_status gm_queue_catch_up(gm_queue *queue);
// Submits, and waits for every reply.
gm_status gm_queue_drain(gm_queue *queue);
// Forgets all that was collected or in flight, once the link has been reset.
void gm_queue_forget(gm_queue *queue);

// SPDX-License-Identifier: Apache-2.0
#include "runtime/loopback.h"

#include "base/memory.h"
#include "base/status.h"

#include <string.h>

typedef struct loopback {
    gm_carrier carrier;
    gm_engine *engine;
} loopback;

static gm_status read_reply(const gm_reply_tag *tag, const gm_packet_header *header,
                            const uint8_t *payload) {
    (void)header;
    return gm_inbox_put(tag->context, payload, tag->outputs);
}

static gm_status send_all(gm_queue *queue, const gm_passage *passage) {
    // The parts are equal, since a short last one would leave the link idle for a round trip.
    size_t parts = GM_MAX(gm_divide_up(passage->bytes, queue->reply_room), 1);
    size_t part_bytes = gm_round_up(gm_divide_up(passage->bytes, parts), GM_BLOCK_BYTES);
    for (size_t done = 0, bytes = 0; done < passage->bytes; done += bytes) {
        bytes = GM_MIN(passage->bytes - done, part_bytes);
        gm_packet packet = {.op = GM_WIRE_OP_LOOPBACK,
                            .payload_bytes = bytes,
                            .reader = read_reply,
                            .reply_bytes = bytes,
                            .tag = {passage->inbox, .outputs = (uint32_t)bytes}};
        uint8_t *payload = NULL;
        GM_TRY(gm_queue_send(queue, &packet, &payload));
        memcpy(payload, passage->data + done, bytes);
        GM_TRY(gm_queue_submit(queue));
    }
    return gm_queue_drain(queue);
}

static gm_status pass(gm_carrier *carrier, const gm_passage *passage) {
    gm_engine *engine = ((loopback *)carrier)->engine;
    gm_status status = gm_engine_begin(engine, passage->timeout);
    status = status == GM_OK ? send_all(&engine->units->queue, passage) : status;
    return gm_engine_end(engine, status, &(gm_report){0});
}

static double now(gm_carrier *carrier) {
    gm_engine *engine = ((loopback *)carrier)->engine;
    pthread_mutex_lock(&engine->lock);
    double seconds = gm_carrier_link_now(carrier);
    pthread_mutex_unlock(&engine->lock);
    return seconds;
}

static void close_loopback(gm_carrier *carrier) {
    free(carrier);
}

gm_status gm_loopback_open(gm_engine *engine, gm_carrier **carrier) {
    loopback *made = malloc(sizeof *made);
    if (!made)
        return GM_OUT_OF_MEMORY();
    *made = (loopback){{pass, now, close_loopback, engine->link, 1, 1}, engine};
    *carrier = &made->carrier;
    return GM_OK;
}

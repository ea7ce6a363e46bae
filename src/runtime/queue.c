// SPDX-License-Identifier: Apache-2.0
#include "runtime/queue.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/status.h"
#include "runtime/span.h"

#include <string.h>

enum {
    SEND_BYTES = 2 << 20, // a slot's; its replies get half as much
    LEAST_SEND_BYTES = 16 << 10,
    MAX_REPLIES = 1024,
};

typedef struct expected_reply {
    unsigned op;
    uint16_t sequence;
    size_t bytes;
    gm_reply_reader *reader;
    gm_reply_tag tag;
} expected_reply;

struct gm_queue_slot {
    gm_buffer *send;
    size_t send_used;
    bool in_flight;
    double started; // only while there is a trace
    gm_counters counters;
    gm_transfer transfer;
    size_t reply_count;
    gm_piece pieces[GM_MAX_PIECES];
    expected_reply replies[MAX_REPLIES];
};

static void empty_slot(gm_queue_slot *slot) {
    slot->in_flight = false;
    slot->send_used = slot->reply_count = 0;
    slot->transfer.piece_count = slot->transfer.reply.bytes = 0;
}

gm_status gm_queue_create(gm_link *link, unsigned unit, gm_queue *queue) {
    // The slots leave most of a small device memory to the weights.
    size_t send_bytes = SEND_BYTES;
    while (link->memory_bytes && send_bytes > link->memory_bytes / 8 &&
           send_bytes > LEAST_SEND_BYTES)
        send_bytes /= 2;
    // Each transfer ends by asking for the counters, and that takes a header each way.
    *queue = (gm_queue){.link = link,
                        .unit = unit,
                        .payload_room = send_bytes - 2 * GM_BLOCK_BYTES,
                        .reply_room = send_bytes / 2 - 2 * GM_BLOCK_BYTES,
                        .sequence = (uint16_t)(uint64_t)(gm_now() * 1e6),
                        .slots = calloc(GM_LINK_DEPTH, sizeof(gm_queue_slot))};
    if (!queue->slots)
        return GM_OUT_OF_MEMORY();
    for (gm_queue_slot *slot = queue->slots; slot < queue->slots + GM_LINK_DEPTH; slot++) {
        slot->transfer = (gm_transfer){.unit = unit, .pieces = slot->pieces};
        GM_TRY(link->ops->allocate(link, unit, send_bytes, &slot->send));
        GM_TRY(link->ops->allocate(link, unit, send_bytes / 2, &slot->transfer.reply.buffer));
    }
    return GM_OK;
}

void gm_queue_release(gm_queue *queue) {
    for (unsigned index = 0; queue->slots && index < GM_LINK_DEPTH; index++) {
        gm_queue_slot *slot = &queue->slots[index];
        if (slot->send)
            queue->link->ops->release(queue->link, slot->send);
        if (slot->transfer.reply.buffer)
            queue->link->ops->release(queue->link, slot->transfer.reply.buffer);
    }
    free(queue->slots);
}

static gm_status check_reply(const gm_packet_header *header, const expected_reply *expected) {
    static const char *const refusals[] = {
        [GM_WIRE_STATUS_BAD_MAGIC] = "it was not a packet",
        [GM_WIRE_STATUS_BAD_OP] = "this engine was built without that operation",
        [GM_WIRE_STATUS_OUT_OF_RANGE] = "it was past the end of a memory",
        [GM_WIRE_STATUS_SHORT_PAYLOAD] = "its rows were cut short",
    };
    uint64_t status = gm_header_get(header, GM_HEAD_STATUS);
    if (gm_header_get(header, GM_HEAD_MAGIC) != GM_WIRE_MAGIC || status >= GM_COUNT_OF(refusals))
        return GM_FAIL(GM_ERROR_DEVICE,
                       "the reply is not from a Gatemill engine; load its bitstream");
    if (status != GM_WIRE_STATUS_OK)
        return GM_FAIL(GM_ERROR_DEVICE, "the engine refused a packet: %s", refusals[status]);
    if (gm_header_get(header, GM_HEAD_OP) != expected->op ||
        gm_header_get(header, GM_HEAD_SEQUENCE_NUMBER) != expected->sequence ||
        gm_header_get(header, GM_HEAD_BLOCKS) != expected->bytes / GM_BLOCK_BYTES)
        return GM_FAIL(GM_ERROR_DEVICE, "the engine answered another packet than the one sent");
    return GM_OK;
}

static void count_traffic(gm_queue *queue, const gm_queue_slot *slot) {
    gm_traffic *traffic = &queue->traffic;
    for (size_t piece = 0; piece < slot->transfer.piece_count; piece++)
        traffic->bytes_to_device += queue->link->memory_bytes ? 0 : slot->pieces[piece].bytes;
    traffic->bytes_to_device += queue->link->memory_bytes ? slot->send_used : 0;
    traffic->bytes_from_device += slot->transfer.reply.bytes;
    traffic->counters.cycles += slot->counters.cycles;
    traffic->counters.busy += slot->counters.busy;
    traffic->counters.input_stalls += slot->counters.input_stalls;
    traffic->counters.output_stalls += slot->counters.output_stalls;
    if (gm_is_tracing() && queue->clock_khz)
        gm_trace_transfer(queue->link, queue->unit, queue->clock_khz, slot->started,
                          &slot->counters);
}

static gm_status finish_slot(gm_queue *queue, gm_queue_slot *slot) {
    if (!slot->in_flight)
        return GM_OK;
    GM_TRY(queue->link->ops->finish(queue->link, &slot->transfer, queue->timeout));
    GM_SPAN(GM_STAGE_RECEIVE);
    // All headers are checked before any payload is believed: the last one shows that none slipped.
    for (int reading = 0; reading < 2; reading++) {
        const uint8_t *block = slot->transfer.reply.buffer->data;
        for (expected_reply *reply = slot->replies; reply < slot->replies + slot->reply_count;
             block += GM_BLOCK_BYTES + reply->bytes, reply++) {
            gm_packet_header header = {0};
            memcpy(header.words, block, GM_BLOCK_BYTES);
            GM_TRY(reading ? reply->reader(&reply->tag, &header, block + GM_BLOCK_BYTES)
                           : check_reply(&header, reply));
        }
    }
    count_traffic(queue, slot);
    empty_slot(slot);
    return GM_OK;
}

static void add_piece(gm_queue_slot *slot, gm_piece piece) {
    size_t count = slot->transfer.piece_count;
    gm_piece *last = &slot->pieces[count ? count - 1 : 0];
    if (count && last->buffer == piece.buffer && last->offset + last->bytes == piece.offset)
        last->bytes += piece.bytes;
    else
        slot->pieces[slot->transfer.piece_count++] = piece;
}

static size_t staged_bytes(const gm_packet *packet) {
    return GM_BLOCK_BYTES +
           (packet->source.buffer ? 0 : gm_round_up(packet->payload_bytes, GM_BLOCK_BYTES));
}

static uint8_t *add_packet(gm_queue *queue, const gm_packet *packet) {
    gm_queue_slot *slot = &queue->slots[queue->current];
    gm_packet_header header = packet->header;
    gm_header_put(&header, GM_HEAD_MAGIC, GM_WIRE_MAGIC);
    gm_header_put(&header, GM_HEAD_OP, packet->op);
    gm_header_put(&header, GM_HEAD_SEQUENCE_NUMBER, ++queue->sequence);
    gm_header_put(&header, GM_HEAD_BLOCKS, gm_divide_up(packet->payload_bytes, GM_BLOCK_BYTES));

    uint8_t *start = slot->send->data + slot->send_used;
    size_t bytes = staged_bytes(packet);
    memset(start + bytes - GM_BLOCK_BYTES, 0, GM_BLOCK_BYTES);
    memcpy(start, header.words, GM_BLOCK_BYTES);
    add_piece(slot, (gm_piece){slot->send, slot->send_used, bytes});
    slot->send_used += bytes;
    if (packet->source.buffer)
        add_piece(slot, packet->source);

    if (packet->reader) {
        size_t reply_bytes = gm_round_up(packet->reply_bytes, GM_BLOCK_BYTES);
        slot->replies[slot->reply_count++] =
            (expected_reply){packet->op, queue->sequence, reply_bytes, packet->reader, packet->tag};
        slot->transfer.reply.bytes += GM_BLOCK_BYTES + reply_bytes;
    }
    return start + GM_BLOCK_BYTES;
}

static bool has_room(const gm_queue *queue, const gm_packet *packet) {
    const gm_queue_slot *slot = &queue->slots[queue->current];
    return slot->send_used + staged_bytes(packet) <= queue->payload_room + GM_BLOCK_BYTES &&
           slot->transfer.reply.bytes + packet->reply_bytes <= queue->reply_room &&
           slot->transfer.piece_count + 3 <= GM_MAX_PIECES && slot->reply_count + 2 <= MAX_REPLIES;
}

gm_status gm_queue_send(gm_queue *queue, const gm_packet *packet, uint8_t **payload) {
    GM_TRY(gm_queue_catch_up(queue));
    if (!has_room(queue, packet)) {
        GM_TRY(gm_queue_submit(queue));
        GM_TRY(gm_queue_catch_up(queue));
    }
    uint8_t *place = add_packet(queue, packet);
    if (payload)
        *payload = place;
    return GM_OK;
}

static gm_status read_counters(const gm_reply_tag *tag, const gm_packet_header *header,
                               const uint8_t *payload) {
    (void)payload;
    *(gm_counters *)tag->context = (gm_counters){gm_header_get(header, GM_COUNTERS_CYCLES),
                                                 gm_header_get(header, GM_COUNTERS_STEPS),
                                                 gm_header_get(header, GM_COUNTERS_INPUT_STALLS),
                                                 gm_header_get(header, GM_COUNTERS_OUTPUT_STALLS)};
    return GM_OK;
}

gm_status gm_queue_submit(gm_queue *queue) {
    gm_queue_slot *slot = &queue->slots[queue->current];
    if (slot->in_flight || !slot->send_used)
        return GM_OK;
    add_packet(queue, &(gm_packet){.op = GM_WIRE_OP_COUNTERS,
                                   .reader = read_counters,
                                   .tag.context = &slot->counters});
    slot->in_flight = true;
    queue->current = (queue->current + 1) % GM_LINK_DEPTH;
    GM_TRY(queue->link->ops->publish(queue->link, &(gm_piece){slot->send, 0, slot->send_used}));
    slot->started = gm_is_tracing() ? gm_now() : 0;
    return queue->link->ops->start(queue->link, &slot->transfer, queue->timeout);
}

gm_status gm_queue_catch_up(gm_queue *queue) {
    return finish_slot(queue, &queue->slots[queue->current]);
}

gm_status gm_queue_drain(gm_queue *queue) {
    GM_TRY(gm_queue_submit(queue));
    for (unsigned age = 0; age < GM_LINK_DEPTH; age++)
        GM_TRY(finish_slot(queue, &queue->slots[(queue->current + age) % GM_LINK_DEPTH]));
    return GM_OK;
}

void gm_queue_forget(gm_queue *queue) {
    for (unsigned index = 0; index < GM_LINK_DEPTH; index++)
        empty_slot(&queue->slots[index]);
}

// SPDX-License-Identifier: Apache-2.0
// The host's side of rtl/shell/gm_adapter.sv, on any link. A link must know the size of a reply
// beforehand, and a kernel may give any number of records, so each frame asks for a guess. Too
// large a guess costs padding. Too small a one cuts the frame short, and the rest is sent again.
#include "base/memory.h"
#include "base/status.h"
#include "link/carrier.h"
#include "rtl/gm_frame_pkg.h"
#include "runtime/wire.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    BLOCK_BYTES = GM_FRAME_BLOCK_BITS / 8,
    FIELDS = BLOCK_BYTES / 4,
    COUNT_MASK = (1 << GM_FRAME_COUNT_BITS) - 1,
    MOST_PAYLOAD_BYTES = 512 << 10,
    // A simulated timeout could take hours, so a kernel is taken for hung after this many frames
    // in which it did nothing. Each lasts the adapter's whole patience.
    MOST_SILENT_FRAMES = 32,
    FIRST_STRIDE = 4096,
};
static const double LEAST_RATIO = 1.0 / MOST_PAYLOAD_BYTES, MOST_RATIO = MOST_PAYLOAD_BYTES;

// A group is one word of several records, or one record of several words.
typedef struct layout {
    size_t record_bytes, group_records, group_bytes;
    size_t most_records; // of a frame
} layout;

typedef struct frame {
    gm_piece request;
    gm_transfer transfer;
    size_t first, sends, wants; // records; `first` counts from the passage's start
} frame;

typedef struct frames {
    gm_carrier carrier;
    size_t word_bytes;
    layout in, out;
    frame slots[GM_LINK_DEPTH];
    unsigned started, finished;
    uint32_t position; // records that the adapter had taken before this passage
    double ratio;      // of the records that come out to those that go in, as last seen
    double stride;     // the most records of a frame, so that it ends well inside the timeout
    size_t waiting;    // a guess at how many the kernel holds ready
} frames;

typedef struct progress {
    const gm_passage *passage;
    size_t total, planned, taken; // records to send
    size_t asked;                 // of those to come, by the frames in flight
    unsigned silent_frames;
    double last_move;
} progress;

// ---- Records in words ---------------------------------------------------------------------------

static layout lay_out(size_t record_bytes, size_t word_bytes, size_t payload_bytes) {
    size_t records = GM_MAX(word_bytes / record_bytes, 1);
    size_t bytes = gm_round_up(record_bytes, word_bytes);
    return (layout){record_bytes, records, bytes, payload_bytes / bytes * records};
}

static size_t payload_bytes(const layout *of, size_t records) {
    return gm_round_up(gm_divide_up(records, of->group_records) * of->group_bytes, BLOCK_BYTES);
}

// The bytes that lie together, out of so many.
static size_t run_bytes(const layout *of, size_t bytes) {
    size_t used = of->group_records * of->record_bytes;
    return used == of->group_bytes ? bytes : used;
}

static void spread(const layout *of, const uint8_t *from, size_t records, uint8_t *to) {
    size_t bytes = records * of->record_bytes, run = run_bytes(of, bytes);
    for (size_t done = 0; done < bytes; done += run, to += of->group_bytes)
        memcpy(to, from + done, GM_MIN(run, bytes - done));
}

static gm_status deliver(const layout *of, const uint8_t *from, size_t records, gm_inbox *inbox) {
    size_t bytes = records * of->record_bytes, run = run_bytes(of, bytes);
    for (size_t done = 0; done < bytes; done += run, from += of->group_bytes)
        GM_TRY(gm_inbox_put(inbox, from, GM_MIN(run, bytes - done)));
    return GM_OK;
}

// ---- Frames -------------------------------------------------------------------------------------

static gm_status launch(frames *own, frame *next, const uint32_t *head, double timeout) {
    gm_link *link = own->carrier.link;
    memcpy(next->request.buffer->data, head, BLOCK_BYTES);
    GM_TRY(link->ops->publish(link, &next->request));
    return link->ops->start(link, &next->transfer, timeout);
}

static size_t records_due(const frames *own, const gm_passage *passage) {
    return passage->reads ? gm_divide_up(passage->inbox->room, own->out.record_bytes) : 0;
}

// Says whether the wanted records are sure to come, and so worth a long wait.
static bool plan_frame(const frames *own, const progress *now, frame *next) {
    size_t most = (size_t)fmin((double)own->out.most_records, own->stride);
    size_t left = now->total - now->planned;
    size_t due = records_due(own, now->passage);
    due -= GM_MIN(due, now->asked);
    next->first = now->planned;
    next->sends = (size_t)fmin((double)GM_MIN(left, own->in.most_records),
                               fmax(1, fmin((double)most / own->ratio, own->stride)));
    bool ends_read = next->sends == left && due;
    double guess = ceil((double)next->sends * own->ratio) + (double)own->waiting;
    next->wants = ends_read ? GM_MIN(due, most) : (size_t)fmin(fmax(guess, 1), (double)most);
    return ends_read || (!left && !own->waiting);
}

static gm_status start_frame(frames *own, progress *now) {
    frame *next = &own->slots[own->started++ % GM_LINK_DEPTH];
    bool insists = plan_frame(own, now, next);
    now->planned += next->sends;
    now->asked += next->wants;
    size_t send_bytes = payload_bytes(&own->in, next->sends);
    size_t reply_bytes = payload_bytes(&own->out, next->wants);
    next->request.bytes = BLOCK_BYTES + send_bytes;
    next->transfer.reply.bytes = reply_bytes + BLOCK_BYTES;
    if (next->sends)
        spread(&own->in, now->passage->data + next->first * own->in.record_bytes, next->sends,
               next->request.buffer->data + BLOCK_BYTES);
    const uint32_t head[FIELDS] = {
        GM_FRAME_REQUEST,
        [GM_FRAME_REQUEST_POSITION] = (uint32_t)(own->position + next->first) & COUNT_MASK,
        [GM_FRAME_REQUEST_SENDS] = (uint32_t)next->sends,
        [GM_FRAME_REQUEST_SEND_WORDS] = (uint32_t)(send_bytes / own->word_bytes),
        [GM_FRAME_REQUEST_WANTS] = (uint32_t)next->wants,
        [GM_FRAME_REQUEST_REPLY_WORDS] = (uint32_t)(reply_bytes / own->word_bytes),
        [GM_FRAME_REQUEST_INSISTS] = insists,
    };
    return launch(own, next, head, now->passage->timeout);
}

static void learn(frames *own, const frame *done, size_t taken, size_t given, bool has_more) {
    double seen = (double)given / (double)GM_MAX(taken, 1);
    if (taken < done->sends && has_more)
        own->ratio = fmin(fmax(1.125 * seen, own->ratio), MOST_RATIO);
    else if (taken && given < done->wants)
        own->ratio = fmax(fmin(1.03 * seen, own->ratio), fmax(own->ratio / 4, LEAST_RATIO));
    own->waiting = has_more ? GM_MIN(2 * own->waiting + 64, own->out.most_records) : 0;
}

static void set_stride(frames *own, progress *now, double moved) {
    double seconds = gm_carrier_link_now(&own->carrier) - now->last_move;
    double allowed = now->passage->timeout / 8, fitting = floor(moved * allowed / seconds);
    own->stride = seconds > allowed ? fmax(fitting, 1) : fmax(fitting, own->stride);
    now->last_move += seconds;
}

static gm_status finish_frame(frames *own, progress *now) {
    gm_link *link = own->carrier.link;
    const frame *done = &own->slots[own->finished++ % GM_LINK_DEPTH];
    GM_TRY(link->ops->finish(link, &done->transfer, now->passage->timeout));
    const gm_piece *reply = &done->transfer.reply;
    uint32_t ending[FIELDS];
    memcpy(ending, reply->buffer->data + reply->bytes - BLOCK_BYTES, BLOCK_BYTES);
    size_t taken = (ending[GM_FRAME_ENDING_POSITION] - own->position - now->taken) & COUNT_MASK;
    if (ending[0] != GM_FRAME_ENDING || taken > done->sends ||
        ending[GM_FRAME_ENDING_LACKING] > done->wants)
        return GM_FAIL(GM_ERROR_DEVICE, "the reply is damaged; load the bitstream again");
    now->asked -= done->wants;
    if (done->first != now->taken) // skipped, since the one before it was cut short
        return GM_OK;

    size_t given = done->wants - ending[GM_FRAME_ENDING_LACKING];
    now->taken += taken;
    now->planned = taken < done->sends ? now->taken : now->planned;
    now->silent_frames = taken || given ? 0 : now->silent_frames + 1;
    if (taken || given)
        set_stride(own, now, (double)GM_MAX(taken, given));
    learn(own, done, taken, given, ending[GM_FRAME_ENDING_HAS_MORE]);
    return deliver(&own->out, reply->buffer->data, given, now->passage->inbox);
}

static bool is_silent(frames *own, const progress *now, double seconds) {
    return now->silent_frames &&
           ((own->carrier.link->is_simulated && now->silent_frames >= MOST_SILENT_FRAMES) ||
            gm_carrier_link_now(&own->carrier) - now->last_move >= seconds);
}

static gm_status time_out(const frames *own, const progress *now) {
    char span[32];
    if (now->silent_frames >= MOST_SILENT_FRAMES && own->carrier.link->is_simulated)
        snprintf(span, sizeof span, "%d cycles", MOST_SILENT_FRAMES << GM_FRAME_PATIENCE_BITS);
    else
        snprintf(span, sizeof span, "%g seconds", now->passage->timeout);
    if (now->taken < now->total)
        return GM_FAIL(GM_ERROR_TIMEOUT,
                       "the kernel took nothing for %s, with %zu bytes to go; check its "
                       "s_axis_tready",
                       span, (now->total - now->taken) * own->in.record_bytes);
    return GM_FAIL(GM_ERROR_TIMEOUT,
                   "the kernel gave nothing for %s, with %zu bytes of the read to go; check its "
                   "m_axis_tvalid, and that it was sent whole records of %zu bytes",
                   span, now->passage->inbox->room, own->in.record_bytes);
}

static gm_status run_frames(frames *own, progress *now) {
    const gm_passage *passage = now->passage;
    for (;;) {
        unsigned in_flight = own->started - own->finished;
        size_t due = records_due(own, passage);
        bool hopes = passage->wait && !in_flight && !gm_inbox_kept(passage->inbox) &&
                     !is_silent(own, now, passage->wait);
        if ((now->taken < now->total || due) && is_silent(own, now, passage->timeout))
            return time_out(own, now);
        if (in_flight < GM_LINK_DEPTH && (now->planned < now->total || due > now->asked || hopes))
            GM_TRY(start_frame(own, now));
        else if (in_flight)
            GM_TRY(finish_frame(own, now));
        else
            return GM_OK;
    }
}

static gm_status pass(gm_carrier *carrier, const gm_passage *passage) {
    frames *own = (frames *)carrier;
    progress now = {passage, passage->bytes / own->in.record_bytes,
                    .last_move = gm_carrier_link_now(carrier)};
    size_t due = records_due(own, passage);
    if (due && now.total)
        own->ratio = fmin(fmax((double)due / (double)now.total, LEAST_RATIO), MOST_RATIO);
    gm_status status = run_frames(own, &now);
    own->position += (uint32_t)now.taken;
    return status;
}

// ---- Opening ------------------------------------------------------------------------------------

// The reset also makes the link let go of the frames in flight.
static void close_frames(gm_carrier *carrier) {
    frames *own = (frames *)carrier;
    gm_link *link = carrier->link;
    char cause[GM_MESSAGE_BYTES];
    snprintf(cause, sizeof cause, "%s", gm_last_error());
    link->is_used = link->ops->reset(link, 1) != GM_OK;
    gm_set_error("%s", cause);
    for (frame *slot = own->slots; slot < own->slots + GM_LINK_DEPTH; slot++) {
        if (slot->request.buffer)
            link->ops->release(link, slot->request.buffer);
        if (slot->transfer.reply.buffer)
            link->ops->release(link, slot->transfer.reply.buffer);
    }
    free(own);
}

bool gm_frames_is_hello(const uint8_t *data, size_t bytes) {
    return bytes == BLOCK_BYTES && !memcmp(data, &(uint32_t){GM_FRAME_HELLO}, sizeof(uint32_t));
}

static gm_status read_hello(frames *own, const uint8_t *block, size_t payload) {
    uint32_t hello[FIELDS];
    memcpy(hello, block, BLOCK_BYTES);
    if (hello[0] == GM_WIRE_MAGIC)
        return GM_FAIL(GM_ERROR_DEVICE, "the board holds the engine; load the design that "
                                        "`gatemill project --kernel` wrote");
    size_t word = hello[GM_FRAME_HELLO_WORD_BYTES];
    size_t in = hello[GM_FRAME_HELLO_IN_BYTES], out = hello[GM_FRAME_HELLO_OUT_BYTES];
    if (hello[0] != GM_FRAME_HELLO || !word || BLOCK_BYTES % word || !in || !out ||
        GM_MAX(in, out) > GM_MIN(payload, GM_FRAME_MOST_RECORD_BYTES))
        return GM_FAIL(GM_ERROR_DEVICE, "the design is not one that `gatemill project --kernel` of "
                                        "this release writes; build its bitstream again");
    own->word_bytes = word;
    own->in = lay_out(own->carrier.in_bytes = in, word, payload);
    own->out = lay_out(own->carrier.out_bytes = out, word, payload);
    return GM_OK;
}

static gm_status prepare(frames *own, const uint8_t *hello, double timeout) {
    gm_link *link = own->carrier.link;
    size_t payload = MOST_PAYLOAD_BYTES;
    while (link->memory_bytes && payload > link->memory_bytes / 8 && payload > BLOCK_BYTES)
        payload /= 2;
    for (frame *slot = own->slots; slot < own->slots + GM_LINK_DEPTH; slot++) {
        slot->request.bytes = BLOCK_BYTES;
        slot->transfer = (gm_transfer){0, &slot->request, 1, {.bytes = BLOCK_BYTES}};
        GM_TRY(link->ops->allocate(link, 0, payload + BLOCK_BYTES, &slot->request.buffer));
        GM_TRY(link->ops->allocate(link, 0, payload + BLOCK_BYTES, &slot->transfer.reply.buffer));
        memset(slot->request.buffer->data, 0, payload + BLOCK_BYTES); // padding shows no old memory
    }
    if (hello)
        return read_hello(own, hello, payload);
    GM_TRY(launch(own, own->slots, (const uint32_t[FIELDS]){0}, timeout));
    GM_TRY(link->ops->finish(link, &own->slots->transfer, timeout));
    return read_hello(own, own->slots->transfer.reply.buffer->data, payload);
}

gm_status gm_frames_open(gm_link *link, const uint8_t *hello, double timeout,
                         gm_carrier **carrier) {
    frames *own = malloc(sizeof *own);
    if (!own)
        return GM_OUT_OF_MEMORY();
    *own = (frames){{pass, gm_carrier_link_now, close_frames, .link = link},
                    .ratio = 1,
                    .stride = FIRST_STRIDE};
    gm_status status = prepare(own, hello, timeout);
    if (status == GM_OK)
        *carrier = &own->carrier;
    else
        close_frames(&own->carrier);
    return status;
}

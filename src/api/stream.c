// SPDX-License-Identifier: Apache-2.0
// gm_stream: collects bytes into whole records for a carrier, and hands out its replies.
#include "api/device.h"
#include "base/memory.h"
#include "base/status.h"
#include "rtl/gm_frame_pkg.h"
#include "runtime/loopback.h"
#include "runtime/span.h"

#include <math.h>
#include <string.h>

enum {
    COLLECTED_BYTES = 256 << 10
};
static const double DEFAULT_TIMEOUT = 10, OPEN_TIMEOUT = 2;

struct gm_stream {
    gm_device *device;
    gm_link *link;
    gm_carrier *carrier; // NULL after a failure
    gm_inbox inbox;
    gm_stream_info info;
    double stage_seconds[GM_STAGES];
    size_t collected_bytes;
    uint8_t collected[COLLECTED_BYTES + GM_FRAME_MOST_RECORD_BYTES]; // with room to end a record
};

static void drop_carrier(gm_stream *stream) {
    if (stream->carrier)
        stream->carrier->close(stream->carrier);
    stream->carrier = NULL;
}

// The engine names the device itself.
static gm_status conclude(gm_stream *stream, gm_status status) {
    gm_inbox_offer(&stream->inbox, NULL, 0);
    if (status == GM_OK)
        return GM_OK;
    drop_carrier(stream);
    if (!stream->info.is_engine)
        gm_prefix_error("%s", stream->info.device);
    return status;
}

static gm_status check_seconds(const gm_stream *stream, double seconds) {
    if (!stream)
        return GM_FAIL(GM_ERROR_USAGE, "the stream is NULL");
    if (!(seconds >= 0))
        return GM_FAIL(GM_ERROR_USAGE, "a time must be 0 or more seconds, not %g", seconds);
    return GM_OK;
}

static gm_status check_call(const gm_stream *stream, const void *data, size_t bytes,
                            double timeout) {
    GM_TRY(check_seconds(stream, timeout));
    if (bytes && !data)
        return GM_FAIL(GM_ERROR_USAGE, "the data is NULL");
    if (!stream->carrier)
        return GM_FAIL(GM_ERROR_DEVICE, "%s: the stream has failed, and needs a reset",
                       stream->info.device);
    return GM_OK;
}

gm_status gm_stream_reset(gm_stream *stream, double timeout) {
    GM_TRY(check_seconds(stream, timeout));
    drop_carrier(stream);
    gm_inbox *inbox = &stream->inbox;
    *inbox = (gm_inbox){.kept = inbox->kept, .capacity = inbox->capacity};
    stream->info.bytes_written = stream->info.bytes_read = stream->collected_bytes = 0;
    gm_engine *engine = stream->device->engine;
    GM_TRY(conclude(stream, engine ? gm_loopback_open(engine, &stream->carrier)
                                   : gm_carrier_open(stream->link, inbox,
                                                     timeout ? timeout : DEFAULT_TIMEOUT,
                                                     &stream->carrier)));
    stream->info.in_bytes = stream->carrier->in_bytes;
    stream->info.out_bytes = stream->carrier->out_bytes;
    return GM_OK;
}

gm_status gm_stream_open(gm_device *device, gm_stream **stream) {
    if (!device || !stream)
        return GM_FAIL(GM_ERROR_USAGE, "the device or the place for the stream is NULL");
    *stream = NULL;
    gm_link *link = device->engine ? device->engine->link : NULL;
    if (!link)
        GM_TRY(gm_device_take_link(device, &link));
    gm_stream *made = calloc(1, sizeof *made);
    if (!made) {
        gm_device_return_link(device);
        return GM_OUT_OF_MEMORY();
    }
    made->device = device;
    made->link = link;
    const char *simulated = link->is_modelled ? "modelled" : "simulated";
    made->info = (gm_stream_info){device->name, link->is_simulated ? simulated : "measured",
                                  .is_engine = device->engine};
    gm_status status = gm_stream_reset(made, OPEN_TIMEOUT);
    if (status == GM_OK)
        *stream = made;
    else
        gm_stream_close(made);
    return status;
}

void gm_stream_close(gm_stream *stream) {
    if (!stream)
        return;
    drop_carrier(stream);
    gm_device_return_link(stream->device);
    free(stream->inbox.kept);
    free(stream);
}

void gm_stream_describe(const gm_stream *stream, gm_stream_info *info) {
    *info = stream->info;
    info->has_ended = stream->inbox.has_ended;
}

void gm_stream_report(const gm_stream *stream, gm_report *report) {
    *report = (gm_report){.device = stream->info.device, .source = stream->info.source};
    memcpy(report->stage_seconds, stream->stage_seconds, sizeof report->stage_seconds);
}

double gm_stream_seconds(gm_stream *stream) {
    return stream->carrier ? stream->carrier->now(stream->carrier) : NAN;
}

static size_t whole_records(const gm_stream *stream, size_t bytes) {
    return bytes - bytes % stream->info.in_bytes;
}

static void collect(gm_stream *stream, const uint8_t *data, size_t bytes) {
    if (bytes)
        memcpy(stream->collected + stream->collected_bytes, data, bytes);
    stream->collected_bytes += bytes;
}

static gm_status pass(gm_stream *stream, gm_passage passage, const uint8_t *data, size_t bytes) {
    passage.data = data;
    passage.bytes = bytes;
    passage.inbox = &stream->inbox;
    passage.timeout = passage.timeout ? passage.timeout : DEFAULT_TIMEOUT;
    if (!bytes && !passage.wait && !(passage.reads && stream->inbox.room))
        return GM_OK;
    gm_span call = gm_span_begin_call("stream", GM_STAGE_COMPUTE, stream->stage_seconds);
    // The engine's link has spans of its own.
    bool waits = passage.wait || (passage.reads && stream->inbox.room);
    gm_span link = {0};
    if (!stream->info.is_engine)
        link = gm_span_begin_on(waits ? GM_STAGE_WAIT : GM_STAGE_SEND, stream->link);
    gm_status status = stream->carrier->pass(stream->carrier, &passage);
    if (!stream->info.is_engine)
        gm_span_end(&link);
    gm_span_end(&call);
    return status;
}

static gm_status pass_collected(gm_stream *stream, gm_passage passage) {
    size_t bytes = whole_records(stream, stream->collected_bytes);
    GM_TRY(pass(stream, passage, stream->collected, bytes));
    stream->collected_bytes -= bytes;
    memmove(stream->collected, stream->collected + bytes, stream->collected_bytes);
    return GM_OK;
}

// Sends what has collected and then the data, which is copied only to join the former.
static gm_status send(gm_stream *stream, gm_passage passage, const uint8_t *data, size_t bytes) {
    stream->info.bytes_written += bytes;
    if (stream->collected_bytes || !bytes) {
        size_t held = stream->collected_bytes;
        if (bytes <= COLLECTED_BYTES - held) {
            collect(stream, data, bytes);
            return pass_collected(stream, passage);
        }
        size_t missing = gm_round_up(held, stream->info.in_bytes) - held;
        collect(stream, data, missing);
        GM_TRY(pass_collected(stream, (gm_passage){.timeout = passage.timeout}));
        data += missing;
        bytes -= missing;
    }
    size_t whole = whole_records(stream, bytes);
    collect(stream, data + whole, bytes - whole);
    return pass(stream, passage, data, whole);
}

gm_status gm_stream_write(gm_stream *stream, const void *data, size_t bytes, double timeout) {
    GM_TRY(check_call(stream, data, bytes, timeout));
    gm_passage passage = {.timeout = timeout};
    if (bytes >= COLLECTED_BYTES / 4)
        return conclude(stream, send(stream, passage, data, bytes));
    if (bytes > COLLECTED_BYTES - stream->collected_bytes)
        GM_TRY(conclude(stream, pass_collected(stream, passage)));
    collect(stream, data, bytes);
    stream->info.bytes_written += bytes;
    return GM_OK;
}

gm_status gm_stream_transfer(gm_stream *stream, const void *data, size_t bytes, void *reply,
                             size_t reply_bytes, double timeout) {
    GM_TRY(check_call(stream, data, bytes, timeout));
    GM_TRY(check_call(stream, reply, reply_bytes, timeout));
    gm_stream_info *info = &stream->info;
    uint64_t unread = info->bytes_written + bytes - info->bytes_read;
    if (info->is_engine && reply_bytes > unread)
        return GM_FAIL(GM_ERROR_USAGE, "%s: its loopback cannot give %zu bytes for %llu written",
                       info->device, reply_bytes, (unsigned long long)unread);
    gm_inbox_offer(&stream->inbox, reply, reply_bytes);
    GM_TRY(conclude(stream,
                    send(stream, (gm_passage){.reads = true, .timeout = timeout}, data, bytes)));
    info->bytes_read += reply_bytes;
    return GM_OK;
}

gm_status gm_stream_flush(gm_stream *stream, double timeout) {
    return gm_stream_transfer(stream, NULL, 0, NULL, 0, timeout);
}

gm_status gm_stream_read(gm_stream *stream, void *data, size_t bytes, double timeout) {
    return gm_stream_transfer(stream, NULL, 0, data, bytes, timeout);
}

gm_status gm_stream_read_some(gm_stream *stream, void *data, size_t capacity, size_t *bytes,
                              double wait, double timeout) {
    GM_TRY(check_call(stream, data, capacity, timeout));
    GM_TRY(check_seconds(stream, wait));
    if (!bytes || !capacity)
        return GM_FAIL(GM_ERROR_USAGE, "a read needs room for a byte, and a place for its count");
    *bytes = 0;
    gm_passage passage = {.wait = wait, .hoped_bytes = capacity, .timeout = timeout};
    if (wait)
        GM_TRY(conclude(stream, pass_collected(stream, passage)));
    gm_inbox_offer(&stream->inbox, data, capacity);
    *bytes = capacity - stream->inbox.room;
    stream->info.bytes_read += *bytes;
    return conclude(stream, GM_OK);
}

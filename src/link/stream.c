// SPDX-License-Identifier: Apache-2.0
// Where a file never sleeps, the caller's thread moves what is small or what it waits for anyway.
// The rest goes to a thread for each direction, so that the caller can get on, and can give up.
#include "link/stream.h"

#include "base/memory.h"
#include "base/status.h"
#include "link/stream_lane.h"

#include <assert.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

enum {
    SMALL_BYTES = 64 << 10, // fits in a pipe or in the driver, and takes less to copy than to wake
    LARGE_BYTES = 1 << 20,  // gains from copying both ways at once
    LONGEST_REST = 1023,
};
static const double CONNECT_SECONDS = 2, SPIN_SECONDS = 30e-6, STALL_SECONDS = 1e-3;

struct gm_duplex {
    gm_duplex_device device;
    gm_lane sender, receiver;
    sem_t news;
    unsigned under_way; // exchanges
    bool is_broken;
    unsigned rest, rest_left; // exchanges that go without a spin, after one that was in vain
    bool is_listening;        // to whatever comes, into the receiver's staging
    bool uses_threads;        // in this passage
    size_t heard_bytes;
};

gm_status gm_duplex_fault(const char *path, int error) {
    enum {
        OLD_XDMA_TIMEOUT = 512
    };
    const char *advice = "";
    switch (error) {
    case ETIMEDOUT:
    case OLD_XDMA_TIMEOUT:
        return GM_FAIL(
            GM_ERROR_TIMEOUT,
            "%s: the driver gave up on a transfer, as it does when the program is "
            "suspended or the card outlasts the xdma module's h2c_timeout or c2h_timeout",
            path);
    case EPIPE:
        return GM_FAIL(GM_ERROR_DEVICE, "%s was closed at its other end", path);
    case EBUSY:
        return GM_FAIL(GM_ERROR_DEVICE, "%s is in use; close the program that has it open", path);
    case ENOENT:
        advice = "; check that the card holds its bitstream and that the driver is loaded";
        break;
    case EACCES:
        advice = "; give this user access, for instance with a udev rule";
        break;
    case ENODEV:
        advice = "; name the file to read first, then the one to write";
        break;
    case EIO:
        advice = "; the link to the card has failed, so load its bitstream and the driver again";
        break;
    }
    return GM_FAIL(GM_ERROR_DEVICE, "%s: %s%s", path, strerror(error), advice);
}

gm_status gm_duplex_open_file(gm_system *system, gm_duplex_file *file, int flags) {
    do
        file->number = system->open(system, file->path, flags);
    while (file->number < 0 && errno == EINTR);
    int error = errno;
    gm_status status = file->number < 0 ? gm_duplex_fault(file->path, error) : GM_OK;
    errno = error;
    return status;
}

static gm_status break_off(gm_duplex *stream, gm_status status) {
    gm_lane_stop(&stream->sender);
    gm_lane_stop(&stream->receiver);
    stream->under_way = 0;
    stream->is_listening = false;
    stream->is_broken = true;
    return status;
}

// The reader goes first: the Xillybus shell then drops its input, so the writer has no wait.
static void disconnect(gm_duplex *stream) {
    break_off(stream, GM_OK);
    gm_duplex_device *device = &stream->device;
    gm_duplex_file *files[] = {&device->reader, &device->writer, &device->registers};
    for (size_t index = 0; index < GM_COUNT_OF(files); index++) {
        if (files[index]->number >= 0)
            device->system->close(device->system, files[index]->number);
        files[index]->number = -1;
    }
}

gm_status gm_duplex_reset(gm_duplex *stream, double timeout) {
    if (stream->device.has_no_reset)
        break_off(stream, GM_OK);
    else
        disconnect(stream);
    stream->is_broken = false;
    gm_status status =
        stream->device.connect(&stream->device, stream, GM_MIN(timeout, CONNECT_SECONDS));
    if (status != GM_OK) {
        disconnect(stream);
    } else if (!stream->device.system->is_model) {
        // Now, so that no transfer has to allocate.
        gm_lane_start(&stream->sender);
        gm_lane_start(&stream->receiver);
    }
    return status;
}

gm_status gm_duplex_create(const gm_duplex_device *device, gm_duplex **stream) {
    gm_duplex *made = calloc(1, sizeof *made);
    uint8_t *staging = aligned_alloc(GM_STREAM_PAGE_BYTES, 2 * GM_STAGING_BYTES);
    if (!made || !staging) {
        free(made);
        free(staging);
        device->system->destroy(device->system);
        return GM_OUT_OF_MEMORY();
    }
    gm_duplex_device *own = &made->device;
    *own = *device;
    own->reader.number = own->writer.number = own->registers.number = -1;
    sem_init(&made->news, 0, 0);
    made->sender = (gm_lane){own, &own->writer, true, staging, .news = &made->news};
    made->receiver =
        (gm_lane){own, &own->reader, false, staging + GM_STAGING_BYTES, .news = &made->news};
    gm_status status = gm_duplex_reset(made, CONNECT_SECONDS);
    if (status == GM_OK)
        *stream = made;
    else
        gm_duplex_close(made);
    return status;
}

void gm_duplex_close(gm_duplex *stream) {
    if (!stream)
        return;
    disconnect(stream);
    stream->device.system->destroy(stream->device.system);
    sem_destroy(&stream->news);
    free(stream->sender.staging);
    free(stream);
}

void gm_duplex_describe(gm_duplex_opener *opener, const char *scheme, const char *target,
                        gm_device_info *info) {
    gm_duplex *stream = NULL;
    snprintf(info->uri, sizeof info->uri, "%s%s%s", scheme, *target ? ":" : "", target);
    info->usable = opener(gm_linux(), target, &stream) == GM_OK;
    if (info->usable)
        snprintf(info->detail, sizeof info->detail, "a card behind %.100s and %.100s",
                 stream->device.reader.path, stream->device.writer.path);
    else
        snprintf(info->detail, sizeof info->detail, "%s", gm_last_error());
    gm_duplex_close(stream);
}

const gm_duplex_device *gm_duplex_device_of(const gm_duplex *stream) {
    return &stream->device;
}

double gm_duplex_now(gm_duplex *stream) {
    return stream->device.system->now(stream->device.system);
}

static bool is_callers(const gm_lane *lane) {
    return lane->done >= lane->delegated;
}

static gm_status check_sound(const gm_duplex *stream) {
    if (stream->is_broken)
        return GM_FAIL(GM_ERROR_DEVICE, "%s has failed, and needs a reset",
                       stream->device.reader.path);
    return GM_OK;
}

gm_status gm_duplex_start(gm_duplex *stream, const gm_exchange *exchange) {
    GM_TRY(check_sound(stream));
    if (exchange->reply.iov_len % stream->device.read_unit)
        return GM_FAIL(GM_ERROR_USAGE, "%s can be read only in multiples of %zu bytes",
                       stream->device.reader.path, stream->device.read_unit);
    gm_lane *sender = &stream->sender, *receiver = &stream->receiver;
    assert(stream->under_way < GM_LINK_DEPTH && !stream->is_listening);
    stream->under_way++;
    sender->jobs[sender->posted++ % GM_LINK_DEPTH] = *exchange;
    receiver->jobs[receiver->posted++ % GM_LINK_DEPTH] = *exchange;
    if (stream->device.system->is_model) {
        gm_lane_advance(sender);
        gm_lane_advance(receiver);
        return GM_OK;
    }

    size_t bytes = 0;
    for (size_t part = 0; part < exchange->part_count; part++)
        bytes += exchange->parts[part].iov_len;
    if (!exchange->reply.iov_len && receiver->done + 1 == receiver->posted)
        gm_lane_advance(receiver);
    else if (receiver->file->sleeps || !is_callers(receiver) ||
             exchange->reply.iov_len > SMALL_BYTES)
        gm_lane_delegate(receiver);
    if (!sender->file->sleeps && is_callers(sender) && bytes <= SMALL_BYTES)
        gm_lane_advance(sender);
    if (sender->done < sender->posted) {
        gm_lane_delegate(receiver);
        gm_lane_delegate(sender);
    }
    return GM_OK;
}

// A quick reply comes sooner than a sleeping thread would wake. But a peer that needs this
// processor cannot answer meanwhile, so each spin in vain doubles the rest before the next.
static void spin_for_reply(gm_duplex *stream, uint64_t job) {
    gm_lane *lane = &stream->receiver;
    if (stream->device.system->is_model || lane->done > job || lane->delegated > job)
        return;
    if (stream->rest_left) {
        stream->rest_left--;
        return;
    }
    double deadline = gm_duplex_now(stream) + SPIN_SECONDS;
    while (lane->done == job && gm_duplex_now(stream) < deadline)
        gm_lane_advance(lane);
    bool paid = lane->done > job;
    stream->rest =
        paid ? stream->rest - (stream->rest > 0) : GM_MIN(2 * stream->rest + 1, LONGEST_REST);
    stream->rest_left = paid ? 0 : stream->rest;
}

// Either the caller has all the jobs that are left, or the threads have.
static void wait_for_progress(gm_duplex *stream, double now, double deadline) {
    gm_lane *lanes[] = {&stream->receiver, &stream->sender};
    struct pollfd events[GM_COUNT_OF(lanes)];
    nfds_t count = 0;
    for (size_t index = 0; index < GM_COUNT_OF(events); index++) {
        gm_lane *lane = lanes[index];
        if (lane->delegated < lane->posted && lane->done < lane->posted) {
            lanes[count] = lane;
            events[count++] = gm_lane_event(lane);
        }
    }
    gm_system *system = stream->device.system;
    if (!count) {
        struct timespec until = gm_timespec(deadline);
        sem_clockwait(&stream->news, CLOCK_MONOTONIC, &until);
    } else if (system->poll(system, events, count, deadline - now) > 0) {
        for (nfds_t index = 0; index < count; index++)
            if (events[index].revents)
                gm_lane_advance(lanes[index]);
    }
}

static gm_status check_lanes(gm_duplex *stream) {
    const gm_lane *failed = stream->receiver.error ? &stream->receiver : &stream->sender;
    return failed->error ? break_off(stream, gm_duplex_fault(failed->file->path, failed->error))
                         : GM_OK;
}

static gm_status time_out(gm_duplex *stream, double timeout) {
    const gm_duplex_device *device = &stream->device;
    return break_off(stream,
                     GM_FAIL(GM_ERROR_TIMEOUT, "no answer on %s within %g%s seconds; check %s",
                             device->reader.path, timeout,
                             device->system->is_model ? " simulated" : "", device->check));
}

static void forget_news(gm_duplex *stream) {
    while (sem_trywait(&stream->news) == 0)
        continue;
}

gm_status gm_duplex_finish(gm_duplex *stream, double timeout) {
    GM_TRY(check_sound(stream));
    gm_lane *sender = &stream->sender, *receiver = &stream->receiver;
    assert(stream->under_way);
    uint64_t request = sender->posted - stream->under_way;
    uint64_t reply = receiver->posted - stream->under_way;
    forget_news(stream);
    if (sender->done > request)
        spin_for_reply(stream, reply);
    double deadline = -1;
    while (sender->done <= request || receiver->done <= reply) {
        GM_TRY(check_lanes(stream));
        double now = gm_duplex_now(stream);
        if (deadline < 0)
            deadline = now + timeout;
        else if (now >= deadline)
            return time_out(stream, timeout);
        wait_for_progress(stream, now, deadline);
    }
    stream->under_way--;
    return GM_OK;
}

// ---- Passages, in which the two directions keep no step -----------------------------------------

static bool is_idle(const gm_lane *lane) {
    return lane->done == lane->posted;
}

// The caller stays, so it needs the threads only where a file can sleep or there is much to copy.
// It cannot wait for a file and a thread at once, so a read that is still under way counts too.
static void choose_movers(gm_duplex *stream, size_t bytes) {
    const gm_duplex_device *device = &stream->device;
    stream->uses_threads =
        !device->system->is_model && (device->reader.sleeps || device->writer.sleeps ||
                                      bytes > LARGE_BYTES || !is_callers(&stream->receiver));
    if (stream->uses_threads && !is_idle(&stream->receiver))
        gm_lane_delegate(&stream->receiver);
}

static void post(gm_duplex *stream, gm_lane *lane, const gm_exchange *job) {
    lane->jobs[lane->posted++ % GM_LINK_DEPTH] = *job;
    // A real reply is seldom there yet, but a model's read has to be under way.
    if (stream->device.system->is_model || (lane->sends && !lane->file->sleeps))
        gm_lane_advance(lane);
    if (stream->uses_threads && !is_idle(lane))
        gm_lane_delegate(lane);
}

static void listen_for(gm_duplex *stream, size_t bytes) {
    stream->is_listening = true;
    post(stream, &stream->receiver,
         &(gm_exchange){.reply = {stream->receiver.staging, GM_MIN(bytes, SMALL_BYTES)},
                        .reply_bytes = &stream->heard_bytes});
}

// Hands over what the idle receiver has brought.
static gm_status collect(gm_duplex *stream, gm_inbox *inbox, bool *is_reading) {
    if (*is_reading)
        inbox->room = 0;
    *is_reading = false;
    if (!stream->is_listening)
        return GM_OK;
    stream->is_listening = false;
    gm_status status = gm_inbox_put(inbox, stream->receiver.staging, stream->heard_bytes);
    return status == GM_OK ? GM_OK : break_off(stream, status);
}

gm_status gm_duplex_pass(gm_duplex *stream, const gm_passage *passage) {
    GM_TRY(check_sound(stream));
    gm_lane *sender = &stream->sender, *receiver = &stream->receiver;
    gm_inbox *inbox = passage->inbox;
    struct iovec part = {(void *)passage->data, passage->bytes};
    forget_news(stream);
    choose_movers(stream, passage->bytes);
    if (passage->bytes)
        post(stream, sender, &(gm_exchange){&part, 1, .flushes = true});
    unsigned calls = sender->calls + receiver->calls;
    double began = gm_duplex_now(stream), last_move = began;
    for (bool is_reading = false;;) {
        bool is_sent = is_idle(sender), can_receive = is_idle(receiver);
        if (can_receive)
            GM_TRY(collect(stream, inbox, &is_reading));
        bool is_due = passage->reads && inbox->room;
        int read_error = receiver->error;
        inbox->has_ended = read_error == EPIPE;
        if (is_sent && !is_due && (!passage->wait || gm_inbox_kept(inbox) || inbox->has_ended))
            return GM_OK;
        // The far end may answer and close before the sender's thread tells of its last write.
        bool may_have_ended = stream->uses_threads && inbox->has_ended && !is_due;
        if (sender->error || (read_error && !may_have_ended))
            return check_lanes(stream);

        double now = gm_duplex_now(stream);
        unsigned earlier_calls = calls;
        calls = sender->calls + receiver->calls;
        last_move = calls == earlier_calls ? last_move : now;
        double deadline = last_move + (is_sent && !is_due ? passage->wait : passage->timeout);
        if (now >= deadline && !can_receive)
            return is_sent && !is_due ? GM_OK : time_out(stream, passage->timeout);

        if (!can_receive) {
            wait_for_progress(stream, now, deadline);
        } else if (is_due) {
            is_reading = true;
            post(stream, receiver, &(gm_exchange){.reply = {inbox->place, inbox->room}});
            if (is_sent)
                spin_for_reply(stream, receiver->posted - 1);
        } else if (is_sent) {
            listen_for(stream, passage->hoped_bytes);
        } else if (passage->bytes > SMALL_BYTES || now >= began + STALL_SECONDS) {
            listen_for(stream, SMALL_BYTES);
        } else { // Xillybus would keep a short reply from that read for 10 ms
            wait_for_progress(stream, now, began + STALL_SECONDS);
        }
    }
}

// SPDX-License-Identifier: Apache-2.0
#include "link/stream_lane.h"

#include "base/memory.h"
#include "base/thread.h"

#include <errno.h>
#include <string.h>

static void consume(struct iovec *span, size_t bytes) {
    span->iov_base = (uint8_t *)span->iov_base + bytes;
    span->iov_len -= bytes;
}

static struct iovec take(gm_lane *lane, gm_exchange *job, size_t most) {
    struct iovec span = {(uint8_t *)job->parts->iov_base + lane->part_offset,
                         GM_MIN(job->parts->iov_len - lane->part_offset, most)};
    lane->part_offset += span.iov_len;
    if (lane->part_offset == job->parts->iov_len) {
        lane->part_offset = 0;
        job->parts++;
        job->part_count--;
    }
    return span;
}

// The next write: whole words, straight from a large or last part, or else copied together.
static struct iovec gather(gm_lane *lane, gm_exchange *job) {
    size_t left = job->parts->iov_len - lane->part_offset;
    if (job->part_count == 1)
        return take(lane, job, GM_MOST_CALL_BYTES);
    if (left >= GM_STAGING_BYTES)
        return take(lane, job, GM_MIN(left - left % lane->device->word_bytes, GM_MOST_CALL_BYTES));
    size_t used = 0;
    while (job->part_count && used < GM_STAGING_BYTES) {
        struct iovec span = take(lane, job, GM_STAGING_BYTES - used);
        memcpy(lane->staging + used, span.iov_base, span.iov_len);
        used += span.iov_len;
    }
    return (struct iovec){lane->staging, used};
}

// Each of these gives 0 once the job is done, or else an errno.
static int send_parts(gm_lane *lane, gm_exchange *job) {
    gm_system *system = lane->device->system;
    struct iovec *unsent = &lane->unsent;
    while (unsent->iov_len || job->part_count) {
        if (!unsent->iov_len) {
            *unsent = gather(lane, job);
            continue;
        }
        ssize_t count =
            system->write(system, lane->file->number, unsent->iov_base, unsent->iov_len);
        if (count < 0)
            return errno;
        lane->calls++;
        consume(unsent, (size_t)count);
        if (!count)
            return EIO;
        if (unsent->iov_len && lane->device->loses_data)
            return ETIMEDOUT;
    }
    if (job->flushes && lane->device->needs_flush &&
        system->write(system, lane->file->number, lane->staging, 0) < 0)
        return errno;
    return 0;
}

// It never asks for more than is due, as Xillybus would wait 10 ms for the rest.
static int receive_reply(gm_lane *lane, gm_exchange *job) {
    const gm_duplex_device *device = lane->device;
    while (job->reply.iov_len) {
        bool bounces = (uintptr_t)job->reply.iov_base % device->read_unit;
        size_t bytes = GM_MIN(job->reply.iov_len, bounces ? GM_STAGING_BYTES : GM_MOST_CALL_BYTES);
        if (device->even_read_bytes)
            bytes = (job->reply.iov_len - 1) % device->even_read_bytes + 1;
        ssize_t count = device->system->read(device->system, lane->file->number,
                                             bounces ? lane->staging : job->reply.iov_base, bytes);
        if (count <= 0)
            return count ? errno : EPIPE;
        lane->calls++;
        if (bounces)
            memcpy(job->reply.iov_base, lane->staging, (size_t)count);
        if (job->reply_bytes) {
            *job->reply_bytes = (size_t)count;
            break;
        }
        if ((size_t)count < bytes && device->loses_data)
            return ETIMEDOUT;
        consume(&job->reply, (size_t)count);
    }
    return 0;
}

// False where the job has to wait for the file.
static bool run_job(gm_lane *lane) {
    gm_exchange *job = &lane->jobs[lane->done % GM_LINK_DEPTH];
    int error = 0;
    do
        error = lane->sends ? send_parts(lane, job) : receive_reply(lane, job);
    while (error == EINTR && !lane->device->loses_data);
    if (!error)
        lane->done++;
    else if (error != EAGAIN)
        lane->error = error;
    return error != EAGAIN;
}

void gm_lane_advance(gm_lane *lane) {
    while (!lane->error && lane->done < lane->posted && run_job(lane))
        continue;
}

static void serve(gm_lane *lane) {
    gm_system *system = lane->device->system;
    while (!lane->error) {
        if (sem_wait(&lane->work) != 0)
            continue;
        while (!run_job(lane)) {
            struct pollfd event = gm_lane_event(lane);
            system->poll(system, &event, 1, -1);
        }
        sem_post(lane->news);
    }
}

static void do_nothing(void *argument) {
    (void)argument;
}

static void *run_thread(void *lane) {
    // Passing through a handler tells AddressSanitizer that a cancelled call's frames are gone.
    pthread_cleanup_push(do_nothing, NULL);
    serve(lane);
    pthread_cleanup_pop(false);
    return NULL;
}

void gm_lane_start(gm_lane *lane) {
    if (lane->has_thread || lane->error)
        return;
    sem_init(&lane->work, 0, 0);
    lane->has_thread = gm_thread_start(&lane->thread, run_thread, lane) == 0;
    if (!lane->has_thread)
        lane->error = ENOMEM;
}

void gm_lane_delegate(gm_lane *lane) {
    uint64_t done = lane->done;
    lane->delegated = GM_MAX(lane->delegated, done);
    gm_lane_start(lane);
    for (; lane->delegated < lane->posted; lane->delegated++)
        sem_post(&lane->work);
}

void gm_lane_stop(gm_lane *lane) {
    if (lane->has_thread) {
        pthread_cancel(lane->thread);
        pthread_join(lane->thread, NULL);
        sem_destroy(&lane->work);
    }
    *lane = (gm_lane){lane->device, lane->file, lane->sends, lane->staging, .news = lane->news};
}

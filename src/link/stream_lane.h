// SPDX-License-Identifier: Apache-2.0
// One direction of a stream: a short queue of jobs, and a thread to take them over from the caller.
// The thread takes no signals, which would abort a transfer. pthread_cancel still wakes it from a
// driver, and is the one way to do so that needs no handler of the program's.
#pragma once

#include "link/stream.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

// Smaller parts are copied together. XDMA moves a third of this in the time that a call costs.
#define GM_STAGING_BYTES ((size_t)256 << 10)
// XDMA pins all of a call's pages at once, and has descriptors for 2,048.
#define GM_MOST_CALL_BYTES ((size_t)2047 * GM_STREAM_PAGE_BYTES)

typedef struct gm_lane {
    const gm_duplex_device *device;
    const gm_duplex_file *file;
    bool sends;
    uint8_t *staging;
    sem_t *news; // posted when the thread has ended a job

    // Counts of jobs. The thread runs those from `done` to `delegated`, and the caller may run the
    // later ones once there are none of those. A job's effects are seen before `done` is.
    uint64_t posted, delegated;
    _Atomic uint64_t done;
    atomic_int error;  // an errno, or EPIPE for the end of the file; it ends the lane's work
    atomic_uint calls; // that moved something
    gm_exchange jobs[GM_LINK_DEPTH];

    // For whoever runs the current job.
    size_t part_offset;
    struct iovec unsent;

    bool has_thread;
    pthread_t thread;
    sem_t work;
} gm_lane;

// Runs the caller's jobs until the file has nothing to give or no room.
void gm_lane_advance(gm_lane *lane);
// Starts the thread, unless it runs already.
void gm_lane_start(gm_lane *lane);
// Hands every job posted so far to the thread.
void gm_lane_delegate(gm_lane *lane);
// Ends the thread, even in a call that never returns, and forgets the jobs and the error.
void gm_lane_stop(gm_lane *lane);

static inline struct pollfd gm_lane_event(const gm_lane *lane) {
    return (struct pollfd){.fd = lane->file->number, .events = lane->sends ? POLLOUT : POLLIN};
}

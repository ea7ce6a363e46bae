// SPDX-License-Identifier: Apache-2.0
#include "link/stream_system.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

struct timespec gm_timespec(double seconds) {
    seconds = GM_MIN(seconds, GM_LONGEST_WAIT);
    time_t whole = (time_t)seconds;
    return (struct timespec){.tv_sec = whole, .tv_nsec = (long)((seconds - (double)whole) * 1e9)};
}

static int linux_stat(gm_system *system, const char *path, struct stat *status) {
    (void)system;
    return stat(path, status);
}

static int linux_open(gm_system *system, const char *path, int flags) {
    (void)system;
    return open(path, flags | O_CLOEXEC | O_NOCTTY);
}

typedef struct closing {
    int file;
    atomic_bool has_begun;
    sem_t closed;
} closing;

static void *close_file(void *argument) {
    closing *job = argument;
    job->has_begun = true;
    close(job->file);
    sem_post(&job->closed);
    return NULL;
}

// Xillybus waits in `close`, with no limit, for the card to acknowledge.
static void linux_close(gm_system *system, int file) {
    (void)system;
    closing job = {.file = file};
    sem_init(&job.closed, 0, 0);
    pthread_t thread;
    if (gm_thread_start(&thread, close_file, &job) == 0) {
        bool is_closed = false;
        for (bool had_begun = false; !had_begun && !is_closed;) {
            had_begun = job.has_begun;
            struct timespec until = gm_timespec(0.5 + gm_now());
            do
                is_closed = sem_clockwait(&job.closed, CLOCK_MONOTONIC, &until) == 0;
            while (!is_closed && errno == EINTR);
        }
        if (!is_closed)
            pthread_cancel(thread);
        pthread_join(thread, NULL);
    } else {
        close(file);
    }
    sem_destroy(&job.closed);
}

static ssize_t linux_read(gm_system *system, int file, void *data, size_t bytes) {
    (void)system;
    return read(file, data, bytes);
}

static ssize_t linux_write(gm_system *system, int file, const void *data, size_t bytes) {
    (void)system;
    return write(file, data, bytes);
}

static ssize_t linux_pread(gm_system *system, int file, void *data, size_t bytes, off_t offset) {
    (void)system;
    return pread(file, data, bytes, offset);
}

static ssize_t linux_pwrite(gm_system *system, int file, const void *data, size_t bytes,
                            off_t offset) {
    (void)system;
    return pwrite(file, data, bytes, offset);
}

static int linux_poll(gm_system *system, struct pollfd *files, nfds_t count, double seconds) {
    (void)system;
    return poll(files, count, seconds < 0 ? -1 : (int)GM_MIN(seconds * 1e3 + 1, 1e9));
}

static double linux_now(gm_system *system) {
    (void)system;
    return gm_now();
}

static void linux_destroy(gm_system *system) {
    (void)system;
}

gm_system *gm_linux(void) {
    static gm_system system = {linux_stat,  linux_open,    linux_close,  linux_read,
                               linux_write, linux_pread,   linux_pwrite, linux_poll,
                               linux_now,   linux_destroy, false};
    return &system;
}

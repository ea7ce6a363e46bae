// SPDX-License-Identifier: Apache-2.0
// The system calls beneath a stream: Linux's own, or those of a simulated driver. Each behaves as
// its namesake does, errno included.
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/types.h>
#include <time.h>

typedef struct gm_system gm_system;

// A model extends it as its own first member.
struct gm_system {
    int (*stat)(gm_system *system, const char *path, struct stat *status);
    int (*open)(gm_system *system, const char *path, int flags);
    // Returns within a second or so, even where the driver would wait for a dead card.
    void (*close)(gm_system *system, int file);
    ssize_t (*read)(gm_system *system, int file, void *data, size_t bytes);
    ssize_t (*write)(gm_system *system, int file, const void *data, size_t bytes);
    ssize_t (*pread)(gm_system *system, int file, void *data, size_t bytes, off_t offset);
    ssize_t (*pwrite)(gm_system *system, int file, const void *data, size_t bytes, off_t offset);
    // Waits for ever where `seconds` is negative.
    int (*poll)(gm_system *system, struct pollfd *files, nfds_t count, double seconds);
    double (*now)(gm_system *system);
    void (*destroy)(gm_system *system);

    // A model's time passes only in `poll`, so it needs no threads. A call that would sleep fails
    // with EAGAIN but stays in progress, and gives its result when it is repeated after `poll`.
    bool is_model;
};

gm_system *gm_linux(void);

#define GM_LONGEST_WAIT 1e9 // seconds: thirty years, which a 32-bit time_t holds

// Stops at the longest wait.
struct timespec gm_timespec(double seconds);

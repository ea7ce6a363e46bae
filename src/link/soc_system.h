// SPDX-License-Identifier: Apache-2.0
// What the soc link asks of Linux and of the processor's bus. The simulator stands in from here on.
#pragma once

#include "link/link.h"

#include <sys/types.h>

typedef struct gm_soc_system gm_soc_system;

// Each does what the system call does, and fails with -1 or NULL and errno.
struct gm_soc_system {
    int (*open)(gm_soc_system *system, const char *path, int flags);
    ssize_t (*read)(gm_soc_system *system, int file, void *data, size_t size);
    ssize_t (*write)(gm_soc_system *system, int file, const void *data, size_t size);
    // EAGAIN where another open file holds the lock. Without `take` it only asks.
    int (*lock)(gm_soc_system *system, int file, bool take);
    void *(*map)(gm_soc_system *system, int file, size_t size);
    void (*unmap)(gm_soc_system *system, void *data, size_t size);
    int (*poll)(gm_soc_system *system, int file, double seconds); // for POLLIN
    void (*close)(gm_soc_system *system, int file);

    uint32_t (*load)(gm_soc_system *system, const volatile uint32_t *word);
    void (*store)(gm_soc_system *system, volatile uint32_t *word, uint32_t value);
    double (*now)(gm_soc_system *system);

    void (*release)(gm_soc_system *system); // NULL where it outlives its links
    const char *violation;                  // the first rule that a simulation saw broken
};

extern gm_soc_system gm_soc_linux;

// Small files, such as those of sysfs. Text comes back without its newline. False, with errno, on
// failure.
bool gm_soc_read_text(gm_soc_system *system, const char *path, char *text, size_t size);
bool gm_soc_write_text(gm_soc_system *system, const char *path, const char *text);
// Decimal, or hexadecimal after "0x".
gm_status gm_soc_read_number(gm_soc_system *system, const char *path, uint64_t *number);

// Opens a device file for reading and writing, and with `take` keeps other programs from it.
gm_status gm_soc_claim(gm_soc_system *system, const char *path, bool take, int *file);
// Fails with "<path>: cannot <action>: <errno's text>".
gm_status gm_soc_refused(const char *path, const char *action);

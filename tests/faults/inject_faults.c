// SPDX-License-Identifier: Apache-2.0
// Preloaded into the command by test_faults.py.
//
//   FAIL_ALLOCATION=N   refuses the Nth allocation; with 0, the count goes to the file ALLOCATIONS
//   KILL_AT_RENAME=N    kills the process where it would put its Nth file in place
#include "support/allocator.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_long allocations, renames;
static long failing_allocation, killing_rename;

static long setting(const char *name) {
    const char *value = getenv(name);
    return value ? strtol(value, NULL, 10) : 0;
}

__attribute__((constructor)) static void begin(void) {
    allocations = 0;
    failing_allocation = setting("FAIL_ALLOCATION");
    killing_rename = setting("KILL_AT_RENAME");
}

__attribute__((destructor)) static void end(void) {
    const char *path = getenv("ALLOCATIONS");
    long count = allocations;
    FILE *file = path ? fopen(path, "w") : NULL;
    if (file) {
        fprintf(file, "%ld", count);
        fclose(file);
    }
}

static bool may_allocate(void) {
    return ++allocations != failing_allocation;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
EXPORTED int renameat2(int from_folder, const char *from, int to_folder, const char *to,
                       unsigned flags) {
    if (++renames == killing_rename)
        raise(SIGKILL);
    return (int)syscall(SYS_renameat2, from_folder, from, to_folder, to, flags);
}

EXPORTED int renameat(int from_folder, const char *from, int to_folder, const char *to) {
    return renameat2(from_folder, from, to_folder, to, 0);
}

EXPORTED int rename(const char *from, const char *to) {
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

// SPDX-License-Identifier: Apache-2.0
// Replaces glibc's allocator in the program that includes this, once. That program defines
// may_allocate, which sees every allocation and may refuse it.
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>

static bool may_allocate(void);

#define EXPORTED __attribute__((visibility("default")))
#define WATCHED(name, libc_name, parameters, arguments)                                            \
    void *libc_name parameters;                                                                    \
    EXPORTED void *name parameters {                                                               \
        if (may_allocate())                                                                        \
            return libc_name arguments;                                                            \
        errno = ENOMEM;                                                                            \
        return NULL;                                                                               \
    }

// NOLINTBEGIN(misc-definitions-in-headers,readability-inconsistent-declaration-parameter-name)
WATCHED(malloc, __libc_malloc, (size_t size), (size))
WATCHED(calloc, __libc_calloc, (size_t count, size_t size), (count, size))
WATCHED(realloc, __libc_realloc, (void *memory, size_t size), (memory, size))
WATCHED(aligned_alloc, __libc_memalign, (size_t alignment, size_t size), (alignment, size))

EXPORTED int posix_memalign(void **memory, size_t alignment, size_t size) {
    void *made = aligned_alloc(alignment, size);
    if (made)
        *memory = made;
    return made ? 0 : ENOMEM;
}
// NOLINTEND(misc-definitions-in-headers,readability-inconsistent-declaration-parameter-name)

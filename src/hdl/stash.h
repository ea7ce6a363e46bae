// SPDX-License-Identifier: Apache-2.0
// Memory for the circuit compiler, whose steps each need many arrays for the same time.
#pragma once

#include "base/arena.h"

typedef struct gm_stash {
    gm_arena arena;
    bool failed; // so that one check can follow several gm_take
} gm_stash;

// Zeroed memory that lives until gm_stash_release, or NULL.
void *gm_take(gm_stash *stash, size_t count, size_t size);
#define GM_TAKE(stash, array, count) ((array) = gm_take((stash), (count), sizeof *(array)))
void gm_stash_release(gm_stash *stash);

// Makes room for `count` items in the array from malloc that `place` points to.
bool gm_reserve(void *place, size_t *capacity, size_t count, size_t size);
#define GM_RESERVE(array, capacity, count)                                                         \
    ((count) <= (capacity) || gm_reserve(&(array), &(capacity), (count), sizeof *(array)))

// SPDX-License-Identifier: Apache-2.0
// Allocation and the arithmetic of sizes.
#pragma once

#include <assert.h>
#include <stdlib.h>

#define GM_CACHE_LINE 64
#define GM_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define GM_MIN(a, b) ((a) < (b) ? (a) : (b))
#define GM_MAX(a, b) ((a) > (b) ? (a) : (b))

static inline size_t gm_divide_up(size_t value, size_t unit) {
    assert(unit > 0);
    return (value + unit - 1) / unit;
}

static inline size_t gm_round_up(size_t value, size_t unit) {
    return gm_divide_up(value, unit) * unit;
}

// Like calloc, but starts on a cache line and is not NULL for a count of 0. Release with free.
void *gm_alloc(size_t count, size_t size);

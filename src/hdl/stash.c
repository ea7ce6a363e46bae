// SPDX-License-Identifier: Apache-2.0
#include "hdl/stash.h"

#include "base/memory.h"

#include <stdint.h>
#include <string.h>

void *gm_take(gm_stash *stash, size_t count, size_t size) {
    void *memory = NULL;
    stash->arena.left = UINT64_MAX; // the limit on weights is what bounds it
    stash->failed |= gm_arena_allocate(&stash->arena, count, size, &memory) != GM_OK;
    return memory;
}

void gm_stash_release(gm_stash *stash) {
    gm_arena_release(&stash->arena);
}

bool gm_reserve(void *place, size_t *capacity, size_t count, size_t size) {
    size_t wanted = GM_MAX(GM_MAX(count, 16), 2 * *capacity);
    void *items = NULL;
    memcpy(&items, place, sizeof items);
    items = wanted <= SIZE_MAX / 2 / size ? realloc(items, wanted * size) : NULL;
    if (!items)
        return false;
    memcpy(place, &items, sizeof items);
    *capacity = wanted;
    return true;
}

// SPDX-License-Identifier: Apache-2.0
// Memory that is freed all at once, and capped, so that a small file cannot ask for much of it.
#pragma once

#include "gatemill.h"

typedef struct gm_arena {
    struct gm_arena_block *blocks;
    uint64_t left; // bytes that may still be allocated
} gm_arena;

// `memory` is the address of a pointer, which gets `count` zeroed things of `size` bytes.
gm_status gm_arena_allocate(gm_arena *arena, uint64_t count, size_t size, void *memory);
#define GM_ARENA_NEW(arena, count, pointer)                                                        \
    gm_arena_allocate((arena), (count), sizeof *(pointer), &(pointer))

void gm_arena_release(gm_arena *arena);

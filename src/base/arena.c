// SPDX-License-Identifier: Apache-2.0
#include "base/arena.h"

#include "base/status.h"

#include <stdlib.h>
#include <string.h>

struct gm_arena_block {
    struct gm_arena_block *next;
    max_align_t memory[];
};

gm_status gm_arena_allocate(gm_arena *arena, uint64_t count, size_t size, void *memory) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) ||
        __builtin_add_overflow(bytes, sizeof(struct gm_arena_block), &bytes) || bytes > arena->left)
        return GM_FAIL(GM_ERROR_INPUT, "it unfolds into far more numbers than its file holds; "
                                       "export the model with its constants folded");
    struct gm_arena_block *block = calloc(1, bytes);
    if (!block)
        return GM_OUT_OF_MEMORY();
    arena->left -= bytes;
    block->next = arena->blocks;
    arena->blocks = block;
    void *start = block->memory;
    memcpy(memory, &start, sizeof start);
    return GM_OK;
}

void gm_arena_release(gm_arena *arena) {
    while (arena->blocks) {
        struct gm_arena_block *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
}

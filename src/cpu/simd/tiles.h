// SPDX-License-Identifier: Apache-2.0
// A screen's batch of rows, centred and turned so that each vector holds one column of LANES rows.
#pragma once

#include "cpu/screen_layout.h"
#include "cpu/simd/vector.h"

enum {
    TILE = GM_TILE_VECTORS,
    MAX_VECTORS = GM_BATCH_TILES * TILE,
};

// The next batch's rows are fetched a little at each step of this one's loops.
typedef struct prefetcher {
    uintptr_t address;
    size_t step;
} prefetcher;

INLINE void prefetch_next(prefetcher *ahead) {
    __builtin_prefetch((const void *)ahead->address, 0, 2); // NOLINT(performance-no-int-to-ptr)
    ahead->address += ahead->step;
}

// Vector v is part v % TILE of tile v / TILE.
typedef struct gm_tiles {
    size_t vectors;
    vfloat *columns[MAX_VECTORS]; // a vector's columns, or pairs of them, are TILE apart
    vfloat size[MAX_VECTORS];     // as in gm_screen_plan
    prefetcher ahead;
} gm_tiles;

#define gm_tiles_load GM_ISA_SYMBOL(gm_tiles_load)
void gm_tiles_load(const gm_screen *screen, const gm_batch *batch, char *scratch, gm_tiles *tiles);

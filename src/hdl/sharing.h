// SPDX-License-Identifier: Apache-2.0
// The search for adders that the columns of a small constant matrix can share.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GM_TILE_SIZE 128 // inputs and columns, at most

typedef struct gm_tile {
    uint32_t inputs, columns;
    const int64_t *weights; // [column][input]
    const uint8_t *bits;    // of each input
    unsigned cut;           // bits of a product below this place are dropped, and cost nothing
    bool counts_adders;     // fewest adders first; otherwise fewest LUTs
    bool three_inputs;      // adders can take three
    const uint8_t *depths;  // for each column, the levels of two-input adders that it may take
} gm_tile;

// Plus or minus a signal << shift. The signals are the inputs, then the pairs.
typedef struct gm_share {
    uint32_t signal;
    uint8_t shift;
    bool negative;
} gm_share;

typedef struct gm_pair {
    gm_share halves[2];
} gm_pair;

// Each column is the sum of its shares.
typedef struct gm_recipe {
    gm_pair *pairs;
    size_t pair_count;
    gm_share *shares;
    uint32_t starts[GM_TILE_SIZE + 1]; // of each column's shares
    uint64_t cost;                     // adders, or bits that are added
} gm_recipe;

// Seeds break ties differently. Returns false where memory runs out; release the recipe even then.
bool gm_find_sharing(const gm_tile *tile, uint64_t seed, gm_recipe *recipe);
void gm_recipe_release(gm_recipe *recipe);

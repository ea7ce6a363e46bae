// SPDX-License-Identifier: Apache-2.0
// The inside of a screen, between screen.c and simd/screen.c.
//
// Each vector lane holds one row. A tile is GM_TILE_VECTORS vectors of rows, and meets the
// centroids a group at a time, with all of its sums in registers.
#pragma once

#include "cpu/screen.h"

enum {
    GM_TILE_VECTORS = 2,
    GM_BATCH_TILES = 16, // at most
    GM_LEAST_GROUP = 4,
};

// In 16 bits, each row is scaled to the first length and each centroid's weights to at most the
// second. Their product bounds every sum, and leaves room for rounding below 2^31.
#define GM_SHORT_ROW_LENGTH 32500.0F
#define GM_SHORT_WEIGHTS_LENGTH 65000.0

typedef struct gm_screen_build {
    size_t lanes;
    bool has_group_of_8; // beside 4, 5 and 6
    bool has_quick_shorts;
    void (*run)(const gm_screen *screen, const gm_batch *batch, gm_judge *judge, void *scratch);
} gm_screen_build;

struct gm_screen {
    const gm_screen_build *build; // NULL where the plan is blind
    size_t columns, centroids;

    // The rows' way in. Types that float32 cannot hold are centred in float64, run_rows at a time.
    bool always_in_float64, is_scaled;
    size_t run_rows;
    double *run_origin, *run_scale;
    float *origin, *scale, *zeros; // of at least four columns

    bool in_shorts;
    size_t depth; // columns, or pairs of them
    size_t group, groups;
    void *weights;      // [group][depth][member]: a float, or two int16_t
    float *bias, *step; // a centroid's; in 16 bits, score = bias + step * size * sum

    // For a glance. No estimate is above ceiling[0] + ceiling[1] * size + ceiling[2] * size^2.
    int32_t key_unit; // a power of two above every index; 0 where there is no glance
    int32_t *numbers; // 0, 1, 2 and so on: a load spreads one across lanes for nothing
    float ceiling[3];

    // The estimates are kept for a second look: each centroid's own, or where they are too many,
    // the best of every so many groups.
    size_t groups_per_slot; // 0 where each centroid has a slot
    size_t slots;

    // window = size * (error * reach + lead[2] * size + lead[1]) + own_error * |best| + lead[0],
    // where reach = min(longest, reach_per_size * size + least_reach).
    float error, own_error, lead[3];
    float longest, reach_per_size, least_reach, least_size;
    float tie_window; // a narrower window holds only exact ties

    // Bytes into the scratch, which starts with the tiles.
    size_t slots_at, floats_at, doubles_at, candidates_at;
};

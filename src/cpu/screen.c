// SPDX-License-Identifier: Apache-2.0
// Lays a screen out, and works out its error bound.
#include "cpu/screen_layout.h"

#include "base/memory.h"
#include "base/status.h"

#include <float.h>
#include <math.h>

GM_ISA_DECLARE(const gm_screen_build, gm_screen)

enum {
    MAX_COLUMNS = 16384, // beyond this, tiles outgrow the caches and errors the gaps
    MAX_SLOTS = 4096,
    BATCH_BYTES = 6 * 1024,
    BLOCK_PRODUCTS = 1 << 22,
    MAX_BLOCK_ROWS = 16384,
    NARROW_ROW_COLUMNS = 32,
    NARROW_RUN_ROWS = 16,
};

#define ROUNDING 0x1p-24   // of float32
#define ALLOWANCE 1.03     // for products of errors, and for rounding in the window itself
#define LEAST_SIZE 0x1p-40 // keeps the window far above what underflow loses

// Whether 16 bits repay the extra pass over each row, and the more frequent judging.
static bool suits_shorts(const gm_screen *screen) {
    return screen->build->has_quick_shorts && screen->columns >= 12 && screen->centroids >= 16;
}

// The index takes its bits from the key, which has many to spare where it is a squared distance.
static bool suits_glance(const gm_screen *screen, const gm_screen_plan *plan) {
    return !screen->in_shorts && screen->columns <= 32 &&
           screen->centroids <= (plan->by_distance ? MAX_SLOTS : 256);
}

static void choose_groups(gm_screen *screen) {
    // Small groups load more for each product.
    static const double cost_of_member[] = {[4] = 1.1, [5] = 1.02, [6] = 1, [8] = 0.97};
    double least = INFINITY;
    for (size_t group = GM_LEAST_GROUP; group <= (screen->build->has_group_of_8 ? 8 : 6); group++) {
        double cost = (double)gm_round_up(screen->centroids, group) * cost_of_member[group];
        if (cost > 0 && cost < least) {
            least = cost;
            screen->group = group;
        }
    }
    screen->groups = gm_divide_up(screen->centroids, screen->group);
    screen->slots = screen->centroids;
    if (screen->centroids > MAX_SLOTS) {
        screen->groups_per_slot = gm_divide_up(screen->groups, MAX_SLOTS);
        screen->slots = gm_divide_up(screen->groups, screen->groups_per_slot);
    }
}

static bool allocate(gm_screen *screen) {
    size_t members = screen->groups * screen->group, columns = screen->columns;
    size_t padded = GM_MAX(columns, 4);
    size_t spare = screen->build->lanes; // a whole vector is read for the last group
    screen->run_origin = gm_alloc(screen->run_rows * columns, sizeof(double));
    screen->run_scale = gm_alloc(screen->run_rows * columns, sizeof(double));
    screen->origin = gm_alloc(3 * padded + 2 * members + spare, sizeof(float));
    screen->numbers = gm_alloc(members, sizeof(int32_t));
    screen->weights = gm_alloc(members * screen->depth + spare, sizeof(float));
    if (!screen->run_origin || !screen->run_scale || !screen->origin || !screen->numbers ||
        !screen->weights)
        return false;
    screen->scale = screen->origin + padded;
    screen->zeros = screen->scale + padded;
    screen->bias = screen->zeros + padded;
    screen->step = screen->bias + members;
    return true;
}

static void set_centring(gm_screen *screen, const gm_screen_plan *plan) {
    for (size_t column = 0; column < screen->columns; column++) {
        double origin = plan->origin[column], scale = plan->scale[column];
        // The limit on the scale keeps a denormal difference that is read as 0 below LEAST_SIZE.
        screen->always_in_float64 |= (double)(float)origin != origin || fabs(scale) > 0x1p56 ||
                                     (scale != 0 && fabs(scale) < FLT_MIN);
        screen->origin[column] = (float)origin;
        screen->scale[column] = (float)scale;
        screen->is_scaled |= scale != 1;
        for (size_t row = 0; row < screen->run_rows; row++) {
            screen->run_origin[row * screen->columns + column] = origin;
            screen->run_scale[row * screen->columns + column] = scale;
        }
    }
}

static size_t first_weight(const gm_screen *screen, size_t centroid) {
    size_t member = centroid % screen->group;
    return (centroid - member) * screen->depth + member;
}

static void pack_floats(gm_screen *screen, size_t centroid, const double *weights) {
    float *packed = (float *)screen->weights + first_weight(screen, centroid);
    for (size_t column = 0; column < screen->columns; column++)
        packed[column * screen->group] = (float)weights[column];
}

// Returns what rounding them and a row can add to a score, over `length` and the row's size.
static double pack_shorts(gm_screen *screen, size_t centroid, const double *weights, double length,
                          double largest) {
    float step = (float)fmax(length / GM_SHORT_WEIGHTS_LENGTH, largest / (INT16_MAX - 1));
    if (step < FLT_MIN * GM_SHORT_ROW_LENGTH)
        return 0; // as good as zeros, beside the least reach
    screen->step[centroid] = step / GM_SHORT_ROW_LENGTH;
    int16_t *packed = (int16_t *)screen->weights + 2 * first_weight(screen, centroid);
    double gain = 1 / (double)step, lost_squares = 0, magnitudes = 0;
    for (size_t column = 0; column < screen->columns; column++) {
        double scaled = weights[column] * gain, code = scaled + 0x1.8p52 - 0x1.8p52;
        packed[column / 2 * 2 * screen->group + column % 2] = (int16_t)code;
        lost_squares += (scaled - code) * (scaled - code);
        magnitudes += fabs(code);
    }
    return (sqrt(lost_squares) + 0.51 * magnitudes / GM_SHORT_ROW_LENGTH) * step / length;
}

static void set_centroids(gm_screen *screen, const gm_screen_plan *plan, double *weights) {
    double longest = 0, shortest = INFINITY, highest_bias = -INFINITY, short_error = 0;
    for (size_t index = 0; index < screen->groups * screen->group; index++) {
        double bias =
            index < screen->centroids ? plan->describe(plan->context, index, weights) : -INFINITY;
        screen->bias[index] = (float)bias;
        screen->numbers[index] = (int32_t)index;
        highest_bias = GM_MAX(bias, highest_bias);
        if (bias == -INFINITY)
            continue;
        double squares = 0, largest = 0;
        for (size_t column = 0; column < screen->columns; column++) {
            squares += weights[column] * weights[column];
            largest = GM_MAX(largest, fabs(weights[column]));
        }
        double length = sqrt(squares);
        longest = fmax(longest, length);
        shortest = fmin(shortest, length);
        if (screen->in_shorts)
            short_error = fmax(short_error, pack_shorts(screen, index, weights, length, largest));
        else
            pack_floats(screen, index, weights);
    }
    // Two estimates are compared, so each error counts twice.
    double additions = screen->in_shorts ? 2 : (double)screen->columns + 1;
    screen->error = (float)(2 * ALLOWANCE * (short_error + (2 * additions + 8) * ROUNDING));
    screen->own_error = (float)(2 * ALLOWANCE * (additions + 3) * ROUNDING);
    screen->longest = (float)(longest + LEAST_SIZE);
    screen->ceiling[0] = plan->by_distance ? 0 : (float)highest_bias;
    screen->ceiling[1] = plan->by_distance ? 0 : screen->longest;
    screen->ceiling[2] = plan->by_distance ? 0.5F : 0;
    screen->reach_per_size = 2.5F;
    screen->least_reach = plan->by_distance ? (float)(1.25 * shortest) : screen->longest;
    screen->least_size = (float)(plan->least_size + LEAST_SIZE);
    for (size_t power = 0; power < GM_COUNT_OF(plan->lead); power++)
        screen->lead[power] = (float)(ALLOWANCE * plan->lead[power]);
    screen->tie_window = screen->groups_per_slot ? 0 : (float)fmin(plan->grid / 2, FLT_MAX);
}

static gm_status lay_out(gm_screen *screen, const gm_screen_plan *plan) {
    screen->in_shorts = suits_shorts(screen);
    screen->depth = gm_divide_up(screen->columns, screen->in_shorts ? 2 : 1);
    screen->run_rows = screen->columns < NARROW_ROW_COLUMNS ? NARROW_RUN_ROWS : 1;
    choose_groups(screen);
    if (suits_glance(screen, plan))
        screen->key_unit = 2 << ilogb((double)(screen->groups * screen->group - 1));
    double *weights = gm_alloc(screen->columns, sizeof *weights);
    if (!weights || !allocate(screen)) {
        free(weights);
        return GM_OUT_OF_MEMORY();
    }
    set_centring(screen, plan);
    set_centroids(screen, plan, weights);
    free(weights);
    return GM_OK;
}

static size_t reserve(gm_screen_shape *shape, size_t bytes) {
    size_t at = shape->scratch_bytes;
    shape->scratch_bytes += gm_round_up(bytes, GM_CACHE_LINE);
    return at;
}

static gm_screen_shape choose_shape(gm_screen *screen) {
    gm_screen_shape shape = {.batch_rows = 1};
    size_t columns = screen->columns;
    if (screen->build) {
        size_t tile_rows = GM_TILE_VECTORS * screen->build->lanes;
        // The last group also stores its unused members' estimates.
        size_t slots = screen->slots + screen->group;
        size_t tiles = BATCH_BYTES / (tile_rows * columns * sizeof(float));
        tiles = GM_MIN(tiles, BLOCK_PRODUCTS / tile_rows / columns / screen->centroids);
        shape.batch_rows = GM_MIN(GM_MAX(tiles, 1), GM_BATCH_TILES) * tile_rows;
        size_t bytes = shape.batch_rows * sizeof(float);
        reserve(&shape, bytes * (columns + 1));
        screen->slots_at = reserve(&shape, tile_rows * slots * sizeof(float));
        screen->floats_at = reserve(&shape, bytes * columns + 4 * sizeof(float));
        screen->doubles_at = reserve(&shape, screen->run_rows * columns * sizeof(double));
    }
    screen->candidates_at = reserve(&shape, (screen->centroids + 1) * sizeof(uint32_t));
    size_t rows = BLOCK_PRODUCTS / (columns + 4) / (screen->centroids + 8);
    shape.block_rows = gm_round_up(GM_MIN(GM_MAX(rows, 1), MAX_BLOCK_ROWS), shape.batch_rows);
    return shape;
}

gm_status gm_screen_create(const gm_screen_plan *plan, gm_isa isa, gm_screen **screen,
                           gm_screen_shape *shape) {
    static const gm_screen_build *const builds[] = {GM_ISA_ADDRESSES(gm_screen)};
    gm_screen *made = gm_alloc(1, sizeof *made);
    if (!made)
        return GM_OUT_OF_MEMORY();
    made->columns = plan->columns;
    made->centroids = plan->centroids;
    made->build = plan->blind || plan->columns > MAX_COLUMNS ? NULL : builds[isa];
    gm_status status = made->build ? lay_out(made, plan) : GM_OK;
    if (status != GM_OK) {
        gm_screen_free(made);
        return status;
    }
    *shape = choose_shape(made);
    *screen = made;
    return GM_OK;
}

void gm_screen_free(gm_screen *screen) {
    if (!screen)
        return;
    free(screen->run_origin);
    free(screen->run_scale);
    free(screen->origin);
    free(screen->numbers);
    free(screen->weights);
    free(screen);
}

void gm_screen_run(const gm_screen *screen, const gm_batch *batch, gm_judge *judge, void *scratch) {
    if (screen->build) {
        screen->build->run(screen, batch, judge, scratch);
        return;
    }
    uint32_t *everyone = scratch;
    for (size_t index = 0; index < screen->centroids; index++)
        everyone[index] = (uint32_t)index;
    batch->labels[0] = judge->settle(judge, 0, everyone, screen->centroids);
}

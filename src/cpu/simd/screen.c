// SPDX-License-Identifier: Apache-2.0
// A batch goes through three steps: its rows are centred and turned into tiles, the tiles are
// multiplied by the weights, and each row's label is picked from the estimates.
#include "base/memory.h"
#include "cpu/screen_layout.h"
#include "cpu/simd/convert.h"
#include "cpu/simd/vector.h"

#include <math.h>

enum {
    TILE = GM_TILE_VECTORS,
    MAX_GROUP = VECTOR_REGISTERS == 32 ? 8 : 6,
};

// A batch on its way. Vector v is part v % TILE of tile v / TILE.
typedef struct work {
    size_t vectors;
    vfloat *tiles; // [tile][column][part]
    vfloat *slots; // [tile][slot][part]
    size_t tile_stride, slot_stride;
    vfloat size[GM_BATCH_TILES * TILE], best[GM_BATCH_TILES * TILE];
    uintptr_t ahead; // the next address to prefetch
    size_t ahead_step;
} work;

// ---- Rows to tiles ------------------------------------------------------------------------------

INLINE vfloat vf_square_root(vfloat value) {
#if defined(X86)
    return X86(sqrt_ps)(value);
#else
    return (vfloat){sqrtf(value[0]), sqrtf(value[1]), sqrtf(value[2]), sqrtf(value[3])};
#endif
}

static void centre_in_float64(const gm_screen *screen, const gm_rows *rows, double *doubles,
                              float *restrict floats) {
    const double *origin = screen->run_origin, *scale = screen->run_scale;
    for (size_t first = 0; first < rows->count; first += screen->run_rows) {
        gm_rows run = gm_rows_slice(rows, first, GM_MIN(screen->run_rows, rows->count - first));
        const double *values = gm_rows_as_doubles(&run, doubles);
        for (size_t index = 0; index < run.count * run.columns; index++)
            *floats++ = (float)((values[index] - origin[index]) * scale[index]);
    }
}

// Centres and stores those of four columns from `from` to before `end`; returns their squares.
INLINE vfloat load_four(const char *rows, size_t stride, const float *origin, const float *scale,
                        size_t from, size_t end, vfloat *to) {
    vint columns[4];
    vi_load_columns(rows, stride, columns);
    vfloat squares = {0};
    UNROLL
    for (size_t column = 0; column < 4; column++) {
        if (column < from || column >= end)
            continue;
        vfloat value = vf_sub((vfloat)columns[column], vf_splat(origin[column]));
        value = vf_mul(value, vf_splat(scale[column]));
        to[column * TILE] = value;
        squares = column ? vf_fma(value, value, squares) : vf_mul(value, value);
    }
    return squares;
}

// Rows of under four columns are read as four.
static void load_tiles(const gm_screen *screen, const char *rows, size_t stride,
                       const float *origin, const float *scale, work *batch) {
    const size_t columns = screen->columns, whole = columns & ~(size_t)3;
    const size_t last = whole ? columns - 4 : 0, tile_stride = batch->tile_stride;
    const vfloat least_size = vf_splat(screen->least_size);
    vfloat *tiles = batch->tiles;
    for (size_t vector = 0, vectors = batch->vectors; vector < vectors; vector++) {
        vfloat *to = tiles + vector / TILE * tile_stride + vector % TILE, squares = {0};
        for (size_t at = 0; at < whole; at += 4)
            squares = vf_add(squares, load_four(rows + at * sizeof(float), stride, origin + at,
                                                scale + at, 0, 4, to + at * TILE));
        if (whole < columns)
            squares = vf_add(squares, load_four(rows + last * sizeof(float), stride, origin + last,
                                                scale + last, whole - last, columns - last,
                                                to + last * TILE));
        batch->size[vector] = vf_add(vf_square_root(squares), least_size);
        rows += LANES * stride;
    }
}

static void load_batch(const gm_screen *screen, const gm_batch *given, char *scratch, work *batch) {
    const gm_rows *rows = &given->rows;
    float *floats = (float *)(scratch + screen->floats_at);
    size_t stride = rows->columns * sizeof(float);
    bool reads_past = rows->count % LANES || (rows->columns < 4 && given->rows_after < 3);
    if (screen->always_in_float64 || !gm_type_fits_float(rows->type)) {
        centre_in_float64(screen, rows, (double *)(scratch + screen->doubles_at), floats);
        load_tiles(screen, (const char *)floats, stride, screen->zeros, screen->ones, batch);
    } else if (rows->type != GM_FLOAT32 || reads_past) {
        gm_rows_to_floats(rows, floats);
        load_tiles(screen, (const char *)floats, stride, screen->origin, screen->scale, batch);
    } else {
        load_tiles(screen, rows->data, rows->stride, screen->origin, screen->scale, batch);
    }
}

// Each pair of columns becomes one of 16-bit pairs. An odd column's partner meets zero weights.
static void shorten_tiles(const gm_screen *screen, work *batch) {
    const vfloat no_fraction_bits = vf_splat(0x1.8p23F);
    for (size_t vector = 0; vector < batch->vectors; vector++) {
        vfloat *columns = batch->tiles + vector / TILE * batch->tile_stride + vector % TILE;
        vfloat gain = GM_SHORT_ROW_LENGTH / batch->size[vector];
#pragma GCC unroll 2
        for (size_t at = 0, end = screen->depth * TILE; at < end; at += TILE) {
            vuint even = (vuint)vf_fma(columns[2 * at], gain, no_fraction_bits);
            vuint odd = (vuint)vf_fma(columns[2 * at + TILE], gain, no_fraction_bits);
            columns[at] = (vfloat)((even & 0xffff) | odd << 16);
        }
    }
}

// ---- Tiles times weights ------------------------------------------------------------------------

typedef struct shape {
    bool in_shorts;
    size_t group, parts;
} shape;

INLINE void add_products(shape form, const vfloat *column, const char *weights,
                         vfloat sums[MAX_GROUP][TILE]) {
    vfloat values[TILE];
    UNROLL
    for (size_t part = 0; part < form.parts; part++)
        values[part] = column[part];
    UNROLL
    for (size_t member = 0; member < form.group; member++) {
        float single;
        int32_t pair;
        memcpy(&single, weights + member * sizeof single, sizeof single);
        memcpy(&pair, weights + member * sizeof pair, sizeof pair);
        UNROLL
        for (size_t part = 0; part < form.parts; part++) {
            vfloat *sum = &sums[member][part];
            *sum = form.in_shorts
                       ? (vfloat)vi_dot_pairs((vint)*sum, (vint)values[part], vi_splat(pair))
                       : vf_fma(values[part], vf_splat(single), *sum);
#if defined(X86)
            // Keeps GCC from computing all the products first, which takes too many registers.
            __asm__ volatile("" : "+v"(*sum));
#endif
        }
    }
}

INLINE void multiply_tile(const gm_screen *screen, shape form, work *batch, size_t tile) {
    const vfloat *columns = batch->tiles + tile * batch->tile_stride;
    const vfloat *end = columns + screen->depth * TILE;
    vfloat *slots = batch->slots + tile * batch->slot_stride, *best = batch->best + tile * TILE;
    const char *weights = screen->weights;
    const float *bias = screen->bias, *step = screen->step;
    const size_t members = screen->groups * form.group, pool = screen->groups_per_slot;
    const size_t ahead_step = batch->ahead_step;
    uintptr_t ahead = batch->ahead;
    vfloat row_step[TILE];
    UNROLL
    for (size_t part = 0; part < form.parts; part++) {
        best[part] = vf_splat(-INFINITY);
        row_step[part] = vf_mul(batch->size[tile * TILE + part], vf_splat(1 / GM_SHORT_ROW_LENGTH));
    }
    for (size_t first = 0, pooled = 0; first < members; first += form.group) {
        vfloat sums[MAX_GROUP][TILE];
        UNROLL
        for (size_t member = 0; member < form.group; member++) {
            UNROLL
            for (size_t part = 0; part < form.parts; part++)
                sums[member][part] = vf_splat(form.in_shorts ? 0 : bias[first + member]);
        }
        const vfloat *column = columns;
        do {
            __builtin_prefetch((const void *)ahead, 0, 2); // NOLINT(performance-no-int-to-ptr)
            ahead += ahead_step;
            add_products(form, column, weights, sums);
            weights += form.group * sizeof(float);
            column += TILE;
        } while (column < end);

        UNROLL
        for (size_t part = 0; part < form.parts; part++) {
            vfloat top = {0};
            UNROLL
            for (size_t member = 0; member < form.group; member++) {
                vfloat score = sums[member][part];
                if (form.in_shorts)
                    score = vf_fma(vf_mul(vf_from_int((vint)score), row_step[part]),
                                   vf_splat(step[first + member]), vf_splat(bias[first + member]));
                top = member ? vf_max(top, score) : score;
                if (!pool)
                    slots[member * TILE + part] = score;
            }
            best[part] = vf_max(best[part], top);
            if (pool)
                slots[part] = pooled ? vf_max(slots[part], top) : top;
        }
        if (!pool) {
            slots += form.group * TILE;
        } else if (++pooled == pool) {
            slots += TILE;
            pooled = 0;
        }
    }
    batch->ahead = ahead;
}

INLINE void multiply_tiles(const gm_screen *screen, bool in_shorts, size_t group, work *batch) {
    size_t tiles = batch->vectors / TILE;
    for (size_t tile = 0; tile < tiles; tile++)
        multiply_tile(screen, (shape){in_shorts, group, TILE}, batch, tile);
    if (batch->vectors % TILE)
        multiply_tile(screen, (shape){in_shorts, group, 1}, batch, tiles);
}

INLINE void multiply_in_groups(const gm_screen *screen, bool in_shorts, work *batch) {
    if (screen->group == 4)
        multiply_tiles(screen, in_shorts, 4, batch);
    else if (screen->group == 5)
        multiply_tiles(screen, in_shorts, 5, batch);
    else if (screen->group == 6 || MAX_GROUP == 6)
        multiply_tiles(screen, in_shorts, 6, batch);
    else
        multiply_tiles(screen, in_shorts, MAX_GROUP, batch);
}

#if defined(X86)
#define QUICK_SHORTS true
#else
#define QUICK_SHORTS false
#endif

static __attribute__((noinline)) void multiply(const gm_screen *screen, work *batch) {
    if (QUICK_SHORTS && screen->in_shorts) {
        shorten_tiles(screen, batch);
        multiply_in_groups(screen, true, batch);
    } else {
        multiply_in_groups(screen, false, batch);
    }
}

// ---- Estimates to labels ------------------------------------------------------------------------

typedef struct verdict {
    vfloat window;
    vfloat cut; // estimates below this are out of the running; NaN where none can be trusted
    vint first_slot, slots_in;
} verdict;

INLINE verdict open_verdict(const gm_screen *screen, vfloat size, vfloat best) {
    vfloat reach = vf_fma(size, vf_splat(screen->reach_per_size), vf_splat(screen->least_reach));
    reach = vf_min(reach, vf_splat(screen->longest));
    vfloat per_size = vf_fma(size, vf_splat(screen->lead[2]), vf_splat(screen->lead[1]));
    per_size = vf_fma(reach, vf_splat(screen->error), per_size);
    vfloat window = vf_fma(vf_abs(best), vf_splat(screen->own_error), vf_splat(screen->lead[0]));
    window = vf_fma(size, per_size, window);
    // window - window is NaN where the size overflowed.
    return (verdict){window, vf_add(vf_sub(best, window), vf_sub(window, window)), {0}, {0}};
}

static size_t list_candidates(const gm_screen *screen, const float *estimates, float cut,
                              size_t slot, size_t slots_in, uint32_t *candidates) {
    size_t span = screen->groups_per_slot * screen->group, count = 0, slots = screen->slots;
    if (!slots_in) {
        slot = 0;
        slots_in = slots;
    }
    for (size_t found = 0; found < slots_in && slot < slots; slot++) {
        bool in = !(estimates[slot * TILE * LANES] < cut);
        found += in;
        if (!span) {
            candidates[count] = (uint32_t)slot;
            count += in;
        } else if (in) {
            for (size_t member = slot * span; member < GM_MIN((slot + 1) * span, screen->centroids);
                 member++)
                candidates[count++] = (uint32_t)member;
        }
    }
    return count;
}

typedef struct bench {
    gm_judge *judge;
    uint32_t *candidates;
    int on_grid; // -1 until a tie makes it worth asking
} bench;

static __attribute__((noinline)) void settle_lanes(const gm_screen *screen, const gm_batch *given,
                                                   const vfloat *slots, const verdict *found,
                                                   size_t first_row, unsigned lanes, bench *court) {
    for (; lanes; lanes &= lanes - 1) {
        size_t lane = (size_t)__builtin_ctz(lanes), row = first_row + lane;
        size_t count =
            list_candidates(screen, (const float *)slots + lane, found->cut[lane],
                            found->first_slot[lane], found->slots_in[lane], court->candidates);
        given->labels[row] = court->judge->settle(court->judge, row, court->candidates, count);
    }
}

INLINE void give_labels(const gm_screen *screen, const gm_batch *given, const vfloat *slots,
                        verdict found, size_t first_row, bench *court) {
    size_t rows = GM_MIN(given->rows.count - first_row, LANES);
    vi_store_first(given->labels + first_row, found.first_slot, rows);
    unsigned open = (1U << rows) - 1;
    if (!screen->groups_per_slot)
        open &= ~vi_sign_bits(found.slots_in == 1);
    if (court->on_grid) {
        unsigned tied = open & vi_sign_bits(vf_less(found.window, vf_splat(screen->tie_window)));
        if (court->on_grid < 0 && tied)
            court->on_grid = court->judge->on_grid(court->judge);
        open &= court->on_grid ? ~tied : ~0U;
    }
    if (__builtin_expect(open, 0)) {
        verdict kept = found;
        settle_lanes(screen, given, slots, &kept, first_row, open, court);
    }
}

static __attribute__((noinline)) void pick_labels(const gm_screen *screen, const gm_batch *given,
                                                  const work *batch, bench *court) {
    for (size_t vector = 0; vector < batch->vectors; vector += TILE) {
        const vfloat *slots = batch->slots + vector / TILE * batch->slot_stride;
        verdict found[TILE];
        UNROLL
        for (size_t part = 0; part < TILE; part++) {
            size_t own = GM_MIN(vector + part, batch->vectors - 1);
            found[part] = open_verdict(screen, batch->size[own], batch->best[own]);
        }
        vint number = vi_splat((int32_t)screen->slots);
#pragma GCC unroll 2
        for (const vfloat *slot = slots + screen->slots * TILE; slot > slots;) {
            slot -= TILE;
            number -= 1;
            UNROLL
            for (size_t part = 0; part < TILE; part++) {
                vint in = vf_at_most(found[part].cut, slot[part]);
                found[part].first_slot = vi_select(in, number, found[part].first_slot);
                found[part].slots_in -= in;
            }
        }
        UNROLL
        for (size_t part = 0; part < TILE; part++)
            if (vector + part < batch->vectors)
                give_labels(screen, given, slots + part, found[part], (vector + part) * LANES,
                            court);
    }
}

static void run_batch(const gm_screen *screen, const gm_batch *given, gm_judge *judge,
                      void *scratch) {
    work batch;
    batch.vectors = gm_divide_up(given->rows.count, LANES);
    batch.tiles = scratch;
    batch.slots = (vfloat *)((char *)scratch + screen->slots_at);
    batch.tile_stride = (screen->columns + 1) * TILE;
    batch.slot_stride = (screen->slots + screen->group) * TILE;
    // The next batch is fetched evenly over this one's products, unless it is mostly gaps.
    const gm_rows *source = &given->source;
    size_t bytes = source->count * source->stride;
    size_t steps = gm_divide_up(batch.vectors, TILE) * screen->groups * screen->depth;
    bool dense = source->stride <= source->columns * sizeof(double) + GM_CACHE_LINE;
    batch.ahead = (uintptr_t)source->data + bytes;
    batch.ahead_step = dense ? gm_divide_up(bytes, steps) : 0;

    load_batch(screen, given, scratch, &batch);
    multiply(screen, &batch);
    bench court = {judge, (uint32_t *)((char *)scratch + screen->candidates_at), 0};
    if (screen->tie_window > 0)
        court.on_grid = judge->on_grid ? -1 : 1;
    pick_labels(screen, given, &batch, &court);
}

const gm_screen_build GM_ISA_SYMBOL(gm_screen) = {LANES, MAX_GROUP == 8, QUICK_SHORTS, run_batch};

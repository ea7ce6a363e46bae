// SPDX-License-Identifier: Apache-2.0
// Multiplies tiles by the weights, and picks each row's label from the estimates.
//
// A full look stores a tile's estimates, then finds those near the best. Where rows are short that
// would cost more than the products, so a glance comes first, which keeps only the best two.
#include "base/memory.h"
#include "cpu/simd/tiles.h"

#include <math.h>

enum {
    MAX_GROUP = VECTOR_REGISTERS == 32 ? 8 : 6,
    GROUPS_AT_ONCE = 4, // for one row
    ALL_LANES = (1U << LANES) - 1,
};

#if defined(X86)
#define QUICK_SHORTS true
// Keeps GCC from computing all the products first, which takes too many registers.
#define KEEP_ORDER(sum) __asm__ volatile("" : "+v"(sum))
#else
#define QUICK_SHORTS false
#define KEEP_ORDER(sum) (void)(sum)
#endif

typedef struct work {
    const gm_screen *screen;
    const gm_batch *batch;
    gm_judge *judge;
    int on_grid; // -1 until a tie makes it worth asking
    uint32_t *candidates;
    vfloat *slots; // [slot][part]
    gm_tiles tiles;
} work;

// ---- Tiles times weights ------------------------------------------------------------------------

// Constants in each copy of the loops.
typedef struct shape {
    bool in_shorts;
    size_t group, parts;
} shape;

#define EACH_SUM(form, member, part)                                                               \
    UNROLL for (size_t member = 0; (member) < (form).group; (member)++)                            \
        UNROLL for (size_t part = 0; (part) < (form).parts; (part)++)

INLINE void score_floats(const gm_screen *screen, shape form, const vfloat *column, size_t first,
                         prefetcher *ahead, vfloat scores[MAX_GROUP][TILE]) {
    const float *weights = (const float *)screen->weights + first * screen->depth;
    const vfloat *end = column + screen->depth * TILE;
    EACH_SUM(form, member, part) {
        scores[member][part] = vf_splat(screen->bias[first + member]);
    }
    do {
        prefetch_next(ahead);
        EACH_SUM(form, member, part) {
            scores[member][part] =
                vf_fma(column[part], vf_splat(weights[member]), scores[member][part]);
        }
        weights += form.group;
        column += TILE;
    } while (column < end);
}

INLINE void score_shorts(const gm_screen *screen, shape form, const vfloat *column, size_t first,
                         const vfloat *size, prefetcher *ahead, vfloat scores[MAX_GROUP][TILE]) {
    const int32_t *weights = (const int32_t *)screen->weights + first * screen->depth;
    const vfloat *end = column + screen->depth * TILE;
    vint sums[MAX_GROUP][TILE];
    EACH_SUM(form, member, part) {
        sums[member][part] = (vint){0};
    }
    do {
        prefetch_next(ahead);
        vint pairs[TILE] = {(vint)column[0], (vint)column[form.parts - 1]};
        EACH_SUM(form, member, part) {
            vint sum = vi_dot_pairs(sums[member][part], pairs[part], vi_splat(weights[member]));
            KEEP_ORDER(sum);
            sums[member][part] = sum;
        }
        weights += form.group;
        column += TILE;
    } while (column < end);
    EACH_SUM(form, member, part) {
        scores[member][part] =
            vf_fma(vf_mul(vf_from_int(sums[member][part]), size[part]),
                   vf_splat(screen->step[first + member]), vf_splat(screen->bias[first + member]));
    }
}

// Calls function(shape, ...) with the screen's group as a constant.
#define WITH_GROUP(screen, function, in_shorts, parts, ...)                                        \
    ((screen)->group == 4   ? function((shape){in_shorts, 4, parts}, __VA_ARGS__)                  \
     : (screen)->group == 5 ? function((shape){in_shorts, 5, parts}, __VA_ARGS__)                  \
     : (screen)->group == 6 || MAX_GROUP == 6                                                      \
         ? function((shape){in_shorts, 6, parts}, __VA_ARGS__)                                     \
         : function((shape){in_shorts, MAX_GROUP, parts}, __VA_ARGS__))

// ---- Rows in doubt ------------------------------------------------------------------------------

// A centroid whose estimate is further than this below the best is out of the running.
INLINE vfloat window_for(const gm_screen *screen, vfloat size, vfloat best) {
    vfloat reach = vf_fma(size, vf_splat(screen->reach_per_size), vf_splat(screen->least_reach));
    reach = vf_min(reach, vf_splat(screen->longest));
    vfloat per_size = vf_fma(size, vf_splat(screen->lead[2]), vf_splat(screen->lead[1]));
    per_size = vf_fma(reach, vf_splat(screen->error), per_size);
    vfloat window = vf_fma(vf_abs(best), vf_splat(screen->own_error), vf_splat(screen->lead[0]));
    return vf_fma(size, per_size, window);
}

// Stores a vector's labels, and returns those of its `open` lanes that hold a row.
INLINE unsigned give_labels(const gm_batch *batch, size_t vector, vint labels, unsigned open) {
    size_t rows = batch->rows.count - vector * LANES;
    int32_t *to = batch->labels + vector * LANES;
    if (__builtin_expect(rows >= LANES, 1)) {
        vi_store(to, labels);
        return open;
    }
    vi_store_first(to, labels, rows);
    return open & ((1U << rows) - 1);
}

// The lanes in which, on the grid, anything within the window is an exact tie.
INLINE unsigned only_ties(const gm_screen *screen, vfloat window) {
    return vi_sign_bits(vf_less(window, vf_splat(screen->tie_window)));
}

static bool is_on_grid(work *job) {
    if (job->on_grid < 0)
        job->on_grid = job->judge->on_grid(job->judge);
    return job->on_grid;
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

// ---- A full look --------------------------------------------------------------------------------

INLINE void store_estimates(shape form, work *job, size_t vector, vfloat best[TILE]) {
    const gm_screen *screen = job->screen;
    const size_t pool = screen->groups_per_slot;
    const vfloat *columns = job->tiles.columns[vector];
    prefetcher ahead = job->tiles.ahead;
    vfloat *slots = job->slots;
    for (size_t first = 0, pooled = 0; first < screen->centroids; first += form.group) {
        vfloat scores[MAX_GROUP][TILE], top[TILE];
        if (form.in_shorts)
            score_shorts(screen, form, columns, first, job->tiles.size + vector, &ahead, scores);
        else
            score_floats(screen, form, columns, first, &ahead, scores);
        EACH_SUM(form, member, part) {
            top[part] = member ? vf_max(top[part], scores[member][part]) : scores[member][part];
            if (!pool)
                slots[member * TILE + part] = scores[member][part];
        }
        UNROLL
        for (size_t part = 0; part < form.parts; part++) {
            best[part] = vf_max(best[part], top[part]);
            if (pool)
                slots[part] = pooled ? vf_max(slots[part], top[part]) : top[part];
        }
        if (!pool) {
            slots += form.group * TILE;
        } else if (++pooled == pool) {
            slots += TILE;
            pooled = 0;
        }
    }
    job->tiles.ahead = ahead;
}

// A row on its own would leave most lanes idle, so here each lane is a member of a group. Returns
// the best estimate.
INLINE float estimate_row(bool in_shorts, const work *job, size_t vector, size_t lane) {
    const gm_screen *screen = job->screen;
    const size_t group = screen->group, depth = screen->depth;
    const int32_t *row = (const int32_t *)job->tiles.columns[vector] + lane;
    const vfloat size = vf_splat(job->tiles.size[vector][lane]);
    const vint is_member = vi_lane_numbers() < (int32_t)group;
    vfloat best = vf_splat(-INFINITY);
    for (size_t first = 0; first < screen->groups; first += GROUPS_AT_ONCE) {
        size_t leader[GROUPS_AT_ONCE];
        vfloat sums[GROUPS_AT_ONCE];
        UNROLL
        for (size_t part = 0; part < GROUPS_AT_ONCE; part++) {
            leader[part] = GM_MIN(first + part, screen->groups - 1) * group;
            sums[part] = in_shorts ? (vfloat){0} : vf_load(screen->bias + leader[part]);
        }
        for (size_t at = 0; at < depth; at++) {
            vint word = vi_splat(row[at * TILE * LANES]);
            UNROLL
            for (size_t part = 0; part < GROUPS_AT_ONCE; part++) {
                vint weights =
                    vi_load((int32_t *)screen->weights + leader[part] * depth + at * group);
                sums[part] = in_shorts ? (vfloat)vi_dot_pairs((vint)sums[part], word, weights)
                                       : vf_fma((vfloat)word, (vfloat)weights, sums[part]);
            }
        }
        UNROLL
        for (size_t part = 0; part < GROUPS_AT_ONCE; part++) {
            vfloat scores = sums[part];
            if (in_shorts)
                scores = vf_fma(vf_mul(vf_from_int((vint)scores), size),
                                vf_load(screen->step + leader[part]),
                                vf_load(screen->bias + leader[part]));
            best = vf_max(best, vf_select(is_member, scores, best));
            for (size_t member = 0; member < group; member++)
                job->slots[(leader[part] + member) * TILE][lane] = scores[member];
        }
    }
    float top = best[0];
    for (size_t member = 1; member < group; member++)
        top = GM_MAX(top, best[member]);
    return top;
}

static __attribute__((noinline)) void estimate(work *job, size_t vector, size_t parts,
                                               vfloat best[TILE]) {
    const gm_screen *screen = job->screen;
    bool in_shorts = QUICK_SHORTS && screen->in_shorts;
    size_t rows = job->batch->rows.count - vector * LANES;
    if (screen->group <= LANES && 4 * rows <= screen->group && !screen->groups_per_slot)
        for (size_t lane = 0; lane < rows; lane++)
            best[0][lane] = in_shorts ? estimate_row(true, job, vector, lane)
                                      : estimate_row(false, job, vector, lane);
    else if (in_shorts && parts == TILE)
        WITH_GROUP(screen, store_estimates, true, TILE, job, vector, best);
    else if (in_shorts)
        WITH_GROUP(screen, store_estimates, true, 1, job, vector, best);
    else if (parts == TILE)
        WITH_GROUP(screen, store_estimates, false, TILE, job, vector, best);
    else
        WITH_GROUP(screen, store_estimates, false, 1, job, vector, best);
}

// Takes a whole tile, or any one vector.
static __attribute__((noinline)) void look(work *job, size_t vector, size_t parts) {
    const gm_screen *screen = job->screen;
    vfloat best[TILE], window[TILE], cut[TILE];
    vint first_in[TILE] = {{0}}, slots_in[TILE] = {{0}};
    for (size_t part = 0; part < TILE; part++)
        best[part] = vf_splat(-INFINITY);
    estimate(job, vector, parts, best);
    UNROLL
    for (size_t part = 0; part < TILE; part++) {
        vfloat size = job->tiles.size[vector + GM_MIN(part, parts - 1)];
        window[part] = window_for(screen, size, best[part]);
        // Where the size overflowed no estimate can be trusted, and this is NaN.
        cut[part] = vf_add(vf_sub(best[part], window[part]), vf_sub(size, size));
    }
    vint number = vi_splat((int32_t)screen->slots);
#pragma GCC unroll 2
    for (const vfloat *slot = job->slots + screen->slots * TILE; slot > job->slots;) {
        slot -= TILE;
        number -= 1;
        UNROLL
        for (size_t part = 0; part < TILE; part++) {
            vint in = vf_at_most(cut[part], slot[part]);
            first_in[part] = vi_select(in, number, first_in[part]);
            slots_in[part] -= in;
        }
    }
    UNROLL
    for (size_t part = 0; part < TILE && part < parts; part++) {
        vint first = first_in[part], in = slots_in[part];
        vfloat cuts = cut[part];
        unsigned open = screen->groups_per_slot ? ALL_LANES : vi_sign_bits(in != 1);
        open = give_labels(job->batch, vector + part, first, open);
        unsigned tied = job->on_grid ? open & only_ties(screen, window[part]) : 0;
        if ((job->on_grid > 0 || tied) && is_on_grid(job))
            open &= ~tied;
        for (; open; open &= open - 1) {
            size_t lane = (size_t)__builtin_ctz(open), row = (vector + part) * LANES + lane;
            size_t count = list_candidates(screen, (const float *)(job->slots + part) + lane,
                                           cuts[lane], first[lane], in[lane], job->candidates);
            job->batch->labels[row] = job->judge->settle(job->judge, row, job->candidates, count);
        }
    }
}

// ---- A glance -----------------------------------------------------------------------------------

// A key is how far an estimate lies below the row's ceiling, with the centroid's index in its
// lowest bits. Floats that are not negative compare as their bits do.
typedef struct ranking {
    vfloat ceiling[MAX_VECTORS];
    vint least[MAX_VECTORS], second[MAX_VECTORS];
} ranking;

INLINE void rank_tiles(shape form, work *job, size_t vectors, ranking *keys) {
    const gm_screen own = *job->screen, *screen = &own;
    const vint kept_bits = vi_splat(-screen->key_unit);
    prefetcher ahead = job->tiles.ahead;
    for (size_t vector = 0; vector < vectors; vector += TILE) {
        vint least[TILE], second[TILE];
        UNROLL
        for (size_t part = 0; part < TILE; part++)
            least[part] = second[part] = vi_splat(INT32_MAX);
        for (size_t first = 0; first < screen->centroids; first += form.group) {
            vfloat scores[MAX_GROUP][TILE];
            score_floats(screen, form, job->tiles.columns[vector], first, &ahead, scores);
            EACH_SUM(form, member, part) {
                vint key = (vint)vf_sub(keys->ceiling[vector + part], scores[member][part]);
                key = (key & kept_bits) | vi_splat(screen->numbers[first + member]);
                second[part] = vi_min(second[part], vi_max(least[part], key));
                least[part] = vi_min(least[part], key);
                KEEP_ORDER(second[part]);
            }
        }
        UNROLL
        for (size_t part = 0; part < TILE; part++) {
            keys->least[vector + part] = least[part];
            keys->second[vector + part] = second[part];
        }
    }
    job->tiles.ahead = ahead;
}

static __attribute__((noinline)) void rank(work *job, size_t vectors, ranking *keys) {
    const gm_screen *screen = job->screen;
    const vfloat per_square = vf_splat(screen->ceiling[2]), per_size = vf_splat(screen->ceiling[1]);
    const vfloat constant = vf_splat(screen->ceiling[0]);
    for (size_t vector = 0; vector < vectors; vector++) {
        vfloat size = job->tiles.size[vector];
        keys->ceiling[vector] = vf_fma(size, vf_fma(size, per_square, per_size), constant);
    }
    WITH_GROUP(screen, rank_tiles, false, TILE, job, vectors, keys);
}

static void glance(work *job, size_t vectors) {
    const gm_screen own = *job->screen, *screen = &own;
    const vint kept_bits = vi_splat(-screen->key_unit);
    const vfloat key_error = vf_splat((float)(screen->key_unit + 2) * 0x1p-22F);
    ranking keys;
    rank(job, vectors, &keys);
    // A bit a vector. Ties come at random, so no branch in the loop depends on them.
    uint32_t in_doubt = 0, more_than_tied = 0;
    for (size_t vector = 0; vector < vectors; vector++) {
        vfloat least = (vfloat)(keys.least[vector] & kept_bits);
        vfloat second = (vfloat)(keys.second[vector] & kept_bits);
        vfloat best = vf_sub(keys.ceiling[vector], least);
        vfloat window = window_for(screen, job->tiles.size[vector], best);
        window = vf_fma(vf_abs(least), key_error, window);
        unsigned open = vi_sign_bits(vf_less(window, vf_sub(second, least))) ^ ALL_LANES;
        open = give_labels(job->batch, vector, keys.least[vector] & ~kept_bits, open);
        in_doubt |= (uint32_t)(open != 0) << vector;
        more_than_tied |= (uint32_t)((open & ~only_ties(screen, window)) != 0) << vector;
    }
    if (in_doubt != more_than_tied && is_on_grid(job))
        in_doubt = more_than_tied;
    job->tiles.ahead.step = 0;
    for (; in_doubt; in_doubt &= in_doubt - 1)
        look(job, (size_t)__builtin_ctz(in_doubt), 1);
}

static void run_batch(const gm_screen *screen, const gm_batch *batch, gm_judge *judge,
                      void *scratch) {
    work job;
    job.screen = screen;
    job.batch = batch;
    job.judge = judge;
    job.on_grid = screen->tie_window == 0 ? 0 : judge->on_grid ? -1 : 1;
    job.candidates = (uint32_t *)((char *)scratch + screen->candidates_at);
    job.slots = (vfloat *)((char *)scratch + screen->slots_at);
    gm_tiles_load(screen, batch, scratch, &job.tiles);

    size_t vectors = job.tiles.vectors, glanced = screen->key_unit ? vectors / TILE * TILE : 0;
    if (glanced)
        glance(&job, glanced);
    for (size_t vector = glanced; vector < vectors; vector += TILE)
        look(&job, vector, GM_MIN(vectors - vector, TILE));
}

const gm_screen_build GM_ISA_SYMBOL(gm_screen) = {LANES, MAX_GROUP == 8, QUICK_SHORTS, run_batch};

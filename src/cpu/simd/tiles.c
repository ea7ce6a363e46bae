// SPDX-License-Identifier: Apache-2.0
#include "cpu/simd/tiles.h"

#include "base/memory.h"
#include "cpu/simd/convert.h"

#include <math.h>

// Float32 rows, which may be read as whole vectors of rows, and as at least four columns.
typedef struct source {
    const char *rows;
    size_t stride;
    const float *origin, *scale; // the scale is NULL where it is 1
} source;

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

static source as_floats(const gm_screen *screen, const gm_batch *batch, char *scratch) {
    const gm_rows *rows = &batch->rows;
    float *floats = (float *)(scratch + screen->floats_at);
    source copy = {(const char *)floats, rows->columns * sizeof *floats, screen->zeros, NULL};
    if (screen->always_in_float64 || !gm_type_fits_float(rows->type)) {
        centre_in_float64(screen, rows, (double *)(scratch + screen->doubles_at), floats);
        return copy;
    }
    copy.origin = screen->origin;
    copy.scale = screen->is_scaled ? screen->scale : NULL;
    bool reads_past = rows->count % LANES || (rows->columns < 4 && batch->rows_after < 3);
    if (rows->type == GM_FLOAT32 && !reads_past)
        return (source){rows->data, rows->stride, copy.origin, copy.scale};
    gm_rows_to_floats(rows, floats);
    return copy;
}

// Reads `count` fours of columns from `at` on, a row at a time.
INLINE void read_fours(source input, size_t at, size_t count, vint raw[][4]) {
    UNROLL
    for (size_t row = 0; row < 4; row++) {
        const char *values = input.rows + row * input.stride + at * sizeof(float);
        UNROLL
        for (size_t four = 0; four < count; four++)
            raw[four][row] = vi_load_quads(values + 4 * four * sizeof(float), 4 * input.stride);
    }
}

// Of the four columns from `at` on, stores those from `from` to before `end`, and returns the sum
// of their squares.
INLINE vfloat store_four(source input, bool scaled, const vint raw[4], size_t at, size_t from,
                         size_t end, vfloat *to) {
    vfloat origin = (vfloat)vi_load_quads(input.origin + at, 0), squares = {0};
    vfloat scale = scaled ? (vfloat)vi_load_quads(input.scale + at, 0) : vf_splat(1);
    vint square[4];
    UNROLL
    for (size_t row = 0; row < 4; row++) {
        vfloat values = vf_sub((vfloat)raw[row], origin);
        square[row] = (vint)(scaled ? vf_mul(values, scale) : values);
    }
    vi_transpose_quads(square);
    UNROLL
    for (size_t column = 0; column < 4; column++) {
        if (column < from || column >= end)
            continue;
        vfloat value = to[(at + column) * TILE] = (vfloat)square[column];
        squares = column ? vf_fma(value, value, squares) : vf_mul(value, value);
    }
    return squares;
}

INLINE vfloat load_four(source input, bool scaled, size_t at, size_t from, size_t end, vfloat *to) {
    vint raw[1][4];
    read_fours(input, at, 1, raw);
    return store_four(input, scaled, raw[0], at, from, end, to);
}

INLINE void load_down(source input, bool scaled, size_t at, size_t from, size_t end,
                      gm_tiles *tiles, prefetcher *ahead) {
    for (size_t vector = 0, vectors = tiles->vectors; vector < vectors; vector++) {
        prefetch_next(ahead);
        vfloat squares = load_four(input, scaled, at, from, end, tiles->columns[vector]);
        tiles->size[vector] = at + from ? vf_add(tiles->size[vector], squares) : squares;
        input.rows += LANES * input.stride;
    }
}

INLINE void load_across(source input, bool scaled, size_t columns, gm_tiles *tiles,
                        prefetcher *ahead) {
    for (size_t vector = 0; vector < tiles->vectors; vector++) {
        vfloat squares = {0}, *to = tiles->columns[vector];
        size_t at = 0;
        // Sixteen rows may share one set of the cache, so each line is read in one go.
        for (; LANES == 16 && at + 16 <= columns; at += 16) {
            vint raw[4][4];
            read_fours(input, at, 4, raw);
            UNROLL
            for (size_t four = 0; four < 4; four++) {
                prefetch_next(ahead);
                squares =
                    vf_add(squares, store_four(input, scaled, raw[four], at + 4 * four, 0, 4, to));
            }
        }
        for (; at < columns; at += 4) {
            prefetch_next(ahead);
            squares = vf_add(squares, load_four(input, scaled, at, 0, 4, to));
        }
        tiles->size[vector] = squares;
        input.rows += LANES * input.stride;
    }
}

// Leaves the squares of the sizes. The inner loop goes whichever way is longer.
INLINE void load_columns(source input, bool scaled, size_t columns, gm_tiles *tiles) {
    prefetcher ahead = tiles->ahead;
    size_t whole = columns / 4 * 4, last = whole ? columns - 4 : 0;
    if (whole > 4 * tiles->vectors)
        load_across(input, scaled, whole, tiles, &ahead);
    else
        for (size_t at = 0; at < whole; at += 4)
            load_down(input, scaled, at, 0, 4, tiles, &ahead);
    if (whole < columns)
        load_down(input, scaled, last, whole - last, columns - last, tiles, &ahead);
    tiles->ahead = ahead;
}

// Each pair of columns becomes one of 16-bit pairs. An odd column's partner meets zero weights.
static void shorten(vfloat *columns, size_t pairs, vfloat size) {
    const vfloat no_fraction_bits = vf_splat(0x1.8p23F), gain = GM_SHORT_ROW_LENGTH / size;
#pragma GCC unroll 2
    for (size_t at = 0; at < pairs * TILE; at += TILE) {
        vuint even = (vuint)vf_fma(columns[2 * at], gain, no_fraction_bits);
        vuint odd = (vuint)vf_fma(columns[2 * at + TILE], gain, no_fraction_bits);
        columns[at] = (vfloat)((even & 0xffff) | odd << 16);
    }
}

static prefetcher plan_prefetch(const gm_screen *screen, const gm_rows *rows, size_t vectors) {
    unsigned bytes = rows->count * rows->stride;
    unsigned steps = vectors * gm_divide_up(screen->columns, 4) +
                     gm_divide_up(vectors, TILE) * screen->groups * screen->depth;
    bool mostly_gaps = rows->stride > rows->columns * sizeof(double) + GM_CACHE_LINE;
    return (prefetcher){(uintptr_t)rows->data + bytes, mostly_gaps ? 0 : bytes / GM_MAX(steps, 1U)};
}

void gm_tiles_load(const gm_screen *screen, const gm_batch *batch, char *scratch, gm_tiles *tiles) {
    size_t vectors = tiles->vectors = gm_divide_up(batch->rows.count, LANES);
    vfloat *tile = (vfloat *)scratch;
    for (size_t vector = 0; vector < vectors; tile += (screen->columns + 1) * TILE)
        for (size_t part = 0; part < TILE; part++)
            tiles->columns[vector++] = tile + part;
    tiles->ahead = plan_prefetch(screen, &batch->source, vectors);

    source input = as_floats(screen, batch, scratch);
    if (input.scale)
        load_columns(input, true, screen->columns, tiles);
    else
        load_columns(input, false, screen->columns, tiles);
    const vfloat least_size = vf_splat(screen->least_size);
    for (size_t vector = 0; vector < vectors; vector++)
        tiles->size[vector] = vf_add(vf_square_root(tiles->size[vector]), least_size);
    for (size_t vector = 0; screen->in_shorts && vector < vectors; vector++)
        shorten(tiles->columns[vector], screen->depth, tiles->size[vector]);
}

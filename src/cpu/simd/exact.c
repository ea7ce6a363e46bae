// SPDX-License-Identifier: Apache-2.0
#include "cpu/exact.h"

#include "cpu/simd/convert.h"
#include "cpu/simd/vector.h"

#include <stdlib.h>

enum {
    DOUBLE_LANES = LANES / 2,
    CHAINS = 4, // of additions, which overlap
};

static const double *map_row(const gm_rows *row, const gm_feature_map *map, double *room) {
    const double *values = gm_rows_as_doubles(row, room);
    if (!map)
        return values;
    for (size_t column = 0; column < row->columns; column++)
        room[column] = (values[column] - map->offset[column]) * map->scale[column];
    return room;
}

INLINE vdouble add_squares(const double *a, const double *b, vdouble sums) {
    vdouble difference = vd_load(a) - vd_load(b);
    return vd_fma(difference, difference, sums);
}

static double squared_distance(const double *a, const double *b, size_t count) {
    vdouble sums[CHAINS] = {{0}};
    size_t at = 0;
    for (; at + CHAINS * DOUBLE_LANES <= count; at += CHAINS * DOUBLE_LANES) {
        UNROLL
        for (size_t chain = 0; chain < CHAINS; chain++)
            sums[chain] = add_squares(a + at + chain * DOUBLE_LANES, b + at + chain * DOUBLE_LANES,
                                      sums[chain]);
    }
    vdouble lanes = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    for (; at + DOUBLE_LANES <= count; at += DOUBLE_LANES)
        lanes = add_squares(a + at, b + at, lanes);
    double total = 0;
    for (size_t lane = 0; lane < DOUBLE_LANES; lane++)
        total += lanes[lane];
    for (; at < count; at++)
        total += (a[at] - b[at]) * (a[at] - b[at]);
    return total;
}

// Has a bit set in each lane that holds a fraction. Without an instruction for it, adding 2^23 or
// 2^52 drops a magnitude's fraction, and larger numbers may be taken for fractions.
INLINE vint fractions(vint bits, bool doubles) {
#if defined(VECTOR_AVX512)
    return bits ^
           (doubles ? (vint)_mm512_floor_pd((vdouble)bits) : (vint)_mm512_floor_ps((vfloat)bits));
#elif defined(VECTOR_AVX2)
    return bits ^
           (doubles ? (vint)_mm256_floor_pd((vdouble)bits) : (vint)_mm256_floor_ps((vfloat)bits));
#else
    vdouble wide = (vdouble)((vlong)bits & INT64_MAX);
    vfloat narrow = vf_abs((vfloat)bits);
    return doubles ? (vint)(wide + 0x1p52 - 0x1p52 != wide)
                   : (vint)(narrow + 0x1p23F - 0x1p23F != narrow);
#endif
}

INLINE bool have_no_fractions(const gm_rows *rows, bool doubles) {
    size_t words = rows->columns * (doubles ? 2 : 1);
    vint found = {0};
    for (size_t row = 0; row < rows->count; row++) {
        const int32_t *values = gm_row_at(rows, row);
        size_t at = 0;
#pragma GCC unroll 4
        for (; at + LANES <= words; at += LANES)
            found |= fractions(vi_load(values + at), doubles);
        if (at < words)
            found |= fractions(vi_load_first(values + at, words - at), doubles);
    }
    return !vi_sign_bits(found != 0);
}

static bool are_whole_numbers(const gm_rows *rows) {
    gm_rows joined = gm_rows_joined(rows);
    if (rows->type == GM_FLOAT32)
        return have_no_fractions(&joined, false);
    return rows->type != GM_FLOAT64 || have_no_fractions(&joined, true);
}

static int64_t dot(const int16_t *weights, const int16_t *codes, size_t count) {
    int64_t total = 0;
    size_t at = 0;
    // No weight is -2^15, so a lane's two products fit it. Their sum is kept as two 64-bit halves.
    vlong evens = {0}, odds = {0};
    for (; at + 2 * LANES <= count; at += 2 * LANES) {
        vint pairs = vi_dot_pairs((vint){0}, vi_load(weights + at), vi_load(codes + at));
        vint signs = pairs >> 31;
        evens += (vlong)VECTOR_SHUFFLE(pairs, signs, 0, LANES, 1, LANES + 1);
        odds += (vlong)VECTOR_SHUFFLE(pairs, signs, 2, LANES + 2, 3, LANES + 3);
    }
    evens += odds;
    for (size_t lane = 0; lane < DOUBLE_LANES; lane++)
        total += evens[lane];
    for (; at < count; at++)
        total += weights[at] * codes[at];
    return total;
}

static int64_t total_magnitude(const int16_t *codes, size_t count) {
    int64_t total = 0;
    for (size_t at = 0; at < count; at++)
        total += abs(codes[at]);
    return total;
}

const gm_exact_loops GM_ISA_SYMBOL(gm_exact) = {map_row, squared_distance, are_whole_numbers, dot,
                                                total_magnitude};

// SPDX-License-Identifier: Apache-2.0
#include "cpu/kmeans_loops.h"

#include "base/memory.h"
#include "cpu/simd/convert.h"
#include "cpu/simd/vector.h"

#include <math.h>

enum {
    DOUBLES = LANES / 2,
    MOMENT_ROWS = 8,
    DISTANCE_ROWS = 4,
    DISTANCE_VECTORS = 2,
    QUAD = GM_CANDIDATE_UNIT,
    QUADS = LANES / QUAD, // candidates in a vector
    MOST_VECTORS = VECTOR_REGISTERS == 32 ? 4 : 2,
    LEAST_PREFETCH_BYTES = 4096,
};

typedef VECTOR_OF(float, VECTOR_BYTES / 2) vnarrow;
typedef VECTOR_OF(uint16_t, VECTOR_BYTES / 2) vclusters;

// ---- Rows as doubles ----------------------------------------------------------------------------

// `count` values from column `at` on, then zeros.
INLINE vdouble load_doubles(const void *row, bool floats, size_t at, size_t count) {
    const float *narrow = (const float *)row + at;
    const double *wide = (const double *)row + at;
    if (!floats && count == DOUBLES)
        return vd_load(wide);
#if defined(VECTOR_AVX512)
    __mmask8 mask = (__mmask8)((1U << count) - 1);
    return floats ? _mm512_cvtps_pd(_mm256_maskz_loadu_ps(mask, narrow))
                  : _mm512_maskz_loadu_pd(mask, wide);
#elif defined(VECTOR_AVX2)
    if (!floats)
        return (vdouble)vi_load_first(wide, 2 * count);
    return _mm256_cvtps_pd(count == DOUBLES
                               ? _mm_loadu_ps(narrow)
                               : _mm256_castps256_ps128((__m256)vi_load_first(narrow, count)));
#else
    return floats ? (vdouble){narrow[0], count > 1 ? narrow[1] : 0} : (vdouble){wide[0], 0};
#endif
}

INLINE vdouble load_in_frame(const void *row, bool floats, const gm_frame *frame, size_t at,
                             size_t count) {
    return (load_doubles(row, floats, at, count) - vd_load(frame->origin + at)) *
           vd_load(frame->scale + at);
}

// Runs the statements for each vector of a row, with `count` as a constant in all but the last.
#define EACH_VECTOR(columns, at, count, ...)                                                       \
    do {                                                                                           \
        size_t at = 0;                                                                             \
        for (const size_t count = DOUBLES; (at) + DOUBLES <= (columns); (at) += DOUBLES) {         \
            __VA_ARGS__                                                                            \
        }                                                                                          \
        const size_t count = (columns) % DOUBLES;                                                  \
        if (count) {                                                                               \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    } while (0)

// Calls function(floats, rows, ...) with the rows' type as a constant.
#define WITH_TYPE(function, rows, ...)                                                             \
    ((rows)->type == GM_FLOAT32 ? function(true, *(rows), __VA_ARGS__)                             \
                                : function(false, *(rows), __VA_ARGS__))

INLINE double vd_total(vdouble lanes) {
    double total = 0;
    for (size_t lane = 0; lane < DOUBLES; lane++)
        total += lanes[lane];
    return total;
}

static gm_rows as_floating(const gm_rows *rows, void *room) {
    if (rows->type == GM_FLOAT32 || rows->type == GM_FLOAT64)
        return *rows;
    gm_type type = gm_type_fits_float(rows->type) ? GM_FLOAT32 : GM_FLOAT64;
    if (type == GM_FLOAT32)
        gm_rows_to_floats(rows, room);
    else
        gm_rows_to_doubles(rows, room);
    return (gm_rows){room, type, rows->count, rows->columns, rows->columns * gm_type_size(type)};
}

// ---- Sums ---------------------------------------------------------------------------------------

INLINE vdouble add_group(bool floats, gm_rows rows, size_t group, gm_frame frame, double *sums) {
    size_t ahead = GM_MAX(MOMENT_ROWS * rows.stride, LEAST_PREFETCH_BYTES);
    vdouble squares[2] = {{0}};
    EACH_VECTOR(rows.columns, at, count, {
        vdouble sum = vd_load(sums + at);
        UNROLL
        for (size_t row = 0; row < group; row++) {
            const char *values = gm_row_at(&rows, row);
            __builtin_prefetch(values + ahead + at * (floats ? sizeof(float) : sizeof(double)));
            vdouble value = load_in_frame(values, floats, &frame, at, count);
            sum += value;
            squares[row % 2] = vd_fma(value, value, squares[row % 2]);
        }
        vd_store(sums + at, sum);
    });
    return squares[0] + squares[1];
}

INLINE double add_moments_as(bool floats, gm_rows rows, gm_frame frame, double *sums) {
    vdouble squares = {0};
    size_t row = 0;
    for (; row + MOMENT_ROWS <= rows.count; row += MOMENT_ROWS)
        squares += add_group(floats, gm_rows_slice(&rows, row, 0), MOMENT_ROWS, frame, sums);
    for (; row < rows.count; row++)
        squares += add_group(floats, gm_rows_slice(&rows, row, 0), 1, frame, sums);
    return vd_total(squares);
}

static double add_moments(const gm_rows *rows, const gm_frame *frame, double *sums) {
    return WITH_TYPE(add_moments_as, rows, *frame, sums);
}

INLINE void move_row(bool floats, gm_rows rows, gm_moves moves, gm_tally tally, size_t row,
                     bool afresh) {
    typedef VECTOR_OF(double, 16) pair;
    size_t padded = gm_round_up(rows.columns, GM_PADDED_UNIT);
    size_t to = (size_t)moves.labels[row], from = afresh ? 0 : moves.clusters[row];
    double *gaining = tally.sums + to * padded, *losing = tally.sums + from * padded;
    double weight = moves.weights ? moves.weights[row] : 1;
    const void *values = gm_row_at(&rows, row);
    EACH_VECTOR(rows.columns, at, count, {
        vdouble value = load_doubles(values, floats, at, count) - vd_load(moves.origin + at);
        value *= weight;
        vd_store(gaining + at, vd_load(gaining + at) + value);
        if (!afresh)
            vd_store(losing + at, vd_load(losing + at) - value);
    });
    ((pair *)tally.weights)[to] += (pair){weight, 1};
    if (!afresh)
        ((pair *)tally.weights)[from] -= (pair){weight, 1};
    moves.clusters[row] = (uint16_t)to;
}

// A bit for each of up to 64 rows whose label is not its cluster.
INLINE uint64_t find_moved(const int32_t *labels, const uint16_t *clusters, size_t count) {
    uint64_t moved = 0;
    size_t row = 0;
    for (; row + LANES <= count; row += LANES) {
        vclusters narrow;
        memcpy(&narrow, clusters + row, sizeof narrow);
#if defined(X86)
        vint wide = (vint)X86(cvtepu16_epi32)((VECTOR_OF(long long, VECTOR_BYTES / 2)) narrow);
#else
        vint wide = __builtin_convertvector(narrow, vint);
#endif
        moved |= (uint64_t)vi_sign_bits(wide != vi_load(labels + row)) << row;
    }
    for (; row < count; row++)
        moved |= (uint64_t)(labels[row] != clusters[row]) << row;
    return moved;
}

INLINE void move_rows_as(bool floats, gm_rows rows, gm_moves moves, gm_tally tally) {
    for (size_t row = 0; moves.afresh && row < rows.count; row++)
        move_row(floats, rows, moves, tally, row, true);
    for (size_t first = 0; !moves.afresh && first < rows.count; first += 64) {
        uint64_t moved = find_moved(moves.labels + first, moves.clusters + first,
                                    GM_MIN(rows.count - first, 64));
        for (; moved; moved &= moved - 1)
            move_row(floats, rows, moves, tally, first + (size_t)__builtin_ctzll(moved), false);
    }
}

static void move_rows(const gm_rows *rows, const gm_moves *moves, const gm_tally *tally) {
    WITH_TYPE(move_rows_as, rows, *moves, *tally);
}

// ---- Distances in float64 -----------------------------------------------------------------------

INLINE double inertia_as(bool floats, gm_rows rows, gm_frame frame, const int32_t *labels,
                         const double *centroids, const double *weights) {
    vdouble total = {0};
    for (size_t row = 0; row < rows.count; row++) {
        const double *centroid = centroids + (size_t)labels[row] * rows.columns;
        vdouble squares = {0};
        EACH_VECTOR(rows.columns, at, count, {
            vdouble difference = load_in_frame(gm_row_at(&rows, row), floats, &frame, at, count) -
                                 load_doubles(centroid, false, at, count);
            squares += difference * difference;
        });
        total += squares * (weights ? weights[row] : 1);
    }
    return vd_total(total);
}

static double inertia(const gm_rows *rows, const gm_frame *frame, const int32_t *labels,
                      const double *centroids, const double *weights) {
    return WITH_TYPE(inertia_as, rows, *frame, labels, centroids, weights);
}

static void store_roots(const vdouble *squares, size_t count, gm_type type, void *to) {
    const double *values = (const double *)squares;
    for (size_t index = 0; type == GM_FLOAT32 && index < count; index++)
        ((float *)to)[index] = (float)sqrt(values[index]);
    for (size_t index = 0; type == GM_FLOAT64 && index < count; index++)
        ((double *)to)[index] = sqrt(values[index]);
}

// Each lane is a centroid. The squares are added as gm_graph_evaluate adds them.
static void measure_tile(const double *values, size_t columns, const double *centroids,
                         size_t stride, vdouble squares[DISTANCE_ROWS][DISTANCE_VECTORS]) {
    size_t padded = gm_round_up(columns, GM_PADDED_UNIT);
    vdouble sums[DISTANCE_ROWS][DISTANCE_VECTORS] = {{{0}}};
    for (size_t column = 0; column < columns; column++, centroids += stride) {
        UNROLL
        for (size_t row = 0; row < DISTANCE_ROWS; row++) {
            UNROLL
            for (size_t part = 0; part < DISTANCE_VECTORS; part++) {
                vdouble gap = values[row * padded + column] - vd_load(centroids + part * DOUBLES);
                sums[row][part] += gap * gap;
            }
        }
    }
    memcpy(squares, sums, sizeof sums);
}

static void distances(const gm_rows *rows, const gm_frame *frame, const double *centroids, size_t k,
                      gm_type type, void *to, double *room) {
    size_t columns = rows->columns, padded = gm_round_up(columns, GM_PADDED_UNIT);
    size_t size = gm_type_size(type), tile = DISTANCE_VECTORS * DOUBLES;
    for (size_t first = 0; first < rows->count; first += DISTANCE_ROWS) {
        size_t used = GM_MIN(rows->count - first, DISTANCE_ROWS);
        for (size_t row = 0; row < DISTANCE_ROWS; row++) {
            const void *values = gm_row_at(rows, first + GM_MIN(row, used - 1));
            EACH_VECTOR(columns, at, count, {
                vd_store(room + row * padded + at,
                         load_in_frame(values, rows->type == GM_FLOAT32, frame, at, count));
            });
        }
        for (size_t at = 0; at < k; at += tile) {
            vdouble squares[DISTANCE_ROWS][DISTANCE_VECTORS];
            measure_tile(room, columns, centroids + at, gm_round_up(k, GM_DISTANCE_UNIT), squares);
            for (size_t row = 0; row < used; row++)
                store_roots(squares[row], GM_MIN(k - at, tile), type,
                            (char *)to + ((first + row) * k + at) * size);
        }
    }
}

// ---- k-means++ ----------------------------------------------------------------------------------

INLINE void centre_as(bool floats, gm_rows rows, gm_frame frame, float *to) {
    size_t ahead = GM_MAX(rows.stride, LEAST_PREFETCH_BYTES);
    for (size_t row = 0; row < rows.count; row++, to += rows.columns)
        EACH_VECTOR(rows.columns, at, count, {
            const char *values = gm_row_at(&rows, row);
            __builtin_prefetch(values + ahead + at * (floats ? sizeof(float) : sizeof(double)));
            vnarrow narrow =
                __builtin_convertvector(load_in_frame(values, floats, &frame, at, count), vnarrow);
            memcpy(to + at, &narrow, sizeof narrow);
        });
}

static gm_rows centre(const gm_rows *rows, const gm_frame *frame, float *room) {
    WITH_TYPE(centre_as, rows, *frame, room);
    return (gm_rows){room, GM_FLOAT32, rows->count, rows->columns, rows->columns * sizeof *room};
}

// The same four floats in each group of lanes.
INLINE vfloat spread_quad(const float *from) {
#if defined(VECTOR_AVX512)
    return _mm512_broadcast_f32x4(_mm_loadu_ps(from));
#elif defined(VECTOR_AVX2)
    return _mm256_broadcast_ps((const void *)from);
#else
    return vf_load(from);
#endif
}

typedef struct contest {
    gm_trial trial;
    size_t columns, slots;
    vint last_columns; // a mask
    size_t ahead;      // floats
} contest;

// Each group of lanes is a candidate, and each lane in it a column.
INLINE void add_quad(const contest *race, size_t vectors, const float *const rows[QUAD], size_t at,
                     bool last, vfloat squares[MOST_VECTORS][QUAD]) {
    const float *candidates = race->trial.candidates + at * race->slots;
    UNROLL
    for (size_t row = 0; row < QUAD; row++) {
        vfloat values = spread_quad(rows[row] + at);
        if (last)
            values = (vfloat)((vint)values & race->last_columns);
        UNROLL
        for (size_t vector = 0; vector < vectors; vector++) {
            vfloat gap = vf_sub(values, vf_load(candidates + vector * LANES));
            squares[vector][row] = vf_fma(gap, gap, squares[vector][row]);
        }
    }
}

// Now each lane in a group is a row.
INLINE vfloat add_columns(const vfloat squares[QUAD]) {
    vfloat halves[2];
    UNROLL
    for (size_t half = 0; half < 2; half++) {
        vfloat a = squares[2 * half], b = squares[2 * half + 1];
        halves[half] = vf_add(VECTOR_SHUFFLE(a, b, 0, LANES, 1, LANES + 1),
                              VECTOR_SHUFFLE(a, b, 2, LANES + 2, 3, LANES + 3));
    }
    return vf_add(VECTOR_SHUFFLE(halves[0], halves[1], 0, 1, LANES, LANES + 1),
                  VECTOR_SHUFFLE(halves[0], halves[1], 2, 3, LANES + 2, LANES + 3));
}

INLINE void try_four_rows(const contest *race, size_t vectors, bool leads,
                          const float *const rows[QUAD], size_t first, vfloat sums[MOST_VECTORS]) {
    vfloat squares[MOST_VECTORS][QUAD] = {{{0}}};
    size_t at = 0;
    for (; at + QUAD <= race->columns; at += QUAD) {
        __builtin_prefetch(rows[0] + race->ahead + QUAD * at, 0, 2);
        add_quad(race, vectors, rows, at, false, squares);
    }
    if (at < race->columns) {
        __builtin_prefetch(rows[0] + race->ahead + QUAD * at);
        add_quad(race, vectors, rows, at, true, squares);
    }
    float *nearest = race->trial.nearest + first;
    vfloat weights = race->trial.weights ? spread_quad(race->trial.weights + first) : vf_splat(1);
    UNROLL
    for (size_t vector = 0; vector < vectors; vector++) {
        vfloat lowered = add_columns(squares[vector]);
        if (vector == 0 && leads) {
            vfloat least = vf_min(lowered, spread_quad(nearest));
            memcpy(nearest, &least, QUAD * sizeof(float));
        }
        sums[vector] = vf_fma(vf_min(lowered, spread_quad(nearest)), weights, sums[vector]);
    }
}

INLINE void try_vectors(contest race, size_t vectors, bool leads, gm_rows floats,
                        float *potentials) {
    vfloat sums[MOST_VECTORS] = {{0}};
    for (size_t first = 0; first < floats.count; first += QUAD) {
        const float *rows[QUAD];
        UNROLL
        for (size_t row = 0; row < QUAD; row++)
            rows[row] = gm_row_at(&floats, GM_MIN(first + row, floats.count - 1));
        try_four_rows(&race, vectors, leads, rows, first, sums);
    }
    UNROLL
    for (size_t index = 0; index < vectors * QUADS; index++) {
        vfloat sum = sums[index / QUADS];
        size_t at = index % QUADS * QUAD;
        potentials[index] = (sum[at] + sum[at + 1]) + (sum[at + 2] + sum[at + 3]);
    }
}

static void try_candidates(const gm_rows *floats, const gm_trial *trial, float *potentials) {
    contest race = {*trial, floats->columns, gm_round_up(trial->count, QUAD),
                    (vi_lane_numbers() & (QUAD - 1)) < (int32_t)(floats->columns % QUAD),
                    GM_MAX(QUAD * floats->stride, LEAST_PREFETCH_BYTES) / sizeof(float)};
    for (size_t first = 0; first < trial->count; first += MOST_VECTORS * QUADS) {
        size_t vectors = gm_divide_up(trial->count - first, QUADS);
        race.trial.candidates = trial->candidates + first * QUAD;
        if (vectors == 1)
            try_vectors(race, 1, !first, *floats, potentials + first);
        else if (vectors == 2)
            try_vectors(race, 2, !first, *floats, potentials + first);
        else if (vectors == 3 && MOST_VECTORS > 3)
            try_vectors(race, MOST_VECTORS - 1, !first, *floats, potentials + first);
        else
            try_vectors(race, MOST_VECTORS, !first, *floats, potentials + first);
    }
}

const gm_kmeans_loops GM_ISA_SYMBOL(gm_kmeans_loops) = {
    as_floating, add_moments, move_rows, inertia, distances, centre, try_candidates};

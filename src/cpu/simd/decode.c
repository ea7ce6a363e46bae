// SPDX-License-Identifier: Apache-2.0
// Scores to labels, near ties and values. Ranking repeats the reference's float64 steps, so that
// labels and flags are its own; only the values are worked out in float32.
#include "cpu/decoder.h"
#include "cpu/network.h"
#include "cpu/simd/finish.h"
#include "cpu/simd/functions.h"
#include "model/evaluate.h"

#include <math.h>

typedef VECTOR_OF(int32_t, VECTOR_BYTES / 2) half_vint;
typedef VECTOR_OF(float, VECTOR_BYTES / 2) half_vfloat;

enum {
    HALF = LANES / 2
};

INLINE vdouble larger(vdouble a, vdouble b) {
#if defined(X86)
    return X86(max_pd)(a, b);
#else
    return (vdouble)vi_select((vint)(a > b), (vint)a, (vint)b);
#endif
}

INLINE vdouble smaller(vdouble a, vdouble b) {
#if defined(X86)
    return X86(min_pd)(a, b);
#else
    return (vdouble)vi_select((vint)(a < b), (vint)a, (vint)b);
#endif
}

INLINE vdouble where(vlong mask, vdouble value) {
    return (vdouble)(mask & (vlong)value);
}

INLINE vdouble to_doubles(half_vint scores) {
#if defined(VECTOR_AVX512)
    return _mm512_cvtepi32_pd((__m256i)scores);
#elif defined(VECTOR_AVX2)
    return _mm256_cvtepi32_pd((__m128i)scores);
#else
    return __builtin_convertvector(scores, vdouble);
#endif
}

INLINE vdouble sums_of(half_vint scores, double offset, double step) {
    return offset + step * to_doubles(scores);
}

INLINE void store_ranking(const gm_decoder *decoder, vdouble winner, vdouble gap, size_t first,
                          size_t rows, const gm_outputs *outputs) {
    half_vint labels = __builtin_convertvector(winner, half_vint);
    if (outputs->labels && first + HALF <= rows)
        memcpy(outputs->labels + first, &labels, sizeof labels);
    else if (outputs->labels && first < rows)
        memcpy(outputs->labels + first, &labels, (rows - first) * sizeof(int32_t));
    if (!outputs->labels && !decoder->always_checks_gap)
        return;
    unsigned near = vi_sign_bits((vint)(gap < decoder->program->tie_gap)) & 0x5555;
    for (; near; near &= near - 1) {
        size_t row = first + (size_t)__builtin_ctz(near) / 2;
        if (row < rows)
            outputs->flags[row] = 1;
    }
}

// Ranks the two halves of a strip, and leaves their largest sums in `best`.
INLINE void rank(bool labels, const gm_decoder *decoder, gm_columns scores, size_t strip,
                 const gm_outputs *outputs, vdouble best[2]) {
    const size_t ways = 2;
    const double *offset = gm_last_int_layer(decoder->program)->offset;
    const double *step = gm_last_int_layer(decoder->program)->step;
    const half_vint *column = (const half_vint *)(scores.at + strip);
    vdouble runner_up[2] = {vd_splat(-INFINITY), vd_splat(-INFINITY)}, winner[2] = {{0}};
    vdouble sum[2], index = vd_splat(0);
    EACH_WAY(best[way] = sums_of(column[way], offset[0], step[0]));
    for (size_t output = 1; output < scores.width; output++) {
        column += 2 * scores.strips;
        EACH_WAY(sum[way] = sums_of(column[way], offset[output], step[output]));
        index += 1;
        if (labels)
            EACH_WAY(winner[way] =
                         larger(winner[way], where((vlong)(sum[way] > best[way]), index)));
        EACH_WAY(runner_up[way] = larger(runner_up[way], smaller(sum[way], best[way])));
        EACH_WAY(best[way] = larger(best[way], sum[way]));
    }
    vdouble gap[2] = {best[0] - runner_up[0], best[1] - runner_up[1]};
    if (scores.width == 1) {
        EACH_WAY(winner[way] = where((vlong)(best[way] > 0), vd_splat(1)));
        EACH_WAY(gap[way] = larger(best[way], -best[way]));
    }
    EACH_WAY(store_ranking(decoder, winner[way], gap[way], strip * LANES + way * HALF, scores.rows,
                           outputs));
}

// Turns a strip's scores into float sums, less `centre`.
INLINE void scale_scores(const gm_int_layer *layer, gm_columns scores, size_t strip,
                         const vdouble centre[2]) {
    const size_t ways = 2;
    const double *offset = layer->offset, *step = layer->step;
    half_vint *column = (half_vint *)(scores.at + strip);
    for (size_t output = 0; output < scores.width; output++, column += 2 * scores.strips) {
        vdouble sum[2];
        EACH_WAY(sum[way] = sums_of(column[way], offset[output], step[output]) - centre[way]);
        EACH_WAY(column[way] = (half_vint) __builtin_convertvector(sum[way], half_vfloat));
    }
}

// Rows of many outputs, which go through each step together to hide its latency. The last half
// vector of a row overlaps the one before.
typedef struct wide_rows {
    const double *offset, *step;
    size_t width;
    const int32_t *scores[GM_ENDING_ROWS];
} wide_rows;

INLINE vdouble load_sums(const wide_rows *rows, size_t row, size_t at) {
    half_vint some;
    memcpy(&some, rows->scores[row] + at, sizeof some);
    return vd_load(rows->offset + at) + vd_load(rows->step + at) * to_doubles(some);
}

INLINE vdouble swap_lanes(vdouble value, int32_t distance) {
    return (vdouble)vf_swap_lanes((vfloat)value, 2 * distance);
}

INLINE void challenge(vdouble sum, vdouble *best, vdouble *runner_up) {
    *runner_up = larger(*runner_up, smaller(sum, *best));
    *best = larger(*best, sum);
}

// Gives both in every lane.
INLINE void find_best_two(const wide_rows *rows, vdouble *best, vdouble *runner_up) {
    static const double lanes[] = {0, 1, 2, 3, 4, 5, 6, 7};
    const size_t ways = GM_ENDING_ROWS, left = rows->width % HALF;
    EACH_WAY(best[way] = runner_up[way] = vd_splat(-INFINITY));
    for (size_t at = 0; at + HALF <= rows->width; at += HALF)
        EACH_WAY(challenge(load_sums(rows, way, at), &best[way], &runner_up[way]));
    if (left) {
        vdouble seen = where((vlong)(vd_load(lanes) < (double)(HALF - left)), vd_splat(INFINITY));
        EACH_WAY(challenge(load_sums(rows, way, rows->width - HALF) - seen, &best[way],
                           &runner_up[way]));
    }
    UNROLL
    for (int32_t distance = HALF / 2; distance; distance /= 2) {
        EACH_WAY(runner_up[way] = larger(runner_up[way], swap_lanes(runner_up[way], distance)));
        EACH_WAY(challenge(swap_lanes(best[way], distance), &best[way], &runner_up[way]));
    }
}

INLINE int32_t find_label(const wide_rows *rows, size_t row, vdouble best) {
    for (size_t next = 0; next < rows->width; next += HALF) {
        size_t at = GM_MIN(next, rows->width - HALF);
        unsigned winners = vi_sign_bits((vint)(load_sums(rows, row, at) == best));
        if (winners)
            return (int32_t)at + __builtin_ctz(winners) / 2;
    }
    return 0;
}

INLINE void store_sums(const wide_rows *rows, size_t row, vdouble centre, float *floats) {
    for (size_t next = 0; next < rows->width; next += HALF) {
        size_t at = GM_MIN(next, rows->width - HALF);
        half_vfloat some = __builtin_convertvector(load_sums(rows, row, at) - centre, half_vfloat);
        memcpy(floats + at, &some, sizeof some);
    }
}

INLINE void decode_in_doubles(const gm_decoder *decoder, const wide_rows *rows, size_t count,
                              bool ranks, bool centres, gm_outputs outputs, vfloat *scratch,
                              size_t vectors) {
    vdouble best[GM_ENDING_ROWS] = {{0}}, runner_up[GM_ENDING_ROWS] = {{0}};
    if (ranks || centres)
        find_best_two(rows, best, runner_up);
    UNROLL
    for (size_t row = 0; row < GM_ENDING_ROWS; row++) {
        if (row >= count)
            break;
        if (ranks && best[row][0] - runner_up[row][0] < decoder->program->tie_gap)
            outputs.flags[row] = 1;
        if (outputs.labels)
            outputs.labels[row] = find_label(rows, row, best[row]);
        if (outputs.values)
            store_sums(rows, row, centres ? best[row] : vd_splat(0),
                       (float *)(scratch + row * vectors));
    }
}

// ---- The same in integers, twice as many at a time, where the decoder is uniform ----------------

INLINE void challenge_scores(vint scores, vint *best, vint *runner_up) {
    *runner_up = vi_max(*runner_up, vi_min(scores, *best));
    *best = vi_max(*best, scores);
}

INLINE void find_best_two_scores(const wide_rows *rows, vint *best, vint *runner_up) {
    const size_t ways = GM_ENDING_ROWS, last = rows->width - LANES;
    const vint lowest = vi_splat(INT32_MIN);
    size_t at = 0;
    EACH_WAY(best[way] = runner_up[way] = lowest);
    for (; at <= last; at += LANES)
        EACH_WAY(challenge_scores(vi_load(rows->scores[way] + at), &best[way], &runner_up[way]));
    vint is_new = vi_lane_numbers() >= (int32_t)(at - last);
    EACH_WAY(challenge_scores(vi_select(is_new, vi_load(rows->scores[way] + last), lowest),
                              &best[way], &runner_up[way]));
    UNROLL
    for (int32_t distance = LANES / 2; distance; distance /= 2) {
        EACH_WAY(runner_up[way] =
                     vi_max(runner_up[way], (vint)vf_swap_lanes((vfloat)runner_up[way], distance)));
        EACH_WAY(challenge_scores((vint)vf_swap_lanes((vfloat)best[way], distance), &best[way],
                                  &runner_up[way]));
    }
}

// Under a head, which takes the sums less their largest.
INLINE void decode_uniformly(const gm_decoder *decoder, const wide_rows *rows, size_t count,
                             bool ranks, gm_outputs outputs, vfloat *scratch, size_t vectors) {
    const double offset = rows->offset[0], step = rows->step[0];
    const vfloat steps = vf_splat((float)step);
    vint best[GM_ENDING_ROWS], runner_up[GM_ENDING_ROWS];
    find_best_two_scores(rows, best, runner_up);
    UNROLL
    for (size_t row = 0; row < GM_ENDING_ROWS; row++) {
        if (row >= count)
            break;
        double largest = offset + step * best[row][0];
        if (ranks && largest - (offset + step * runner_up[row][0]) < decoder->program->tie_gap)
            outputs.flags[row] = 1;
        if (outputs.labels)
            outputs.labels[row] = find_label(rows, row, vd_splat(largest));
        for (size_t next = 0; outputs.values && next < rows->width; next += LANES) {
            size_t at = GM_MIN(next, rows->width - LANES);
            vint below = (vint)((vuint)vi_load(rows->scores[row] + at) - (vuint)best[row]);
            vf_store((float *)(scratch + row * vectors) + at, vf_mul(vf_from_int(below), steps));
        }
    }
}

// ---- Any scores ---------------------------------------------------------------------------------

// At most GM_ENDING_ROWS.
static void decode_rows(const gm_decoder *decoder, const int32_t *scores, size_t stride,
                        size_t count, bool centres, gm_outputs outputs, vfloat *scratch) {
    const gm_int_layer *layer = gm_last_int_layer(decoder->program);
    const size_t ways = GM_ENDING_ROWS, vectors = gm_divide_up(layer->width, LANES);
    wide_rows rows = {.offset = layer->offset, .step = layer->step, .width = layer->width};
    EACH_WAY(rows.scores[way] = scores + GM_MIN(way, count - 1) * stride);
    bool ranks = outputs.labels || decoder->always_checks_gap;
    if (centres && decoder->is_uniform)
        decode_uniformly(decoder, &rows, count, ranks, outputs, scratch, vectors);
    else
        decode_in_doubles(decoder, &rows, count, ranks, centres, outputs, scratch, vectors);
    if (outputs.values)
        gm_finish_rows(decoder->graph, decoder->maps_outputs, scratch, vectors, count,
                       outputs.values, NULL);
}

static void decode_plainly(const gm_decoder *decoder, const int32_t *scores, size_t step,
                           const gm_outputs *outputs, size_t row, double *values) {
    const gm_int_layer *layer = gm_last_int_layer(decoder->program);
    for (size_t output = 0; output < layer->width; output++)
        values[output] = layer->offset[output] + layer->step[output] * scores[output * step];
    double gap = 0;
    gm_outputs_store(decoder->graph, outputs, row, gm_graph_finish(decoder->graph, values, &gap),
                     values);
    if ((outputs->labels || decoder->always_checks_gap) && gap < decoder->program->tie_gap)
        outputs->flags[row] = 1;
}

void GM_ISA_SYMBOL(gm_decode_batch)(const gm_decoder *decoder, const int32_t *scores, size_t stride,
                                    size_t rows, const gm_outputs *outputs, void *scratch) {
    const gm_graph *graph = decoder->graph;
    const gm_int_layer *layer = gm_last_int_layer(decoder->program);
    bool ranks = outputs->labels || decoder->always_checks_gap,
         headed = graph->head != GM_HEAD_NONE;
    // A head magnifies the rounding of large sums, unless the largest is taken away before it.
    bool centres = headed && gm_last_layer(graph)->function.kind == GM_IDENTITY;
    if (!decoder->fits_floats || headed != centres || (ranks && !decoder->ranks_by_sums)) {
        for (size_t row = 0; row < rows; row++)
            decode_plainly(decoder, scores + row * (stride ? stride : 1), stride ? 1 : rows,
                           outputs, row, scratch);
        return;
    }
    if (layer->width > GM_MOST_COLUMNS) {
        for (size_t row = 0; row < rows; row += GM_ENDING_ROWS)
            decode_rows(decoder, scores + row * stride, stride, GM_MIN(rows - row, GM_ENDING_ROWS),
                        centres, gm_outputs_from(graph, outputs, row), scratch);
        return;
    }
    gm_columns columns = gm_columns_at(stride ? scratch : (void *)scores, rows, layer->width);
    if (stride)
        gm_load_columns(scores, stride * sizeof *scores, stride * sizeof *scores, &columns);
    for (size_t strip = 0; strip < columns.strips; strip++) {
        vdouble best[2] = {{0}};
        if (outputs->labels)
            rank(true, decoder, columns, strip, outputs, best);
        else if (ranks || centres)
            rank(false, decoder, columns, strip, outputs, best);
        if (!centres)
            best[0] = best[1] = vd_splat(0);
        if (outputs->values)
            scale_scores(layer, columns, strip, best);
    }
    if (outputs->values)
        gm_finish_values(graph, decoder->maps_outputs, &columns, outputs->values, NULL);
}

// SPDX-License-Identifier: Apache-2.0
// Scores to labels, near ties and values. Ranking repeats the reference's float64 steps, so that
// labels and flags are its own; only the values are worked out in float32.
#include "cpu/decoder.h"
#include "cpu/network.h"
#include "cpu/simd/finish.h"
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

INLINE vdouble sums_of(half_vint scores, double offset, double step) {
#if defined(VECTOR_AVX512)
    return offset + step * _mm512_cvtepi32_pd((__m256i)scores);
#elif defined(VECTOR_AVX2)
    return offset + step * _mm256_cvtepi32_pd((__m128i)scores);
#else
    return offset + step * __builtin_convertvector(scores, vdouble);
#endif
}

// Ranks the HALF rows from `first`, and returns their largest sums.
INLINE vdouble rank(const gm_decoder *decoder, const gm_columns *scores, size_t first,
                    const gm_outputs *outputs) {
    const gm_int_layer *layer = gm_last_int_layer(decoder->program);
    const half_vint *column = (const half_vint *)scores->at + first / HALF;
    vdouble best = sums_of(*column, layer->offset[0], layer->step[0]);
    vdouble runner_up = vd_splat(-INFINITY), winner = vd_splat(0), index = vd_splat(0);
    for (size_t output = 1; output < scores->width; output++) {
        vdouble sum = sums_of(column[output * 2 * scores->strips], layer->offset[output],
                              layer->step[output]);
        index += 1;
        winner = larger(winner, (vdouble)((vlong)index & (vlong)(sum > best)));
        runner_up = larger(runner_up, smaller(sum, best));
        best = larger(best, sum);
    }
    vdouble gap = best - runner_up;
    if (scores->width == 1) {
        winner = (vdouble)((vlong)vd_splat(1) & (vlong)(best > 0));
        gap = larger(best, -best);
    }
    size_t rows = GM_MIN((size_t)HALF, scores->rows - first);
    half_vint labels = __builtin_convertvector(winner, half_vint);
    if (outputs->labels && rows == HALF)
        memcpy(outputs->labels + first, &labels, sizeof labels);
    else if (outputs->labels)
        memcpy(outputs->labels + first, &labels, rows * sizeof(int32_t));
    if (outputs->labels || decoder->always_checks_gap) {
        vlong near = gap < decoder->program->tie_gap;
        for (size_t row = 0; vi_sign_bits((vint)near) && row < rows; row++)
            if (near[row])
                outputs->flags[first + row] = 1;
    }
    return best;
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
    if (layer->width > GM_MOST_COLUMNS || !decoder->fits_floats || headed != centres ||
        (ranks && !decoder->ranks_by_sums)) {
        for (size_t row = 0; row < rows; row++)
            decode_plainly(decoder, scores + row * (stride ? stride : 1), stride ? 1 : rows,
                           outputs, row, scratch);
        return;
    }
    gm_columns columns = gm_columns_at(stride ? scratch : (void *)scores, rows, layer->width);
    if (stride)
        gm_load_columns(scores, stride * sizeof *scores, stride * sizeof *scores, &columns);
    for (size_t first = 0; first < rows; first += HALF) {
        vdouble best = ranks || centres ? rank(decoder, &columns, first, outputs) : vd_splat(0);
        vdouble centre = centres ? best : vd_splat(0);
        for (size_t output = 0; outputs->values && output < columns.width; output++) {
            half_vint *at = (half_vint *)(columns.at + output * columns.strips) + first / HALF;
            vdouble sums = sums_of(*at, layer->offset[output], layer->step[output]);
            *at = (half_vint) __builtin_convertvector(sums - centre, half_vfloat);
        }
    }
    if (outputs->values)
        gm_finish_values(graph, decoder->maps_outputs, &columns, outputs->values, NULL);
}

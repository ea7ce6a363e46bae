// SPDX-License-Identifier: Apache-2.0
#include "cpu/simd/finish.h"

#include "base/rows.h"
#include "cpu/simd/functions.h"

#include <math.h>

void gm_load_columns(const void *rows, size_t stride, size_t readable, const gm_columns *columns) {
    size_t width = columns->width, strips = columns->strips;
    size_t whole = readable >= 4 * sizeof(int32_t) ? columns->rows / LANES : 0;
    for (size_t strip = 0; strip < whole; strip++) {
        const char *from = (const char *)rows + strip * LANES * stride;
        vint *to = columns->at + strip, quad[4];
        if (width < 4) {
            vi_load_columns(from, stride, quad);
            for (size_t column = 0; column < width; column++)
                to[column * strips] = quad[column];
            continue;
        }
        for (size_t next = 0; next < width; next += 4) {
            size_t first = GM_MIN(next, width - 4);
            vi_load_columns(from + first * sizeof(int32_t), stride, quad);
            UNROLL
            for (size_t column = 0; column < 4; column++)
                to[(first + column) * strips] = quad[column];
        }
    }
    for (size_t row = whole * LANES; row < columns->rows; row++)
        for (size_t column = 0; column < width; column++)
            memcpy((int32_t *)(columns->at + column * strips) + row,
                   (const char *)rows + row * stride + column * sizeof(int32_t), sizeof(int32_t));
}

// The middle of a head, on `ways` vectors `step` apart. It fetches as much memory for `values`.
INLINE void weigh(size_t ways, gm_head head, vfloat *x, size_t step, const vfloat *largest,
                  vfloat *total, const float *values) {
    vfloat weight[WAYS];
    EACH_WAY(weight[way] = vf_sub(x[way * step], largest[way]));
    if (head != GM_HEAD_SOFTMAX)
        EACH_WAY(x[way * step] = weight[way]);
    vf_exp(ways, weight);
    EACH_WAY(__builtin_prefetch(values + way * LANES, 1, 2));
    EACH_WAY(total[way] = vf_add(total[way], weight[way]));
    if (head == GM_HEAD_SOFTMAX)
        EACH_WAY(x[way * step] = weight[way]);
}

// `ways` strips, from the one at `column`.
INLINE void apply_head(size_t ways, gm_head head, vfloat *column, size_t strips, size_t width,
                       const float *values) {
    vfloat *end = column + width * strips, largest[WAYS], total[WAYS] = {{0}};
    EACH_WAY(largest[way] = column[way]);
    for (vfloat *x = column; x < end; x += strips)
        EACH_WAY(largest[way] = vf_max(largest[way], x[way]));
    for (vfloat *x = column; x < end; x += strips, values += ways * LANES)
        weigh(ways, head, x, 1, largest, total, values);
    if (head == GM_HEAD_SOFTMAX) {
        EACH_WAY(total[way] = vf_divide(vf_splat(1), total[way]));
        for (vfloat *x = column; x < end; x += strips)
            EACH_WAY(x[way] = vf_mul(x[way], total[way]));
        return;
    }
    float totals[WAYS * LANES];
    EACH_WAY(vf_store(totals + way * LANES, total[way]));
    for (size_t row = 0; row < ways * LANES; row++)
        totals[row] = logf(totals[row]);
    for (vfloat *x = column; x < end; x += strips)
        EACH_WAY(x[way] = vf_sub(x[way], vf_load(totals + way * LANES)));
}

INLINE float value_at(const gm_columns *columns, size_t row, size_t column) {
    float value;
    memcpy(&value, (const int32_t *)(columns->at + column * columns->strips) + row, sizeof value);
    return value;
}

INLINE void store_quad(float *to, vint from, size_t first) {
    VECTOR_OF(int32_t, 16) quad = {from[first], from[first + 1], from[first + 2], from[first + 3]};
    memcpy(to, &quad, sizeof quad);
}

// Rows of fewer than four values are stored as four, in order, so that each mends the one before.
static void store_floats(gm_columns columns, float *values) {
    size_t width = columns.width, strips = columns.strips;
    if (width == 1) {
        memcpy(values, columns.at, columns.rows * sizeof *values);
        return;
    }
    size_t whole = columns.rows / LANES;
    for (size_t strip = 0; strip < whole; strip++)
        for (size_t next = 0; next < width; next += 4) {
            size_t first = width < 4 ? 0 : GM_MIN(next, width - 4);
            float last[4 * LANES], *strip_values = values + strip * LANES * width + first;
            float *to = width < 4 && strip + 1 == whole ? last : strip_values;
            vint quad[4];
            UNROLL
            for (size_t column = 0; column < 4; column++)
                quad[column] = columns.at[GM_MIN(first + column, width - 1) * strips + strip];
            vi_transpose_quads(quad);
            UNROLL
            for (size_t lane = 0; lane < LANES; lane++)
                store_quad(to + lane * width, quad[lane % 4], lane / 4 * 4);
            for (size_t at = 0; to == last && at < LANES * width; at += LANES)
                vf_store(strip_values + at, vf_load(last + at));
        }
    for (size_t row = whole * LANES; row < columns.rows; row++)
        for (size_t column = 0; column < width; column++)
            values[row * width + column] = value_at(&columns, row, column);
}

// One row, whose values are `step` floats apart. Returns whether they stay finite.
INLINE bool store_mapped(const gm_graph *graph, const void *row, size_t step, void *values) {
    const double *scale = graph->output.scale, *offset = graph->output.offset;
    bool in_doubles = graph->value_type == GM_FLOAT64;
    int not_finite = 0;
    for (size_t column = 0, width = gm_graph_outputs(graph); column < width; column++) {
        float sum;
        memcpy(&sum, (const float *)row + column * step, sizeof sum);
        double value = sum * scale[column] + offset[column];
        if (in_doubles)
            ((double *)values)[column] = value;
        else
            value = ((float *)values)[column] = (float)value;
        not_finite |= !isfinite(value);
    }
    return !not_finite;
}

void gm_finish_values(const gm_graph *graph, bool mapped, const gm_columns *sums, void *values,
                      uint8_t *flags) {
    vfloat *columns = (vfloat *)sums->at;
    gm_apply_function(&gm_last_layer(graph)->function, columns, sums->width * sums->strips);
    if (graph->head != GM_HEAD_NONE) {
        size_t strip = 0;
        for (; strip + 3 <= sums->strips; strip += 3)
            apply_head(3, graph->head, columns + strip, sums->strips, sums->width,
                       (float *)values + strip * LANES * sums->width);
        for (; strip < sums->strips; strip++)
            apply_head(1, graph->head, columns + strip, sums->strips, sums->width,
                       (float *)values + strip * LANES * sums->width);
    }
    if (mapped || graph->value_type == GM_FLOAT64) {
        size_t row_bytes = sums->width * gm_type_size(graph->value_type);
        for (size_t row = 0; row < sums->rows; row++)
            if (!store_mapped(graph, (const float *)columns + row, sums->strips * LANES,
                              (char *)values + row * row_bytes) &&
                flags)
                flags[row] = 1;
        return;
    }
    store_floats(*sums, values);
    if (flags && graph->head != GM_HEAD_SOFTMAX)
        gm_flag_not_finite(sums, flags);
}

// ---- By rows ------------------------------------------------------------------------------------

// `ways` rows.
INLINE void apply_head_to_rows(size_t ways, gm_head head, vfloat *sums, size_t stride, size_t width,
                               const float *values) {
    vfloat *end = sums + gm_divide_up(width, LANES), largest[WAYS], total[WAYS] = {{0}};
    EACH_WAY(gm_pad_row(sums + way * stride, width, -INFINITY));
    EACH_WAY(largest[way] = sums[way * stride]);
    for (vfloat *x = sums + 1; x < end; x++)
        EACH_WAY(largest[way] = vf_max(largest[way], x[way * stride]));
    EACH_WAY(largest[way] = vf_largest(largest[way]));
    for (vfloat *x = sums; x < end; x++, values += ways * LANES)
        weigh(ways, head, x, stride, largest, total, values);
    EACH_WAY(total[way] = vf_total(total[way]));
    vfloat factor[WAYS], shift[WAYS];
    bool plain = head == GM_HEAD_SOFTMAX;
    EACH_WAY(factor[way] = vf_splat(plain ? 1 / total[way][0] : 1));
    EACH_WAY(shift[way] = vf_splat(plain ? 0 : -logf(total[way][0])));
    for (vfloat *x = sums; x < end; x++)
        EACH_WAY(x[way * stride] = vf_fma(x[way * stride], factor[way], shift[way]));
}

// Returns whether the values are finite.
INLINE bool store_row(const gm_graph *graph, bool mapped, vfloat *row, void *values) {
    size_t width = gm_graph_outputs(graph);
    if (mapped || graph->value_type == GM_FLOAT64)
        return store_mapped(graph, row, 1, values);
    for (size_t next = 0; next < width; next += LANES) {
        size_t first = GM_MIN(next, width - LANES);
        vf_store((float *)values + first, vf_load((const float *)row + first));
    }
    return graph->head == GM_HEAD_SOFTMAX || gm_row_is_finite(row, width);
}

void gm_finish_rows(const gm_graph *graph, bool mapped, vfloat *sums, size_t stride, size_t rows,
                    void *values, uint8_t *flags) {
    size_t width = gm_graph_outputs(graph), row_bytes = width * gm_type_size(graph->value_type);
    gm_apply_function(&gm_last_layer(graph)->function, sums, rows * stride);
    for (size_t row = 0; row < rows;) {
        size_t end = row + (rows - row >= WAYS ? WAYS : 1);
        const float *later = (const float *)((char *)values + end * row_bytes);
        if (graph->head != GM_HEAD_NONE && end - row == WAYS)
            apply_head_to_rows(WAYS, graph->head, sums + row * stride, stride, width, later);
        else if (graph->head != GM_HEAD_NONE)
            apply_head_to_rows(1, graph->head, sums + row * stride, stride, width, later);
        for (; row < end; row++)
            if (!store_row(graph, mapped, sums + row * stride, (char *)values + row * row_bytes) &&
                flags)
                flags[row] = 1;
    }
}

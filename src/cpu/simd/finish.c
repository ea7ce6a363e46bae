// SPDX-License-Identifier: Apache-2.0
#include "cpu/simd/finish.h"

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

// `ways` strips, from the one at `column`. It fetches the memory for their values meanwhile.
INLINE void apply_head(size_t ways, gm_head head, vfloat *column, size_t strips, size_t width,
                       const float *values) {
    vfloat *end = column + width * strips, largest[WAYS], total[WAYS] = {{0}};
    EACH_WAY(largest[way] = column[way]);
    for (vfloat *x = column; x < end; x += strips)
        EACH_WAY(largest[way] = vf_max(largest[way], x[way]));
    for (vfloat *x = column; x < end; x += strips) {
        vfloat weight[WAYS];
        EACH_WAY(x[way] = weight[way] = vf_sub(x[way], largest[way]));
        vf_exp(ways, weight);
        EACH_WAY(__builtin_prefetch(values + way * LANES, 1, 2));
        values += ways * LANES;
        EACH_WAY(total[way] = vf_add(total[way], weight[way]));
        if (head == GM_HEAD_SOFTMAX)
            EACH_WAY(x[way] = weight[way]);
    }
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

static void store_mapped(const gm_graph *graph, const gm_columns *columns, void *values,
                         uint8_t *flags) {
    size_t width = columns->width;
    for (size_t row = 0; row < columns->rows; row++)
        for (size_t column = 0; column < width; column++) {
            double value = value_at(columns, row, column) * graph->output.scale[column] +
                           graph->output.offset[column];
            if (graph->value_type == GM_FLOAT64)
                ((double *)values)[row * width + column] = value;
            else
                value = ((float *)values)[row * width + column] = (float)value;
            if (flags && !isfinite(value))
                flags[row] = 1;
        }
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
        store_mapped(graph, sums, values, flags);
        return;
    }
    store_floats(*sums, values);
    if (flags && graph->head != GM_HEAD_SOFTMAX)
        gm_flag_not_finite(sums, flags);
}

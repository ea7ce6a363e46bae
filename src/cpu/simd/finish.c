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

static void apply_head(gm_head head, vfloat *column, size_t strips, size_t width) {
    vfloat *end = column + width * strips, largest = *column, total = {0};
    for (vfloat *x = column; x < end; x += strips)
        largest = vf_max(largest, *x);
    for (vfloat *x = column; x < end; x += strips) {
        vfloat below = vf_sub(*x, largest), weight = vf_exp(below);
        total = vf_add(total, weight);
        *x = head == GM_HEAD_SOFTMAX ? weight : below;
    }
    if (head == GM_HEAD_SOFTMAX) {
        vfloat inverse = vf_divide(vf_splat(1), total);
        for (vfloat *x = column; x < end; x += strips)
            *x = vf_mul(*x, inverse);
        return;
    }
    for (size_t lane = 0; lane < LANES; lane++)
        total[lane] = logf(total[lane]);
    for (vfloat *x = column; x < end; x += strips)
        *x = vf_sub(*x, total);
}

INLINE float value_at(const gm_columns *columns, size_t row, size_t column) {
    float value;
    memcpy(&value, (const int32_t *)(columns->at + column * columns->strips) + row, sizeof value);
    return value;
}

static void store_floats(const gm_columns *columns, float *values) {
    size_t width = columns->width, strips = columns->strips;
    if (width == 1) {
        memcpy(values, columns->at, columns->rows * sizeof *values);
        return;
    }
    size_t whole = width >= 4 ? columns->rows / LANES : 0;
    for (size_t strip = 0; strip < whole; strip++)
        for (size_t next = 0; next < width; next += 4) {
            size_t first = GM_MIN(next, width - 4);
            vint quad[4];
            UNROLL
            for (size_t column = 0; column < 4; column++)
                quad[column] = columns->at[(first + column) * strips + strip];
            vi_transpose_quads(quad);
            UNROLL
            for (size_t lane = 0; lane < LANES; lane++)
                memcpy(values + (strip * LANES + lane) * width + first,
                       (const float *)&quad[lane % 4] + lane / 4 * 4, 4 * sizeof *values);
        }
    for (size_t row = whole * LANES; row < columns->rows; row++)
        for (size_t column = 0; column < width; column++)
            values[row * width + column] = value_at(columns, row, column);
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
    for (size_t strip = 0; graph->head != GM_HEAD_NONE && strip < sums->strips; strip++)
        apply_head(graph->head, columns + strip, sums->strips, sums->width);
    if (mapped || graph->value_type == GM_FLOAT64) {
        store_mapped(graph, sums, values, flags);
        return;
    }
    store_floats(sums, values);
    if (flags)
        gm_flag_not_finite(sums, flags);
}

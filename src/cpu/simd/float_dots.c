// SPDX-License-Identifier: Apache-2.0
#include "cpu/simd/float_dots.h"

#include "base/status.h"
#include "cpu/simd/functions.h"

enum {
    TILE_ROWS = 4,
    TILE_OUTPUTS = VECTOR_REGISTERS / 8,
};

gm_status gm_dot_matrix_create(const double *weights, size_t outputs, size_t inputs,
                               gm_dot_matrix *matrix) {
    size_t vectors = gm_divide_up(inputs, LANES);
    *matrix = (gm_dot_matrix){outputs, vectors, gm_alloc(outputs * vectors, VECTOR_BYTES)};
    if (!matrix->weights)
        return GM_OUT_OF_MEMORY();
    for (size_t output = 0; output < outputs; output++)
        for (size_t input = 0; input < inputs; input++)
            matrix->weights[output * vectors + input / LANES][input % LANES] =
                (float)weights[output * inputs + input];
    return GM_OK;
}

// Lane i of the result is the total of sums[i], for i up to 3.
INLINE vfloat add_up_four(vfloat sums[4]) {
    vi_transpose_quads((vint *)sums);
    vfloat total = vf_add(vf_add(sums[0], sums[1]), vf_add(sums[2], sums[3]));
    UNROLL
    for (int32_t distance = LANES / 2; distance >= 4; distance /= 2)
        total = vf_add(total, vf_swap_lanes(total, distance));
    return total;
}

INLINE void add_vector(size_t height, size_t width, const int32_t *operand, size_t stride,
                       unsigned lanes, const vfloat *weights, size_t step, vfloat sums[][4]) {
    UNROLL
    for (size_t row = 0; row < height; row++) {
        const int32_t *from = operand + row * stride;
        vfloat inputs = lanes == LANES ? vf_load(from) : (vfloat)vi_load_first(from, lanes);
        UNROLL
        for (size_t output = 0; output < width; output++)
            sums[row][output] = vf_fma(inputs, weights[output * step], sums[row][output]);
    }
}

INLINE void multiply_tile(size_t height, size_t width, const gm_dot_matrix *matrix,
                          const gm_product *product, size_t words, size_t first_row,
                          size_t output) {
    size_t stride = product->operand.stride, step = matrix->vectors, at = 0;
    const int32_t *operand = product->operand.at + first_row * stride;
    const vfloat *weights = matrix->weights + output * step + product->first_word / LANES;
    vfloat sums[TILE_ROWS][4] = {{{0}}};
    // Between them, the tiles of these rows fetch the rows that come after the next.
    const char *ahead =
        (const char *)(operand + 2 * height * stride + words * output / matrix->outputs);
    size_t ahead_step = gm_divide_up(VECTOR_BYTES * width, matrix->outputs);
    for (; at + LANES <= words; at += LANES, weights++, ahead += ahead_step) {
        UNROLL
        for (size_t row = 0; row < height; row++)
            __builtin_prefetch(ahead + row * stride * sizeof(float), 0, 2);
        add_vector(height, width, operand + at, stride, LANES, weights, step, sums);
    }
    if (at < words)
        add_vector(height, width, operand + at, stride, words - at, weights, step, sums);
    UNROLL
    for (size_t row = 0; row < height; row++) {
        const int32_t *start = product->start.at + (first_row + row) * product->start.stride;
        vfloat total = vf_add(add_up_four(sums[row]), (vfloat)vi_load_first(start + output, width));
        if (product->rectify)
            total = vf_rectify(total);
        memcpy(product->sums + (first_row + row) * product->sum_stride + output, &total,
               width * sizeof(float));
    }
}

INLINE void multiply_rows(size_t height, const gm_dot_matrix *matrix, const gm_product *product,
                          size_t words, size_t row) {
    size_t output = 0;
    for (; output + TILE_OUTPUTS <= matrix->outputs; output += TILE_OUTPUTS)
        multiply_tile(height, TILE_OUTPUTS, matrix, product, words, row, output);
    for (; output + 2 <= matrix->outputs; output += 2)
        multiply_tile(height, 2, matrix, product, words, row, output);
    if (output < matrix->outputs)
        multiply_tile(height, 1, matrix, product, words, row, output);
}

void gm_multiply_dots(const gm_dot_matrix *matrix, const gm_product *product, size_t words) {
    gm_product own = *product; // no store to the sums can change this copy
    size_t row = 0;
    for (; row + TILE_ROWS <= own.rows; row += TILE_ROWS)
        multiply_rows(TILE_ROWS, matrix, &own, words, row);
    for (; row < own.rows; row++)
        multiply_rows(1, matrix, &own, words, row);
}

// SPDX-License-Identifier: Apache-2.0
// The inner loops of product.h, built once for each kind of word. Whoever includes this defines
//
//   vword                        a vector of words, or of their sums
//   load_vector, load_word       a vector of words to multiply, and one word in every lane
//   accumulate, add, rectify     on sums
//   accumulate_column            like accumulate, where the word is the weight; optional
//
// and then its gm_product_loops as PRODUCT_LOOPS.
#pragma once

#include "cpu/simd/product_pieces.h"

// Alone in a function, a loop has all the registers.
#define LOOP static __attribute__((noinline))

enum {
    MOST_SUMS = VECTOR_REGISTERS * 3 / 4
};

#if !defined(accumulate_column)
#define accumulate_column accumulate
#endif

INLINE vword multiply_add(bool by_columns, vword sums, vword word, vword vector) {
    if (by_columns)
        return accumulate_column(sums, word, vector);
    return accumulate(sums, word, vector);
}

INLINE vword load_sums(const void *from) {
    vword sums;
    memcpy(&sums, from, sizeof sums);
    return sums;
}

// The same word in every lane, from `height` places `step` apart, times `width` vectors.
INLINE void add_step(bool by_columns, size_t height, size_t width, const int32_t *words,
                     size_t step, const vint *vectors, vword *sums) {
    if (height <= 2) {
        vword first = load_word(words), second = load_word(words + (height - 1) * step);
        UNROLL
        for (size_t across = 0; across < width; across++) {
            vword vector = load_vector(vectors + across);
            sums[across] = multiply_add(by_columns, sums[across], first, vector);
            if (height == 2)
                sums[width + across] =
                    multiply_add(by_columns, sums[width + across], second, vector);
        }
        return;
    }
    vword held[COLUMN_STRIPS];
    UNROLL
    for (size_t across = 0; across < width; across++)
        held[across] = load_vector(vectors + across);
    UNROLL
    for (size_t down = 0; down < height; down++) {
        vword word = load_word(words + down * step);
        UNROLL
        for (size_t across = 0; across < width; across++)
            sums[down * width + across] =
                multiply_add(by_columns, sums[down * width + across], word, held[across]);
    }
}

INLINE void store_sums(size_t height, size_t width, const vword *sums, bool rectifies, int32_t *to,
                       size_t stride) {
    if (rectifies) {
        UNROLL
        for (size_t at = 0; at < height * width; at++)
            *(vword *)(to + at / width * stride + at % width * LANES) = rectify(sums[at]);
    } else {
        UNROLL
        for (size_t at = 0; at < height * width; at++)
            *(vword *)(to + at / width * stride + at % width * LANES) = sums[at];
    }
}

// ---- By rows, every word ------------------------------------------------------------------------

INLINE void multiply_tile(size_t height, size_t width, const gm_product *product,
                          const gm_piece *piece, size_t row, size_t vector) {
    size_t output = piece->first_output + vector * LANES;
    const int32_t *start = product->start.at + row * product->start.stride + output;
    vword sums[MOST_SUMS];
    UNROLL
    for (size_t at = 0; at < height * width; at++)
        sums[at] = load_sums(start + at / width * product->start.stride + at % width * LANES);

    size_t stride = product->operand.stride, step = piece->vectors;
    const int32_t *operand = product->operand.at + row * stride, *end = operand + piece->words;
    const vint *weights = piece->weights + vector;
    // Few rows leave no time to fetch the next piece between tiles, so they do it here.
    ptrdiff_t to_next = piece->next - piece->weights;
    bool fetches = piece->is_far && !piece->next_bytes && !row;
    do {
        UNROLL
        for (size_t across = 0; height < ROW_GROUP && across < width; across++)
            if (fetches)
                __builtin_prefetch(weights + to_next + across, 0, 2);
        add_step(false, height, width, operand, stride, weights, sums);
        weights += step;
    } while (++operand < end);
    store_sums(height, width, sums, product->rectify,
               product->sums + row * product->sum_stride + output, product->sum_stride);
}

INLINE void multiply_group(size_t rows, size_t width, const gm_product *product,
                           const gm_piece *piece, size_t first_row, size_t vector) {
    size_t height = rows * width <= MOST_SUMS ? rows : 3;
    multiply_tile(height, width, product, piece, first_row, vector);
    if (height < rows)
        multiply_tile(rows - height, width, product, piece, first_row + height, vector);
}

#define TILE_OF(rows, width)                                                                       \
    case rows:                                                                                     \
        multiply_group(rows, width, product, piece, first_row, vector);                            \
        break;
#define TILE(width)                                                                                \
    LOOP void tile_##width(const gm_product *product, const gm_piece *piece, size_t first_row,     \
                           size_t rows, size_t vector) {                                           \
        switch (rows) {                                                                            \
            TILE_OF(2, width)                                                                      \
            TILE_OF(3, width) TILE_OF(4, width) TILE_OF(5, width) TILE_OF(ROW_GROUP, width)        \
        }                                                                                          \
    }
TILE(1)
TILE(2)
TILE(3)
#if VECTOR_REGISTERS == 32
TILE(4)
#define TILES tile_1, tile_2, tile_3, tile_4
#else
#define TILES tile_1, tile_2, tile_3
#endif

// ---- By rows, only the words that are not zero --------------------------------------------------

INLINE void add_listed(size_t width, const int32_t *operand, const uint8_t *list,
                       const vint *weights, vword *sums) {
    const uint8_t *place = list + 1, *end = place + list[0];
    if (width > VECTOR_REGISTERS / 4) { // no room for more
        for (; place < end; place++)
            add_step(false, 1, width, operand + *place, 0, weights + *place * width, sums);
        return;
    }
    // A second set of sums hides the latency. An odd word is taken without a branch: even an empty
    // list is followed by a place that exists.
    static const int32_t nothing = 0;
    vword more[PANEL_VECTORS] = {{0}};
    bool odd = list[0] & 1;
    const int32_t *const firsts[] = {&nothing, operand + *place};
    add_step(false, 1, width, firsts[odd], 0, weights + *place * width, more);
    for (place += odd; place < end; place += 2) {
        add_step(false, 1, width, operand + place[0], 0, weights + place[0] * width, sums);
        add_step(false, 1, width, operand + place[1], 0, weights + place[1] * width, more);
    }
    UNROLL
    for (size_t across = 0; across < width; across++)
        sums[across] = add(sums[across], more[across]);
}

INLINE void multiply_lists(size_t width, const gm_product *product, const gm_piece *piece,
                           size_t first_row) {
    for (size_t row = first_row; row < product->rows; row++) {
        gm_fetch_for_row(piece, row);
        const int32_t *start =
            product->start.at + row * product->start.stride + piece->first_output;
        vword sums[PANEL_VECTORS];
        UNROLL
        for (size_t across = 0; across < width; across++)
            sums[across] = load_sums(start + across * LANES);
        add_listed(width, product->operand.at + row * product->operand.stride,
                   product->lists + row * LIST_BYTES, piece->weights, sums);
        store_sums(1, width, sums, product->rectify,
                   product->sums + row * product->sum_stride + piece->first_output, 0);
    }
}

#define EACH_PANEL_WIDTH(X) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8)
#define LISTS(width)                                                                               \
    LOOP void lists_##width(const gm_product *product, const gm_piece *piece, size_t first_row) {  \
        gm_product own_product = *product; /* no store to the sums can change these copies */      \
        gm_piece own_piece = *piece;                                                               \
        multiply_lists(width, &own_product, &own_piece, first_row);                                \
    }
EACH_PANEL_WIDTH(LISTS)

// ---- By columns ---------------------------------------------------------------------------------

INLINE void multiply_columns(size_t height, const gm_column_product *product, size_t output) {
    size_t width = height * COLUMN_STRIPS <= MOST_SUMS ? COLUMN_STRIPS
                   : height * 3 < MOST_SUMS            ? 3
                                                       : 2;
    const int32_t *group = product->matrix->weights + output * product->matrix->words;
    const int32_t *end = group + height * product->matrix->words;
    const char *ahead = product->ahead->at;
    size_t ahead_step = product->ahead->step * width;
    _Pragma("GCC unroll 1") for (size_t strip = 0; strip < COLUMN_STRIPS; strip += width) {
        vword sums[MOST_SUMS];
        UNROLL
        for (size_t at = 0; at < height * width; at++)
            sums[at] = load_word(product->bias + output + at / width);
        const vint *operand = product->operand + strip;
        const int32_t *weights = group;
        do {
            __builtin_prefetch(ahead += ahead_step);
            add_step(true, height, width, weights, 1, operand, sums);
            operand += COLUMN_STRIPS;
        } while ((weights += height) < end);
        store_sums(height, width, sums, product->rectify,
                   (int32_t *)(product->sums + output * COLUMN_STRIPS + strip), COLUMN_ROWS);
    }
    product->ahead->at = ahead;
}

#define EACH_GROUP_HEIGHT(X) X(1) X(2) X(3) X(4) X(5) X(6)
#define COLUMNS(height)                                                                            \
    LOOP void columns_##height(const gm_column_product *product, size_t output) {                  \
        multiply_columns(height, product, output);                                                 \
    }
EACH_GROUP_HEIGHT(COLUMNS)

#define LISTS_NAME(width) lists_##width,
#define COLUMNS_NAME(height) columns_##height,
#define PRODUCT_LOOPS                                                                              \
    {                                                                                              \
        {TILES}, {EACH_PANEL_WIDTH(LISTS_NAME)}, {                                                 \
            EACH_GROUP_HEIGHT(COLUMNS_NAME)                                                        \
        }                                                                                          \
    }

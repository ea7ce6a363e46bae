// SPDX-License-Identifier: Apache-2.0
// Two inner loops over the same weights: a tile of rows and outputs that multiplies every word, and
// one row across a whole panel that visits only the words that are not zero.
#include "cpu/simd/product.h"

#include "cpu/simd/functions.h"

// One chunk of one panel.
typedef struct piece {
    const vint *weights;
    size_t words, vectors;
    size_t first_output;
    size_t next_bytes; // of the weights after it, to fetch for each row
    gm_lookahead ahead;
} piece;

INLINE vint load_weights(gm_word word, const vint *weights) {
#if defined(GM_BUILD_NEON)
    // NEON multiplies by one lane of a register, so the two inputs of a pair go in separate halves.
    if (word == GM_WORD_PAIR) {
        int16x4x2_t halves = vld2_s16((const int16_t *)weights);
        return (vint)vcombine_s16(halves.val[0], halves.val[1]);
    }
#endif
    (void)word;
    return *weights;
}

INLINE vint load_operand(const int32_t *at) {
    int32_t word;
    memcpy(&word, at, sizeof word);
    return vi_splat(word);
}

INLINE vint accumulate(gm_word word, vint sums, vint operand, vint weights) {
    if (word == GM_WORD_FLOAT)
        return (vint)vf_fma((vfloat)operand, (vfloat)weights, (vfloat)sums);
#if defined(GM_BUILD_NEON)
    int16x4_t pair = vget_low_s16((int16x8_t)operand);
    int32x4_t first = vmlal_lane_s16((int32x4_t)sums, vget_low_s16((int16x8_t)weights), pair, 0);
    return (vint)vmlal_lane_s16(first, vget_high_s16((int16x8_t)weights), pair, 1);
#elif defined(GM_BUILD_AVX512VNNI)
    // As intrinsics, these make GCC copy every sum to another register and back.
    if (word == GM_WORD_QUAD)
        __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(operand), "vm"(weights));
    else
        __asm__("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(operand), "vm"(weights));
    return sums;
#elif defined(X86)
    // As an intrinsic, the addition makes GCC work out all the products first, and spill them.
    vint products = (vint)X86(madd_epi16)((vraw)operand, (vraw)weights);
    __asm__ volatile("vpaddd %1, %0, %0" : "+v"(sums) : "v"(products));
    return sums;
#else
    return vi_dot_pairs(sums, operand, weights);
#endif
}

INLINE void fetch(const char *at, size_t bytes) {
    for (size_t offset = 0; offset < bytes; offset += GM_CACHE_LINE)
        __builtin_prefetch(at + offset, 0, 2);
}

INLINE void fetch_for_row(const piece *part, size_t row) {
    fetch((const char *)(part->weights + part->words * part->vectors) + row * part->next_bytes,
          part->next_bytes);
    if (part->ahead.bytes)
        fetch(part->ahead.at + row * part->ahead.stride, part->ahead.bytes);
}

// ---- Every word ---------------------------------------------------------------------------------

// `height` rows from `row`, by `width` vectors from `vector`, all in registers.
INLINE void multiply_tile(gm_word word, size_t height, size_t width, const gm_product *product,
                          const piece *part, size_t row, size_t vector) {
    size_t output = part->first_output + vector * LANES;
    const int32_t *start = product->start.at + row * product->start.stride + output;
    vint sums[ROW_GROUP][4];
    UNROLL
    for (size_t down = 0; down < height; down++, start += product->start.stride) {
        UNROLL
        for (size_t across = 0; across < width; across++)
            sums[down][across] = vi_load(start + across * LANES);
    }

    size_t stride = product->operand.stride, step = part->vectors;
    const int32_t *operand = product->operand.at + row * stride, *end = operand + part->words;
    const vint *from = part->weights + vector;
    do {
        vint weights[4];
        UNROLL
        for (size_t across = 0; across < width; across++)
            weights[across] = load_weights(word, from + across);
        UNROLL
        for (size_t down = 0; down < height; down++) {
            vint value = load_operand(operand + down * stride);
            UNROLL
            for (size_t across = 0; across < width; across++)
                sums[down][across] = accumulate(word, sums[down][across], value, weights[across]);
        }
        from += step;
    } while (++operand < end);

    size_t sum_stride = product->sum_stride;
    int32_t *to = product->sums + row * sum_stride + output;
    if (word == GM_WORD_FLOAT && product->rectify) {
        UNROLL
        for (size_t index = 0; index < height * width; index++)
            sums[index / width][index % width] =
                (vint)vf_rectify((vfloat)sums[index / width][index % width]);
    }
    UNROLL
    for (size_t index = 0; index < height * width; index++)
        vi_store(to + index / width * sum_stride + index % width * LANES,
                 sums[index / width][index % width]);
}

INLINE void multiply_strip(gm_word word, size_t height, size_t width, const gm_product *product,
                           const piece *part, size_t group, size_t vector) {
    _Pragma("GCC unroll 1") for (size_t row = group; row < group + ROW_GROUP; row += height) {
        if (vector == 0)
            for (size_t down = 0; down < height; down++)
                fetch_for_row(part, row + down);
        multiply_tile(word, height, width, product, part, row, vector);
    }
}

INLINE void multiply_groups(gm_word word, const gm_product *product, const piece *part,
                            size_t rows) {
    // Integers need a register for the products, which 4 by 3 sums of 16 do not leave.
    size_t height_of_three = VECTOR_REGISTERS == 32 ? 6 : word == GM_WORD_FLOAT ? 4 : 3;
    for (size_t group = 0; group < rows; group += ROW_GROUP)
        for (size_t vector = 0, width = 0; vector < part->vectors; vector += width) {
            size_t left = part->vectors - vector;
            if (VECTOR_REGISTERS == 32 && left >= 4 && left != 5)
                multiply_strip(word, 6, width = 4, product, part, group, vector);
            else if (left == 3)
                multiply_strip(word, height_of_three, width = 3, product, part, group, vector);
            else if (left > 1)
                multiply_strip(word, 6, width = 2, product, part, group, vector);
            else
                multiply_strip(word, ROW_GROUP, width = 1, product, part, group, vector);
        }
}

// ---- Words that are not zero --------------------------------------------------------------------

// For each mask of 8 bits, the places of its ones, a byte each.
#define PLACE(mask, bit)                                                                           \
    ((uint64_t)((mask) >> (bit)&1) * (bit) << 8 * __builtin_popcount((mask) & ((1 << (bit)) - 1)))
#define PLACES_1(m)                                                                                \
    (PLACE(m, 1) | PLACE(m, 2) | PLACE(m, 3) | PLACE(m, 4) | PLACE(m, 5) | PLACE(m, 6) |           \
     PLACE(m, 7))
#define PLACES_4(m) PLACES_1(m), PLACES_1((m) + 1), PLACES_1((m) + 2), PLACES_1((m) + 3)
#define PLACES_16(m) PLACES_4(m), PLACES_4((m) + 4), PLACES_4((m) + 8), PLACES_4((m) + 12)
#define PLACES_64(m) PLACES_16(m), PLACES_16((m) + 16), PLACES_16((m) + 32), PLACES_16((m) + 48)
static const uint64_t places_of_ones[] = {PLACES_64(0), PLACES_64(64), PLACES_64(128),
                                          PLACES_64(192)};

INLINE uint8_t *append_places(uint8_t *list, vint words, size_t first) {
    unsigned mask = vi_sign_bits(words == 0) ^ ((1U << LANES) - 1);
    UNROLL
    for (unsigned bit = 0; bit < LANES; bit += 8) {
        uint64_t places = places_of_ones[mask >> bit & 0xff] + (first + bit) * 0x0101010101010101U;
        memcpy(list, &places, sizeof places);
        list += __builtin_popcount(mask >> bit & 0xff);
    }
    return list;
}

// Each list is a count, then the places of the row's words that are not zero. Returns their number.
static size_t list_words(const gm_product *product, size_t words, size_t first_row,
                         size_t row_step) {
    size_t total = 0;
    for (size_t row = first_row; row < product->rows; row += row_step) {
        const int32_t *operand = product->operand.at + row * product->operand.stride;
        uint8_t *list = product->lists + row * LIST_BYTES, *end = list + 1;
        size_t at = 0;
        for (; at + LANES <= words; at += LANES)
            end = append_places(end, vi_load(operand + at), at);
        if (at < words)
            end = append_places(end, vi_load_first(operand + at, words - at), at);
        list[0] = (uint8_t)(end - list - 1);
        total += list[0];
    }
    return total;
}

INLINE void add_word(gm_word word, size_t width, vint value, const vint *weights, vint *sums) {
    UNROLL
    for (size_t across = 0; across < width; across++)
        sums[across] = accumulate(word, sums[across], value, load_weights(word, weights + across));
}

INLINE void multiply_lists(gm_word word, size_t width, const gm_product *product, const piece *part,
                           size_t first_row) {
    const vint *weights = part->weights;
    for (size_t row = first_row; row < product->rows; row++) {
        fetch_for_row(part, row);
        const int32_t *operand = product->operand.at + row * product->operand.stride;
        const int32_t *start = product->start.at + row * product->start.stride + part->first_output;
        const uint8_t *list = product->lists + row * LIST_BYTES + 1, *end = list + list[-1];
        vint sums[PANEL_VECTORS], more[PANEL_VECTORS] = {{0}};
        UNROLL
        for (size_t across = 0; across < width; across++)
            sums[across] = vi_load(start + across * LANES);

        if (width > 4) {
            for (; list < end; list++)
                add_word(word, width, load_operand(operand + *list), weights + *list * width, sums);
        } else {
            // A second set of sums hides the latency. An odd word is taken without a branch: even
            // an empty list is followed by a place that exists.
            int32_t odd = list[-1] & 1;
            add_word(word, width, load_operand(operand + *list) & -odd, weights + *list * width,
                     more);
            for (list += odd; list < end; list += 2) {
                add_word(word, width, load_operand(operand + list[0]), weights + list[0] * width,
                         sums);
                add_word(word, width, load_operand(operand + list[1]), weights + list[1] * width,
                         more);
            }
            UNROLL
            for (size_t across = 0; across < width; across++)
                sums[across] = word == GM_WORD_FLOAT
                                   ? (vint)vf_add((vfloat)sums[across], (vfloat)more[across])
                                   : (vint)((vuint)sums[across] + (vuint)more[across]);
        }

        int32_t *to = product->sums + row * product->sum_stride + part->first_output;
        bool rectify = word == GM_WORD_FLOAT && product->rectify;
        UNROLL
        for (size_t across = 0; across < width; across++)
            vi_store(to + across * LANES,
                     rectify ? (vint)vf_rectify((vfloat)sums[across]) : sums[across]);
    }
}

// ---- Choosing between them ----------------------------------------------------------------------

// Rows before `tiled` go in tiles, and the rest by their lists.
INLINE void multiply_piece(gm_word word, const gm_product *product, const piece *part,
                           size_t tiled) {
    multiply_groups(word, product, part, tiled);
    switch (part->vectors) {
#define WIDTH(width)                                                                               \
    case width:                                                                                    \
        multiply_lists(word, width, product, part, tiled);                                         \
        break;
        WIDTH(1) WIDTH(2) WIDTH(3) WIDTH(4) WIDTH(5) WIDTH(6) WIDTH(7) WIDTH(8)
#undef WIDTH
    }
}

#define MULTIPLIER(name, word)                                                                     \
    static void name(const gm_product *product, const piece *part, size_t tiled) {                 \
        gm_product own_product = *product; /* no store to the sums can change these copies */      \
        piece own_part = *part;                                                                    \
        multiply_piece(word, &own_product, &own_part, tiled);                                      \
    }
MULTIPLIER(multiply_floats, GM_WORD_FLOAT)
MULTIPLIER(multiply_pairs, GM_WORD_PAIR)
#if defined(GM_BUILD_AVX512VNNI)
MULTIPLIER(multiply_quads, GM_WORD_QUAD)
#endif

static void (*const multipliers[])(const gm_product *, const piece *, size_t) = {
    multiply_floats,
    multiply_pairs,
#if defined(GM_BUILD_AVX512VNNI)
    multiply_quads,
#endif
};

// Judges by a sample of the rows. Costs are in vector multiplications.
static bool lists_pay(const gm_matrix *matrix, const gm_product *product, size_t words) {
    if (product->rows < ROW_GROUP || !gm_matrix_skips_zeros(matrix))
        return false;
    size_t step = (product->rows / 4) | 1, rows = gm_divide_up(product->rows, step);
    size_t listed = list_words(product, words, 0, step), width = matrix->panel_vectors;
    size_t listing = rows * words * 4 * width / (LANES * matrix->vectors);
    return listed * (2 * width + 3) / 2 + rows * 40 + listing < rows * words * width;
}

void gm_multiply(const gm_matrix *matrix, const gm_product *product) {
    size_t words = gm_chunk_words(matrix, product->first_word), rows = product->rows;
    size_t tiled = lists_pay(matrix, product, words) ? 0 : rows - rows % ROW_GROUP;
    list_words(product, words, tiled, 1);

    bool one_piece = words == matrix->words && matrix->vectors == matrix->panel_vectors;
    piece part = {
        .weights = (const vint *)matrix->pieces + product->first_word * matrix->vectors,
        .words = words,
        .ahead = product->ahead,
    };
    if (!one_piece && rows >= ROW_GROUP)
        part.next_bytes = gm_divide_up(words * matrix->panel_vectors * VECTOR_BYTES, rows);
    for (size_t vector = 0; vector < matrix->vectors; vector += matrix->panel_vectors) {
        part.vectors = GM_MIN(matrix->panel_vectors, matrix->vectors - vector);
        part.first_output = vector * LANES;
        multipliers[matrix->word](product, &part, tiled);
        part.weights += words * part.vectors;
        part.ahead.bytes = 0;
    }
}

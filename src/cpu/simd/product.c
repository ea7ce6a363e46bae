// SPDX-License-Identifier: Apache-2.0
// Walks a matrix piece by piece, and chooses the loop for each.
#include "cpu/simd/product_pieces.h"

static const gm_product_loops *const loops_for[] = {
    [GM_WORD_FLOAT] = &gm_float_loops,
    [GM_WORD_PAIR] = &gm_pair_loops,
#if defined(VECTOR_VNNI)
    [GM_WORD_QUAD] = &gm_quad_loops,
#endif
};

#if defined(VECTOR_AVX512)
INLINE uint8_t *append_places(uint8_t *list, vint words, size_t first) {
    __mmask16 mask = _mm512_test_epi32_mask((vraw)words, (vraw)words);
    vraw places = _mm512_maskz_compress_epi32(mask, (vraw)(vi_lane_numbers() + (int32_t)first));
    _mm_storeu_si128((void *)list, _mm512_cvtepi32_epi8(places));
    return list + __builtin_popcount(mask);
}
#else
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
#endif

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
        *end = 0; // a place that exists, even after an empty list
        list[0] = (uint8_t)(end - list - 1);
        total += list[0];
    }
    return total;
}

// Judges by a sample of the rows. Costs are in vector multiplications.
static bool lists_pay(const gm_matrix *matrix, const gm_product *product, size_t words) {
    if (product->rows < 2 || !gm_matrix_skips_zeros(matrix))
        return false;
    size_t step = (product->rows / 4) | 1, rows = gm_divide_up(product->rows, step);
    size_t listed = list_words(product, words, 0, step), width = matrix->panel_vectors;
    size_t listing = rows * words * 10 * width / (LANES * matrix->vectors);
    return listed * (width + 2) + rows * 40 + listing < rows * words * width;
}

// Low tiles are slow, so the last two share their rows.
INLINE size_t next_height(size_t left) {
    return left <= ROW_GROUP ? left : GM_MIN((left + 1) / 2, (size_t)ROW_GROUP);
}

static void multiply_tiles(const gm_product_loops *loops, const gm_product *product,
                           const gm_piece *piece, size_t rows) {
    size_t usual = VECTOR_REGISTERS == 32 ? 4 : 2;
    for (size_t group = 0, height = 0; group < rows; group += height) {
        height = next_height(rows - group);
        for (size_t row = group; row < group + height; row++)
            gm_fetch_for_row(piece, row);
        for (size_t vector = 0, width = 0; vector < piece->vectors; vector += width) {
            // A tile of one vector is slow, so none is left over.
            size_t left = piece->vectors - vector;
            width = left == usual + 1 ? 3 : GM_MIN(left, usual);
            loops->tiles[width - 1](product, piece, group, height, vector);
        }
    }
}

static size_t band_start(const gm_matrix *matrix, size_t index, size_t count) {
    size_t panel = gm_matrix_panels(matrix) * index / count;
    return GM_MIN(panel * matrix->panel_vectors, matrix->vectors);
}

static const vint *piece_at(const gm_matrix *matrix, size_t first_word, size_t vector) {
    return (const vint *)matrix->pieces + first_word * matrix->vectors +
           vector * gm_chunk_words(matrix, first_word);
}

void gm_multiply(const gm_matrix *matrix, const gm_product *product) {
    size_t words = gm_chunk_words(matrix, product->first_word), rows = product->rows;
    // No tile has a single row.
    size_t tiled =
        product->keeps_rows_apart || lists_pay(matrix, product, words) ? 0 : rows - (rows == 1);
    list_words(product, words, tiled, 1);

    size_t first = 0, end = matrix->vectors;
    if (product->band.count > 1) {
        first = band_start(matrix, product->band.index, product->band.count);
        end = band_start(matrix, product->band.index + 1, product->band.count);
    }
    gm_piece piece = {
        .words = words,
        .is_far = gm_matrix_is_far(matrix),
        .ahead = product->ahead,
    };
    if (piece.is_far && rows >= ROW_GROUP)
        piece.next_bytes = gm_divide_up(words * matrix->panel_vectors * VECTOR_BYTES, rows);
    for (size_t vector = first; vector < end; vector += matrix->panel_vectors) {
        piece.weights = piece_at(matrix, product->first_word, vector);
        piece.vectors = GM_MIN(matrix->panel_vectors, matrix->vectors - vector);
        piece.next = vector + piece.vectors < end
                         ? piece.weights + words * piece.vectors
                         : piece_at(matrix, product->first_word + words, first);
        piece.first_output = vector * LANES;
        multiply_tiles(loops_for[matrix->word], product, &piece, tiled);
        loops_for[matrix->word]->lists[piece.vectors - 1](product, &piece, tiled);
        piece.ahead.bytes = 0;
    }
}

void gm_multiply_columns(const gm_column_product *product) {
    const gm_column_matrix *matrix = product->matrix;
    for (size_t output = 0, height = 0; output < matrix->outputs; output += height) {
        height = gm_output_group(matrix->outputs - output);
        loops_for[matrix->word]->columns[height - 1](product, output);
    }
}

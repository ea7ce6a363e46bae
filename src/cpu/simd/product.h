// SPDX-License-Identifier: Apache-2.0
// Rows times a constant matrix, the inner loop of every network kernel.
//
// It works on words of 32 bits, each one float or a few narrow integers from neighbouring inputs.
#pragma once

#include "base/memory.h"
#include "cpu/isa.h"
#include "cpu/network.h"
#include "cpu/simd/vector.h"
#include "model/graph.h"

#define gm_matrix_create GM_ISA_SYMBOL(gm_matrix_create)
#define gm_multiply GM_ISA_SYMBOL(gm_multiply)
#define gm_column_matrix_create GM_ISA_SYMBOL(gm_column_matrix_create)
#define gm_multiply_columns GM_ISA_SYMBOL(gm_multiply_columns)
#define gm_columns_pay GM_ISA_SYMBOL(gm_columns_pay)

typedef enum gm_word {
    GM_WORD_FLOAT,
    GM_WORD_PAIR, // two int16; the sums wrap at 32 bits
    GM_WORD_QUAD, // four uint8 against four int8 weights, only in the VNNI builds
} gm_word;

// ---- By rows ------------------------------------------------------------------------------------
// Each lane is an output. The matrix is cut into chunks of words and panels of outputs, so that one
// piece stays in the first-level cache while all the rows pass by it.

enum {
    PANEL_VECTORS = 8,
    MOST_CHUNK_WORDS = 128,
    ROW_GROUP = 6, // the most rows of a tile
    LIST_BYTES = MOST_CHUNK_WORDS + 16,
};

typedef struct gm_matrix {
    gm_word word;
    size_t words, chunk_words;
    size_t vectors, panel_vectors; // of outputs
    int32_t *pieces;               // [chunk][panel][word][output]; release with free
} gm_matrix;

// Takes weights[output][input]: doubles for floats, and otherwise int16.
gm_status gm_matrix_create(gm_word word, const void *weights, size_t outputs, size_t inputs,
                           gm_matrix *matrix);

// Words `stride` apart from one row to the next.
typedef struct gm_words {
    const int32_t *at;
    size_t stride;
} gm_words;

// Memory to fetch while the product is worked out: `bytes` for each row.
typedef struct gm_lookahead {
    const char *at;
    size_t stride, bytes;
} gm_lookahead;

INLINE void gm_fetch(const char *at, size_t bytes) {
    for (size_t offset = 0; offset < bytes; offset += GM_CACHE_LINE)
        __builtin_prefetch(at + offset, 0, 2);
}

// Some of the outputs: part `index` of `count`, in whole panels. A count of 0 stands for 1.
typedef struct gm_band {
    size_t index, count;
} gm_band;

// sums = start + operand * one chunk of the matrix.
typedef struct gm_product {
    size_t rows;
    size_t first_word; // of the chunk
    gm_band band;
    gm_words operand; // the chunk's words; nothing after them is read
    gm_words start;   // a bias with a stride of 0, or the sums themselves
    int32_t *sums;    // whole vectors are written
    size_t sum_stride;
    bool rectify;          // floats: apply vf_rectify to the sums
    bool keeps_rows_apart; // each is added up in the order that it would be alone
    uint8_t *lists;        // room for LIST_BYTES a row
    gm_lookahead ahead;
} gm_product;

void gm_multiply(const gm_matrix *matrix, const gm_product *product);

INLINE size_t gm_chunk_words(const gm_matrix *matrix, size_t first_word) {
    return GM_MIN(matrix->chunk_words, matrix->words - first_word);
}

INLINE size_t gm_matrix_panels(const gm_matrix *matrix) {
    return gm_divide_up(matrix->vectors, matrix->panel_vectors);
}

// Whether it is too large to stay in the second-level cache.
INLINE bool gm_matrix_is_far(const gm_matrix *matrix) {
    return matrix->words * matrix->vectors * VECTOR_BYTES > GM_NEAR_WEIGHT_BYTES;
}

INLINE size_t gm_word_inputs(gm_word word) {
    return (size_t)1 << word;
}

// Whether the outputs fill enough vectors for a list of the words that are not zero to pay.
INLINE bool gm_matrix_skips_zeros(const gm_matrix *matrix) {
    return matrix->panel_vectors >= 3 && matrix->words >= 48;
}

// ---- By columns ---------------------------------------------------------------------------------
// Each lane is a row, so that narrow layers waste none. A column is one word of COLUMN_ROWS rows.

enum {
    COLUMN_STRIPS = 6,
    COLUMN_ROWS = COLUMN_STRIPS * LANES,
    OUTPUT_GROUP = 6,
    MOST_COLUMN_WIDTH = 500, // of any tensor
};

typedef struct gm_column_matrix {
    gm_word word;
    size_t words, outputs;
    int32_t *weights; // [group][word][output]; release with free
} gm_column_matrix;

gm_status gm_column_matrix_create(gm_word word, const void *weights, size_t outputs, size_t inputs,
                                  gm_column_matrix *matrix);

// Memory to fetch a little of at each step of all the layers' products.
typedef struct gm_fetch_cursor {
    const char *at;
    size_t step; // bytes
} gm_fetch_cursor;

typedef struct gm_column_product {
    const gm_column_matrix *matrix;
    const vint *operand;
    const int32_t *bias;
    vint *sums;
    bool rectify;
    gm_fetch_cursor *ahead;
} gm_column_product;

void gm_multiply_columns(const gm_column_product *product);

// Whether the whole network runs faster by columns than by rows, where each product of these words
// takes `planes` multiplications.
bool gm_columns_pay(const gm_graph *graph, gm_word word, size_t planes);

// The next group's outputs. The last two share theirs, since small groups are slower.
INLINE size_t gm_output_group(size_t left) {
    return left <= OUTPUT_GROUP ? left : GM_MIN((left + 1) / 2, (size_t)OUTPUT_GROUP);
}

INLINE size_t gm_column_steps(const gm_column_matrix *matrix) {
    return matrix->words * gm_divide_up(matrix->outputs, OUTPUT_GROUP) * COLUMN_STRIPS;
}

// For the batch after these rows, over this many steps.
INLINE gm_fetch_cursor gm_fetch_next_batch(const gm_rows *rows, size_t steps) {
    size_t bytes = rows->count * rows->stride;
    return (gm_fetch_cursor){(const char *)rows->data + bytes,
                             GM_MIN(bytes / (steps + 1) + 1, (size_t)GM_CACHE_LINE)};
}

// SPDX-License-Identifier: Apache-2.0
// The exact sums of one layer of an integer program.
#pragma once

#include "cpu/simd/product.h"
#include "cpu/simd/requantise.h"

#define gm_packed_layer_create GM_ISA_SYMBOL(gm_packed_layer_create)
#define gm_packed_layer_release GM_ISA_SYMBOL(gm_packed_layer_release)
#define gm_packed_layer_sum_columns GM_ISA_SYMBOL(gm_packed_layer_sum_columns)
#define gm_packed_layer_sum GM_ISA_SYMBOL(gm_packed_layer_sum)

INLINE gm_word gm_program_word(const gm_program *program) {
#if defined(VECTOR_VNNI)
    if (program->bits == 8)
        return GM_WORD_QUAD;
#endif
    (void)program;
    return GM_WORD_PAIR;
}

// How the codes of a dense term's source become the words of a product.
typedef enum gm_operand_form {
    GM_OPERAND_CODES,   // 8-bit codes as they are
    GM_OPERAND_SHIFTED, // 8-bit codes less their zeros
    GM_OPERAND_BYTES,   // the same, a byte each
    GM_OPERAND_SPLIT,   // 16-bit codes less their zeros, as a row of low and a row of high bytes
} gm_operand_form;

// Its arrays are padded with 0 to CODE_LANES.
typedef struct gm_packed_layer {
    const gm_int_layer *layer;
    gm_matrix matrix;
    gm_column_matrix column_matrix;
    gm_operand_form form;
    int16_t *zeros; // for each input, the code to skip; the bias makes up for it
    int32_t *bias_low, *bias_high, *shifts, *nothing;
    size_t planes; // by columns, each weight goes in this many parts of a byte's range
    int32_t *column_bias, *column_bias_high; // one for each plane of each output; one an output
    int32_t *diagonals[GM_MAX_TERMS];
} gm_packed_layer;

gm_status gm_packed_layer_create(const gm_program *program, uint32_t index, bool by_columns,
                                 gm_packed_layer *packed);
// Also takes one that is half built.
void gm_packed_layer_release(gm_packed_layer *packed);

// Rows of codes, padded to CODE_LANES with anything.
typedef struct gm_codes {
    int16_t *at;
    size_t stride;
} gm_codes;

// Room for two rows for each row of the batch; for one in an 8-bit program.
typedef struct gm_layer_scratch {
    int32_t *operand; // MOST_CHUNK_WORDS each
    uint8_t *lists;   // LIST_BYTES each
    int32_t *partial; // as long as the sums' rows; 16-bit programs only
} gm_layer_scratch;

// `sources` has the codes of each term.
void gm_packed_layer_sum(const gm_packed_layer *packed, const gm_codes *sources,
                         const gm_layer_scratch *scratch, gm_lookahead ahead, const gm_sums *sums);

// The same by columns, whose sources are columns of pairs of codes. `operand` has room for a
// source. In a 16-bit program, each output's column of low words is followed by its high ones.
void gm_packed_layer_sum_columns(const gm_packed_layer *packed, const gm_codes *sources,
                                 vint *operand, gm_fetch_cursor *ahead, vint *sums);

// SPDX-License-Identifier: Apache-2.0
// Products always have operands of a byte's range and sums of 32 bits. In an 8-bit program that is
// the whole sum. In a 16-bit one, each chunk's part of it fits, and is carried into two words.
#include "cpu/simd/int_layer.h"

#include "base/status.h"
#include "quantise/reference.h"

_Static_assert(2LL * MOST_CHUNK_WORDS * UINT8_MAX * INT16_MAX + 2 * UINT16_MAX <= INT32_MAX,
               "a chunk's sum and two low words must fit 32 bits");

INLINE vint wrapping_add(vint a, vint b) {
    return (vint)((vuint)a + (vuint)b);
}

// Adds upper * 2^8 + lower to the sum at `at`, or starts it from the bias of `output`.
INLINE void carry_in(const gm_packed_layer *packed, const gm_sums *sums, bool begun, size_t at,
                     size_t output, vint lower, vint upper) {
    vint low = vi_load(begun ? sums->low + at : packed->bias_low + output);
    vint high = vi_load(begun ? sums->high + at : packed->bias_high + output);
    low += lower + ((upper & 0xff) << 8);
    vi_store(sums->low + at, low & 0xffff);
    vi_store(sums->high + at, wrapping_add(high, (upper >> 8) + (low >> 16)));
}

static void add_diagonal(gm_packed_layer packed, const int32_t *weights, gm_codes source,
                         bool begun, gm_sums sums) {
    typedef VECTOR_OF(int16_t, VECTOR_BYTES / 2) half_vshort;
    size_t width = packed.layer->width;
    for (size_t row = 0; row < sums.rows; row++)
        for (size_t output = 0; output < width; output += LANES) {
            half_vshort codes;
            memcpy(&codes, source.at + row * source.stride + output, sizeof codes);
            vint products = __builtin_convertvector(codes, vint) * vi_load(weights + output);
            size_t at = row * sums.stride + output;
            const int32_t *start = begun ? sums.low + at : packed.bias_low + output;
            if (sums.high)
                carry_in(&packed, &sums, begun, at, output, products, vi_splat(0));
            else
                vi_store(sums.low + at, wrapping_add(vi_load(start), products));
        }
}

INLINE void write_operand(gm_operand_form form, gm_codes source, const int16_t *zeros, size_t rows,
                          size_t count, int32_t *operand, size_t stride) {
    typedef VECTOR_OF(uint16_t, VECTOR_BYTES) vushort;
    typedef VECTOR_OF(uint8_t, VECTOR_BYTES / 2) half_vbyte;
    for (size_t row = 0; row < rows; row++)
        for (size_t at = 0; at < count; at += CODE_LANES) {
            vshort codes = (vshort)vi_load(source.at + row * source.stride + at);
            vshort zero = (vshort)vi_load(zeros + at);
            vushort shifted = (vushort)codes - (vushort)zero;
            if (form == GM_OPERAND_SHIFTED) {
                vi_store(operand + row * stride + at / 2, (vint)shifted);
            } else if (form == GM_OPERAND_BYTES) {
                half_vbyte bytes = __builtin_convertvector(shifted, half_vbyte);
                memcpy(operand + row * stride + at / 4, &bytes, sizeof bytes);
            } else {
                int32_t *to = operand + 2 * row * stride + at / 2;
                vi_store(to, (vint)((codes & 0xff) - (zero & 0xff)));
                vi_store(to + stride, (vint)((codes >> 8) - (zero >> 8)));
            }
        }
}

static gm_words chunk_operand(const gm_packed_layer *packed, gm_codes source, size_t rows,
                              size_t first_word, int32_t *operand) {
    size_t per_word = gm_word_inputs(packed->matrix.word), first = first_word * per_word;
    size_t words = gm_chunk_words(&packed->matrix, first_word), stride = gm_round_up(words, LANES);
    source.at += first;
    switch (packed->form) {
#define FORM(form)                                                                                 \
    case form:                                                                                     \
        write_operand(form, source, packed->zeros + first, rows, (words * per_word), operand,      \
                      stride);                                                                     \
        return (gm_words){operand, stride};
        FORM(GM_OPERAND_SHIFTED)
        FORM(GM_OPERAND_BYTES)
        FORM(GM_OPERAND_SPLIT)
#undef FORM
            default : return (gm_words){(const int32_t *)source.at, source.stride / 2};
    }
}

static void add_partial(gm_packed_layer packed, const int32_t *partial, bool begun, gm_sums sums) {
    bool split = packed.form == GM_OPERAND_SPLIT;
    for (size_t row = 0; row < sums.rows; row++, partial += sums.stride << split)
        for (size_t output = 0; output < packed.matrix.vectors * LANES; output += LANES)
            carry_in(&packed, &sums, begun, row * sums.stride + output, output,
                     vi_load(partial + output),
                     split ? vi_load(partial + sums.stride + output) : vi_splat(0));
}

static void add_dense(const gm_packed_layer *packed, gm_codes source,
                      const gm_layer_scratch *scratch, gm_lookahead ahead, const gm_sums *sums) {
    const gm_matrix *matrix = &packed->matrix;
    bool split = packed->form == GM_OPERAND_SPLIT;
    ahead.stride >>= split;
    ahead.bytes =
        gm_divide_up(ahead.bytes >> split, gm_divide_up(matrix->words, matrix->chunk_words));
    gm_product product = {
        .rows = sums->rows << split,
        .start = {sums->high ? packed->nothing : packed->bias_low, 0},
        .sums = sums->high ? scratch->partial : sums->low,
        .sum_stride = sums->stride,
        .lists = scratch->lists,
        .ahead = ahead,
    };
    for (size_t first = 0; first < matrix->words; first += matrix->chunk_words) {
        product.first_word = first;
        product.operand = chunk_operand(packed, source, sums->rows, first, scratch->operand);
        gm_multiply(matrix, &product);
        if (sums->high)
            add_partial(*packed, scratch->partial, first > 0, *sums);
        else
            product.start = (gm_words){sums->low, sums->stride};
        if (ahead.bytes)
            product.ahead.at += ahead.bytes;
    }
}

void gm_packed_layer_sum(const gm_packed_layer *packed, const gm_codes *sources,
                         const gm_layer_scratch *scratch, gm_lookahead ahead, const gm_sums *sums) {
    for (uint32_t term = 0; term < packed->layer->term_count; term++) {
        if (packed->layer->terms[term].kind == GM_TERM_DENSE)
            add_dense(packed, sources[term], scratch, ahead, sums);
        else
            add_diagonal(*packed, packed->diagonals[term], sources[term], term > 0, *sums);
    }
}

void gm_packed_layer_sum_columns(const gm_packed_layer *packed, const gm_codes *sources,
                                 gm_fetch_cursor *ahead, vint *sums) {
    for (uint32_t term = 0; term < packed->layer->term_count; term++) {
        const vint *pairs = (const vint *)sources[term].at;
        if (packed->layer->terms[term].kind == GM_TERM_DENSE) {
            gm_multiply_columns(&(gm_column_product){&packed->column_matrix, pairs,
                                                     packed->column_bias, sums, false, ahead});
            continue;
        }
        for (size_t output = 0; output < packed->layer->width; output++) {
            // The weight goes in the half of a word that holds this output's code.
            uint32_t weight = (uint32_t)(uint16_t)packed->diagonals[term][output]
                              << output % 2 * 16;
            vint bias = vi_splat(packed->column_bias[output]), *to = sums + output * COLUMN_STRIPS;
            for (size_t strip = 0; strip < COLUMN_STRIPS; strip++)
                to[strip] = vi_dot_pairs(term ? to[strip] : bias, vi_splat((int32_t)weight),
                                         pairs[output / 2 * COLUMN_STRIPS + strip]);
        }
    }
}

// ---- Packing ------------------------------------------------------------------------------------

// The commonest code is that of a raw 0 in the input, and the lowest after a ReLU.
static gm_status choose_zeros(const gm_program *program, const gm_int_term *term,
                              gm_packed_layer *packed) {
    const gm_int_layer *source = term->source ? &program->layers[term->source - 1] : NULL;
    if (source || packed->form == GM_OPERAND_BYTES) {
        bool lowest = packed->form == GM_OPERAND_BYTES || (!source->table && !source->flag_low);
        for (size_t input = 0; lowest && input < term->columns; input++)
            packed->zeros[input] = (int16_t) - (1 << (program->bits - 1));
        return GM_OK;
    }
    double *raw = gm_alloc(term->columns, sizeof *raw);
    if (!raw)
        return GM_OUT_OF_MEMORY();
    gm_reference_encode(&program->input, raw, packed->zeros);
    free(raw);
    return GM_OK;
}

static gm_status pack_dense(const gm_program *program, const gm_int_term *term,
                            gm_packed_layer *packed) {
    gm_word word = gm_program_word(program);
    GM_TRY(gm_matrix_create(word, term->weights, packed->layer->width, term->columns,
                            &packed->matrix));
    if ((term->source ? program->bits : program->input.bits) == 16)
        packed->form = GM_OPERAND_SPLIT;
    else if (word == GM_WORD_QUAD)
        packed->form = GM_OPERAND_BYTES;
    else if (gm_matrix_skips_zeros(&packed->matrix))
        packed->form = GM_OPERAND_SHIFTED;
    else
        return GM_OK;
    packed->zeros = gm_alloc(gm_round_up(term->columns, CODE_LANES), sizeof *packed->zeros);
    return packed->zeros ? choose_zeros(program, term, packed) : GM_OUT_OF_MEMORY();
}

static int64_t sum_of_zeros(const gm_packed_layer *packed, size_t output) {
    const gm_int_term *term = packed->layer->terms;
    int64_t sum = 0;
    for (size_t input = 0; packed->zeros && input < term->columns; input++)
        sum += term->weights[output * term->columns + input] * packed->zeros[input];
    return sum;
}

gm_status gm_packed_layer_create(const gm_program *program, uint32_t index, bool by_columns,
                                 gm_packed_layer *packed) {
    const gm_int_layer *layer = packed->layer = &program->layers[index];
    size_t padded = gm_round_up(layer->width, CODE_LANES);
    packed->bias_low = gm_alloc((5 + GM_MAX_TERMS) * padded, sizeof(int32_t));
    if (!packed->bias_low)
        return GM_OUT_OF_MEMORY();
    packed->bias_high = packed->bias_low + padded;
    packed->column_bias = packed->bias_high + padded;
    packed->shifts = packed->column_bias + padded;
    packed->nothing = packed->shifts + padded;
    for (uint32_t term = 0; term < layer->term_count; term++) {
        packed->diagonals[term] = packed->nothing + (1 + term) * padded;
        if (layer->terms[term].kind == GM_TERM_DENSE)
            GM_TRY(pack_dense(program, &layer->terms[term], packed));
        else
            for (size_t output = 0; output < layer->width; output++)
                packed->diagonals[term][output] = layer->terms[term].weights[output];
    }
    if (by_columns && packed->matrix.pieces)
        GM_TRY(gm_column_matrix_create(GM_WORD_PAIR, layer->terms[0].weights, layer->width,
                                       layer->terms[0].columns, &packed->column_matrix));
    for (size_t output = 0; output < layer->width; output++) {
        int64_t bias = layer->bias[output] + sum_of_zeros(packed, output);
        packed->bias_low[output] = (int32_t)(program->bits == 8 ? bias : bias & 0xffff);
        packed->bias_high[output] = (int32_t)(bias >> 16);
        packed->column_bias[output] = (int32_t)layer->bias[output];
        packed->shifts[output] = layer->shift[output];
    }
    return GM_OK;
}

void gm_packed_layer_release(gm_packed_layer *packed) {
    free(packed->matrix.pieces);
    free(packed->column_matrix.weights);
    free(packed->zeros);
    free(packed->bias_low);
}

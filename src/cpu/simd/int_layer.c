// SPDX-License-Identifier: Apache-2.0
// Products always have operands of a byte's range and sums of 32 bits. In an 8-bit program that is
// the whole sum. In a 16-bit one, each chunk's part of it fits, and is carried into two words.
#include "cpu/simd/int_layer.h"

#include "base/status.h"
#include "quantise/reference.h"

_Static_assert(2LL * MOST_CHUNK_WORDS * UINT8_MAX * INT16_MAX + 2 * UINT16_MAX <= INT32_MAX,
               "a chunk's sum and two low words must fit 32 bits");

_Static_assert((MOST_COLUMN_WIDTH + 1LL) * INT8_MIN * INT16_MIN + 2 * UINT16_MAX <= INT32_MAX,
               "so must a plane's, with a diagonal term");

INLINE vint wrapping_add(vint a, vint b) {
    return (vint)((vuint)a + (vuint)b);
}

// Stores high * 2^16 + upper * 2^8 + lower as two words.
INLINE void carry(vint high, vint upper, vint lower, void *low_word, void *high_word) {
    lower += (upper & 0xff) << 8;
    vi_store(low_word, lower & 0xffff);
    vi_store(high_word, wrapping_add(high, (upper >> 8) + (lower >> 16)));
}

// ---- By rows ------------------------------------------------------------------------------------

// Adds upper * 2^8 + lower to the sum at `at`, or starts it from the bias of `output`.
INLINE void carry_in(const gm_packed_layer *packed, const gm_sums *sums, bool begun, size_t at,
                     size_t output, vint lower, vint upper) {
    vint low = vi_load(begun ? sums->low + at : packed->bias_low + output);
    vint high = vi_load(begun ? sums->high + at : packed->bias_high + output);
    carry(high, upper, low + lower, sums->low + at, sums->high + at);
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
    default:
        return (gm_words){(const int32_t *)source.at, source.stride / 2};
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

// ---- By columns ---------------------------------------------------------------------------------
// A 16-bit program splits its weights here, and not its codes.

INLINE int32_t weight_plane(int32_t weight, size_t planes, size_t plane) {
    int32_t upper = (weight + 128) >> 8;
    return planes == 1 ? weight : plane ? upper : weight - upper * 256;
}

static const vint *column_operand(const gm_packed_layer *packed, const vint *pairs, vint *operand) {
#if defined(VECTOR_VNNI)
    if (packed->column_matrix.word == GM_WORD_QUAD) {
        // The last quad may end in the padding, whose weights are 0.
        const vint *end = operand + packed->column_matrix.words * COLUMN_STRIPS;
        for (vint *quads = operand; quads < end; quads += COLUMN_STRIPS, pairs += 2 * COLUMN_STRIPS)
            for (size_t strip = 0; strip < COLUMN_STRIPS; strip++) {
                vraw bytes =
                    X86(packs_epi16)((vraw)pairs[strip], (vraw)pairs[COLUMN_STRIPS + strip]);
                quads[strip] = (vint)((vbyte)vs_interleave_halves(bytes) ^ 0x80);
            }
        return operand;
    }
#endif
    (void)packed, (void)operand;
    return pairs;
}

static void add_diagonal_columns(gm_packed_layer packed, uint32_t term, const vint *pairs,
                                 vint *sums) {
    for (size_t output = 0; output < packed.layer->width; output++)
        for (size_t plane = 0; plane < packed.planes; plane++, sums += COLUMN_STRIPS) {
            // The weight goes in the half of a word that holds this output's code.
            uint16_t weight = weight_plane(packed.diagonals[term][output], packed.planes, plane);
            vint word = vi_splat((int32_t)((uint32_t)weight << output % 2 * 16));
            vint bias = vi_splat(packed.column_bias[output * packed.planes + plane]);
            for (size_t strip = 0; strip < COLUMN_STRIPS; strip++)
                sums[strip] = vi_dot_pairs(term ? sums[strip] : bias, word,
                                           pairs[output / 2 * COLUMN_STRIPS + strip]);
        }
}

static void join_planes(const int32_t *bias_high, size_t width, vint *sums) {
    for (size_t output = 0; output < width; output++, sums += 2 * COLUMN_STRIPS) {
        vint high = vi_splat(bias_high[output]);
        for (vint *lower = sums; lower < sums + COLUMN_STRIPS; lower++)
            carry(high, lower[COLUMN_STRIPS], *lower, lower, lower + COLUMN_STRIPS);
    }
}

void gm_packed_layer_sum_columns(const gm_packed_layer *packed, const gm_codes *sources,
                                 vint *operand, gm_fetch_cursor *ahead, vint *sums) {
    for (uint32_t term = 0; term < packed->layer->term_count; term++) {
        const vint *pairs = (const vint *)sources[term].at;
        if (packed->layer->terms[term].kind == GM_TERM_DENSE)
            gm_multiply_columns(&(gm_column_product){&packed->column_matrix,
                                                     column_operand(packed, pairs, operand),
                                                     packed->column_bias, sums, false, ahead});
        else
            add_diagonal_columns(*packed, term, pairs, sums);
    }
    if (packed->planes == 2)
        join_planes(packed->column_bias_high, packed->layer->width, sums);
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
    if (!packed->zeros)
        return 0;
    size_t inputs = packed->layer->terms->columns;
    const int16_t *weights = packed->layer->terms->weights + output * inputs;
    int64_t sum = 0;
    for (size_t input = 0; input < inputs; input++)
        sum += (int32_t)(weights[input] * packed->zeros[input]);
    return sum;
}

static gm_status pack_columns(const gm_int_term *term, size_t width, gm_packed_layer *packed) {
    size_t planes = packed->planes, inputs = term->columns;
    int16_t *weights = gm_alloc(width * planes, inputs * sizeof *weights), *to = weights;
    if (!weights)
        return GM_OUT_OF_MEMORY();
    for (const int16_t *from = term->weights; from < term->weights + width * inputs; from += inputs)
        for (size_t plane = 0; plane < planes; plane++)
            for (size_t input = 0; input < inputs; input++)
                *to++ = (int16_t)weight_plane(from[input], planes, plane);
    gm_status status = gm_column_matrix_create(packed->matrix.word, weights, width * planes, inputs,
                                               &packed->column_matrix);
    free(weights);
    return status;
}

static void pack_bias(const gm_int_layer *layer, size_t output, gm_packed_layer *packed) {
    bool wide = packed->planes == 2;
    int64_t bias = layer->bias[output] + sum_of_zeros(packed, output);
    packed->bias_low[output] = (int32_t)(wide ? bias & 0xffff : bias);
    packed->bias_high[output] = (int32_t)(bias >> 16);
    // By columns, only bytes are taken less their zeros.
    if (packed->form != GM_OPERAND_BYTES)
        bias = layer->bias[output];
    packed->column_bias[output * packed->planes] = (int32_t)(wide ? bias & 0xffff : bias);
    packed->column_bias_high[output] = (int32_t)(bias >> 16);
}

gm_status gm_packed_layer_create(const gm_program *program, uint32_t index, bool by_columns,
                                 gm_packed_layer *packed) {
    const gm_int_layer *layer = packed->layer = &program->layers[index];
    packed->planes = program->bits / 8;
    size_t padded = gm_round_up(layer->width, CODE_LANES);
    packed->bias_low = gm_alloc((7 + GM_MAX_TERMS) * padded, sizeof(int32_t));
    if (!packed->bias_low)
        return GM_OUT_OF_MEMORY();
    packed->bias_high = packed->bias_low + padded;
    packed->column_bias = packed->bias_high + padded;
    packed->column_bias_high = packed->column_bias + 2 * padded;
    packed->shifts = packed->column_bias_high + padded;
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
        GM_TRY(pack_columns(layer->terms, layer->width, packed));
    for (size_t output = 0; output < layer->width; output++) {
        pack_bias(layer, output, packed);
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

// SPDX-License-Identifier: Apache-2.0
// Floats go through C's own operators here, because ARMv7's NEON would lose denormal numbers.
#include "base/memory.h"
#include "cpu/encoder.h"
#include "cpu/simd/convert.h"
#include "cpu/simd/vector.h"

typedef VECTOR_OF(int16_t, VECTOR_BYTES / 2) vcodes;

#define FAR_OUT 0x1p30F // past every code, and still an int32_t
enum {
    PREFETCH_BYTES = 2048
};

// Values that follow each other, from one row or several, and where their codes and flags go.
typedef struct run {
    const void *values; // floats or doubles, like the offsets and gains
    const void *offset, *gain;
    size_t count;
    size_t columns;
    int16_t *high, *low; // without halves, `high` takes the whole code
    uint8_t *flags;
} run;

// Each gives the rounded values, or anything at or beyond FAR_OUT on their side; NaN counts as low.
INLINE vint round_floats(const float *values, const float *offset, const float *gain,
                         vint *rounded) {
    vfloat difference = vf_load(values) - vf_load(offset), scaled = difference * vf_load(gain);
#if defined(X86)
    vint code = vf_round_to_int(vf_min(vf_splat(FAR_OUT), scaled));
#else
    vfloat size = vf_select(vf_abs(scaled) < FAR_OUT, vf_abs(scaled), vf_splat(FAR_OUT));
    vfloat whole = vf_select(size < 0x1p23F, size + 0x1p23F - 0x1p23F, size);
    vint code = __builtin_convertvector(vf_select(scaled >= 0, whole, -whole), vint);
#endif
    *rounded = (vf_from_int(code) != scaled) | (difference + vf_load(offset) != vf_load(values));
    return code;
}

INLINE vint low_words(vlong first, vlong second) {
    return __builtin_shufflevector((vint)first, (vint)second, VECTOR_QUADS(0, 2, 4, 6, 8));
}

INLINE vdouble hold_doubles(vdouble values) {
    vdouble low = vd_splat(-FAR_OUT), high = vd_splat(FAR_OUT);
#if defined(X86)
    return X86(min_pd)(X86(max_pd)(values, low), high);
#else
    values = (vdouble)vi_select((vint)(values > low), (vint)values, (vint)low);
    return (vdouble)vi_select((vint)(values < high), (vint)values, (vint)high);
#endif
}

INLINE vint round_doubles(const double *values, const double *offset, const double *gain,
                          vint *rounded) {
    const double no_fraction_bits = 0x1.8p52;
    vlong codes[2], changed[2];
    UNROLL
    for (size_t part = 0; part < 2; part++) {
        size_t at = part * LANES / 2;
        vdouble difference = vd_load(values + at) - vd_load(offset + at);
        vdouble scaled = difference * vd_load(gain + at);
        vdouble shifted = hold_doubles(scaled) + no_fraction_bits;
        codes[part] = (vlong)shifted;
        changed[part] = (shifted - no_fraction_bits != scaled) |
                        (difference + vd_load(offset + at) != vd_load(values + at));
    }
    *rounded = low_words(changed[0], changed[1]);
    return low_words(codes[0], codes[1]);
}

INLINE void store_codes(int16_t *to, vint codes, size_t count) {
#if defined(VECTOR_AVX2)
    __m128i narrow = _mm_packs_epi32(_mm256_castsi256_si128((vraw)codes),
                                     _mm256_extracti128_si256((vraw)codes, 1));
#else
    vcodes narrow = __builtin_convertvector(codes, vcodes);
#endif
    memcpy(to, &narrow, count * sizeof *to);
}

INLINE void encode_vector(run work, const void *values, size_t at, size_t count, vint highest,
                          bool in_float32, bool lossless) {
    vint rounded;
    vint code = in_float32 ? round_floats(values, (const float *)work.offset + at,
                                          (const float *)work.gain + at, &rounded)
                           : round_doubles(values, (const double *)work.offset + at,
                                           (const double *)work.gain + at, &rounded);
    vint held = vi_min(vi_max(code, ~highest), highest);
    vint sound = lossless ? (held == code) & ~rounded : held == code;
    unsigned flagged = vi_sign_bits(sound) ^ ((1U << LANES) - 1);
    if (__builtin_expect(flagged, 0))
        for (flagged &= (1U << count) - 1; flagged; flagged &= flagged - 1)
            work.flags[(unsigned)(at + __builtin_ctz(flagged)) / (unsigned)work.columns] = 1;
    if (work.low) {
        vint high = (held + (1 << (GM_HALF_SHIFT - 1))) >> GM_HALF_SHIFT;
        store_codes(work.low + at, held - high * (1 << GM_HALF_SHIFT), count);
        held = high;
    }
    store_codes(work.high + at, held, count);
}

INLINE void encode_run_as(run work, uint32_t bits, bool in_float32, bool lossless) {
    vint highest = vi_splat((1 << (bits - 1)) - 1);
    size_t size = in_float32 ? sizeof(float) : sizeof(double), at = 0;
    for (; at + LANES <= work.count; at += LANES) {
        const char *values = (const char *)work.values + at * size;
        __builtin_prefetch(values + PREFETCH_BYTES);
        encode_vector(work, values, at, LANES, highest, in_float32, lossless);
    }
    if (at < work.count) {
        double last[LANES] = {0};
        memcpy(last, (const char *)work.values + at * size, (work.count - at) * size);
        encode_vector(work, last, at, work.count - at, highest, in_float32, lossless);
    }
}

static void encode_run(const run *work, const gm_input_format *input) {
    if (input->in_float32 && input->lossless)
        encode_run_as(*work, input->bits, true, true);
    else if (input->in_float32)
        encode_run_as(*work, input->bits, true, false);
    else if (input->lossless)
        encode_run_as(*work, input->bits, false, true);
    else
        encode_run_as(*work, input->bits, false, false);
}

static void flag_beyond_float32(const gm_rows *rows, double *values, uint8_t *flags) {
    gm_rows_to_doubles(rows, values);
    for (size_t index = 0; index < rows->count * rows->columns; index++)
        if ((double)(float)values[index] != values[index])
            flags[index / rows->columns] = 1;
}

// Some whole rows, or a piece of one that starts at `column`.
static void encode_part(const gm_encoder *encoder, const gm_rows *part, size_t column,
                        int16_t *high, int16_t *low, uint8_t *flags) {
    const gm_input_format *input = &encoder->input;
    _Alignas(VECTOR_BYTES) union {
        float floats[GM_ENCODE_RUN_VALUES];
        double doubles[GM_ENCODE_RUN_VALUES];
    } converted;
    size_t size = input->in_float32 ? sizeof(float) : sizeof(double);
    run work = {
        .values = &converted,
        .offset = (const char *)encoder->offset + column * size,
        .gain = (const char *)encoder->gain + column * size,
        .count = part->count * part->columns,
        .columns = part->columns,
        .high = high,
        .low = gm_in_halves(input) ? low : NULL,
        .flags = flags,
    };
    if (input->in_float32 && input->lossless && !gm_type_fits_float(part->type))
        flag_beyond_float32(part, converted.doubles, flags);
    if (part->type == (input->in_float32 ? GM_FLOAT32 : GM_FLOAT64) &&
        (part->count == 1 || part->stride == part->columns * size))
        work.values = part->data;
    else if (input->in_float32)
        gm_rows_to_floats(part, converted.floats);
    else
        gm_rows_to_doubles(part, converted.doubles);
    encode_run(&work, input);
}

// Moves of a fixed size, the last of which overlaps the one before, cost less than a call a row.
INLINE void spread_by(size_t unit, const int16_t *run_codes, size_t rows, size_t columns,
                      int16_t *codes, size_t stride) {
    for (size_t row = 0; row < rows; row++, run_codes += columns, codes += stride) {
        memcpy(codes, run_codes, unit * sizeof *codes);
        for (size_t column = unit; column < columns; column += unit) {
            size_t at = GM_MIN(column, columns - unit);
            memcpy(codes + at, run_codes + at, unit * sizeof *codes);
        }
    }
}

static void spread(const int16_t *run_codes, size_t rows, size_t columns, int16_t *codes,
                   size_t stride) {
    if (columns >= 8)
        spread_by(8, run_codes, rows, columns, codes, stride);
    else if (columns >= 4)
        spread_by(4, run_codes, rows, columns, codes, stride);
    else if (columns >= 2)
        spread_by(2, run_codes, rows, columns, codes, stride);
    else
        spread_by(1, run_codes, rows, 1, codes, stride);
}

// Writes the last GM_HALF_ALIGN columns of both halves; the data's codes then overwrite their
// share.
static void pad_halves(const gm_input_format *input, size_t rows, int16_t *codes, size_t stride) {
    size_t half = gm_half_width(input), last = half - GM_HALF_ALIGN;
    int16_t low_end[GM_HALF_ALIGN] = {0};
    low_end[input->columns - last] = 1;
    for (size_t row = 0; row < rows; row++, codes += stride) {
        memset(codes + last, 0, sizeof low_end);
        memcpy(codes + half + last, low_end, sizeof low_end);
    }
}

static void encode_wide_row(const gm_encoder *encoder, const gm_rows *row, int16_t *codes,
                            size_t half, uint8_t *flag) {
    for (size_t column = 0; column < row->columns; column += GM_ENCODE_RUN_VALUES) {
        gm_rows piece = *row;
        piece.data = (const char *)row->data + column * gm_type_size(row->type);
        piece.columns = GM_MIN(row->columns - column, GM_ENCODE_RUN_VALUES);
        encode_part(encoder, &piece, column, codes + column, codes + half + column, flag);
    }
}

gm_encode_function GM_ISA_SYMBOL(gm_encode);
void GM_ISA_SYMBOL(gm_encode)(const gm_encoder *encoder, const gm_rows *rows, int16_t *codes,
                              size_t stride, uint8_t *flags) {
    size_t half = gm_in_halves(&encoder->input) ? gm_half_width(&encoder->input) : 0;
    memset(flags, 0, rows->count);
    for (size_t first = 0; first < rows->count; first += encoder->run_rows) {
        gm_rows part = gm_rows_slice(rows, first, GM_MIN(encoder->run_rows, rows->count - first));
        int16_t *to = codes + first * stride;
        if (half)
            pad_halves(&encoder->input, part.count, to, stride);
        if (encoder->run_rows == 1) {
            encode_wide_row(encoder, &part, to, half, flags + first);
        } else if (stride == part.columns) {
            encode_part(encoder, &part, 0, to, NULL, flags + first);
        } else {
            int16_t high[GM_ENCODE_RUN_VALUES], low[GM_ENCODE_RUN_VALUES];
            encode_part(encoder, &part, 0, high, low, flags + first);
            spread(high, part.count, part.columns, to, stride);
            if (half)
                spread(low, part.count, part.columns, to + half, stride);
        }
    }
}

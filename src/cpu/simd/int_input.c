// SPDX-License-Identifier: Apache-2.0
#include "cpu/simd/int_input.h"

#include "base/rows.h"
#include "base/status.h"
#include "cpu/simd/finish.h"

gm_status gm_int_input_create(const gm_input_format *format, gm_isa isa, gm_int_input *input) {
    input->bits = format->bits;
    GM_TRY(gm_encoder_create(format, isa, &input->encoder));
    if (!format->in_float32 || format->lossless)
        return GM_OK;
    size_t padded = gm_round_up(format->columns, LANES);
    input->offset = gm_alloc(2 * padded, sizeof(float));
    if (!input->offset)
        return GM_OUT_OF_MEMORY();
    input->gain = input->offset + padded;
    for (size_t column = 0; column < format->columns; column++) {
        input->offset[column] = (float)format->offset[column];
        input->gain[column] = (float)format->gain[column];
    }
    return GM_OK;
}

void gm_int_input_release(gm_int_input *input) {
    gm_encoder_free(input->encoder);
    free(input->offset);
}

#if defined(X86)
enum {
    FETCH_DISTANCE = 4096 // bytes
};

// Codes that are not yet held to their range. NaN and the lowest values give the lowest integer.
// `seen` gathers the codes' distances from the lowest code.
INLINE vint round_codes(vfloat values, vfloat offset, vfloat gain, uint32_t bits, vuint *seen) {
    vint codes = (vint)X86(cvtps_epi32)(vf_min(vf_splat(0x1p30F), (values - offset) * gain));
    *seen |= (vuint)codes + (1U << (bits - 1));
    return codes;
}

INLINE vint hold_codes(vshort codes, uint32_t bits) {
    return (vint)(bits == 8 ? vs_hold_to_bytes(codes) : codes);
}

INLINE void encode_floats(gm_int_input input, gm_rows rows, gm_codes codes, uint8_t *flags) {
    for (size_t row = 0; row < rows.count; row++) {
        const float *values = gm_row_at(&rows, row);
        vuint seen = {0};
        for (size_t next = 0; next < rows.columns; next += CODE_LANES) {
            size_t first = GM_MIN(next, rows.columns - CODE_LANES);
            vint halves[2];
            UNROLL
            for (size_t half = 0; half < 2; half++) {
                size_t at = first + half * LANES;
                __builtin_prefetch((const char *)(values + at) + FETCH_DISTANCE);
                halves[half] = round_codes(vf_load(values + at), vf_load(input.offset + at),
                                           vf_load(input.gain + at), input.bits, &seen);
            }
            vi_store(codes.at + row * codes.stride + first,
                     hold_codes(vs_narrow(halves[0], halves[1]), input.bits));
        }
        flags[row] = vi_overlap((vint)seen, vi_splat(-(1 << input.bits)));
    }
}

// Four columns at a time. Packing them to 16 bits does half of the transposing.
INLINE void encode_strip(gm_int_input input, gm_rows rows, vint *pairs, uint8_t *flags,
                         gm_fetch_cursor *ahead) {
    vuint seen[4] = {{0}};
    for (size_t next = 0; next < rows.columns; next += 4, pairs += 2 * COLUMN_STRIPS) {
        size_t first = GM_MIN(next, rows.columns - 4), repeated = next - first;
        vfloat offset = (vfloat)vi_load_quads(input.offset + first, 0);
        vfloat gain = (vfloat)vi_load_quads(input.gain + first, 0);
        vint codes[4];
        UNROLL
        for (size_t row = 0; row < 4; row++) {
            const float *values = (const float *)gm_row_at(&rows, row) + first;
            __builtin_prefetch(ahead->at += ahead->step);
            codes[row] = round_codes((vfloat)vi_load_quads(values, 4 * rows.stride), offset, gain,
                                     input.bits, &seen[row]);
        }
        vint two_rows[2];
        UNROLL
        for (size_t half = 0; half < 2; half++) {
            vraw packed = X86(packs_epi32)((vraw)codes[2 * half], (vraw)codes[2 * half + 1]);
            two_rows[half] = hold_codes((vshort)(packed >> 16 * repeated), input.bits);
        }
        pairs[0] = VECTOR_SHUFFLE(two_rows[0], two_rows[1], 0, 2, LANES, LANES + 2);
        if (repeated < 2)
            pairs[COLUMN_STRIPS] =
                VECTOR_SHUFFLE(two_rows[0], two_rows[1], 1, 3, LANES + 1, LANES + 3);
    }
    vi_transpose_quads((vint *)seen);
    vuint outside = (seen[0] | seen[1] | seen[2] | seen[3]) >> input.bits;
    gm_flag_strip(&(gm_columns){.rows = LANES}, 0, vi_sign_bits(outside != 0), flags);
}
#endif

void gm_encode_rows(const gm_int_input *input, const gm_rows *rows, gm_codes codes,
                    uint8_t *flags) {
#if defined(X86)
    if (input->offset && rows->type == GM_FLOAT32 && rows->columns >= CODE_LANES) {
        encode_floats(*input, *rows, codes, flags);
        return;
    }
#endif
    gm_encode(input->encoder, rows, codes.at, codes.stride, flags);
}

gm_fetch_cursor gm_encode_columns(const gm_int_input *input, const gm_rows *rows,
                                  size_t product_steps, int16_t *scratch, vint *pairs,
                                  uint8_t *flags) {
#if defined(X86)
    if (input->offset && rows->type == GM_FLOAT32 && rows->columns >= 4) {
        // Both go as fast as memory only if each fetches by its share of the time.
        size_t own_steps = gm_round_up(rows->columns, 4) * COLUMN_STRIPS;
        gm_fetch_cursor ahead =
            gm_fetch_next_batch(rows, own_steps * COLUMN_STRIPS + product_steps);
        size_t product_step = ahead.step;
        ahead.step *= COLUMN_STRIPS;
        memset(flags, 0, COLUMN_ROWS);
        for (size_t strip = 0; strip < COLUMN_STRIPS; strip++)
            encode_strip(*input, gm_rows_slice(rows, strip * LANES, LANES), pairs + strip,
                         flags + strip * LANES, &ahead);
        return (gm_fetch_cursor){ahead.at, product_step};
    }
#endif
    // An odd row's last pair ends in the next row's first code, whose weight is 0.
    gm_encode(input->encoder, rows, scratch, rows->columns, flags);
    gm_columns columns = gm_columns_at(pairs, COLUMN_ROWS, gm_divide_up(rows->columns, 2));
    gm_load_columns(scratch, rows->columns * sizeof *scratch, GM_CACHE_LINE, &columns);
    return gm_fetch_next_batch(rows, product_steps);
}

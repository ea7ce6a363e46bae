// SPDX-License-Identifier: Apache-2.0
#include "cpu/simd/requantise.h"

#include "cpu/simd/finish.h"
#include "cpu/simd/product.h"

INLINE vshort vs_splat(int value) {
    return (vshort){0} + (int16_t)value;
}

INLINE vshort vs_hold(vshort values, vshort lowest, vshort highest) {
#if defined(X86)
    return (vshort)X86(min_epi16)(X86(max_epi16)((vraw)values, (vraw)lowest), (vraw)highest);
#elif defined(GM_BUILD_NEON)
    return (vshort)vminq_s16(vmaxq_s16((int16x8_t)values, (int16x8_t)lowest), (int16x8_t)highest);
#else
    vshort under = values<lowest, over = values> highest;
    return (values & ~(under | over)) | (under & lowest) | (over & highest);
#endif
}

// Words whose halves are the lanes of a and of b, held to 16 bits.
INLINE vshort vs_pair_up(vint a, vint b) {
#if defined(X86)
    return (vshort)X86(unpacklo_epi16)(X86(packs_epi32)((vraw)a, (vraw)a),
                                       X86(packs_epi32)((vraw)b, (vraw)b));
#else
    vshort both = vs_narrow(a, b);
    return __builtin_shufflevector(both, both, 0, 4, 1, 5, 2, 6, 3, 7);
#endif
}

// Whether a and b have a one in the same place.
INLINE bool overlap(vint a, vint b) {
#if defined(VECTOR_AVX512)
    return _mm512_test_epi32_mask((vraw)a, (vraw)b) != 0;
#elif defined(VECTOR_AVX2)
    return !_mm256_testz_si256((vraw)a, (vraw)b);
#else
    vlong both = (vlong)(a & b);
    return (both[0] | both[1]) != 0;
#endif
}

// No sum of 32 bits needs more.
INLINE vint short_shifts(const int32_t *shifts) {
    return vi_min(vi_load(shifts), vi_splat(31));
}

INLINE vint lanes_in_use(size_t first, size_t width) {
    return vi_lane_numbers() + (int32_t)first < (int32_t)width;
}

// Without a table, the 8 bits below an 8-bit code make no difference.
static void requantise_bytes(const gm_int_layer *layer, const int32_t *shifts, gm_sums sums,
                             int16_t *codes, size_t code_stride, uint8_t *flags) {
    for (size_t first = 0; first < layer->width; first += CODE_LANES) {
        vint shift_a = short_shifts(shifts + first), shift_b = short_shifts(shifts + first + LANES);
        vint used = (vint)vs_narrow(lanes_in_use(first, layer->width),
                                    lanes_in_use(first + LANES, layer->width));
        vshort lowest = vs_splat(layer->flag_low ? INT8_MIN : INT16_MIN);
        vshort highest = vs_splat(layer->flag_high ? INT8_MAX : INT16_MAX);
        for (size_t row = 0; row < sums.rows; row++) {
            const int32_t *from = sums.low + row * sums.stride + first;
            vshort shifted = vs_narrow(vi_load(from) >> shift_a, vi_load(from + LANES) >> shift_b);
            vi_store(codes + row * code_stride + first,
                     (vint)vs_hold(shifted, vs_splat(INT8_MIN), vs_splat(INT8_MAX)));
            if (__builtin_expect(overlap((vint)((shifted < lowest) | (shifted > highest)), used),
                                 0))
                flags[row] = 1;
        }
    }
}

typedef struct long_shift {
    vint high_down, high_limit, high_up, low_down;
} long_shift;

INLINE long_shift long_shifts(vint shift) {
    vint low_down = vi_min(shift, vi_splat(16));
    return (long_shift){shift - low_down, vi_splat(1 << 14) << low_down, 16 - low_down, low_down};
}

// (high * 2^16 + low) >> shift, exact up to a magnitude of 2^30 and about that much beyond.
INLINE vint shift_long(vint high, vint low, const long_shift *shift) {
    high = vi_min(vi_max(high >> shift->high_down, -shift->high_limit), shift->high_limit);
    return (vint)((vuint)high << (vuint)shift->high_up) | low >> shift->low_down;
}

// (sum * 2^8) >> shift, likewise.
INLINE vint shift_widened(vint sum, const long_shift *shift) {
    return shift_long(sum >> 8, (sum & 0xff) << 8, shift);
}

// gm_table_lookup, as a weighted mean of two knots that one load fetches.
INLINE vint look_up(const int16_t *table, vint wide) {
    enum {
        WHOLE = 1 << GM_TABLE_FRACTION_BITS
    };
    vint position = vi_min(vi_max(wide, vi_splat(INT16_MIN)), vi_splat(INT16_MAX)) - INT16_MIN;
    vint segment = position >> GM_TABLE_FRACTION_BITS, knots;
#if defined(VECTOR_AVX512)
    knots = (vint)_mm512_i32gather_epi32((vraw)segment, table, sizeof *table);
#elif defined(VECTOR_AVX2)
    knots = (vint)_mm256_i32gather_epi32((const void *)table, (vraw)segment, sizeof *table);
#else
    int32_t pairs[LANES];
    for (size_t lane = 0; lane < LANES; lane++)
        memcpy(&pairs[lane], table + segment[lane], sizeof *pairs);
    knots = vi_load(pairs);
#endif
    vint fraction = position & (WHOLE - 1), shares = fraction << 16 | (WHOLE - fraction);
    return vi_dot_pairs(vi_splat(WHOLE / 2), knots, shares) >> GM_TABLE_FRACTION_BITS;
}

INLINE void requantise_wide(bool bytes, const gm_int_layer *layer, const int32_t *shifts,
                            gm_sums sums, int16_t *codes, size_t code_stride, uint8_t *flags) {
    const int16_t *table = layer->table;
    vint lowest = vi_splat(layer->flag_low ? INT16_MIN : INT32_MIN);
    vint highest = vi_splat(layer->flag_high ? INT16_MAX : INT32_MAX);
    for (size_t first = 0; first < layer->width; first += LANES) {
        long_shift shift = long_shifts(vi_load(shifts + first));
        vint used = lanes_in_use(first, layer->width);
        for (size_t row = 0; row < sums.rows; row++) {
            size_t at = row * sums.stride + first;
            vint low = vi_load(sums.low + at);
            vint wide = bytes ? shift_widened(low, &shift)
                              : shift_long(vi_load(sums.high + at), low, &shift);
            if (__builtin_expect(overlap((wide < lowest) | (wide > highest), used), 0))
                flags[row] = 1;
            if (table)
                wide = look_up(table, wide);
            vshort narrow = vs_narrow(wide, wide) >> (bytes ? 8 : 0);
            memcpy(codes + row * code_stride + first, &narrow, LANES * sizeof *codes);
        }
    }
}

void gm_requantise(const gm_int_layer *layer, const int32_t *shifts, const gm_sums *sums,
                   int16_t *codes, size_t code_stride, uint8_t *flags) {
    if (sums->high)
        requantise_wide(false, layer, shifts, *sums, codes, code_stride, flags);
    else if (layer->table)
        requantise_wide(true, layer, shifts, *sums, codes, code_stride, flags);
    else
        requantise_bytes(layer, shifts, *sums, codes, code_stride, flags);
}

void gm_shift_scores(size_t width, const int32_t *shifts, const gm_sums *sums) {
    int32_t *low = sums->low;
    const int32_t *high = sums->high;
    size_t end = sums->rows * sums->stride, stride = sums->stride;
    for (size_t first = 0; first < width; first += LANES) {
        long_shift shift = long_shifts(vi_load(shifts + first));
        vint short_shift = short_shifts(shifts + first);
        for (size_t at = first; at < end; at += stride)
            vi_store(low + at, high ? shift_long(vi_load(high + at), vi_load(low + at), &shift)
                                    : vi_load(low + at) >> short_shift);
    }
}

// One pair of outputs. `outside` gathers ones in the rows that saturate.
INLINE void requantise_pair(const gm_int_layer *layer, const vint *a, const vint *b, int shift_a,
                            int shift_b, vint *codes, vint *outside) {
    vshort lowest = vs_splat(INT8_MIN), highest = vs_splat(INT8_MAX);
    vshort low_limit = layer->flag_low ? lowest : vs_splat(INT16_MIN);
    vshort high_limit = layer->flag_high ? highest : vs_splat(INT16_MAX);
    vint down_a = vi_splat(GM_MIN(shift_a, 31)), down_b = vi_splat(GM_MIN(shift_b, 31));
    const int16_t *table = layer->table;
    UNROLL
    for (size_t strip = 0; strip < COLUMN_STRIPS; strip++) {
        vshort pair = vs_pair_up(a[strip] >> down_a, b[strip] >> down_b);
        outside[strip] |= (vint)(pair ^ vs_hold(pair, low_limit, high_limit));
        codes[strip] = (vint)vs_hold(pair, lowest, highest);
    }
    if (!table)
        return;
    long_shift long_a = long_shifts(vi_splat(shift_a)), long_b = long_shifts(vi_splat(shift_b));
    for (size_t strip = 0; strip < COLUMN_STRIPS; strip++)
        codes[strip] = (vint)(vs_pair_up(look_up(table, shift_widened(a[strip], &long_a)),
                                         look_up(table, shift_widened(b[strip], &long_b))) >>
                              8);
}

void gm_requantise_columns(const gm_int_layer *layer, const vint *sums, vint *codes,
                           uint8_t *flags) {
    gm_int_layer own = *layer; // no store to the codes can change this copy
    vint outside[COLUMN_STRIPS] = {{0}};
    for (size_t first = 0; first < own.width; first += 2, codes += COLUMN_STRIPS) {
        size_t second = GM_MIN(first + 1, own.width - 1);
        requantise_pair(&own, sums + first * COLUMN_STRIPS, sums + second * COLUMN_STRIPS,
                        own.shift[first], own.shift[second], codes, outside);
    }
    gm_columns columns = gm_columns_at(NULL, COLUMN_ROWS, 0);
    UNROLL
    for (size_t strip = 0; strip < COLUMN_STRIPS; strip++)
        gm_flag_strip(&columns, strip, vi_sign_bits(outside[strip] != 0), flags);
}

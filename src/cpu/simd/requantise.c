// SPDX-License-Identifier: Apache-2.0
// Sums are shifted and held first. A table is then applied to all of them in one pass.
#include "cpu/simd/requantise.h"

#include "cpu/simd/finish.h"
#include "cpu/simd/product.h"

// ---- Tables -------------------------------------------------------------------------------------

enum {
    WHOLE = 1 << GM_TABLE_FRACTION_BITS
};

#if defined(VECTOR_AVX512)
// gm_table_lookup, less the `spare` lowest bits. Permutations of 64 knots each are several times
// quicker than gathers; a lane that one does not serve keeps its index for the next.
static void look_up(const int16_t *table, int spare, vshort *values, size_t count) {
    enum {
        PARTS = GM_TABLE_SEGMENTS / CODE_LANES
    };
    vraw knots[PARTS], rises[PARTS];
    for (size_t part = 0; part < PARTS; part++) {
        knots[part] = (vraw)vi_load(table + part * CODE_LANES);
        rises[part] = _mm512_sub_epi16((vraw)vi_load(table + part * CODE_LANES + 1), knots[part]);
    }
    for (vshort *value = values; value < values + count; value++) {
        vushort position = (vushort)*value ^ 0x8000, segment = position / WHOLE;
        vraw knot = (vraw)segment, rise = knot, owner = (vraw)(segment / (2 * CODE_LANES));
        UNROLL
        for (size_t part = 0; part < PARTS; part += 2) {
            __mmask32 served = _mm512_cmpeq_epi16_mask(owner, (vraw)vs_splat((int)part / 2));
            knot = _mm512_mask2_permutex2var_epi16(knots[part], knot, served, knots[part + 1]);
            rise = _mm512_mask2_permutex2var_epi16(rises[part], rise, served, rises[part + 1]);
        }
        vushort share = position % WHOLE << (15 - GM_TABLE_FRACTION_BITS);
        *value = (vshort)_mm512_add_epi16(knot, _mm512_mulhrs_epi16(rise, (vraw)share)) >> spare;
    }
}
#else
// gm_table_lookup, as a weighted mean of two knots that one load fetches.
INLINE vint look_up_lanes(const int16_t *table, vint wide) {
    table += GM_TABLE_SEGMENTS / 2;
    vint segment = wide >> GM_TABLE_FRACTION_BITS;
#if defined(VECTOR_AVX2)
    vint knots = (vint)_mm256_i32gather_epi32((const void *)table, (vraw)segment, sizeof *table);
#else
    int32_t pairs[LANES];
    for (size_t lane = 0; lane < LANES; lane++)
        memcpy(&pairs[lane], table + segment[lane], sizeof *pairs);
    vint knots = vi_load(pairs);
#endif
    vint fraction = wide & (WHOLE - 1), shares = fraction << 16 | (WHOLE - fraction);
    return vi_dot_pairs(vi_splat(WHOLE / 2), knots, shares) >> GM_TABLE_FRACTION_BITS;
}

// Leaves out the `spare` lowest bits.
static void look_up(const int16_t *table, int spare, vshort *values, size_t count) {
    for (vshort *value = values; value < values + count; value++) {
        vint even = look_up_lanes(table, (vint)((vuint)*value << 16) >> 16);
        vint odd = look_up_lanes(table, (vint)*value >> 16);
        *value = (vshort)((even & 0xffff) | (vint)((vuint)odd << 16)) >> spare;
    }
}
#endif

// ---- Shifts -------------------------------------------------------------------------------------

typedef enum shift_kind {
    TO_BYTE,   // in an 8-bit program, to a code: the 8 bits below it make no difference
    TO_TABLE,  // in an 8-bit program, to a table's argument
    FROM_LONG, // in a 16-bit program
} shift_kind;

typedef struct shifter {
    vint down, limit, up, low_down;
} shifter;

INLINE shifter make_shifter(shift_kind kind, vint shift) {
    // What a sum, or its high word, is worth beside the result.
    vint worth = vi_splat(kind == TO_BYTE ? 0 : kind == TO_TABLE ? 8 : 16);
    vint spent = vi_min(shift, worth), up = worth - spent;
    return (shifter){vi_min(shift - spent, vi_splat(31)), vi_splat(1 << 30) >> up, up, spent};
}

// Exact up to a magnitude of 2^30, and about that much beyond.
INLINE vint shift_sums(shift_kind kind, const gm_sums *sums, size_t at, const shifter *shift) {
    vint top = vi_load((kind == FROM_LONG ? sums->high : sums->low) + at) >> shift->down;
    if (kind == TO_BYTE)
        return top;
    top = (vint)((vuint)vi_min(vi_max(top, -shift->limit), shift->limit) << (vuint)shift->up);
    if (kind == FROM_LONG)
        top |= vi_load(sums->low + at) >> shift->low_down;
    return top;
}

void gm_shift_scores(size_t width, const int32_t *shifts, const gm_sums *sums) {
    gm_sums own = *sums; // no store to the scores can change this copy
    for (size_t first = 0; first < width; first += LANES) {
        shifter plain = make_shifter(TO_BYTE, vi_load(shifts + first));
        shifter wide = make_shifter(FROM_LONG, vi_load(shifts + first));
        for (size_t at = first; at < own.rows * own.stride; at += own.stride)
            vi_store(own.low + at, own.high ? shift_sums(FROM_LONG, &own, at, &wide)
                                            : shift_sums(TO_BYTE, &own, at, &plain));
    }
}

void gm_shift_score_columns(const gm_int_layer *layer, const gm_sums *sums) {
    gm_sums own = *sums;
    for (size_t output = 0; output < layer->width; output++) {
        shifter plain = make_shifter(TO_BYTE, vi_splat(layer->shift[output]));
        shifter wide = make_shifter(FROM_LONG, vi_splat(layer->shift[output]));
        for (size_t row = 0; row < COLUMN_ROWS; row += LANES) {
            size_t at = output * own.step + row;
            vi_store(own.low + output * COLUMN_ROWS + row,
                     own.high ? shift_sums(FROM_LONG, &own, at, &wide)
                              : shift_sums(TO_BYTE, &own, at, &plain));
        }
    }
}

// ---- Codes --------------------------------------------------------------------------------------

// Marks the lanes whose least or greatest shifted sum flags a row.
INLINE vint saturates(shift_kind kind, const gm_int_layer *layer, vint least, vint greatest) {
    int32_t highest = kind == TO_BYTE ? INT8_MAX : INT16_MAX;
    return (least < (layer->flag_low ? ~highest : INT32_MIN)) |
           (greatest > (layer->flag_high ? highest : INT32_MAX));
}

INLINE vint lanes_in_use(size_t first, size_t width) {
    return vi_lane_numbers() + (int32_t)first < (int32_t)width;
}

INLINE void shift_rows(shift_kind kind, gm_int_layer layer, const int32_t *shifts, gm_sums sums,
                       int16_t *codes, size_t code_stride, uint8_t *flags) {
    for (size_t row = 0; row < sums.rows; row++, codes += code_stride) {
        vint least = {0}, greatest = {0};
        for (size_t first = 0; first < layer.width; first += CODE_LANES) {
            vint halves[2];
            UNROLL
            for (size_t half = 0; half < 2; half++) {
                size_t output = first + half * LANES;
                shifter shift = make_shifter(kind, vi_load(shifts + output));
                halves[half] = shift_sums(kind, &sums, row * sums.stride + output, &shift);
                if (first + CODE_LANES > layer.width)
                    halves[half] &= lanes_in_use(output, layer.width);
                least = vi_min(least, halves[half]);
                greatest = vi_max(greatest, halves[half]);
            }
            vshort both = vs_narrow(halves[0], halves[1]);
            vi_store(codes + first, (vint)(kind == TO_BYTE ? vs_hold_to_bytes(both) : both));
        }
        flags[row] |= vi_sign_bits(saturates(kind, &layer, least, greatest)) != 0;
    }
}

void gm_requantise(const gm_int_layer *layer, const int32_t *shifts, const gm_sums *sums,
                   int16_t *codes, size_t code_stride, uint8_t *flags) {
    if (sums->high)
        shift_rows(FROM_LONG, *layer, shifts, *sums, codes, code_stride, flags);
    else if (layer->table)
        shift_rows(TO_TABLE, *layer, shifts, *sums, codes, code_stride, flags);
    else
        shift_rows(TO_BYTE, *layer, shifts, *sums, codes, code_stride, flags);
    if (layer->table)
        look_up(layer->table, sums->high ? 0 : 8, (vshort *)codes,
                sums->rows * code_stride / CODE_LANES);
}

INLINE void shift_columns(shift_kind kind, gm_int_layer layer, gm_sums sums, vint *codes,
                          uint8_t *flags) {
    vint least[COLUMN_STRIPS] = {{0}}, greatest[COLUMN_STRIPS] = {{0}};
    for (size_t first = 0; first < layer.width; first += 2, codes += COLUMN_STRIPS) {
        size_t second = GM_MIN(first + 1, layer.width - 1);
        shifter shift_a = make_shifter(kind, vi_splat(layer.shift[first]));
        shifter shift_b = make_shifter(kind, vi_splat(layer.shift[second]));
        UNROLL
        for (size_t strip = 0; strip < COLUMN_STRIPS; strip++) {
            vint a = shift_sums(kind, &sums, first * sums.step + strip * LANES, &shift_a);
            vint b = shift_sums(kind, &sums, second * sums.step + strip * LANES, &shift_b);
            if (layer.flag_low)
                least[strip] = vi_min(least[strip], vi_min(a, b));
            greatest[strip] = vi_max(greatest[strip], vi_max(a, b));
            vshort pair = vs_pair_up(a, b);
            codes[strip] = (vint)(kind == TO_BYTE ? vs_hold_to_bytes(pair) : pair);
        }
    }
    UNROLL
    for (size_t strip = 0; strip < COLUMN_STRIPS; strip++)
        gm_flag_strip(&(gm_columns){.rows = COLUMN_ROWS}, strip,
                      vi_sign_bits(saturates(kind, &layer, least[strip], greatest[strip])), flags);
}

void gm_requantise_columns(const gm_int_layer *layer, const gm_sums *sums, vint *codes,
                           uint8_t *flags) {
    if (sums->high)
        shift_columns(FROM_LONG, *layer, *sums, codes, flags);
    else if (layer->table)
        shift_columns(TO_TABLE, *layer, *sums, codes, flags);
    else
        shift_columns(TO_BYTE, *layer, *sums, codes, flags);
    if (layer->table)
        look_up(layer->table, sums->high ? 0 : 8, (vshort *)codes,
                gm_divide_up(layer->width, 2) * COLUMN_STRIPS);
}

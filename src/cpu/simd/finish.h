// SPDX-License-Identifier: Apache-2.0
// The end of a network: the last layer's sums to values. Outputs are usually few, so most of this
// works on columns, where each lane holds a different row.
#pragma once

#include "base/memory.h"
#include "cpu/isa.h"
#include "cpu/simd/vector.h"
#include "model/graph.h"

#define gm_load_columns GM_ISA_SYMBOL(gm_load_columns)
#define gm_finish_rows GM_ISA_SYMBOL(gm_finish_rows)
#define gm_finish_values GM_ISA_SYMBOL(gm_finish_values)

// Column c of the rows from s * LANES on is at[c * strips + s]. Spare lanes hold anything.
typedef struct gm_columns {
    vint *at;
    size_t rows, strips, width;
} gm_columns;

INLINE gm_columns gm_columns_at(void *memory, size_t rows, size_t width) {
    return (gm_columns){memory, rows, gm_divide_up(rows, LANES), width};
}

INLINE unsigned gm_strip_rows(const gm_columns *columns, size_t strip) {
    return (unsigned)GM_MIN((size_t)LANES, columns->rows - strip * LANES);
}

// Sets the flags of the strip's rows whose bit is set.
INLINE void gm_flag_strip(const gm_columns *columns, size_t strip, unsigned bits, uint8_t *flags) {
    for (bits &= (1U << gm_strip_rows(columns, strip)) - 1; bits; bits &= bits - 1)
        flags[strip * LANES + (size_t)__builtin_ctz(bits)] = 1;
}

INLINE void gm_flag_not_finite(const gm_columns *floats, uint8_t *flags) {
    for (size_t strip = 0; strip < floats->strips; strip++) {
        vint largest = {0}; // by their bits, infinity and NaN are above every finite magnitude
        for (size_t column = 0; column < floats->width; column++)
            largest = vi_max(largest, floats->at[column * floats->strips + strip] & INT32_MAX);
        gm_flag_strip(floats, strip, vi_sign_bits(vf_is_not_finite((vfloat)largest)), flags);
    }
}

// Transposes rows of 32-bit values, `stride` bytes apart. Past the columns' width, it keeps to
// the first `readable` bytes of each.
void gm_load_columns(const void *rows, size_t stride, size_t readable, const gm_columns *columns);

// Applies the last function, the head and, if `mapped`, the output map to columns of float sums,
// and stores the values. Unless `flags` is NULL, it flags the rows whose finite sums give a value
// that is not finite.
void gm_finish_values(const gm_graph *graph, bool mapped, const gm_columns *sums, void *values,
                      uint8_t *flags);

// The same for rows of more than GM_MOST_COLUMNS sums, `stride` vectors apart, whose spare lanes
// hold anything.
void gm_finish_rows(const gm_graph *graph, bool mapped, vfloat *sums, size_t stride, size_t rows,
                    void *values, uint8_t *flags);

// Gives the spare lanes of a row's last vector this value.
INLINE void gm_pad_row(vfloat *row, size_t width, float value) {
    vfloat *last = row + (width - 1) / LANES;
    *last = vf_select(vi_lane_numbers() <= (int32_t)((width - 1) % LANES), *last, vf_splat(value));
}

INLINE bool gm_row_is_finite(vfloat *row, size_t width) {
    gm_pad_row(row, width, 0);
    vint largest = {0};
    for (size_t at = 0; at * LANES < width; at++)
        largest = vi_max(largest, (vint)row[at] & INT32_MAX);
    return !vi_sign_bits(vf_is_not_finite((vfloat)largest));
}

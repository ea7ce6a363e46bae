// SPDX-License-Identifier: Apache-2.0
// Plain loops, which the compiler turns into each instruction set's vectors.
#include "cpu/extremes.h"

#include "base/memory.h"
#include "base/rows.h"

#include <math.h>

// Adding and taking away these constants rounds to a whole number.
static inline float float_fraction(float value) {
    return fabsf(value - ((value + 0x1.8p23F) - 0x1.8p23F));
}

static inline double double_fraction(double value) {
    return fabs(value - ((value + 0x1.8p52) - 0x1.8p52));
}

#define FRACTION(value)                                                                            \
    _Generic((value), float : float_fraction(value), double : double_fraction(value), default : 0)

// Four rows at a time, to save on loads and stores of the extremes.
#define DEFINE_WIDEN(name, c_type)                                                                 \
    typedef c_type name##_value;                                                                   \
    static void widen_##name(const void *const four[4], size_t columns,                            \
                             name##_value *restrict low, name##_value *restrict high,              \
                             name##_value *restrict fraction) {                                    \
        const name##_value *first = four[0], *second = four[1];                                    \
        const name##_value *third = four[2], *fourth = four[3];                                    \
        for (size_t column = 0; column < columns; column++) {                                      \
            c_type a = first[column], b = second[column], c = third[column], d = fourth[column];   \
            c_type low_ab = GM_MIN(a, b), low_cd = GM_MIN(c, d), least = GM_MIN(low_ab, low_cd);   \
            c_type top_ab = GM_MAX(a, b), top_cd = GM_MAX(c, d), most = GM_MAX(top_ab, top_cd);    \
            low[column] = GM_MIN(low[column], least);                                              \
            high[column] = GM_MAX(high[column], most);                                             \
            fraction[column] += (FRACTION(a) + FRACTION(b)) + (FRACTION(c) + FRACTION(d));         \
        }                                                                                          \
    }
GM_TYPES(DEFINE_WIDEN)

void GM_ISA_SYMBOL(gm_widen_extremes)(const gm_rows *rows, const gm_extremes *extremes) {
    for (size_t row = 0; row < rows->count; row += 4) {
        const void *four[4];
        for (size_t index = 0; index < 4; index++)
            four[index] = gm_row_at(rows, GM_MIN(row + index, rows->count - 1));
        switch (rows->type) {
#define WIDEN(name, c_type)                                                                        \
    case name:                                                                                     \
        widen_##name(four, rows->columns, extremes->low, extremes->high, extremes->fraction);      \
        break;
            GM_TYPES(WIDEN)
        }
    }
}

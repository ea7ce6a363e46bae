// SPDX-License-Identifier: Apache-2.0
// Integers as the fewest signed powers of two. Magnitudes stay below 2^62.
#pragma once

#include <stdint.h>

typedef struct gm_digits {
    uint64_t plus, minus;
} gm_digits;

static inline unsigned gm_bit_length(uint64_t value) {
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

static inline unsigned gm_lowest_bit(uint64_t value) {
    return (unsigned)__builtin_ctzll(value);
}

static inline uint64_t gm_low_mask(unsigned bits) {
    return ((uint64_t)1 << bits) - 1;
}

static inline uint64_t gm_magnitude(int64_t value) {
    return (uint64_t)(value < 0 ? -value : value);
}

// The canonical form, in which no two digits are neighbours.
static inline gm_digits gm_signed_digits(int64_t value) {
    uint64_t half = gm_magnitude(value) >> 1, sum = gm_magnitude(value) + half;
    uint64_t up = sum & ~half, down = half & ~sum;
    return value < 0 ? (gm_digits){down, up} : (gm_digits){up, down};
}

static inline unsigned gm_digit_count(int64_t value) {
    gm_digits digits = gm_signed_digits(value);
    return (unsigned)__builtin_popcountll(digits.plus | digits.minus);
}

// The digits of all the shortest forms: 3 is 4 - 1, and also 2 + 1. Taking any one of them away
// leaves a number with one digit less.
static inline gm_digits gm_removable_digits(int64_t value) {
    gm_digits canonical = gm_signed_digits(value), all = canonical, turned = canonical;
    do {
        turned =
            (gm_digits){turned.plus >> 2 & canonical.minus, turned.minus >> 2 & canonical.plus};
        all.plus |= turned.plus * 3;
        all.minus |= turned.minus * 3;
    } while (turned.plus | turned.minus);
    return all;
}

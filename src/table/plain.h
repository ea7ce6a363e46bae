// SPDX-License-Identifier: Apache-2.0
// The short way through the numbers that fill most tables: bare, and of at most 19 digits.
#pragma once

#include "table/cells.h"

#include <string.h>

// Text is loaded in blocks, so this much must be readable after a line end.
#define GM_PLAIN_PADDING 64

enum {
    GM_EXACT_DIGITS = 15, // a double holds them
    GM_WORD_DIGITS = 19,  // a uint64_t holds them
    GM_EXACT_POWER = 22,  // of ten, in a double
    GM_MAX_POWER = 280,   // with 19 digits, still far from overflow
};

static inline const char *gm_append_digits(const char *text, uint64_t *digits) {
    for (; gm_is_digit(*text); text++)
        *digits = *digits * 10 + (uint64_t)(*text - '0');
    return text;
}

// Each byte of the word is one digit, and the lowest comes first.
static inline uint64_t gm_join_digits(uint64_t word) {
    word = (word * (10 << 8 | 1)) >> 8 & 0x00ff00ff00ff00ff;
    word = (word * (100 << 16 | 1)) >> 16 & 0x0000ffff0000ffff;
    return (word * (UINT64_C(10000) << 32 | 1)) >> 32;
}

// Loads eight bytes as digits, and returns the top bits of those that are none.
static inline uint64_t gm_load_digits(const char *text, uint64_t *word) {
    memcpy(word, text, sizeof *word);
    *word ^= 0x3030303030303030;
    return ((*word + 0x7676767676767676) | *word) & 0x8080808080808080;
}

// As gm_append_digits, without a branch on each digit, which pays where their count varies.
static inline const char *gm_append_many_digits(const char *text, uint64_t *digits) {
    static const uint32_t tens[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000};
    for (;; text += 8) {
        uint64_t word = 0, above_nine = gm_load_digits(text, &word);
        if (above_nine) {
            unsigned count = (unsigned)__builtin_ctzll(above_nine) / 8;
            *digits = *digits * tens[count] + gm_join_digits(word << 8 << (56 - 8 * count));
            return text + count;
        }
        *digits = *digits * tens[8] + gm_join_digits(word);
    }
}

static inline const char *gm_add_exponent(const char *text, ptrdiff_t *exponent) {
    const char *first = text + (*text == '-' || *text == '+');
    uint64_t digits = 0;
    const char *end = gm_append_digits(first, &digits);
    if (end == first || end - first > 3)
        return NULL;
    *exponent += *text == '-' ? -(ptrdiff_t)digits : (ptrdiff_t)digits;
    return end;
}

// A bit for each of the next 64 bytes that is the separator or a line feed.
static inline uint64_t gm_find_cell_ends(const char *text, char separator) {
    typedef uint8_t bytes __attribute__((vector_size(16)));
    uint64_t ends = 0;
    for (size_t first = 0; first < GM_PLAIN_PADDING; first += sizeof(bytes)) {
        bytes block;
        uint64_t halves[2];
        memcpy(&block, text + first, sizeof block);
        block = (bytes)((block == (uint8_t)separator) | (block == '\n')) & 1;
        memcpy(halves, &block, sizeof halves);
        // The product gathers the bytes' low bits in its top byte.
        ends |= (halves[0] * 0x0102040810204080 >> 56 | halves[1] * 0x0102040810204080 >> 56 << 8)
                << first;
    }
    return ends;
}

// Reads one to three digits, as counts and pixels have. Returns NULL for anything else.
static inline const char *gm_scan_small(const char *text, double *value) {
    uint64_t word = 0;
    uint32_t stops = (uint32_t)gm_load_digits(text, &word);
    if (!stops || stops & 0x80)
        return NULL;
    unsigned count = (unsigned)__builtin_ctz(stops) / 8;
    uint32_t pairs = ((uint32_t)word << (32 - 8 * count)) * (10 << 8 | 1) >> 8 & 0x00ff00ff;
    *value = (int32_t)(pairs * (100 << 16 | 1) >> 16);
    return text + count;
}

// Reads a number that ends within eight bytes of its sign, with no branch on its digits. Returns
// NULL for any other. An exponent is left for the caller to notice.
static inline const char *gm_scan_short(const char *text, char mark, double *value) {
    static const double tens[2][8] = {{1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7},
                                      {-1e0, -1e1, -1e2, -1e3, -1e4, -1e5, -1e6, -1e7}};
    bool is_negative = *text == '-';
    text += is_negative;
    uint64_t word = 0, stops = gm_load_digits(text, &word);
    unsigned whole = (unsigned)__builtin_ctzll(stops | UINT64_C(1) << 63) / 8;
    bool has_mark = text[whole] == mark;
    stops &= stops - has_mark;
    if (!stops || !whole)
        return NULL;
    unsigned length = (unsigned)__builtin_ctzll(stops) / 8, count = length - has_mark;
    uint64_t fraction = UINT64_MAX << 8 * whole;
    word = (word & ~fraction) | (word >> 8 & fraction);
    *value = (double)(int32_t)gm_join_digits(word << (64 - 8 * count)) /
             tens[is_negative][count - whole];
    return text + length;
}

// Returns the end of the finite number at `text`, or NULL where gm_cell_number has to decide.
// `mark` is the decimal mark, or a digit where there is none.
static inline const char *gm_scan_plain(const char *text, char separator, char mark,
                                        double *value) {
    static const double tens[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                  1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                  1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    static const double signs[] = {1, -1};
    const double sign = signs[*text == '-'];
    text += *text == '-';
    if (!gm_is_digit(*text))
        return NULL;
    uint64_t digits = (uint64_t)(*text - '0');
    const char *end = gm_append_digits(text + 1, &digits);
    ptrdiff_t count = end - text, exponent = 0;
    if (*end == separator && count <= GM_EXACT_DIGITS) {
        *value = (double)(int64_t)digits * sign;
        return end;
    }
    if (*end == mark) {
        const char *fraction = end + 1;
        end = gm_append_many_digits(fraction, &digits);
        exponent = fraction - end;
        count -= exponent;
    }
    for (; count > GM_WORD_DIGITS && (*text == '0' || *text == mark); text++)
        count -= *text == '0';
    if ((*end | ' ') == 'e')
        end = gm_add_exponent(end + 1, &exponent);
    if (count <= GM_EXACT_DIGITS && exponent <= 0 && exponent >= -GM_EXACT_POWER) {
        // Both sides are exact, so the division rounds once and correctly.
        *value = (double)(int64_t)digits / tens[-exponent] * sign;
        return end;
    }
    if (count > GM_WORD_DIGITS || exponent > GM_MAX_POWER || exponent < -GM_MAX_POWER)
        return NULL;
    double magnitude = gm_decimal_to_double((gm_decimal){digits, (int)exponent});
    *value = magnitude * sign;
    return magnitude >= 0 ? end : NULL;
}

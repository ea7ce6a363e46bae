// SPDX-License-Identifier: Apache-2.0
// What product_loops.h needs for every word of integers.
#pragma once

#include "cpu/simd/vector.h"

typedef vint vword;

INLINE vint load_word(const int32_t *at) {
    int32_t word;
    memcpy(&word, at, sizeof word);
    return vi_splat(word);
}

INLINE vint add(vint a, vint b) {
    return (vint)((vuint)a + (vuint)b);
}

// Requantising does a ReLU's work.
INLINE vint rectify(vint sums) {
    return sums;
}

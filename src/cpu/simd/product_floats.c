// SPDX-License-Identifier: Apache-2.0
// The product's loops for words that are floats.
#include "cpu/simd/functions.h"

typedef vfloat vword;

#define load_vector vf_load
#define add vf_add
#define rectify vf_rectify

INLINE vfloat load_word(const int32_t *at) {
    float word;
    memcpy(&word, at, sizeof word);
    return vf_splat(word);
}

INLINE vfloat accumulate(vfloat sums, vfloat word, vfloat vector) {
    return vf_fma(word, vector, sums);
}

#include "cpu/simd/product_loops.h"

const gm_product_loops gm_float_loops = PRODUCT_LOOPS;

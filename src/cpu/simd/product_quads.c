// SPDX-License-Identifier: Apache-2.0
// The product's loops for words of four bytes, unsigned in the rows and signed in the weights.
#include "cpu/simd/product_integers.h"

#if defined(VECTOR_VNNI)
#define load_vector vi_load

INLINE vint accumulate(vint sums, vint word, vint vector) {
    __asm__(VECTOR_VNNI "vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(word), "vm"(vector));
    return sums;
}

#define accumulate_column(sums, word, vector) accumulate(sums, vector, word)

#include "cpu/simd/product_loops.h"

const gm_product_loops gm_quad_loops = PRODUCT_LOOPS;
#endif

// SPDX-License-Identifier: Apache-2.0
// The product's loops for words of two int16.
#include "cpu/simd/product_integers.h"

INLINE vint load_vector(const vint *at) {
#if defined(GM_BUILD_NEON)
    // NEON multiplies by one lane of a register, so the two inputs of a pair go in separate halves.
    int16x4x2_t halves = vld2_s16((const int16_t *)at);
    return (vint)vcombine_s16(halves.val[0], halves.val[1]);
#else
    return *at;
#endif
}

INLINE vint accumulate(vint sums, vint word, vint vector) {
#if defined(GM_BUILD_NEON)
    int16x4_t pair = vget_low_s16((int16x8_t)word);
    int32x4_t first = vmlal_lane_s16((int32x4_t)sums, vget_low_s16((int16x8_t)vector), pair, 0);
    return (vint)vmlal_lane_s16(first, vget_high_s16((int16x8_t)vector), pair, 1);
#elif defined(VECTOR_VNNI)
    // As an intrinsic, this makes GCC copy every sum to another register and back.
    __asm__(VECTOR_VNNI "vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(word), "vm"(vector));
    return sums;
#elif defined(X86)
    // As an intrinsic, the addition makes GCC work out all the products first, and spill them.
    vint products = (vint)X86(madd_epi16)((vraw)word, (vraw)vector);
    __asm__ volatile("vpaddd %1, %0, %0" : "+v"(sums) : "v"(products));
    return sums;
#else
    return vi_dot_pairs(sums, word, vector);
#endif
}

#include "cpu/simd/product_loops.h"

const gm_product_loops gm_pair_loops = PRODUCT_LOOPS;

// SPDX-License-Identifier: Apache-2.0
// A layer's integer sums to its codes or scores, as program.h defines them.
#pragma once

#include "cpu/isa.h"
#include "cpu/simd/vector.h"
#include "quantise/program.h"

#define gm_requantise GM_ISA_SYMBOL(gm_requantise)
#define gm_requantise_columns GM_ISA_SYMBOL(gm_requantise_columns)
#define gm_shift_scores GM_ISA_SYMBOL(gm_shift_scores)

enum {
    CODE_LANES = 2 * LANES // rows of codes and of sums are padded to a multiple of this
};

// The sums of a batch. In an 8-bit program they are `low`, and `high` is NULL. Otherwise each is
// high * 2^16 + low, where low is 0 to 65535.
typedef struct gm_sums {
    int32_t *low, *high;
    size_t rows, stride;
} gm_sums;

// `shifts` are the layer's, padded. It sets the flags of the rows that saturate.
void gm_requantise(const gm_int_layer *layer, const int32_t *shifts, const gm_sums *sums,
                   int16_t *codes, size_t code_stride, uint8_t *flags);

// The same by columns, in an 8-bit program: each two columns of sums give one of pairs of codes.
void gm_requantise_columns(const gm_int_layer *layer, const vint *sums, vint *codes,
                           uint8_t *flags);

// Leaves the scores in `low`.
void gm_shift_scores(size_t width, const int32_t *shifts, const gm_sums *sums);

// Each lane of a, then of b, held to 16 bits.
INLINE vshort vs_narrow(vint a, vint b) {
#if defined(VECTOR_AVX512)
    vraw order = {0, 2, 4, 6, 1, 3, 5, 7};
    return (vshort)_mm512_permutexvar_epi64(order, _mm512_packs_epi32((vraw)a, (vraw)b));
#elif defined(VECTOR_AVX2)
    return (vshort)_mm256_permute4x64_epi64(_mm256_packs_epi32((vraw)a, (vraw)b), 0xd8);
#elif defined(GM_BUILD_NEON)
    return (vshort)vcombine_s16(vqmovn_s32((int32x4_t)a), vqmovn_s32((int32x4_t)b));
#else
    vint lowest = vi_splat(INT16_MIN), highest = vi_splat(INT16_MAX);
    return __builtin_shufflevector((vshort)vi_min(vi_max(a, lowest), highest),
                                   (vshort)vi_min(vi_max(b, lowest), highest), 0, 2, 4, 6, 8, 10,
                                   12, 14);
#endif
}

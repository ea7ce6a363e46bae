// SPDX-License-Identifier: Apache-2.0
// Vectors of an integer network's codes, 16 bits each.
#pragma once

#include "cpu/simd/vector.h"

enum {
    CODE_LANES = 2 * LANES // rows of codes and of sums are padded to a multiple of this
};

typedef VECTOR_OF(uint16_t, VECTOR_BYTES) vushort;

INLINE vshort vs_splat(int value) {
    return (vshort){0} + (int16_t)value;
}

INLINE vshort vs_hold_to_bytes(vshort values) {
    vshort lowest = vs_splat(INT8_MIN), highest = vs_splat(INT8_MAX);
#if defined(X86)
    return (vshort)X86(min_epi16)(X86(max_epi16)((vraw)values, (vraw)lowest), (vraw)highest);
#elif defined(GM_BUILD_NEON)
    return (vshort)vminq_s16(vmaxq_s16((int16x8_t)values, (int16x8_t)lowest), (int16x8_t)highest);
#else
    vshort under = (values < lowest), over = (values > highest);
    return (values & ~(under | over)) | (under & lowest) | (over & highest);
#endif
}

// Whether a and b have a one in the same place.
INLINE bool vi_overlap(vint a, vint b) {
#if defined(VECTOR_AVX512)
    return _mm512_test_epi32_mask((vraw)a, (vraw)b) != 0;
#elif defined(VECTOR_AVX2)
    return !_mm256_testz_si256((vraw)a, (vraw)b);
#else
    vlong both = (vlong)(a & b);
    return (both[0] | both[1]) != 0;
#endif
}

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

#if defined(X86)
// In each 16 bytes, the four 16-bit parts of the first half take turns with those of the second.
INLINE vshort vs_interleave_halves(vraw halves) {
    static const uint8_t order[] = {0, 1, 8, 9, 2, 3, 10, 11, 4, 5, 12, 13, 6, 7, 14, 15};
    return (vshort)X86(shuffle_epi8)(halves, (vraw)vi_load_quads(order, 0));
}
#endif

// Words whose halves are the lanes of a and of b, held to 16 bits.
INLINE vshort vs_pair_up(vint a, vint b) {
#if defined(X86)
    return vs_interleave_halves(X86(packs_epi32)((vraw)a, (vraw)b));
#else
    vshort both = vs_narrow(a, b);
    return __builtin_shufflevector(both, both, 0, 4, 1, 5, 2, 6, 3, 7);
#endif
}

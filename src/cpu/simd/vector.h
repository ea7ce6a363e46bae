// SPDX-License-Identifier: Apache-2.0
// Vectors of this build's native width. C's operators work on the integer and double types. Floats
// go through the functions here, because GCC turns their operators into scalar code on ARMv7, whose
// NEON also reads denormal numbers as 0.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#if defined(GM_BUILD_AVX512) || defined(GM_BUILD_AVX512VNNI)
#define VECTOR_AVX512
#define VECTOR_BYTES 64
#define X86(name) _mm512_##name
#elif defined(GM_BUILD_AVX2) || defined(GM_BUILD_AVX2VNNI)
#define VECTOR_AVX2
#define VECTOR_BYTES 32
#define X86(name) _mm256_##name
#else
#define VECTOR_BYTES 16
#endif

// The start of a VNNI instruction, in this build's encoding.
#if defined(GM_BUILD_AVX512VNNI)
#define VECTOR_VNNI ""
#elif defined(GM_BUILD_AVX2VNNI)
#define VECTOR_VNNI "%{vex%} "
#endif

#if defined(X86)
#include <immintrin.h>
#elif defined(GM_BUILD_NEON)
#include <arm_neon.h>
#endif

#if defined(GM_BUILD_NEON) && defined(__aarch64__)
#define VECTOR_NEON64
#endif

#if defined(VECTOR_AVX512) || defined(__aarch64__)
#define VECTOR_REGISTERS 32
#else
#define VECTOR_REGISTERS 16
#endif

enum {
    LANES = VECTOR_BYTES / 4 // of a vfloat or a vint
};

#define INLINE static inline __attribute__((always_inline))
// Before a loop of a few steps, so that the arrays it indexes stay in registers.
#define UNROLL _Pragma("GCC unroll 32")

#define VECTOR_OF(type, bytes) type __attribute__((vector_size(bytes), may_alias))
typedef VECTOR_OF(float, VECTOR_BYTES) vfloat;
typedef VECTOR_OF(int32_t, VECTOR_BYTES) vint; // also a mask: -1 or 0 in each lane
typedef VECTOR_OF(uint32_t, VECTOR_BYTES) vuint;
typedef VECTOR_OF(int16_t, VECTOR_BYTES) vshort;
typedef VECTOR_OF(uint8_t, VECTOR_BYTES) vbyte;
typedef VECTOR_OF(double, VECTOR_BYTES) vdouble;
typedef VECTOR_OF(int64_t, VECTOR_BYTES) vlong;
typedef VECTOR_OF(long long, VECTOR_BYTES) vraw; // what x86's integer intrinsics take

// ---- Loads and stores, at any alignment ---------------------------------------------------------

#define VECTOR_ACCESS(prefix, vector, scalar)                                                      \
    INLINE vector prefix##_load(const void *from) {                                                \
        vector value;                                                                              \
        memcpy(&value, from, sizeof value);                                                        \
        return value;                                                                              \
    }                                                                                              \
    INLINE void prefix##_store(void *to, vector value) {                                           \
        memcpy(to, &value, sizeof value);                                                          \
    }                                                                                              \
    INLINE vector prefix##_splat(scalar value) {                                                   \
        return value - (vector){0};                                                                \
    }
VECTOR_ACCESS(vf, vfloat, float)
VECTOR_ACCESS(vi, vint, int32_t)
VECTOR_ACCESS(vd, vdouble, double)

// 0, 1, 2 and so on.
INLINE vint vi_lane_numbers(void) {
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return vi_load(numbers);
}

// The first `count` (0 to LANES) values of 32 bits, then zeros. Nothing after them is read.
INLINE vint vi_load_first(const void *from, unsigned count) {
#if defined(VECTOR_AVX512)
    return (vint)_mm512_maskz_loadu_epi32((__mmask16)((1U << count) - 1), from);
#elif defined(VECTOR_AVX2)
    return (vint)_mm256_maskload_epi32(from, (vraw)(vi_lane_numbers() < (int32_t)count));
#else
    vint value = {0};
    memcpy(&value, from, count * sizeof(int32_t));
    return value;
#endif
}

INLINE void vi_store_first(void *to, vint value, unsigned count) {
#if defined(VECTOR_AVX512)
    _mm512_mask_storeu_epi32(to, (__mmask16)((1U << count) - 1), (vraw)value);
#else
    if (count == LANES)
        vi_store(to, value);
    else
        memcpy(to, &value, count * sizeof(int32_t));
#endif
}

// ---- Masks --------------------------------------------------------------------------------------

INLINE vint vi_select(vint mask, vint yes, vint no) {
#if defined(VECTOR_AVX2)
    return (vint)_mm256_blendv_ps((__m256)no, (__m256)yes, (__m256)mask);
#else
    return (mask & yes) | (~mask & no);
#endif
}

INLINE vfloat vf_select(vint mask, vfloat yes, vfloat no) {
    return (vfloat)vi_select(mask, (vint)yes, (vint)no);
}

// Bit i is the sign of lane i.
INLINE unsigned vi_sign_bits(vint mask) {
#if defined(VECTOR_AVX512)
    return _mm512_movepi32_mask((vraw)mask);
#elif defined(VECTOR_AVX2)
    return (unsigned)_mm256_movemask_ps((__m256)mask);
#else
    vint bits = (mask >> 31) & (vint){1, 2, 4, 8};
    return (unsigned)(bits[0] | bits[1] | bits[2] | bits[3]);
#endif
}

// ---- Floats -------------------------------------------------------------------------------------

#if defined(GM_BUILD_NEON)
#define VECTOR_OPERATOR(result, name, symbol, neon)                                                \
    INLINE result name(vfloat a, vfloat b) {                                                       \
        return (result)neon((float32x4_t)a, (float32x4_t)b);                                       \
    }
#else
#define VECTOR_OPERATOR(result, name, symbol, neon)                                                \
    INLINE result name(vfloat a, vfloat b) {                                                       \
        return a symbol b;                                                                         \
    }
#endif
VECTOR_OPERATOR(vfloat, vf_add, +, vaddq_f32)
VECTOR_OPERATOR(vfloat, vf_sub, -, vsubq_f32)
VECTOR_OPERATOR(vfloat, vf_mul, *, vmulq_f32)
// Comparisons with NaN are false.
VECTOR_OPERATOR(vint, vf_less, <, vcltq_f32)
VECTOR_OPERATOR(vint, vf_at_most, <=, vcleq_f32)
VECTOR_OPERATOR(vint, vf_equal, ==, vceqq_f32)

// a * b + c: rounded once where the processor can, and twice otherwise.
INLINE vfloat vf_fma(vfloat a, vfloat b, vfloat c) {
#if defined(X86)
    return X86(fmadd_ps)(a, b, c);
#elif defined(VECTOR_NEON64)
    return (vfloat)vfmaq_f32((float32x4_t)c, (float32x4_t)a, (float32x4_t)b);
#elif defined(GM_BUILD_NEON)
    return (vfloat)vmlaq_f32((float32x4_t)c, (float32x4_t)a, (float32x4_t)b);
#else
    return a * b + c;
#endif
}

INLINE vdouble vd_fma(vdouble a, vdouble b, vdouble c) {
#if defined(X86)
    return X86(fmadd_pd)(a, b, c);
#elif defined(VECTOR_NEON64)
    return (vdouble)vfmaq_f64((float64x2_t)c, (float64x2_t)a, (float64x2_t)b);
#else
    return a * b + c;
#endif
}

// Both give NaN where b is NaN. Where only a is, NEON gives NaN and the others give b.
INLINE vfloat vf_min(vfloat a, vfloat b) {
#if defined(X86)
    return X86(min_ps)(a, b);
#elif defined(GM_BUILD_NEON)
    return (vfloat)vminq_f32((float32x4_t)a, (float32x4_t)b);
#else
    return vf_select(a < b, a, b);
#endif
}

INLINE vfloat vf_max(vfloat a, vfloat b) {
#if defined(X86)
    return X86(max_ps)(a, b);
#elif defined(GM_BUILD_NEON)
    return (vfloat)vmaxq_f32((float32x4_t)a, (float32x4_t)b);
#else
    return vf_select(a > b, a, b);
#endif
}

INLINE vfloat vf_abs(vfloat value) {
    return (vfloat)((vint)value & INT32_MAX);
}

INLINE vint vf_is_not_finite(vfloat value) {
    return (vint)vf_abs(value) > 0x7f7fffff;
}

// ---- Conversions --------------------------------------------------------------------------------

INLINE vfloat vf_from_int(vint value) {
#if defined(GM_BUILD_NEON)
    return (vfloat)vcvtq_f32_s32((int32x4_t)value);
#else
    return __builtin_convertvector(value, vfloat);
#endif
}

// To the nearest integer, the even one on a tie. Magnitudes must be below 2^22.
INLINE vint vf_round_to_int(vfloat value) {
#if defined(X86)
    return (vint)X86(cvtps_epi32)(value);
#elif defined(VECTOR_NEON64)
    return (vint)vcvtnq_s32_f32((float32x4_t)value);
#else
    vfloat no_fraction_bits = vf_splat(0x1.8p23F);
    return (vint)((vuint)vf_add(value, no_fraction_bits) - (vuint)no_fraction_bits);
#endif
}

// ---- Integers -----------------------------------------------------------------------------------

INLINE vint vi_min(vint a, vint b) {
#if defined(X86)
    return (vint)X86(min_epi32)((vraw)a, (vraw)b);
#elif defined(GM_BUILD_NEON)
    return (vint)vminq_s32((int32x4_t)a, (int32x4_t)b);
#else
    return vi_select(a < b, a, b);
#endif
}

INLINE vint vi_max(vint a, vint b) {
#if defined(X86)
    return (vint)X86(max_epi32)((vraw)a, (vraw)b);
#elif defined(GM_BUILD_NEON)
    return (vint)vmaxq_s32((int32x4_t)a, (int32x4_t)b);
#else
    return vi_select(a > b, a, b);
#endif
}

// Adds to each lane the two products of its 16-bit halves in a and b. The sums wrap.
INLINE vint vi_dot_pairs(vint sums, vint a, vint b) {
#if defined(GM_BUILD_AVX512VNNI)
    return (vint)_mm512_dpwssd_epi32((vraw)sums, (vraw)a, (vraw)b);
#elif defined(GM_BUILD_AVX2VNNI)
    return (vint)_mm256_dpwssd_avx_epi32((vraw)sums, (vraw)a, (vraw)b);
#elif defined(X86)
    return (vint)((vuint)sums + (vuint)X86(madd_epi16)((vraw)a, (vraw)b));
#elif defined(GM_BUILD_NEON)
    int32x4_t low = vmlal_s16((int32x4_t)sums, vmovn_s32((int32x4_t)a), vmovn_s32((int32x4_t)b));
    return (vint)vmlal_s16(low, vshrn_n_s32((int32x4_t)a, 16), vshrn_n_s32((int32x4_t)b, 16));
#else
    vint low = ((vint)((vuint)a << 16) >> 16) * ((vint)((vuint)b << 16) >> 16);
    return (vint)((vuint)sums + (vuint)low + (vuint)((a >> 16) * (b >> 16)));
#endif
}

// ---- Across lanes -------------------------------------------------------------------------------

#if VECTOR_BYTES == 64
#define VECTOR_QUADS(a, b, c, d, step)                                                             \
    VECTOR_QUAD(a, b, c, d, 0), VECTOR_QUAD(a, b, c, d, step),                                     \
        VECTOR_QUAD(a, b, c, d, 2 * (step)), VECTOR_QUAD(a, b, c, d, 3 * (step))
#elif VECTOR_BYTES == 32
#define VECTOR_QUADS(a, b, c, d, step) VECTOR_QUAD(a, b, c, d, 0), VECTOR_QUAD(a, b, c, d, step)
#else
#define VECTOR_QUADS(a, b, c, d, step) a, b, c, d
#endif
#define VECTOR_QUAD(a, b, c, d, at) (a) + (at), (b) + (at), (c) + (at), (d) + (at)
// The same shuffle in every group of four lanes; LANES and up stand for y's.
#define VECTOR_SHUFFLE(x, y, a, b, c, d) __builtin_shufflevector(x, y, VECTOR_QUADS(a, b, c, d, 4))

// Lane i takes the value of lane i ^ distance.
INLINE vfloat vf_swap_lanes(vfloat value, int32_t distance) {
    vint sources = vi_lane_numbers() ^ distance;
#if defined(VECTOR_AVX512)
    return _mm512_permutexvar_ps((vraw)sources, value);
#elif defined(VECTOR_AVX2)
    return _mm256_permutevar8x32_ps(value, (vraw)sources);
#else
    return (vfloat){value[sources[0]], value[sources[1]], value[sources[2]], value[sources[3]]};
#endif
}

// These two give their answer in every lane.
INLINE vfloat vf_total(vfloat value) {
    UNROLL
    for (int32_t distance = LANES / 2; distance; distance /= 2)
        value = vf_add(value, vf_swap_lanes(value, distance));
    return value;
}

INLINE vfloat vf_largest(vfloat value) {
    UNROLL
    for (int32_t distance = LANES / 2; distance; distance /= 2)
        value = vf_max(value, vf_swap_lanes(value, distance));
    return value;
}

// Transposes, in each group of four lanes, the square that these four vectors hold.
INLINE void vi_transpose_quads(vint square[4]) {
    vint ab_low = VECTOR_SHUFFLE(square[0], square[1], 0, LANES, 1, LANES + 1);
    vint ab_high = VECTOR_SHUFFLE(square[0], square[1], 2, LANES + 2, 3, LANES + 3);
    vint cd_low = VECTOR_SHUFFLE(square[2], square[3], 0, LANES, 1, LANES + 1);
    vint cd_high = VECTOR_SHUFFLE(square[2], square[3], 2, LANES + 2, 3, LANES + 3);
    square[0] = VECTOR_SHUFFLE(ab_low, cd_low, 0, 1, LANES, LANES + 1);
    square[1] = VECTOR_SHUFFLE(ab_low, cd_low, 2, 3, LANES + 2, LANES + 3);
    square[2] = VECTOR_SHUFFLE(ab_high, cd_high, 0, 1, LANES, LANES + 1);
    square[3] = VECTOR_SHUFFLE(ab_high, cd_high, 2, 3, LANES + 2, LANES + 3);
}

// Sixteen bytes from each of LANES / 4 places, `stride` bytes apart.
INLINE vint vi_load_quads(const void *from, size_t stride) {
#if defined(X86)
#define QUAD(index) _mm_loadu_si128((const void *)((const char *)from + (index)*stride))
#if defined(VECTOR_AVX512)
    __m512i low = _mm512_inserti32x4(_mm512_castsi128_si512(QUAD(0)), QUAD(1), 1);
    return (vint)_mm512_inserti32x4(_mm512_inserti32x4(low, QUAD(2), 2), QUAD(3), 3);
#else
    return (vint)_mm256_inserti128_si256(_mm256_castsi128_si256(QUAD(0)), QUAD(1), 1);
#endif
#undef QUAD
#else
    (void)stride;
    return vi_load(from);
#endif
}

// Four 32-bit columns of LANES rows, `stride` bytes apart: lane r of columns[c] is row r's.
INLINE void vi_load_columns(const void *from, size_t stride, vint columns[4]) {
    UNROLL
    for (size_t row = 0; row < 4; row++)
        columns[row] = vi_load_quads((const char *)from + row * stride, 4 * stride);
    vi_transpose_quads(columns);
}

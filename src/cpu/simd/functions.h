// SPDX-License-Identifier: Apache-2.0
// Functions of one argument on vectors. Each activation turns an infinite sum into NaN, which the
// later layers pass on, so that one look at the last layer finds every row that went wrong.
#pragma once

#include "cpu/isa.h"
#include "cpu/simd/vector.h"
#include "model/function.h"

#define gm_apply_function GM_ISA_SYMBOL(gm_apply_function)

// In place, on `count` vectors.
void gm_apply_function(const gm_function *function, vfloat *values, size_t count);

INLINE vfloat vf_zero_if_finite(vfloat x) {
    return vf_sub(x, x);
}

INLINE vfloat vf_rectify(vfloat x) {
    return vf_max(x, vf_zero_if_finite(x));
}

INLINE vfloat vf_divide(vfloat a, vfloat b) {
#if defined(GM_BUILD_NEON) && !defined(VECTOR_NEON64)
    float32x4_t inverse = vrecpeq_f32((float32x4_t)b);
    inverse = vmulq_f32(inverse, vrecpsq_f32((float32x4_t)b, inverse));
    inverse = vmulq_f32(inverse, vrecpsq_f32((float32x4_t)b, inverse));
    return vf_mul(a, (vfloat)inverse);
#else
    return a / b;
#endif
}

#define LEAST_EXPONENT (-87.0F) // e to a lower power is not a normal float

// Splits e^x into power * (1 + the result), where power is a power of two. |x| is at most 87.
INLINE vfloat vf_split_exp(vfloat x, vfloat *power) {
    // The sum has no fraction bits, and its lowest bits are the power's biased exponent.
    vfloat rounder = vf_splat(0x1.8p23F + 127);
    vfloat rounded = vf_fma(x, vf_splat(1.44269504F), rounder);
    vfloat doublings = vf_sub(rounded, rounder);
    *power = (vfloat)((vuint)rounded << 23);
    vfloat rest = vf_fma(doublings, vf_splat(-0.693359375F), x); // ln 2 in two parts
    rest = vf_fma(doublings, vf_splat(2.12194440e-4F), rest);
    // Fitted to (e^r - 1 - r) / r^2 for |r| up to half of ln 2.
    vfloat series = vf_fma(rest, vf_splat(0.00833807508F), vf_splat(0.0418725886F));
    series = vf_fma(rest, series, vf_splat(0.16666831F));
    series = vf_fma(rest, series, vf_splat(0.499994025F));
    return vf_fma(vf_mul(rest, rest), series, rest);
}

// For x up to 0.
INLINE vfloat vf_exp(vfloat x) {
    vfloat power, least = vf_splat(LEAST_EXPONENT);
    vfloat excess = vf_split_exp(vf_max(least, x), &power);
    return (vfloat)((vint)vf_fma(excess, power, power) & ~vf_less(x, least));
}

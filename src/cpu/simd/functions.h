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

// An exponential is one long chain of steps. The processor overlaps several only if they are
// written a step at a time, so these functions take up to WAYS vectors.
enum {
    WAYS = 4
};
#define EACH_WAY(statement) UNROLL for (size_t way = 0; way < ways; way++)(statement)

#define MOST_EXPONENT 87.0F // past which e^x or e^-x is not a normal float

// Splits e^x into power * (1 + excess), where power is a power of two. The excess replaces x.
INLINE void vf_split_exp(size_t ways, vfloat *x, vfloat *power) {
    // A sum with this has no fraction bits, and its lowest bits are the power's biased exponent.
    vfloat rounder = vf_splat(0x1.8p23F + 127), doublings[WAYS], series[WAYS];
    EACH_WAY(power[way] = vf_fma(x[way], vf_splat(1.44269504F), rounder));
    EACH_WAY(doublings[way] = vf_sub(power[way], rounder));
    EACH_WAY(power[way] = (vfloat)((vuint)power[way] << 23));
    EACH_WAY(x[way] =
                 vf_fma(doublings[way], vf_splat(-0.693359375F), x[way])); // ln 2, in two parts
    EACH_WAY(x[way] = vf_fma(doublings[way], vf_splat(2.12194440e-4F), x[way]));
    // Fitted to (e^x - 1 - x) / x^2 for |x| up to half of ln 2.
    EACH_WAY(series[way] = vf_fma(x[way], vf_splat(0.00833807508F), vf_splat(0.0418725886F)));
    EACH_WAY(series[way] = vf_fma(x[way], series[way], vf_splat(0.16666831F)));
    EACH_WAY(series[way] = vf_fma(x[way], series[way], vf_splat(0.499994025F)));
    EACH_WAY(x[way] = vf_fma(vf_mul(x[way], x[way]), series[way], x[way]));
}

// For x up to 0.
INLINE void vf_exp(size_t ways, vfloat *x) {
    // Here the power's exponent is 0, and so is the result.
    vfloat vanishing = vf_splat(-88), excess[WAYS], power[WAYS];
    EACH_WAY(excess[way] = vf_select(vf_less(x[way], vf_splat(-MOST_EXPONENT)), vanishing, x[way]));
    vf_split_exp(ways, excess, power);
    EACH_WAY(x[way] = vf_fma(excess[way], power[way], power[way]));
}

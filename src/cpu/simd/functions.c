// SPDX-License-Identifier: Apache-2.0
#include "cpu/simd/functions.h"

#include "base/memory.h"

#include <math.h>

// Each replaces `ways` vectors, none of which holds an infinity. It passes NaN on.
#define FUNCTION(name)                                                                             \
    INLINE void name(size_t ways, vfloat *x, __attribute__((unused)) gm_function f)

INLINE vfloat hold(vfloat x, float low, float high) {
    return vf_min(vf_splat(high), vf_max(vf_splat(low), x));
}

INLINE vfloat negate(vfloat x) {
    return (vfloat)((vint)x ^ INT32_MIN);
}

// The factors go from the highest power to the lowest.
#define POLYNOMIAL(ways, x, factors, sum) polynomial(ways, x, factors, GM_COUNT_OF(factors), sum)
INLINE void polynomial(size_t ways, const vfloat *x, const float *factors, size_t count,
                       vfloat *sum) {
    EACH_WAY(sum[way] = vf_splat(factors[0]));
    UNROLL
    for (size_t index = 1; index < count; index++)
        EACH_WAY(sum[way] = vf_fma(sum[way], x[way], vf_splat(factors[index])));
}

// Keeps its relative accuracy near 0.
INLINE void exp_less_one(size_t ways, vfloat *x) {
    vfloat power[WAYS];
    EACH_WAY(x[way] = hold(x[way], -20, 20));
    vf_split_exp(ways, x, power);
    EACH_WAY(x[way] = vf_fma(x[way], power[way], vf_sub(power[way], vf_splat(1))));
}

// x = numerator / (1 + e^-x)
INLINE void divide_by_logistic(size_t ways, const vfloat *numerator, vfloat *x) {
    vfloat excess[WAYS], power[WAYS];
    // Further out, a sigmoid would be a denormal number, and slow.
    EACH_WAY(excess[way] = hold(negate(x[way]), -MOST_EXPONENT, MOST_EXPONENT));
    vf_split_exp(ways, excess, power);
    EACH_WAY(power[way] = vf_fma(excess[way], power[way], vf_add(power[way], vf_splat(1))));
    EACH_WAY(x[way] = vf_divide(numerator[way], power[way]));
}

// value * sigmoid(gate), which is 0 far below 0.
INLINE void apply_gate(size_t ways, vfloat *value, vfloat *gate) {
    EACH_WAY(value[way] = vf_select(vf_less(gate[way], vf_splat(-80)), vf_splat(0), value[way]));
    divide_by_logistic(ways, value, gate);
    EACH_WAY(value[way] = gate[way]);
}

// erfc(|x| * scale), as t * p(t) * e^-z^2, where z is that argument and t = 1 / (1 + 0.4 z).
INLINE void error_tail(size_t ways, const vfloat *x, float scale, vfloat *tail) {
    static const float fit[] = {0.0400533788F, -0.134415865F, 0.0716285706F,
                                0.102304831F,  0.0696955696F, 0.197751552F,
                                0.200752109F,  0.2266054F,    0.225624502F};
    vfloat z[WAYS], t[WAYS], one = vf_splat(1);
    EACH_WAY(z[way] = vf_min(vf_splat(10), vf_mul(vf_abs(x[way]), vf_splat(scale))));
    EACH_WAY(t[way] = vf_divide(one, vf_fma(z[way], vf_splat(0.4F), one)));
    EACH_WAY(z[way] = vf_mul(z[way], negate(z[way])));
    vf_exp(ways, z);
    POLYNOMIAL(ways, t, fit, tail);
    EACH_WAY(tail[way] = vf_mul(vf_mul(tail[way], t[way]), z[way]));
}

FUNCTION(rectify) {
    EACH_WAY(x[way] = vf_rectify(x[way]));
}

FUNCTION(leak) {
    EACH_WAY(x[way] =
                 vf_fma(vf_min(vf_splat(0), x[way]), vf_splat((float)f.alpha), vf_rectify(x[way])));
}

FUNCTION(sigmoid) {
    vfloat ones[WAYS];
    EACH_WAY(ones[way] = vf_splat(1));
    divide_by_logistic(ways, ones, x);
}

FUNCTION(hyperbolic_tangent) {
    EACH_WAY(x[way] = vf_add(x[way], x[way]));
    exp_less_one(ways, x);
    EACH_WAY(x[way] = vf_divide(x[way], vf_add(x[way], vf_splat(2))));
}

FUNCTION(elu) {
    vfloat below[WAYS];
    EACH_WAY(below[way] = vf_min(vf_splat(0), x[way]));
    exp_less_one(ways, below);
    EACH_WAY(x[way] = vf_fma(below[way], vf_splat((float)f.alpha), vf_rectify(x[way])));
}

FUNCTION(clip) {
    EACH_WAY(x[way] = hold(x[way], (float)f.alpha, (float)f.beta));
}

FUNCTION(softplus) {
    // ln(1 + u) / u, from 0 to 1.
    static const float fit[] = {0.00523275742F, -0.0295058098F, 0.0782274902F,
                                -0.136634409F,  0.191061392F,   -0.248430312F,
                                0.333191067F,   -0.499994934F,  0.99999994F};
    vfloat u[WAYS], ratio[WAYS];
    EACH_WAY(u[way] = negate(vf_abs(x[way])));
    vf_exp(ways, u);
    POLYNOMIAL(ways, u, fit, ratio);
    EACH_WAY(x[way] = vf_fma(u[way], ratio[way], vf_rectify(x[way])));
}

FUNCTION(softsign) {
    EACH_WAY(x[way] = hold(x[way], -0x1p30F, 0x1p30F)); // ARMv7 divides by way of the inverse
    EACH_WAY(x[way] = vf_divide(x[way], vf_add(vf_abs(x[way]), vf_splat(1))));
}

FUNCTION(error_function) {
    // erf(x) / x by x^2, for |x| up to 0.75.
    static const float fit[] = {0.00415870082F, -0.0263601281F, 0.11273732F, -0.376119286F,
                                1.12837911F};
    vfloat far[WAYS], square[WAYS], near[WAYS];
    error_tail(ways, x, 1, far);
    EACH_WAY(far[way] = (vfloat)((vint)vf_sub(vf_splat(1), far[way]) | ((vint)x[way] & INT32_MIN)));
    EACH_WAY(square[way] = vf_mul(x[way], x[way]));
    POLYNOMIAL(ways, square, fit, near);
    EACH_WAY(x[way] = vf_select(vf_less(square[way], vf_splat(0.75F * 0.75F)),
                                vf_mul(near[way], x[way]), far[way]));
}

FUNCTION(gelu) {
    vfloat tail[WAYS];
    error_tail(ways, x, (float)M_SQRT1_2, tail);
    EACH_WAY(x[way] =
                 vf_fma(vf_mul(vf_abs(x[way]), vf_splat(-0.5F)), tail[way], vf_rectify(x[way])));
}

FUNCTION(gelu_by_tanh) {
    vfloat gate[WAYS], linear = vf_splat((float)(M_2_SQRTPI * M_SQRT2));
    vfloat cubic = vf_splat((float)(M_2_SQRTPI * M_SQRT2 * 0.044715));
    EACH_WAY(gate[way] = vf_mul(vf_fma(vf_mul(x[way], x[way]), cubic, linear), x[way]));
    apply_gate(ways, x, gate);
}

FUNCTION(silu) {
    vfloat gate[WAYS];
    EACH_WAY(gate[way] = x[way]);
    apply_gate(ways, x, gate);
}

FUNCTION(hard_swish) {
    EACH_WAY(x[way] = vf_mul(x[way],
                             vf_mul(hold(vf_add(x[way], vf_splat(3)), 0, 6), vf_splat(1 / 6.0F))));
}

FUNCTION(plainly) {
    for (size_t way = 0; way < ways; way++)
        for (size_t lane = 0; lane < LANES; lane++)
            if (!isnan(x[way][lane]))
                x[way][lane] = (float)gm_function_apply(&f, x[way][lane]);
}

#define APPLY_WAYS(name, count)                                                                    \
    for (size_t ways = (count); values + ways <= end; values += ways) {                            \
        vfloat x[WAYS];                                                                            \
        EACH_WAY(x[way] = vf_add(values[way], vf_zero_if_finite(values[way])));                    \
        name(ways, x, own);                                                                        \
        EACH_WAY(values[way] = x[way]);                                                            \
    }
#define APPLY(label, name)                                                                         \
    label:                                                                                         \
    APPLY_WAYS(name, WAYS)                                                                         \
    APPLY_WAYS(name, 1)                                                                            \
    break;

void gm_apply_function(const gm_function *function, vfloat *values, size_t count) {
    gm_function own = *function; // no store to the values can change this copy
    const vfloat *end = values + count;
    switch (own.kind) {
    case GM_IDENTITY:
        break;
        APPLY(case GM_RELU, rectify)
        APPLY(case GM_LEAKY_RELU, leak)
        APPLY(case GM_SIGMOID, sigmoid)
        APPLY(case GM_TANH, hyperbolic_tangent)
        APPLY(case GM_ELU, elu)
        APPLY(case GM_CLIP, clip)
        APPLY(case GM_SOFTPLUS, softplus)
        APPLY(case GM_SOFTSIGN, softsign)
        APPLY(case GM_ERF, error_function)
        APPLY(case GM_GELU, gelu)
        APPLY(case GM_GELU_TANH, gelu_by_tanh)
        APPLY(case GM_SILU, silu)
        APPLY(case GM_HARD_SWISH, hard_swish)
        APPLY(default, plainly)
    }
}

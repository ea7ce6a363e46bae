// SPDX-License-Identifier: Apache-2.0
#include "cpu/simd/functions.h"

#include <math.h>

INLINE vfloat sigmoid(vfloat x) {
    vfloat one = vf_splat(1), power;
    // Past 87 the result would be a denormal number, and slow.
    vfloat exponent = vf_sub(vf_zero_if_finite(x), x);
    exponent = vf_min(vf_splat(-LEAST_EXPONENT), vf_max(vf_splat(LEAST_EXPONENT), exponent));
    vfloat excess = vf_split_exp(exponent, &power);
    return vf_divide(one, vf_fma(excess, power, vf_add(power, one)));
}

// From e^2x - 1, which keeps its relative accuracy near 0.
INLINE vfloat hyperbolic_tangent(vfloat x) {
    vfloat power;
    vfloat exponent = vf_fma(x, vf_splat(2), vf_zero_if_finite(x));
    exponent = vf_min(vf_splat(20), vf_max(vf_splat(-20), exponent));
    vfloat excess = vf_split_exp(exponent, &power);
    vfloat less_one = vf_fma(excess, power, vf_sub(power, vf_splat(1)));
    return vf_divide(less_one, vf_add(less_one, vf_splat(2)));
}

INLINE vfloat leaky_relu(vfloat x, vfloat slope) {
    return vf_fma(vf_min(vf_splat(0), x), slope, vf_rectify(x));
}

static void apply_plainly(const gm_function *function, vfloat *values, size_t count) {
    for (size_t index = 0; index < count; index++)
        for (size_t lane = 0; lane < LANES; lane++) {
            float x = values[index][lane];
            values[index][lane] = isfinite(x) ? (float)gm_function_apply(function, x) : NAN;
        }
}

void gm_apply_function(const gm_function *function, vfloat *values, size_t count) {
    vfloat slope = vf_splat((float)function->alpha);
    switch (function->kind) {
#define EACH(expression)                                                                           \
    for (vfloat *x = values; x < values + count; x++)                                              \
        *x = (expression);                                                                         \
    break
    case GM_IDENTITY:
        break;
    case GM_RELU:
        EACH(vf_rectify(*x));
    case GM_LEAKY_RELU:
        EACH(leaky_relu(*x, slope));
    case GM_SIGMOID:
        EACH(sigmoid(*x));
    case GM_TANH:
        EACH(hyperbolic_tangent(*x));
#undef EACH
    default:
        apply_plainly(function, values, count);
    }
}

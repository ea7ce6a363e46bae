// SPDX-License-Identifier: Apache-2.0
#include "model/function.h"

#include <math.h>

// NaN stays NaN, and `high` wins where the bounds cross.
static double clip(double x, double low, double high) {
    double raised = x < low ? low : x;
    return raised > high ? high : raised;
}

static double softplus(double x) {
    return fmax(x, 0) + log1p(exp(-fabs(x)));
}

double gm_function_apply(const gm_function *function, double x) {
    switch (function->kind) {
    case GM_RELU:
        return x < 0 ? 0 : x;
    case GM_LEAKY_RELU:
        return x < 0 ? function->alpha * x : x;
    case GM_SIGMOID:
        return 1 / (1 + exp(-x));
    case GM_TANH:
        return tanh(x);
    case GM_ELU:
        return x < 0 ? function->alpha * expm1(x) : x;
    case GM_CLIP:
        return clip(x, function->alpha, function->beta);
    case GM_SOFTPLUS:
        return softplus(x);
    case GM_SOFTSIGN:
        return x / (1 + fabs(x));
    case GM_ERF:
        return erf(x);
    case GM_GELU:
        return x / 2 * erfc(-x * M_SQRT1_2);
    case GM_GELU_TANH:
        return x / 2 * (1 + tanh(M_2_SQRTPI * M_SQRT1_2 * (x + 0.044715 * x * x * x)));
    case GM_SILU:
        return x / (1 + exp(-x));
    case GM_HARD_SWISH:
        return x * clip(x / 6 + 0.5, 0, 1);
    case GM_GAUSSIAN:
        return exp(-x * x);
    case GM_MISH:
        return x * tanh(softplus(x));
    default:
        return x;
    }
}

const char *gm_function_name(const gm_function *function) {
    static const char *const names[GM_FUNCTION_KINDS] = {
        [GM_IDENTITY] = "",
        [GM_RELU] = "relu",
        [GM_LEAKY_RELU] = "leaky-relu",
        [GM_SIGMOID] = "sigmoid",
        [GM_TANH] = "tanh",
        [GM_ELU] = "elu",
        [GM_CLIP] = "clip",
        [GM_SOFTPLUS] = "softplus",
        [GM_SOFTSIGN] = "softsign",
        [GM_ERF] = "erf",
        [GM_GELU] = "gelu",
        [GM_GELU_TANH] = "gelu-tanh",
        [GM_SILU] = "silu",
        [GM_HARD_SWISH] = "hard-swish",
        [GM_GAUSSIAN] = "gaussian",
        [GM_MISH] = "mish",
    };
    return names[function->kind];
}

bool gm_function_is_strictly_increasing(const gm_function *function) {
    gm_function_kind kind = function->kind;
    return kind == GM_IDENTITY || kind == GM_SIGMOID || kind == GM_TANH || kind == GM_SOFTPLUS ||
           kind == GM_SOFTSIGN || kind == GM_ERF ||
           ((kind == GM_LEAKY_RELU || kind == GM_ELU) && function->alpha > 0);
}

bool gm_function_is_scale_free(const gm_function *function) {
    gm_function_kind kind = function->kind;
    return kind == GM_IDENTITY || kind == GM_RELU || kind == GM_LEAKY_RELU;
}

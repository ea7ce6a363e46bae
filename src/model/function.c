// SPDX-License-Identifier: Apache-2.0
#include "model/function.h"

#include <math.h>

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
    default:
        return x;
    }
}

const char *gm_function_name(const gm_function *function) {
    static const char *const names[GM_FUNCTION_KINDS] = {
        [GM_IDENTITY] = "",       [GM_RELU] = "relu", [GM_LEAKY_RELU] = "leaky-relu",
        [GM_SIGMOID] = "sigmoid", [GM_TANH] = "tanh",
    };
    return names[function->kind];
}

bool gm_function_is_strictly_increasing(const gm_function *function) {
    gm_function_kind kind = function->kind;
    return kind == GM_IDENTITY || kind == GM_SIGMOID || kind == GM_TANH ||
           (kind == GM_LEAKY_RELU && function->alpha > 0);
}

bool gm_function_is_scale_free(const gm_function *function) {
    gm_function_kind kind = function->kind;
    return kind == GM_IDENTITY || kind == GM_RELU || kind == GM_LEAKY_RELU;
}

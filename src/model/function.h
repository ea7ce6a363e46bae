// SPDX-License-Identifier: Apache-2.0
// Functions of one argument. Their numbers are stored in .gm files: only append.
#pragma once

#include <stdbool.h>

typedef enum gm_function_kind {
    GM_IDENTITY,
    GM_RELU,
    GM_LEAKY_RELU, // alpha is the slope below 0
    GM_SIGMOID,
    GM_TANH,
    GM_ELU,  // alpha * (e^x - 1) below 0
    GM_CLIP, // from alpha to beta
    GM_SOFTPLUS,
    GM_SOFTSIGN,
    GM_ERF,
    GM_GELU,
    GM_GELU_TANH,
    GM_SILU,
    GM_HARD_SWISH,
    GM_GAUSSIAN, // e^(-x^2)
    GM_MISH,
    GM_FUNCTION_KINDS,
} gm_function_kind;

typedef struct gm_function {
    gm_function_kind kind;
    double alpha, beta;
} gm_function;

double gm_function_apply(const gm_function *function, double x);
// "" for the identity.
const char *gm_function_name(const gm_function *function);
bool gm_function_is_strictly_increasing(const gm_function *function);
// Whether f(a * x) = a * f(x) for every positive a, so that each feature may have its own scale.
bool gm_function_is_scale_free(const gm_function *function);

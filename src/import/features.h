// SPDX-License-Identifier: Apache-2.0
// A sample's features on their way through a sketch. Each function replaces them by its result.
//
// A choice of features makes no step until one needs it. Scaling that follows a choice of columns
// therefore still reaches the input map.
#pragma once

#include "import/sketch.h"

typedef struct gm_features {
    uint32_t tensor, width;
    const uint32_t *picks; // NULL, or each one's place in the tensor; no place is there twice
} gm_features;

// The last step's tensor, whole.
gm_features gm_features_last(const gm_sketch *sketch);

// Makes them a tensor of their own.
gm_status gm_features_settle(gm_sketch *sketch, gm_features *features);

// x OP number, where OP is + - * or /, or 'r' for number - x. `count` is 1 or the width.
gm_status gm_features_apply(gm_sketch *sketch, gm_features *features, char op,
                            const double *numbers, size_t count);
gm_status gm_features_function(gm_sketch *sketch, gm_features *features, gm_function function);
gm_status gm_features_softmax(gm_sketch *sketch, gm_features *features);
// Adds factor * other, which is as wide.
gm_status gm_features_add(gm_sketch *sketch, gm_features *features, gm_features other,
                          double factor);

// The weight of an input in an output is weights[output * by_output + input * by_input].
typedef struct gm_weights {
    const double *weights;
    size_t outputs, by_output, by_input;
} gm_weights;

gm_status gm_features_dense(gm_sketch *sketch, gm_features *features, gm_weights matrix);

// Replaces the features at these places by numbers: one for all, or one each.
gm_status gm_features_fill(gm_sketch *sketch, gm_features *features, const uint32_t *places,
                           size_t place_count, const double *numbers, size_t count);

#define GM_NO_FEATURE UINT32_MAX

// Feature i becomes the one at places[i], or constants[i] where that place is GM_NO_FEATURE.
// `constants` is NULL where there is no such place.
gm_status gm_features_arrange(gm_sketch *sketch, gm_features *features, const uint32_t *places,
                              const double *constants, uint32_t count);

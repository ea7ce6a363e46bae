// SPDX-License-Identifier: Apache-2.0
#include "import/features.h"

#include "base/status.h"

#include <string.h>

// A logit this far below another has a probability that float64 cannot add to it.
static const double NEGLIGIBLE_LOGIT = -40;

static uint32_t place_of(const gm_features *features, size_t index) {
    return features->picks ? features->picks[index] : (uint32_t)index;
}

gm_features gm_features_last(const gm_sketch *sketch) {
    return (gm_features){sketch->count - 1, gm_sketch_last(sketch)->layer.width, NULL};
}

// Here a place may come twice, or be GM_NO_FEATURE.
static gm_status append_selection(gm_sketch *sketch, const gm_features *chosen) {
    GM_TRY(gm_sketch_dense(sketch, sketch->name, chosen->tensor, chosen->width));
    double *weights = gm_sketch_last(sketch)->layer.terms[0].weights;
    size_t inputs = gm_sketch_width(sketch, chosen->tensor);
    for (size_t index = 0; index < chosen->width; index++)
        if (chosen->picks[index] != GM_NO_FEATURE)
            weights[index * inputs + chosen->picks[index]] = 1;
    return GM_OK;
}

static gm_status append_head(gm_sketch *sketch, uint32_t tensor, gm_head head) {
    GM_TRY(gm_sketch_diagonal(sketch, sketch->name, tensor));
    gm_sketch_last(sketch)->head = head;
    return GM_OK;
}

// Selects from the logits of a softmax that loses no class, since no layer may follow one.
static gm_status select_logits(gm_sketch *sketch, gm_features chosen) {
    chosen.tensor = sketch->steps[chosen.tensor].layer.terms[0].source;
    GM_TRY(append_selection(sketch, &chosen));
    gm_layer *layer = &gm_sketch_last(sketch)->layer;
    for (size_t index = 0; index < chosen.width; index++)
        if (chosen.picks[index] == GM_NO_FEATURE) {
            layer->terms[0].weights[index * gm_sketch_width(sketch, chosen.tensor)] = 1;
            layer->bias[index] = NEGLIGIBLE_LOGIT;
        }
    return append_head(sketch, sketch->count - 1, GM_HEAD_SOFTMAX);
}

// Selects before the scaling that the tensor ends in, so that this can still join the output map.
static gm_status select_and_rescale(gm_sketch *sketch, gm_features *features,
                                    const double *constants, bool keeps_each_once) {
    gm_features chosen = *features;
    uint64_t origins = 0;
    double *scale = NULL, *shift = NULL;
    GM_TRY(GM_ARENA_NEW(&sketch->scratch, chosen.width, scale));
    GM_TRY(GM_ARENA_NEW(&sketch->scratch, chosen.width, shift));
    for (uint32_t index = 0; index < chosen.width; index++) {
        scale[index] = 1;
        shift[index] = constants && chosen.picks[index] == GM_NO_FEATURE ? constants[index] : 0;
    }
    const gm_step *step = &sketch->steps[chosen.tensor];
    for (int depth = 0; depth < 16 && gm_step_is_linear(step) && gm_step_is_per_feature(step) &&
                        !gm_sketch_follows_input(sketch, chosen.tensor);
         depth++) {
        for (uint32_t index = 0; index < chosen.width; index++)
            if (chosen.picks[index] != GM_NO_FEATURE) {
                shift[index] += scale[index] * step->layer.bias[chosen.picks[index]];
                scale[index] *= step->layer.terms[0].weights[chosen.picks[index]];
            }
        origins |= step->origins;
        chosen.tensor = step->layer.terms[0].source;
        step = &sketch->steps[chosen.tensor];
    }
    GM_TRY(step->head == GM_HEAD_SOFTMAX && keeps_each_once ? select_logits(sketch, chosen)
                                                            : append_selection(sketch, &chosen));
    GM_TRY(gm_sketch_diagonal(sketch, sketch->name, sketch->count - 1));
    gm_step *rescaled = gm_sketch_last(sketch);
    memcpy(rescaled->layer.terms[0].weights, scale, chosen.width * sizeof *scale);
    memcpy(rescaled->layer.bias, shift, chosen.width * sizeof *shift);
    rescaled->origins |= origins;
    *features = gm_features_last(sketch);
    return GM_OK;
}

gm_status gm_features_settle(gm_sketch *sketch, gm_features *features) {
    bool keeps_all = features->width == gm_sketch_width(sketch, features->tensor);
    return features->picks ? select_and_rescale(sketch, features, NULL, keeps_all) : GM_OK;
}

gm_status gm_features_arrange(gm_sketch *sketch, gm_features *features, const uint32_t *places,
                              const double *constants, uint32_t count) {
    uint32_t *picks = NULL, whole = gm_sketch_width(sketch, features->tensor), kept = 0;
    bool *taken = NULL, repeats = false, changes = count != whole;
    GM_TRY(GM_ARENA_NEW(&sketch->scratch, count, picks));
    GM_TRY(GM_ARENA_NEW(&sketch->scratch, whole, taken));
    for (uint32_t index = 0; index < count; index++) {
        bool is_constant = places[index] == GM_NO_FEATURE;
        picks[index] = is_constant ? GM_NO_FEATURE : place_of(features, places[index]);
        changes |= picks[index] != index;
        if (is_constant)
            continue;
        repeats |= taken[picks[index]];
        taken[picks[index]] = true;
        kept++;
    }
    *features = (gm_features){features->tensor, count, changes ? picks : NULL};
    if (repeats || kept < count)
        return select_and_rescale(sketch, features, constants, !repeats && kept == whole);
    // A step that changes nothing, so that `inspect` can say where the choice went.
    GM_TRY(gm_sketch_diagonal(sketch, sketch->name, features->tensor));
    features->tensor = sketch->count - 1;
    return GM_OK;
}

gm_status gm_features_apply(gm_sketch *sketch, gm_features *features, char op,
                            const double *numbers, size_t count) {
    GM_TRY(gm_sketch_diagonal(sketch, sketch->name, features->tensor));
    features->tensor = sketch->count - 1;
    gm_layer *layer = &gm_sketch_last(sketch)->layer;
    for (uint32_t index = 0; index < features->width; index++)
        GM_TRY(gm_layer_set_operation(layer, place_of(features, index), op,
                                      numbers[count > 1 ? index : 0]));
    return GM_OK;
}

// It takes the place of a last scaling, whose bias there may be a NaN that stood in.
gm_status gm_features_fill(gm_sketch *sketch, gm_features *features, const uint32_t *places,
                           size_t place_count, const double *numbers, size_t count) {
    gm_step old = sketch->steps[features->tensor];
    bool replaces = gm_step_is_linear(&old) && gm_step_is_per_feature(&old);
    GM_TRY(gm_sketch_diagonal(sketch, sketch->name,
                              replaces ? old.layer.terms[0].source : features->tensor));
    features->tensor = sketch->count - 1;
    gm_layer *layer = &gm_sketch_last(sketch)->layer;
    if (replaces) {
        gm_sketch_last(sketch)->origins |= old.origins;
        memcpy(layer->bias, old.layer.bias, layer->width * sizeof(double));
        memcpy(layer->terms[0].weights, old.layer.terms[0].weights, layer->width * sizeof(double));
    }
    for (size_t index = 0; index < place_count; index++) {
        layer->terms[0].weights[place_of(features, places[index])] = 0;
        layer->bias[place_of(features, places[index])] = numbers[count > 1 ? index : 0];
    }
    return GM_OK;
}

gm_status gm_features_function(gm_sketch *sketch, gm_features *features, gm_function function) {
    GM_TRY(gm_sketch_diagonal(sketch, sketch->name, features->tensor));
    gm_sketch_last(sketch)->layer.function = function;
    features->tensor = sketch->count - 1;
    return GM_OK;
}

gm_status gm_features_softmax(gm_sketch *sketch, gm_features *features) {
    if (features->width == 1)
        return GM_FAIL(GM_ERROR_INPUT,
                       "a softmax of one value is the same for every row; use a sigmoid");
    GM_TRY(gm_features_settle(sketch, features));
    GM_TRY(append_head(sketch, features->tensor, GM_HEAD_SOFTMAX));
    features->tensor = sketch->count - 1;
    return GM_OK;
}

gm_status gm_features_add(gm_sketch *sketch, gm_features *features, gm_features other,
                          double factor) {
    GM_TRY(gm_features_settle(sketch, features));
    GM_TRY(gm_features_settle(sketch, &other));
    GM_TRY(gm_sketch_add(sketch, sketch->name, features->tensor, other.tensor, factor));
    features->tensor = sketch->count - 1;
    return GM_OK;
}

gm_status gm_features_dense(gm_sketch *sketch, gm_features *features, gm_weights matrix) {
    GM_TRY(gm_sketch_dense(sketch, sketch->name, features->tensor, matrix.outputs));
    double *weights = gm_sketch_last(sketch)->layer.terms[0].weights;
    size_t inputs = gm_sketch_width(sketch, features->tensor);
    for (size_t output = 0; output < matrix.outputs; output++)
        for (size_t input = 0; input < features->width; input++)
            weights[output * inputs + place_of(features, input)] =
                matrix.weights[output * matrix.by_output + input * matrix.by_input];
    *features = gm_features_last(sketch);
    return GM_OK;
}

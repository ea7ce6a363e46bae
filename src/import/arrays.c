// SPDX-License-Identifier: Apache-2.0
// A network from arrays of weights, as a fitted scikit-learn model holds them.
#include "import/import.h"

#include "base/rows.h"
#include "base/status.h"
#include "import/features.h"

#include <string.h>

static gm_status read_activation(const gm_dense_layer *given, gm_step *step) {
    const char *name = given->activation && *given->activation ? given->activation : "identity";
    bool is_softmax = strcmp(name, "softmax") == 0;
    if (is_softmax || strcmp(name, "log-softmax") == 0) {
        step->head = is_softmax ? GM_HEAD_SOFTMAX : GM_HEAD_LOG_SOFTMAX;
        if (step->layer.width > 1)
            return GM_OK;
        return GM_FAIL(GM_ERROR_INPUT, "a softmax of one value is the same for every row");
    }
    const char *own = !strcmp(name, "identity") ? "" : !strcmp(name, "logistic") ? "sigmoid" : name;
    for (unsigned kind = 0; kind < GM_FUNCTION_KINDS; kind++) {
        step->layer.function = (gm_function){(gm_function_kind)kind, given->alpha, given->beta};
        if (strcmp(gm_function_name(&step->layer.function), own) == 0)
            return GM_OK;
    }
    return GM_FAIL(GM_ERROR_INPUT, "the activation '%s' is not supported", name);
}

static gm_status append_layer(gm_sketch *sketch, const gm_dense_layer *given, const char *name) {
    gm_rows weights;
    GM_TRY(gm_rows_accept(&given->weights, &weights));
    size_t inputs = gm_sketch_last(sketch)->layer.width;
    if (weights.count != inputs)
        return GM_FAIL(GM_ERROR_INPUT,
                       "its weights have %zu rows, but the layer before has %zu outputs; give a "
                       "row for each input",
                       weights.count, inputs);
    gm_sketch_allow(sketch, (uint64_t)(inputs + 1) * weights.columns);
    GM_TRY(gm_sketch_dense(sketch, name, sketch->count - 1, weights.columns));
    gm_layer *layer = &gm_sketch_last(sketch)->layer;
    double *row = NULL;
    GM_TRY(GM_ARENA_NEW(&sketch->scratch, weights.columns, row));
    for (size_t input = 0; input < inputs; input++) {
        gm_row_read(&weights, input, row);
        for (size_t output = 0; output < weights.columns; output++)
            layer->terms[0].weights[output * inputs + input] = row[output];
    }
    if (given->bias)
        memcpy(layer->bias, given->bias, weights.columns * sizeof *layer->bias);
    return read_activation(given, gm_sketch_last(sketch));
}

static gm_status build(const gm_network *network, gm_sketch *sketch, gm_graph *graph) {
    if (!network->layers || !network->layer_count || network->layer_count > GM_MAX_LAYERS)
        return GM_FAIL(GM_ERROR_USAGE, "a network needs from 1 to %u layers", GM_MAX_LAYERS);
    GM_TRY(gm_sketch_start(sketch, network->layers->weights.count));
    gm_features input = gm_features_last(sketch);
    if (network->offset)
        GM_TRY(gm_features_apply(sketch, &input, '-', network->offset, input.width));
    if (network->scale)
        GM_TRY(gm_features_apply(sketch, &input, '*', network->scale, input.width));
    for (size_t index = 0; index < network->layer_count; index++) {
        char name[32];
        snprintf(name, sizeof name, "layer %zu", index + 1);
        gm_status status = append_layer(sketch, &network->layers[index], name);
        if (status != GM_OK) {
            gm_prefix_error("%s", name);
            return status;
        }
    }
    GM_TRY(gm_sketch_fold(sketch, sketch->count - 1, graph));
    if (network->layers[network->layer_count - 1].weights.type == GM_FLOAT64)
        graph->value_type = GM_FLOAT64;
    graph->ends_in_label = network->classes.count > 0;
    if (graph->ends_in_label && network->classes.count != gm_graph_classes(graph))
        return GM_FAIL(GM_ERROR_INPUT, "the last layer gives %u classes, not %zu",
                       gm_graph_classes(graph), network->classes.count);
    return GM_OK;
}

gm_status gm_import_arrays(const gm_network *network, gm_graph *graph) {
    gm_sketch sketch = gm_sketch_for_file(0);
    gm_status status = build(network, &sketch, graph);
    gm_sketch_release(&sketch);
    return status;
}

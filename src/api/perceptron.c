// SPDX-License-Identifier: Apache-2.0
// A perceptron's life, apart from its training.
#include "learn/perceptron.h"

#include "api/model.h"
#include "base/memory.h"
#include "base/status.h"
#include "base/text.h"

#include <string.h>

static const uint64_t MOST_WEIGHTS = 1 << 26;

static gm_status equip(gm_perceptron *made, const char *const *names) {
    made->weights = gm_alloc(made->outputs * (made->inputs + 1) + 2 * made->inputs, sizeof(double));
    made->class_names = names ? gm_alloc(made->classes, sizeof(char *)) : NULL;
    if (!made->weights || (names && !made->class_names))
        return GM_OUT_OF_MEMORY();
    made->offset = made->weights + made->outputs * (made->inputs + 1);
    made->scale = made->offset + made->inputs;
    gm_perceptron_reset(made);
    for (size_t index = 0; names && index < made->classes; index++) {
        if (!names[index])
            return GM_FAIL(GM_ERROR_USAGE, "class %zu has no name", index);
        for (size_t other = 0; other < index; other++)
            if (!strcmp(names[index], names[other]))
                return GM_FAIL(GM_ERROR_INPUT, "the class \"%.40s\" is named twice; name each once",
                               names[index]);
        made->class_names[index] = strdup(names[index]);
        if (!made->class_names[index])
            return GM_OUT_OF_MEMORY();
    }
    return GM_OK;
}

gm_status gm_perceptron_create(size_t inputs, const gm_classes *classes,
                               gm_perceptron **perceptron) {
    if (!classes || !perceptron)
        return GM_FAIL(GM_ERROR_USAGE, "a perceptron needs classes, and a place to go");
    *perceptron = NULL;
    if (classes->count < 2 || classes->count > GM_MAX_PERCEPTRON_CLASSES)
        return GM_FAIL(GM_ERROR_INPUT,
                       "the labels have %zu class%s, and a perceptron learns 2 to %d; check that "
                       "they are the right column",
                       classes->count, classes->count == 1 ? "" : "es", GM_MAX_PERCEPTRON_CLASSES);
    for (size_t index = 0; classes->names && index < classes->count; index++)
        if (classes->names[index] && !gm_is_utf8(classes->names[index]))
            return GM_FAIL(GM_ERROR_INPUT,
                           "the name of class %zu cannot go into ONNX; save the labels as UTF-8",
                           index + 1);
    size_t outputs = classes->count == 2 ? 1 : classes->count;
    if (!inputs || inputs > GM_MAX_WIDTH || (uint64_t)inputs * outputs > MOST_WEIGHTS)
        return GM_FAIL(GM_ERROR_INPUT,
                       "a perceptron takes 1 to %u inputs and has at most %llu weights, not %zu x "
                       "%zu; select other columns",
                       GM_MAX_WIDTH, (unsigned long long)MOST_WEIGHTS, inputs, outputs);
    gm_perceptron *made = gm_alloc(1, sizeof *made);
    if (!made)
        return GM_OUT_OF_MEMORY();
    *made = (gm_perceptron){inputs, outputs, .classes = classes->count};
    gm_status status = equip(made, classes->names);
    if (status == GM_OK)
        *perceptron = made;
    else
        gm_perceptron_free(made);
    return status;
}

gm_status gm_perceptron_from_model(const gm_model *model, gm_perceptron **perceptron) {
    if (!model)
        return GM_FAIL(GM_ERROR_USAGE, "gm_perceptron_from_model needs a model");
    const gm_graph *graph = &model->graph;
    const gm_layer *layer = graph->layers;
    if (graph->layer_count != 1 || layer->function.kind != GM_SIGMOID || layer->term_count != 1 ||
        layer->terms->kind != GM_TERM_DENSE || layer->width == 2 || graph->head != GM_HEAD_NONE ||
        !gm_graph_gives_probabilities(graph))
        return GM_FAIL(GM_ERROR_INPUT,
                       "it is not a perceptron: one dense layer and a sigmoid, with one output for "
                       "two classes; give a model that `gatemill train` wrote");
    gm_classes classes = {gm_graph_classes(graph), (const char *const *)graph->class_names};
    GM_TRY(gm_perceptron_create(graph->inputs, &classes, perceptron));
    gm_perceptron *made = *perceptron;
    size_t row_bytes = made->inputs * sizeof(double);
    memcpy(made->offset, graph->input.offset, row_bytes);
    memcpy(made->scale, graph->input.scale, row_bytes);
    for (size_t output = 0; output < made->outputs; output++) {
        double *weights = made->weights + output * (made->inputs + 1);
        memcpy(weights, layer->terms->weights + output * made->inputs, row_bytes);
        weights[made->inputs] = layer->bias[output];
    }
    return GM_OK;
}

void gm_perceptron_free(gm_perceptron *perceptron) {
    if (!perceptron)
        return;
    for (size_t index = 0; perceptron->class_names && index < perceptron->classes; index++)
        free(perceptron->class_names[index]);
    free(perceptron->class_names);
    free(perceptron->weights);
    free(perceptron);
}

void gm_perceptron_reset(gm_perceptron *perceptron) {
    memset(perceptron->weights, 0, perceptron->outputs * (perceptron->inputs + 1) * sizeof(double));
    for (size_t column = 0; column < perceptron->inputs; column++) {
        perceptron->offset[column] = 0;
        perceptron->scale[column] = 1;
    }
    perceptron->is_standardised = false;
}

gm_perceptron_state gm_perceptron_inspect(gm_perceptron *perceptron) {
    return (gm_perceptron_state){
        perceptron->inputs,
        perceptron->outputs,
        {perceptron->classes, (const char *const *)perceptron->class_names},
        perceptron->weights,
        perceptron->offset,
        perceptron->scale,
        &perceptron->is_standardised};
}

gm_status gm_perceptron_save(const gm_perceptron *perceptron, const char *path) {
    gm_bytes bytes;
    GM_TRY(gm_perceptron_to_onnx(perceptron, &bytes));
    gm_status status = gm_file_write(path, gm_write_bytes, &bytes);
    free(bytes.data);
    return status;
}

gm_status gm_perceptron_model(const gm_perceptron *perceptron, gm_model **model) {
    gm_bytes bytes;
    GM_TRY(gm_perceptron_to_onnx(perceptron, &bytes));
    gm_status status = gm_model_load_memory(bytes.data, bytes.size, NULL, model);
    free(bytes.data);
    return status;
}

gm_status gm_perceptron_predict(const gm_perceptron *perceptron, gm_device *device,
                                const gm_rows *rows, const gm_outputs *outputs) {
    gm_model *model = NULL;
    gm_session *session = NULL;
    GM_TRY(gm_perceptron_model(perceptron, &model));
    gm_status status = gm_session_create(device, model, NULL, &session);
    if (status == GM_OK)
        status = gm_run(session, rows, outputs);
    gm_session_free(session);
    gm_model_free(model);
    return status;
}

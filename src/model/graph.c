// SPDX-License-Identifier: Apache-2.0
#include "model/graph.h"

#include "base/memory.h"
#include "base/status.h"

#include <math.h>

gm_status gm_feature_map_create(uint32_t width, gm_feature_map *map) {
    map->offset = gm_alloc(width, sizeof(double));
    map->scale = gm_alloc(width, sizeof(double));
    if (!map->offset || !map->scale) {
        gm_feature_map_release(map);
        return GM_OUT_OF_MEMORY();
    }
    for (uint32_t feature = 0; feature < width; feature++)
        map->scale[feature] = 1;
    return GM_OK;
}

bool gm_feature_map_is_identity(const gm_feature_map *map, uint32_t width) {
    for (uint32_t feature = 0; feature < width; feature++)
        if (map->offset[feature] != 0 || map->scale[feature] != 1)
            return false;
    return true;
}

void gm_feature_map_release(gm_feature_map *map) {
    free(map->offset);
    free(map->scale);
    *map = (gm_feature_map){0};
}

void gm_layer_release(gm_layer *layer) {
    free(layer->name);
    free(layer->folded);
    free(layer->bias);
    for (int term = 0; term < GM_MAX_TERMS; term++)
        free(layer->terms[term].weights);
    *layer = (gm_layer){0};
}

void gm_graph_release(gm_graph *graph) {
    if (graph->class_names && graph->layer_count)
        for (uint32_t index = 0; index < gm_graph_classes(graph); index++)
            free(graph->class_names[index]);
    free(graph->class_names);
    for (uint32_t index = 0; index < graph->layer_count; index++)
        gm_layer_release(&graph->layers[index]);
    free(graph->layers);
    free(graph->input_folded);
    free(graph->output_folded);
    free(graph->dropped);
    gm_feature_map_release(&graph->input);
    gm_feature_map_release(&graph->output);
    *graph = (gm_graph){0};
}

static bool all_finite(const double *values, size_t count) {
    bool finite = values != NULL;
    for (size_t index = 0; finite && index < count; index++)
        finite = isfinite(values[index]);
    return finite;
}

static bool map_is_finite(const gm_feature_map *map, uint32_t width) {
    return all_finite(map->offset, width) && all_finite(map->scale, width);
}

static gm_status check_width(uint32_t width) {
    if (width < 1 || width > GM_MAX_WIDTH)
        return GM_FAIL(GM_ERROR_INPUT, "a width of %u is outside the limits of 1 to %u", width,
                       GM_MAX_WIDTH);
    return GM_OK;
}

static gm_status check_layer(const gm_graph *graph, uint32_t index) {
    const gm_layer *layer = &graph->layers[index];
    GM_TRY(check_width(layer->width));
    if (layer->term_count < 1 || layer->term_count > GM_MAX_TERMS ||
        (unsigned)layer->function.kind >= GM_FUNCTION_KINDS)
        return GM_FAIL(GM_ERROR_INPUT, "it is of an unknown kind");
    bool finite = all_finite(layer->bias, layer->width) && isfinite(layer->function.alpha) &&
                  isfinite(layer->function.beta);
    for (uint32_t position = 0; position < layer->term_count; position++) {
        const gm_term *term = &layer->terms[position];
        if (term->source > index)
            return GM_FAIL(GM_ERROR_INPUT, "it reads a later layer");
        bool fits = term->kind == GM_TERM_DIAGONAL
                        ? gm_tensor_width(graph, term->source) == layer->width
                        : term->kind == GM_TERM_DENSE && position == 0;
        if (!fits)
            return GM_FAIL(GM_ERROR_INPUT, "its inputs do not fit its shape");
        finite = finite && all_finite(term->weights, gm_term_size(graph, layer, term));
    }
    if (!finite)
        return GM_FAIL(GM_ERROR_INPUT, "a parameter is NaN or infinite; train or export it again");
    return GM_OK;
}

gm_status gm_graph_check(const gm_graph *graph) {
    GM_TRY(check_width(graph->inputs));
    if (graph->layer_count < 1 || graph->layer_count > GM_MAX_LAYERS)
        return GM_FAIL(GM_ERROR_INPUT, "%u layers are outside the limits of 1 to %u",
                       graph->layer_count, GM_MAX_LAYERS);
    for (uint32_t index = 0; index < graph->layer_count; index++)
        if (check_layer(graph, index) != GM_OK) {
            const char *name = graph->layers[index].name;
            gm_prefix_error("layer %u (%s)", index + 1, name ? name : "");
            return GM_ERROR_INPUT;
        }
    if (!map_is_finite(&graph->input, graph->inputs) ||
        !map_is_finite(&graph->output, gm_graph_outputs(graph)))
        return GM_FAIL(GM_ERROR_INPUT, "an offset or a scale is NaN or infinite");
    if ((unsigned)graph->head > GM_HEAD_LOG_SOFTMAX ||
        (graph->value_type != GM_FLOAT32 && graph->value_type != GM_FLOAT64))
        return GM_FAIL(GM_ERROR_INPUT, "the model's output is of an unknown kind");
    const gm_layer *first = graph->layers;
    if (graph->is_kmeans &&
        (graph->layer_count != 1 || first->term_count != 1 ||
         first->terms[0].kind != GM_TERM_DENSE || first->width > GM_MAX_CENTROIDS))
        return GM_FAIL(GM_ERROR_INPUT, "K-means takes one table of at most %u centroids",
                       GM_MAX_CENTROIDS);
    return GM_OK;
}

uint64_t gm_graph_weights(const gm_graph *graph) {
    uint64_t weights = 0;
    for (uint32_t index = 0; index < graph->layer_count; index++) {
        const gm_layer *layer = &graph->layers[index];
        if (layer->terms[0].kind == GM_TERM_DENSE)
            weights += gm_term_size(graph, layer, &layer->terms[0]);
    }
    return weights;
}

static bool has_output_map(const gm_graph *graph) {
    return !gm_feature_map_is_identity(&graph->output, gm_graph_outputs(graph));
}

static bool ends_in_sigmoid(const gm_graph *graph) {
    return graph->head == GM_HEAD_NONE && gm_last_layer(graph)->function.kind == GM_SIGMOID;
}

bool gm_graph_gives_probabilities(const gm_graph *graph) {
    return (graph->head == GM_HEAD_SOFTMAX || ends_in_sigmoid(graph)) && !has_output_map(graph);
}

bool gm_graph_ranks_by_sums(const gm_graph *graph) {
    if (has_output_map(graph))
        return false;
    if (gm_graph_outputs(graph) == 1)
        return ends_in_sigmoid(graph);
    return gm_function_is_strictly_increasing(&gm_last_layer(graph)->function);
}

double gm_graph_threshold(const gm_graph *graph) {
    return gm_graph_ranks_by_sums(graph) ? 0 : 0.5;
}

// SPDX-License-Identifier: Apache-2.0
#include "support/models.h"

#include "support/check.h"

#include <math.h>
#include <stdio.h>

static double *normal_numbers(size_t count, double deviation) {
    double *numbers = must_alloc(count, sizeof *numbers);
    for (size_t index = 0; index < count; index++)
        numbers[index] = deviation * random_normal();
    return numbers;
}

static void start_graph(uint32_t inputs, uint32_t layers, gm_graph *graph) {
    *graph = (gm_graph){.inputs = inputs, .layers = must_alloc(layers, sizeof(gm_layer))};
    assert_ok(gm_feature_map_create(inputs, &graph->input));
}

static gm_layer *add_layer(gm_graph *graph, uint32_t width, gm_function function) {
    gm_layer *layer = &graph->layers[graph->layer_count++];
    *layer = (gm_layer){.width = width, .function = function, .bias = normal_numbers(width, 0.3)};
    assert_true(asprintf(&layer->name, "layer%u", graph->layer_count) > 0);
    return layer;
}

static void add_term(gm_graph *graph, gm_layer *layer, gm_term_kind kind, uint32_t source) {
    gm_term *term = &layer->terms[layer->term_count++];
    *term = (gm_term){.kind = kind, .source = source};
    double deviation = kind == GM_TERM_DENSE ? sqrt(2.0 / gm_tensor_width(graph, source)) : 1;
    term->weights = normal_numbers(gm_term_size(graph, layer, term), deviation);
}

static void end_graph(gm_graph *graph) {
    assert_ok(gm_feature_map_create(gm_graph_outputs(graph), &graph->output));
    assert_ok(gm_graph_check(graph));
}

void make_dense_graph(const uint32_t *widths, uint32_t layers, gm_function hidden,
                      gm_graph *graph) {
    start_graph(widths[0], layers, graph);
    for (uint32_t index = 0; index < layers; index++) {
        gm_function function = index + 1 < layers ? hidden : (gm_function){0};
        add_term(graph, add_layer(graph, widths[index + 1], function), GM_TERM_DENSE, index);
    }
    end_graph(graph);
}

static void scramble_map(gm_feature_map *map, uint32_t width) {
    for (uint32_t feature = 0; feature < width; feature++) {
        map->offset[feature] = random_normal();
        map->scale[feature] = random_uniform(0.25, 2);
    }
}

void make_random_graph(uint32_t max_width, gm_graph *graph) {
    uint32_t layers = (uint32_t)random_between(1, 5);
    start_graph((uint32_t)random_between(1, max_width), layers, graph);
    for (uint32_t index = 0; index < layers; index++) {
        gm_function function = {(gm_function_kind)random_between(0, GM_FUNCTION_KINDS - 1), 0.1, 1};
        bool adds = random_between(0, 2) == 0;
        uint32_t added = (uint32_t)random_between(0, index);
        uint32_t width =
            adds ? gm_tensor_width(graph, added) : (uint32_t)random_between(1, max_width);
        gm_layer *layer = add_layer(graph, width, function);
        bool diagonal = width == gm_tensor_width(graph, index) && random_between(0, 1);
        add_term(graph, layer, diagonal ? GM_TERM_DIAGONAL : GM_TERM_DENSE, index);
        if (adds)
            add_term(graph, layer, GM_TERM_DIAGONAL, added);
    }
    graph->head = (gm_head)random_between(GM_HEAD_NONE, GM_HEAD_LOG_SOFTMAX);
    graph->value_type = random_between(0, 3) ? GM_FLOAT32 : GM_FLOAT64;
    end_graph(graph);
    if (random_between(0, 1))
        scramble_map(&graph->input, graph->inputs);
    if (random_between(0, 3) == 0)
        scramble_map(&graph->output, gm_graph_outputs(graph));
}

void make_kmeans_graph(uint32_t centroids, uint32_t columns, gm_graph *graph) {
    start_graph(columns, 1, graph);
    graph->is_kmeans = graph->ends_in_label = true;
    gm_layer *layer = add_layer(graph, centroids, (gm_function){0});
    for (uint32_t index = 0; index < centroids; index++)
        layer->bias[index] = 0;
    layer->term_count = 1;
    layer->terms[0].weights = normal_numbers((size_t)centroids * columns, 1);
    end_graph(graph);
}

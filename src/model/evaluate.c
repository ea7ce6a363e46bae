// SPDX-License-Identifier: Apache-2.0
#include "model/evaluate.h"

#include "base/rows.h"

#include <math.h>

static size_t tensor_start(const gm_graph *graph, uint32_t tensor) {
    size_t start = 0;
    for (uint32_t before = 0; before < tensor; before++)
        start += gm_tensor_width(graph, before);
    return start;
}

size_t gm_graph_tensor_values(const gm_graph *graph) {
    return tensor_start(graph, graph->layer_count + 1);
}

static int32_t nearest_centroid(const gm_graph *graph, const double *row, double *distances) {
    const gm_layer *layer = graph->layers;
    uint32_t nearest = 0;
    double least = INFINITY;
    for (uint32_t index = 0; index < layer->width; index++) {
        const double *centroid = layer->terms[0].weights + (size_t)index * graph->inputs;
        double squares = 0;
        for (uint32_t column = 0; column < graph->inputs; column++)
            squares += (row[column] - centroid[column]) * (row[column] - centroid[column]);
        distances[index] = sqrt(squares);
        if (squares < least) {
            least = squares;
            nearest = index;
        }
    }
    return (int32_t)nearest;
}

static void add_term(const gm_term *term, const double *source, uint32_t inputs, uint32_t width,
                     double *sums) {
    for (uint32_t output = 0; output < width; output++) {
        if (term->kind == GM_TERM_DIAGONAL) {
            sums[output] += term->weights[output] * source[output];
            continue;
        }
        const double *weights = term->weights + (size_t)output * inputs;
        double sum = 0;
        for (uint32_t input = 0; input < inputs; input++)
            sum += weights[input] * source[input];
        sums[output] += sum;
    }
}

void gm_layer_sums(const gm_graph *graph, const gm_layer *layer, const double *tensors,
                   double *sums) {
    for (uint32_t output = 0; output < layer->width; output++)
        sums[output] = layer->bias[output];
    for (const gm_term *term = layer->terms; term < layer->terms + layer->term_count; term++)
        add_term(term, tensors + tensor_start(graph, term->source),
                 gm_tensor_width(graph, term->source), layer->width, sums);
}

static void apply_function(const gm_layer *layer, double *sums) {
    for (uint32_t output = 0; output < layer->width; output++)
        sums[output] = gm_function_apply(&layer->function, sums[output]);
}

int32_t gm_graph_evaluate(const gm_graph *graph, double *tensors) {
    for (uint32_t column = 0; column < graph->inputs; column++)
        tensors[column] =
            (tensors[column] - graph->input.offset[column]) * graph->input.scale[column];
    double *sums = tensors + graph->inputs;
    if (graph->is_kmeans)
        return nearest_centroid(graph, tensors, sums);

    for (const gm_layer *layer = graph->layers;; sums += layer->width, layer++) {
        gm_layer_sums(graph, layer, tensors, sums);
        if (layer == gm_last_layer(graph))
            break;
        apply_function(layer, sums);
    }
    double gap = 0;
    return gm_graph_finish(graph, sums, &gap);
}

static int32_t rank(const gm_graph *graph, const double *values, double *gap) {
    uint32_t width = gm_graph_outputs(graph);
    if (width == 1) {
        *gap = fabs(values[0] - gm_graph_threshold(graph));
        return values[0] > gm_graph_threshold(graph);
    }
    uint32_t winner = 0;
    double runner_up = -INFINITY;
    for (uint32_t output = 1; output < width; output++) {
        runner_up = fmax(runner_up, fmin(values[output], values[winner]));
        if (values[output] > values[winner])
            winner = output;
    }
    *gap = values[winner] - runner_up;
    return (int32_t)winner;
}

static void apply_softmax(gm_head head, double *values, uint32_t width) {
    double largest = values[0], total = 0;
    for (uint32_t output = 1; output < width; output++)
        largest = fmax(largest, values[output]);
    for (uint32_t output = 0; output < width; output++)
        total += exp(values[output] - largest);
    for (uint32_t output = 0; output < width; output++)
        values[output] = head == GM_HEAD_SOFTMAX ? exp(values[output] - largest) / total
                                                 : values[output] - largest - log(total);
}

int32_t gm_graph_finish(const gm_graph *graph, double *sums, double *gap) {
    const gm_layer *layer = gm_last_layer(graph);
    bool by_sums = gm_graph_ranks_by_sums(graph);
    int32_t label = by_sums ? rank(graph, sums, gap) : 0;
    apply_function(layer, sums);
    if (graph->head != GM_HEAD_NONE)
        apply_softmax(graph->head, sums, layer->width);
    for (uint32_t output = 0; output < layer->width; output++)
        sums[output] = sums[output] * graph->output.scale[output] + graph->output.offset[output];
    return by_sums ? label : rank(graph, sums, gap);
}

void gm_outputs_store(const gm_graph *graph, const gm_outputs *outputs, size_t row, int32_t label,
                      const double *values) {
    if (outputs->labels)
        outputs->labels[row] = label;
    size_t width = gm_graph_outputs(graph);
    for (size_t output = 0; outputs->values && output < width; output++) {
        if (graph->value_type == GM_FLOAT64)
            ((double *)outputs->values)[row * width + output] = values[output];
        else
            ((float *)outputs->values)[row * width + output] = (float)values[output];
    }
}

gm_outputs gm_outputs_from(const gm_graph *graph, const gm_outputs *outputs, size_t row) {
    size_t row_bytes = gm_graph_outputs(graph) * gm_type_size(graph->value_type);
    return (gm_outputs){
        .labels = outputs->labels ? outputs->labels + row : NULL,
        .values = outputs->values ? (char *)outputs->values + row * row_bytes : NULL,
        .flags = outputs->flags ? outputs->flags + row : NULL,
    };
}

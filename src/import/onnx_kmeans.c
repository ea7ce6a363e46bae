// SPDX-License-Identifier: Apache-2.0
// K-means as skl2onnx writes it: |x|^2 - 2 x.c + |c|^2, then ArgMin and Sqrt.
#include "import/onnx.h"

#include "base/memory.h"
#include "import/import.h"

#include <math.h>

#define NOT_KMEANS                                                                                 \
    "a sum of squares is supported only in the distances of K-means; save the centroids as a "     \
    "table instead"

gm_status gm_onnx_reduce_sum_square(const gm_onnx_node *node) {
    gm_onnx_value *norm = node->output;
    gm_onnx_shape axes;
    int axis = 0;
    GM_TRY(gm_onnx_require_rows(norm));
    GM_TRY(gm_onnx_integers(node, "axes", 1, &axes));
    if (axes.rank != 1 || norm->shape.rank != 2 || !gm_onnx_integer(node, "keepdims", 1))
        return GM_REFUSE(NOT_KMEANS);
    GM_TRY(gm_onnx_axis(axes.dims[0], norm->shape.rank, &axis));
    GM_TRY(gm_onnx_require_feature_axis(node, norm, axis));
    norm->kind = GM_ONNX_NORM;
    norm->of_distances = true;
    norm->points = norm->tensor;
    gm_onnx_reduce_axis(norm, axis, true);
    return GM_OK;
}

gm_status gm_onnx_distance_arithmetic(const gm_onnx_node *node, char op) {
    bool first = node->inputs[0]->of_distances;
    const gm_onnx_value *squares = node->inputs[!first], *other = node->inputs[first];
    gm_onnx_value *output = node->output;
    bool is_norm = squares->kind == GM_ONNX_NORM, is_constant = other->kind == GM_ONNX_CONSTANT;
    *output = *other;
    // The exporter multiplies the norm by 0 to give Gemm a bias.
    if (op == '*' && is_norm && is_constant && gm_onnx_count(other) == 1 &&
        gm_onnx_number(other, 0) == 0)
        return GM_OK;
    if (op == '+' && !is_norm && is_constant) {
        *output = *squares;
        output->kind = GM_ONNX_ROWS;
        GM_TRY(gm_onnx_accumulate(node, other, 1));
    } else if (op != '+' || !is_norm || other->kind != GM_ONNX_ROWS || other->shape.rank != 2 ||
               other->batch_axis != squares->batch_axis) {
        return GM_REFUSE(NOT_KMEANS);
    }
    output->kind = GM_ONNX_SQUARED_DISTANCES;
    output->of_distances = true;
    output->points = squares->points;
    return GM_OK;
}

gm_status gm_onnx_sqrt(const gm_onnx_node *node) {
    const gm_onnx_value *input = node->inputs[0];
    if (input->kind != GM_ONNX_CONSTANT) {
        node->output->kind = GM_ONNX_DISTANCES;
        return GM_OK;
    }
    double *numbers = NULL;
    GM_TRY(gm_onnx_compute(node->onnx, node->output, &numbers));
    for (int64_t index = 0, count = gm_onnx_count(input); index < count; index++)
        numbers[index] = sqrt(gm_onnx_number(input, index));
    return GM_OK;
}

// Follows the biases back to the dense layer on the points, and adds them to its own.
static gm_status find_products(gm_sketch *sketch, const gm_onnx_value *distances,
                               gm_layer **found) {
    gm_step *step = &sketch->steps[distances->tensor];
    while (gm_step_is_linear(step) && gm_step_is_per_feature(step)) {
        gm_step *source = &sketch->steps[step->layer.terms[0].source];
        if (!gm_step_is_linear(source))
            return GM_REFUSE(NOT_KMEANS);
        for (uint32_t index = 0; index < step->layer.width; index++) {
            if (step->layer.terms[0].weights[index] != 1)
                return GM_REFUSE(NOT_KMEANS);
            source->layer.bias[index] += step->layer.bias[index];
        }
        step = source;
    }
    *found = &step->layer;
    bool fits = gm_step_is_linear(step) && step->layer.term_count == 1 &&
                step->layer.terms[0].source == distances->points;
    return fits ? GM_OK : GM_REFUSE(NOT_KMEANS);
}

static gm_status read_centroids(gm_sketch *sketch, const gm_onnx_value *distances,
                                gm_graph *graph) {
    gm_layer *layer = NULL;
    GM_TRY(find_products(sketch, distances, &layer));
    size_t columns = gm_sketch_width(sketch, distances->points);
    for (size_t index = 0; index < layer->width; index++) {
        double *centroid = layer->terms[0].weights + index * columns, squares = 0;
        for (size_t column = 0; column < columns; column++) {
            centroid[column] /= -2;
            squares += centroid[column] * centroid[column];
        }
        if (!(fabs(layer->bias[index] - squares) <= 1e-4 * squares)) // it was summed in float32
            return GM_REFUSE(NOT_KMEANS);
    }
    gm_rows centroids = {layer->terms[0].weights, GM_FLOAT64, layer->width, columns, 0};
    return gm_import_centroids(&centroids, graph);
}

gm_status gm_onnx_fold_kmeans(gm_sketch *sketch, const gm_onnx_value *distances, gm_graph *graph) {
    GM_TRY(read_centroids(sketch, distances, graph));
    return gm_sketch_fold_kmeans(sketch, distances->points, graph);
}

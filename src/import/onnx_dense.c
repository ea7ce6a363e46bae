// SPDX-License-Identifier: Apache-2.0
// Operators that become a dense layer.
#include "import/onnx.h"

#include "base/memory.h"

#include <string.h>

enum {
    TILE = 32 // outputs that are filled together, so that a transposed matrix is read in runs
};

// The weight of an input in an output is factor * constant[output * by_output + input * by_input].
typedef struct matrix {
    const gm_onnx_value *constant;
    int64_t outputs, inputs, by_output, by_input;
    double factor;
} matrix;

// Applies the matrix to all the features of the node's output.
static gm_status append_dense(const gm_onnx_node *node, const matrix *m) {
    gm_sketch *sketch = &node->onnx->sketch;
    uint32_t width = gm_sketch_width(sketch, node->output->tensor);
    if (m->inputs != width)
        return GM_REFUSE("its weights take %lld features, but it is given %u; export the model "
                         "again",
                         (long long)m->inputs, width);
    GM_TRY(gm_sketch_dense(sketch, node->name, node->output->tensor, (uint64_t)m->outputs));
    node->output->tensor = sketch->count - 1;
    double *weights = gm_sketch_last(sketch)->layer.terms[0].weights;
    int64_t tile = m->by_input == 1 ? 1 : TILE;
    for (int64_t first = 0; first < m->outputs; first += tile)
        for (int64_t input = 0; input < width; input++)
            for (int64_t output = first; output < GM_MIN(first + tile, m->outputs); output++)
                weights[output * width + input] =
                    m->factor *
                    gm_onnx_number(m->constant, output * m->by_output + input * m->by_input);
    return GM_OK;
}

// Rows that a product accepts have their features on one axis, so their order stays.
static gm_status transpose_rows(gm_onnx_value *rows) {
    if (rows->shape.rank != 2)
        return GM_REFUSE("it transposes a tensor that is not a matrix; export the model again");
    rows->shape = (gm_onnx_shape){2, {rows->shape.dims[1], rows->shape.dims[0]}};
    if (rows->batch_axis >= 0)
        rows->batch_axis = 1 - rows->batch_axis;
    return GM_OK;
}

// factor * A * B, where one side is rows and the other is weights.
static gm_status multiply(const gm_onnx_node *node, bool transpose_a, bool transpose_b,
                          double factor) {
    bool rows_first = node->inputs[0]->kind == GM_ONNX_ROWS;
    gm_onnx_value *rows = node->output;
    const gm_onnx_value *weights = node->inputs[rows_first];
    *rows = *node->inputs[!rows_first];
    GM_TRY(gm_onnx_require_rows(rows));
    GM_TRY(gm_onnx_require_parameter(weights));
    if (rows_first ? transpose_a : transpose_b)
        GM_TRY(transpose_rows(rows));
    const gm_onnx_shape *shape = &weights->shape;
    if (rows->shape.rank < 1 || shape->rank < 1 || shape->rank > 2)
        return GM_REFUSE("its weights must be one matrix or vector; export it as a dense layer");
    int axis = GM_MAX(rows->shape.rank - (rows_first ? 1 : 2), 0);
    GM_TRY(gm_onnx_require_feature_axis(node, rows, axis));

    matrix m = {weights, 1, shape->dims[0], 0, 1, factor};
    if (shape->rank == 2 && (rows_first ? transpose_b : !transpose_a))
        m = (matrix){weights, shape->dims[0], shape->dims[1], shape->dims[1], 1, factor};
    else if (shape->rank == 2)
        m = (matrix){weights, shape->dims[1], shape->dims[0], 1, shape->dims[1], factor};
    GM_TRY(append_dense(node, &m));

    gm_onnx_reduce_axis(rows, axis, shape->rank == 2); // a vector of weights takes the axis away
    if (shape->rank == 2)
        rows->shape.dims[axis] = m.outputs;
    return GM_OK;
}

gm_status gm_onnx_matmul(const gm_onnx_node *node) {
    return multiply(node, false, false, 1);
}

gm_status gm_onnx_gemm(const gm_onnx_node *node) {
    GM_TRY(multiply(node, gm_onnx_integer(node, "transA", 0), gm_onnx_integer(node, "transB", 0),
                    gm_onnx_real(node, "alpha", 1)));
    const gm_onnx_value *addend = gm_onnx_input(node, 2);
    double beta = gm_onnx_real(node, "beta", 1);
    return addend && beta != 0 ? gm_onnx_accumulate(node, addend, beta) : GM_OK;
}

static bool all_are(const gm_onnx_node *node, const char *name, int64_t expected) {
    const Gm__Pb__Attribute *list = gm_onnx_attribute(node, name);
    for (size_t index = 0; list && index < list->n_integers; index++)
        if (list->integers[index] != expected)
            return false;
    return true;
}

// Whether the kernel lies on the input in exactly one place, and covers all of it.
static bool is_dense_conv(const gm_onnx_node *node) {
    const gm_onnx_shape *input = &node->inputs[0]->shape, *kernel = &node->inputs[1]->shape;
    if (input->rank < 3 || kernel->rank != input->rank)
        return false;
    for (int axis = 1; axis < input->rank; axis++)
        if (kernel->dims[axis] != input->dims[axis])
            return false;
    const Gm__Pb__Attribute *padding = gm_onnx_attribute(node, "auto_pad");
    bool pads_itself = padding && padding->text && strncmp(padding->text, "SAME", 4) == 0;
    bool one_point = gm_onnx_product(kernel, 2, kernel->rank) == 1;
    return node->inputs[0]->batch_axis <= 0 && gm_onnx_integer(node, "group", 1) == 1 &&
           all_are(node, "pads", 0) &&
           (one_point || (!pads_itself && all_are(node, "dilations", 1)));
}

gm_status gm_onnx_conv(const gm_onnx_node *node) {
    const gm_onnx_value *kernel = node->inputs[1], *bias = gm_onnx_input(node, 2);
    GM_TRY(gm_onnx_require_rows(node->output));
    GM_TRY(gm_onnx_require_parameter(kernel));
    if (!is_dense_conv(node))
        return GM_REFUSE("convolution is not supported yet, except where the kernel covers the "
                         "whole input; use dense layers");
    int64_t inputs = gm_onnx_product(&kernel->shape, 1, kernel->shape.rank);
    GM_TRY(append_dense(node, &(matrix){kernel, kernel->shape.dims[0], inputs, inputs, 1, 1}));
    gm_onnx_shape *shape = &node->output->shape;
    for (int axis = 1; axis < shape->rank; axis++)
        shape->dims[axis] = axis == 1 ? kernel->shape.dims[0] : 1;
    return bias ? gm_onnx_apply_constant(node, '+', bias, 1) : GM_OK;
}

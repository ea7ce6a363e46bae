// SPDX-License-Identifier: Apache-2.0
// Operators that work feature by feature: the four operations, normalisation and scaling.
#include "import/onnx.h"

#include "base/memory.h"

#include <math.h>

#define SHAPES_DIFFER "the shapes of its inputs do not fit each other; export the model again"

// Gives the shape `rank` axes by adding some of size 1: `before` of them in front, the rest behind.
static gm_onnx_shape pad_shape(const gm_onnx_shape *shape, int before, int rank) {
    gm_onnx_shape padded = {.rank = rank};
    for (int axis = 0; axis < rank; axis++)
        padded.dims[axis] =
            axis >= before && axis - before < shape->rank ? shape->dims[axis - before] : 1;
    return padded;
}

static void raise_rank(gm_onnx_value *value, int rank) {
    int before = GM_MAX(rank - value->shape.rank, 0);
    value->shape = pad_shape(&value->shape, before, value->shape.rank + before);
    if (value->batch_axis >= 0)
        value->batch_axis += before;
}

// Where element `index` of `whole` lies in `part`, which has the same rank and is broadcast to it.
static int64_t broadcast_index(const gm_onnx_shape *whole, const gm_onnx_shape *part,
                               int64_t index) {
    int64_t position = 0, stride = 1;
    for (int axis = whole->rank - 1; axis >= 0; axis--) {
        if (part->dims[axis] > 1)
            position += index % whole->dims[axis] * stride;
        stride *= part->dims[axis];
        index /= whole->dims[axis];
    }
    return position;
}

static gm_status align_with_rows(gm_onnx_value *rows, const gm_onnx_value *constant, int axis,
                                 gm_onnx_shape *aligned) {
    if (axis < 0) {
        raise_rank(rows, constant->shape.rank);
        axis = rows->shape.rank - constant->shape.rank;
    }
    if (axis + constant->shape.rank > rows->shape.rank)
        return GM_REFUSE(SHAPES_DIFFER);
    *aligned = pad_shape(&constant->shape, axis, rows->shape.rank);
    for (axis = 0; axis < aligned->rank; axis++) {
        if (aligned->dims[axis] == 1)
            continue;
        if (axis == rows->batch_axis)
            return GM_REFUSE("its constant differs from row to row of a batch; export the model "
                             "with one value a feature");
        if (aligned->dims[axis] != rows->shape.dims[axis])
            return GM_REFUSE("its constant has %lld values along axis %d, where the rows have "
                             "%lld; export the model with one value a feature",
                             (long long)aligned->dims[axis], axis,
                             (long long)rows->shape.dims[axis]);
    }
    return GM_OK;
}

gm_status gm_onnx_apply_constant(const gm_onnx_node *node, char op, const gm_onnx_value *constant,
                                 int axis) {
    gm_step *step = NULL;
    gm_onnx_shape aligned;
    GM_TRY(gm_onnx_require_parameter(constant));
    GM_TRY(gm_onnx_append_step(node, &step));
    GM_TRY(align_with_rows(node->output, constant, axis, &aligned));
    gm_onnx_shape row = node->output->shape;
    if (node->output->batch_axis >= 0)
        row.dims[node->output->batch_axis] = 1;
    for (uint32_t feature = 0; feature < step->layer.width; feature++) {
        double number = gm_onnx_number(constant, broadcast_index(&row, &aligned, feature));
        GM_TRY(gm_layer_set_operation(&step->layer, feature, op, number));
    }
    return GM_OK;
}

static gm_status add_rows(const gm_onnx_node *node, const gm_onnx_value *addend, double factor) {
    gm_onnx_value *output = node->output, other = *addend;
    GM_TRY(gm_onnx_require_rows(output));
    raise_rank(output, other.shape.rank);
    raise_rank(&other, output->shape.rank);
    if (!gm_onnx_same_layout(output, &other))
        return GM_REFUSE("it broadcasts one computed tensor over another; export the model with "
                         "both of the same shape");
    gm_sketch *sketch = &node->onnx->sketch;
    GM_TRY(gm_sketch_add(sketch, node->name, output->tensor, other.tensor, factor));
    output->tensor = sketch->count - 1;
    return GM_OK;
}

gm_status gm_onnx_accumulate(const gm_onnx_node *node, const gm_onnx_value *addend, double factor) {
    if (addend->kind == GM_ONNX_ROWS)
        return add_rows(node, addend, factor);
    GM_TRY(gm_onnx_apply_constant(node, '+', addend, -1));
    gm_layer *layer = &gm_sketch_last(&node->onnx->sketch)->layer;
    for (uint32_t feature = 0; feature < layer->width; feature++)
        layer->bias[feature] *= factor;
    return GM_OK;
}

static double calculate(char op, double left, double right) {
    return op == '+'   ? left + right
           : op == '-' ? left - right
           : op == '*' ? left * right
                       : left / right;
}

static gm_status combine_constants(const gm_onnx_node *node, char op) {
    gm_onnx_value left = *node->inputs[0], right = *node->inputs[1], *output = node->output;
    raise_rank(&left, right.shape.rank);
    raise_rank(&right, left.shape.rank);
    output->shape.rank = 0;
    for (int axis = 0; axis < left.shape.rank; axis++) {
        int64_t size = left.shape.dims[axis], other = right.shape.dims[axis];
        if (size != other && size != 1 && other != 1)
            return GM_REFUSE(SHAPES_DIFFER);
        GM_TRY(gm_onnx_append_axis(&output->shape, size == 1 ? other : size));
    }
    output->counts_rows = left.counts_rows || right.counts_rows;
    double *numbers = NULL;
    GM_TRY(gm_onnx_compute(node->onnx, output, &numbers));
    const gm_onnx_shape *whole = &output->shape;
    for (int64_t index = 0, count = gm_onnx_count(output); index < count; index++) {
        double result =
            calculate(op, gm_onnx_number(&left, broadcast_index(whole, &left.shape, index)),
                      gm_onnx_number(&right, broadcast_index(whole, &right.shape, index)));
        numbers[index] = gm_onnx_is_real(output->element) ? result : trunc(result);
    }
    return GM_OK;
}

static gm_status combine(const gm_onnx_node *node, char op) {
    const gm_onnx_value *left = node->inputs[0], *right = node->inputs[1];
    int axis = -1; // opset 6 may say where the second input's axes begin
    if (gm_onnx_attribute(node, "axis")) {
        GM_TRY(gm_onnx_axis(gm_onnx_integer(node, "axis", 0), left->shape.rank, &axis));
        if (left->kind == GM_ONNX_ROWS && right->kind == GM_ONNX_CONSTANT)
            return gm_onnx_apply_constant(node, op, right, axis);
        if (axis + right->shape.rank != left->shape.rank)
            return GM_REFUSE("its 'axis' is not supported here; export with opset 7 or later");
    }
    if (left->of_distances || right->of_distances)
        return gm_onnx_distance_arithmetic(node, op);
    if (right->kind == GM_ONNX_CONSTANT)
        return left->kind == GM_ONNX_CONSTANT ? combine_constants(node, op)
                                              : gm_onnx_apply_constant(node, op, right, -1);
    if (op == '/')
        return gm_onnx_quotient(node);
    if (left->kind == GM_ONNX_ROWS)
        return op == '*' ? gm_onnx_gate(node) : add_rows(node, right, op == '+' ? 1 : -1);
    *node->output = *right;
    if (op == '-')
        GM_TRY(gm_onnx_neg(node));
    return gm_onnx_apply_constant(node, op == '*' ? '*' : '+', left, -1);
}

gm_status gm_onnx_add(const gm_onnx_node *node) {
    return combine(node, '+');
}

gm_status gm_onnx_sub(const gm_onnx_node *node) {
    return combine(node, '-');
}

gm_status gm_onnx_mul(const gm_onnx_node *node) {
    return combine(node, '*');
}

gm_status gm_onnx_div(const gm_onnx_node *node) {
    return combine(node, '/');
}

gm_status gm_onnx_neg(const gm_onnx_node *node) {
    gm_onnx_value minus_one = gm_onnx_scalar(&(double){-1});
    return gm_onnx_apply_constant(node, '*', &minus_one, -1);
}

gm_status gm_onnx_sum(const gm_onnx_node *node) {
    size_t first = 0; // of the inputs that are rows
    for (size_t index = node->input_count; index-- > 0;)
        if (node->inputs[index] && node->inputs[index]->kind == GM_ONNX_ROWS)
            first = index;
    *node->output = *node->inputs[first];
    for (size_t index = 0; index < node->input_count; index++)
        if (index != first && node->inputs[index])
            GM_TRY(gm_onnx_accumulate(node, node->inputs[index], 1));
    return GM_OK;
}

// The mean is a step of its own, so that a large one reaches the input map unrounded.
gm_status gm_onnx_batch_normalization(const gm_onnx_node *node) {
    enum {
        SCALE = 1,
        SHIFT,
        MEAN,
        VARIANCE
    };
    const int channels = 1;
    if (gm_onnx_integer(node, "training_mode", 0))
        return GM_REFUSE("it is in training mode; export the model in evaluation mode");
    const gm_onnx_value *variance = node->inputs[VARIANCE];
    GM_TRY(gm_onnx_require_parameter(variance));
    gm_onnx_value deviation = *variance;
    double *numbers = NULL, epsilon = gm_onnx_real(node, "epsilon", 1e-5F);
    GM_TRY(gm_onnx_compute(node->onnx, &deviation, &numbers));
    for (int64_t index = 0; index < gm_onnx_count(variance); index++)
        numbers[index] = sqrt(gm_onnx_number(variance, index) + epsilon);
    GM_TRY(gm_onnx_apply_constant(node, '-', node->inputs[MEAN], channels));
    GM_TRY(gm_onnx_apply_constant(node, '/', &deviation, channels));
    GM_TRY(gm_onnx_apply_constant(node, '*', node->inputs[SCALE], channels));
    return gm_onnx_apply_constant(node, '+', node->inputs[SHIFT], channels);
}

static gm_status apply_list(const gm_onnx_node *node, char op, const char *name) {
    const Gm__Pb__Attribute *attribute = gm_onnx_attribute(node, name);
    if (!attribute)
        return GM_OK;
    gm_onnx_value list = gm_onnx_attribute_list(attribute);
    return gm_onnx_apply_constant(node, op, &list, -1);
}

gm_status gm_onnx_scaler(const gm_onnx_node *node) {
    node->output->element = GM_ONNX_FLOAT;
    GM_TRY(apply_list(node, '-', "offset"));
    return apply_list(node, '*', "scale");
}

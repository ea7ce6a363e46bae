// SPDX-License-Identifier: Apache-2.0
// Operators that leave a row's values as they are, and change at most their type or their shape.
#include "import/onnx.h"

#include <math.h>

gm_status gm_onnx_identity(const gm_onnx_node *node) {
    (void)node;
    return GM_OK;
}

gm_status gm_onnx_dropout(const gm_onnx_node *node) {
    const gm_onnx_value *training = gm_onnx_input(node, 2);
    if (training && (training->kind != GM_ONNX_CONSTANT || gm_onnx_count(training) != 1 ||
                     gm_onnx_number(training, 0) != 0))
        return GM_REFUSE("it is in training mode; export the model in evaluation mode");
    return GM_OK;
}

// Rows that hold a NaN are refused before a model sees them.
gm_status gm_onnx_imputer(const gm_onnx_node *node) {
    if (!isnan(gm_onnx_real(node, "replaced_value_float", 0)))
        return GM_REFUSE("only NaN may stand for a missing value; fill the values in beforehand, "
                         "and export the model without this step");
    return GM_OK;
}

// A cast to a narrower float rounds nothing here: the graph is as exact as it can be.
gm_status gm_onnx_cast(const gm_onnx_node *node) {
    const gm_onnx_value *input = node->inputs[0];
    int64_t element =
        node->input_count == 2 ? node->inputs[1]->element : gm_onnx_integer(node, "to", 0);
    if (input->kind == GM_ONNX_ABOVE)
        GM_TRY(gm_onnx_threshold_label(node));
    if (node->output->kind == GM_ONNX_LABEL)
        return gm_onnx_cast_label(node, element);
    bool to_index = element == GM_ONNX_INT32 || element == GM_ONNX_INT64;
    if (!gm_onnx_is_real(element) && !(to_index && input->kind == GM_ONNX_CONSTANT))
        return GM_REFUSE("only casts to floating point are supported; export the model without "
                         "this step");
    node->output->element = (int)element;
    if (!to_index)
        return GM_OK;
    double *numbers = NULL;
    GM_TRY(gm_onnx_compute(node->onnx, node->output, &numbers));
    for (int64_t index = 0, count = gm_onnx_count(input); index < count; index++)
        numbers[index] = trunc(gm_onnx_number(input, index));
    return GM_OK;
}

// Rows keep apart only if the batch is still an axis of its own, with as much before it as before.
static gm_status change_shape(gm_onnx_value *value, const gm_onnx_shape *shape) {
    if (gm_onnx_product(shape, 0, shape->rank) != gm_onnx_count(value))
        return GM_REFUSE("the new shape does not hold the same values; if it fixes the batch size, "
                         "export the model with -1 there");
    gm_onnx_shape old = value->shape;
    value->shape = *shape;
    if (value->batch_axis < 0)
        return GM_OK;
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] == old.dims[value->batch_axis] &&
            gm_onnx_product(shape, 0, axis) == gm_onnx_product(&old, 0, value->batch_axis)) {
            value->batch_axis = axis;
            return GM_OK;
        }
    return GM_REFUSE(
        "it mixes or splits the rows of a batch; keep the batch as an axis of its own");
}

gm_status gm_onnx_reshape(const gm_onnx_node *node) {
    const gm_onnx_shape *old = &node->output->shape;
    gm_onnx_shape wanted, shape = {0};
    GM_TRY(gm_onnx_integers(node, "shape", 1, &wanted));
    int inferred = -1;
    for (int axis = 0; axis < wanted.rank; axis++) {
        int64_t size = wanted.dims[axis];
        if (size == 0 && axis < old->rank && !gm_onnx_integer(node, "allowzero", 0))
            size = old->dims[axis];
        if (size == -1 && inferred < 0) {
            inferred = axis;
            size = 1;
        }
        GM_TRY(gm_onnx_append_axis(&shape, size));
    }
    int64_t known = gm_onnx_product(&shape, 0, shape.rank);
    if (inferred >= 0 && known)
        shape.dims[inferred] = gm_onnx_count(node->output) / known;
    return change_shape(node->output, &shape);
}

gm_status gm_onnx_flatten(const gm_onnx_node *node) {
    const gm_onnx_shape *old = &node->output->shape;
    int axis = old->rank;
    if (gm_onnx_integer(node, "axis", 1) != old->rank)
        GM_TRY(gm_onnx_axis(gm_onnx_integer(node, "axis", 1), old->rank, &axis));
    gm_onnx_shape shape = {2,
                           {gm_onnx_product(old, 0, axis), gm_onnx_product(old, axis, old->rank)}};
    return change_shape(node->output, &shape);
}

static gm_status mark_axes(const gm_onnx_shape *list, int rank, bool *marked) {
    for (int index = 0; index < list->rank; index++) {
        int axis = 0;
        GM_TRY(gm_onnx_axis(list->dims[index], rank, &axis));
        if (marked[axis])
            return GM_REFUSE("it names axis %d twice; export the model again", axis);
        marked[axis] = true;
    }
    return GM_OK;
}

gm_status gm_onnx_squeeze(const gm_onnx_node *node) {
    const gm_onnx_shape *old = &node->output->shape;
    gm_onnx_shape axes, shape = {0};
    bool dropped[GM_ONNX_MAX_RANK] = {0};
    GM_TRY(gm_onnx_integers(node, "axes", 1, &axes));
    GM_TRY(mark_axes(&axes, old->rank, dropped));
    for (int axis = 0; axis < old->rank; axis++)
        if (axes.rank ? !dropped[axis] : old->dims[axis] != 1)
            shape.dims[shape.rank++] = old->dims[axis];
    return change_shape(node->output, &shape);
}

gm_status gm_onnx_unsqueeze(const gm_onnx_node *node) {
    const gm_onnx_shape *old = &node->output->shape;
    gm_onnx_shape axes, shape = {0};
    bool added[2 * GM_ONNX_MAX_RANK] = {0};
    GM_TRY(gm_onnx_integers(node, "axes", 1, &axes));
    GM_TRY(mark_axes(&axes, old->rank + axes.rank, added));
    for (int axis = 0, taken = 0; axis < old->rank + axes.rank; axis++)
        GM_TRY(gm_onnx_append_axis(&shape, added[axis] ? 1 : old->dims[taken++]));
    return change_shape(node->output, &shape);
}

static gm_status transpose_constant(const gm_onnx_node *node, const int *order) {
    const gm_onnx_value *input = node->inputs[0];
    const gm_onnx_shape *shape = &node->output->shape;
    int64_t strides[GM_ONNX_MAX_RANK] = {0};
    for (int axis = 0; axis < shape->rank; axis++)
        strides[axis] = gm_onnx_product(&input->shape, order[axis] + 1, shape->rank);
    double *numbers = NULL;
    GM_TRY(gm_onnx_compute(node->onnx, node->output, &numbers));
    for (int64_t index = 0, count = gm_onnx_count(input); index < count; index++) {
        int64_t position = 0, rest = index;
        for (int axis = shape->rank - 1; axis >= 0; rest /= shape->dims[axis--])
            position += rest % shape->dims[axis] * strides[axis];
        numbers[index] = gm_onnx_number(input, position);
    }
    return GM_OK;
}

gm_status gm_onnx_transpose(const gm_onnx_node *node) {
    const gm_onnx_value *input = node->inputs[0];
    int rank = input->shape.rank, order[GM_ONNX_MAX_RANK] = {0};
    gm_onnx_shape given;
    GM_TRY(gm_onnx_integers(node, "perm", 1, &given));
    GM_TRY(mark_axes(&given, rank, (bool[GM_ONNX_MAX_RANK]){0}));
    if (given.rank && given.rank != rank)
        return GM_REFUSE("its 'perm' does not name every axis; export the model again");

    bool reorders = false;
    for (int axis = 0, last_feature_axis = -1; axis < rank; axis++) {
        GM_TRY(gm_onnx_axis(given.rank ? given.dims[axis] : rank - 1 - axis, rank, &order[axis]));
        node->output->shape.dims[axis] = input->shape.dims[order[axis]];
        if (order[axis] == input->batch_axis) {
            node->output->batch_axis = axis;
        } else if (input->shape.dims[order[axis]] > 1) {
            reorders = reorders || order[axis] < last_feature_axis;
            last_feature_axis = order[axis];
        }
    }
    if (!reorders)
        return GM_OK;
    if (input->kind == GM_ONNX_CONSTANT)
        return transpose_constant(node, order);
    return GM_REFUSE("it reorders the features of a row; export the model without this step, and "
                     "give the data in the order that follows it");
}

// SPDX-License-Identifier: Apache-2.0
// Reading a node's attributes and inputs, for the operators' handlers.
#include "import/onnx.h"

#include <math.h>
#include <string.h>

const Gm__Pb__Attribute *gm_onnx_attribute(const gm_onnx_node *node, const char *name) {
    for (size_t index = 0; index < node->proto->n_attributes; index++)
        if (strcmp(node->proto->attributes[index]->name, name) == 0)
            return node->proto->attributes[index];
    return NULL;
}

int64_t gm_onnx_integer(const gm_onnx_node *node, const char *name, int64_t absent) {
    const Gm__Pb__Attribute *attribute = gm_onnx_attribute(node, name);
    return attribute ? attribute->integer : absent;
}

double gm_onnx_real(const gm_onnx_node *node, const char *name, double absent) {
    const Gm__Pb__Attribute *attribute = gm_onnx_attribute(node, name);
    return attribute ? attribute->real : absent;
}

gm_onnx_value gm_onnx_attribute_list(const Gm__Pb__Attribute *attribute) {
    bool real = attribute->n_reals > 0;
    return (gm_onnx_value){
        .kind = GM_ONNX_CONSTANT,
        .element = real ? GM_ONNX_FLOAT : GM_ONNX_INT64,
        .shape = {1, {(int64_t)(real ? attribute->n_reals : attribute->n_integers)}},
        .data = real ? (const void *)attribute->reals : attribute->integers,
        .type = real ? GM_FLOAT32 : GM_INT64,
        .batch_axis = -1,
    };
}

gm_status gm_onnx_integers(const gm_onnx_node *node, const char *name, size_t input,
                           gm_onnx_shape *list) {
    *list = (gm_onnx_shape){0};
    const Gm__Pb__Attribute *attribute = gm_onnx_attribute(node, name);
    const gm_onnx_value *given = gm_onnx_input(node, input);
    if (!attribute && !given)
        return GM_OK;
    gm_onnx_value source = attribute ? gm_onnx_attribute_list(attribute) : *given;
    if (source.kind != GM_ONNX_CONSTANT || gm_onnx_count(&source) > GM_ONNX_MAX_RANK)
        return GM_REFUSE("'%s' must be a constant of at most %d numbers; export the model with "
                         "its constants folded",
                         name, GM_ONNX_MAX_RANK);
    // Exporters write the largest int64 for "to the end".
    const double limit = (double)(2 * GM_ONNX_MAX_ELEMENTS);
    for (; list->rank < gm_onnx_count(&source); list->rank++)
        list->dims[list->rank] =
            (int64_t)fmin(fmax(gm_onnx_number(&source, list->rank), -limit), limit);
    return GM_OK;
}

gm_status gm_onnx_axis(int64_t given, int rank, int *axis) {
    if (given < -rank || given >= rank)
        return GM_REFUSE("there is no axis %lld among %d; export the model again", (long long)given,
                         rank);
    *axis = (int)(given < 0 ? given + rank : given);
    return GM_OK;
}

void gm_onnx_reduce_axis(gm_onnx_value *value, int axis, bool keep) {
    gm_onnx_shape *shape = &value->shape;
    shape->dims[axis] = 1;
    if (keep)
        return;
    shape->rank--;
    memmove(shape->dims + axis, shape->dims + axis + 1, (shape->rank - axis) * sizeof(int64_t));
    if (value->batch_axis > axis)
        value->batch_axis--;
}

bool gm_onnx_same_layout(const gm_onnx_value *left, const gm_onnx_value *right) {
    return left->kind == right->kind && left->batch_axis == right->batch_axis &&
           left->shape.rank == right->shape.rank &&
           memcmp(left->shape.dims, right->shape.dims, left->shape.rank * sizeof(int64_t)) == 0;
}

gm_status gm_onnx_require_parameter(const gm_onnx_value *value) {
    if (value->kind != GM_ONNX_CONSTANT || value->counts_rows)
        return GM_REFUSE("a parameter depends on the model's input or its batch size, and must be "
                         "constant; export the model without this step");
    return GM_OK;
}

gm_status gm_onnx_require_rows(const gm_onnx_value *value) {
    if (value->kind != GM_ONNX_ROWS)
        return GM_REFUSE("it is not supported on constants alone; export the model with its "
                         "constants folded");
    if (!gm_onnx_is_real(value->element))
        return GM_REFUSE("arithmetic on integers is not supported; cast the input to float first");
    return GM_OK;
}

gm_status gm_onnx_require_feature_axis(const gm_onnx_node *node, const gm_onnx_value *rows,
                                       int axis) {
    if (axis == rows->batch_axis)
        return GM_REFUSE("it works along axis %d, across the rows of a batch; each row must be "
                         "computed alone, so use the features' axis",
                         axis);
    uint32_t width = gm_sketch_width(&node->onnx->sketch, rows->tensor);
    if (rows->shape.dims[axis] != width)
        return GM_REFUSE("it works along axis %d, on %lld of a row's %u features at a time; "
                         "flatten each row first, and use the features' axis",
                         axis, (long long)rows->shape.dims[axis], width);
    return GM_OK;
}

gm_status gm_onnx_append_step(const gm_onnx_node *node, gm_step **step) {
    gm_sketch *sketch = &node->onnx->sketch;
    GM_TRY(gm_onnx_require_rows(node->output));
    GM_TRY(gm_sketch_diagonal(sketch, node->name, node->output->tensor));
    node->output->tensor = sketch->count - 1;
    *step = gm_sketch_last(sketch);
    return GM_OK;
}

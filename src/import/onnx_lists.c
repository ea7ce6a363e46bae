// SPDX-License-Identifier: Apache-2.0
// Constants, and the operators with which exporters compute a shape from short lists of them.
#include "import/onnx.h"

#include "base/memory.h"

#include <math.h>
#include <string.h>

gm_status gm_onnx_constant(const gm_onnx_node *node) {
    if (node->proto->n_attributes != 1)
        return GM_REFUSE("it must hold one value; export the model again");
    const Gm__Pb__Attribute *attribute = node->proto->attributes[0];
    if (attribute->tensor)
        return gm_onnx_read_tensor(node->onnx, attribute->tensor, node->output);
    Gm__Pb__Attribute list = *attribute;
    bool real = strcmp(attribute->name, "value_float") == 0;
    bool integer = strcmp(attribute->name, "value_int") == 0;
    if (real || integer)
        list = (Gm__Pb__Attribute){.n_reals = real,
                                   .reals = &node->proto->attributes[0]->real,
                                   .n_integers = integer,
                                   .integers = &node->proto->attributes[0]->integer};
    *node->output = gm_onnx_attribute_list(&list);
    node->output->shape.rank = real || integer ? 0 : 1;
    return GM_OK;
}

// Counts a negative position from the end, and holds it within the list.
static int64_t clamp_position(int64_t position, int64_t length) {
    position += position < 0 ? length : 0;
    return GM_MIN(GM_MAX(position, 0), length);
}

static gm_status make_list(const gm_onnx_node *node, int64_t length, double **numbers) {
    node->output->shape = (gm_onnx_shape){1, {GM_MAX(length, 0)}};
    return gm_onnx_compute(node->onnx, node->output, numbers);
}

static gm_status require_list(const gm_onnx_value *value) {
    if (!value || value->kind != GM_ONNX_CONSTANT || value->shape.rank != 1)
        return GM_REFUSE("it is supported only on lists of constants, such as shapes; export the "
                         "model with its constants folded");
    return GM_OK;
}

gm_status gm_onnx_shape_of(const gm_onnx_node *node) {
    const gm_onnx_value *input = node->inputs[0];
    int64_t first = clamp_position(gm_onnx_integer(node, "start", 0), input->shape.rank);
    int64_t end = clamp_position(gm_onnx_integer(node, "end", INT64_MAX), input->shape.rank);
    *node->output =
        (gm_onnx_value){.element = GM_ONNX_INT64,
                        .counts_rows = input->counts_rows ||
                                       (input->batch_axis >= first && input->batch_axis < end),
                        .batch_axis = -1};
    double *numbers = NULL;
    GM_TRY(make_list(node, end - first, &numbers));
    for (int64_t axis = first; axis < end; axis++)
        numbers[axis - first] = (double)input->shape.dims[axis];
    return GM_OK;
}

gm_status gm_onnx_read_index(const gm_onnx_value *indices, int64_t index, int64_t length,
                             int64_t *place) {
    double given = gm_onnx_number(indices, index);
    if (!(given >= (double)-length && given < (double)length))
        return GM_REFUSE("the index %g is outside its list; export the model again", given);
    *place = (int64_t)floor(given) + (given < 0 ? length : 0);
    return GM_OK;
}

gm_status gm_onnx_gather(const gm_onnx_node *node) {
    const gm_onnx_value *list = node->inputs[0], *indices = node->inputs[1];
    if (indices->kind == GM_ONNX_LABEL)
        return gm_onnx_look_up_label(node);
    if (list->kind == GM_ONNX_ROWS)
        return gm_onnx_gather_features(node, gm_onnx_integer(node, "axis", 0), 1);
    GM_TRY(require_list(list));
    GM_TRY(gm_onnx_require_parameter(indices));
    node->output->shape = indices->shape;
    double *numbers = NULL;
    GM_TRY(gm_onnx_compute(node->onnx, node->output, &numbers));
    for (int64_t index = 0, count = gm_onnx_count(indices); index < count; index++) {
        int64_t place = 0;
        GM_TRY(gm_onnx_read_index(indices, index, list->shape.dims[0], &place));
        numbers[index] = gm_onnx_number(list, place);
    }
    return GM_OK;
}

gm_status gm_onnx_slice(const gm_onnx_node *node) {
    const gm_onnx_value *list = node->inputs[0];
    gm_onnx_shape starts, ends, axes, steps;
    GM_TRY(gm_onnx_integers(node, "axes", 3, &axes));
    GM_TRY(gm_onnx_integers(node, "starts", 1, &starts));
    GM_TRY(gm_onnx_integers(node, "ends", 2, &ends));
    GM_TRY(gm_onnx_integers(node, "steps", 4, &steps));
    if (starts.rank != 1 || ends.rank != 1 || (steps.rank && steps.dims[0] != 1))
        return GM_REFUSE("only one range with a step of 1 is supported; export the model with its "
                         "constants folded");
    int axis = 0;
    GM_TRY(gm_onnx_axis(axes.dims[0], list->shape.rank, &axis));
    int64_t first = clamp_position(starts.dims[0], list->shape.dims[axis]);
    int64_t end = clamp_position(ends.dims[0], list->shape.dims[axis]);
    if (list->kind == GM_ONNX_ROWS) {
        for (size_t input = 1; input < GM_MIN(node->input_count, 3); input++)
            GM_TRY(node->inputs[input] ? gm_onnx_require_parameter(node->inputs[input]) : GM_OK);
        return gm_onnx_slice_features(node, axis, first, end);
    }
    GM_TRY(require_list(list));
    double *numbers = NULL;
    GM_TRY(make_list(node, end - first, &numbers));
    for (int64_t index = first; index < end; index++)
        numbers[index - first] = gm_onnx_number(list, index);
    return GM_OK;
}

gm_status gm_onnx_concat(const gm_onnx_node *node) {
    if (node->input_count == 1)
        return GM_OK;
    int64_t length = 0;
    for (size_t index = 0; index < node->input_count; index++) {
        const gm_onnx_value *part = node->inputs[index];
        if (part && part->kind == GM_ONNX_ROWS)
            return gm_onnx_two_classes(node);
        GM_TRY(require_list(part));
        length += part->shape.dims[0];
        node->output->counts_rows = node->output->counts_rows || part->counts_rows;
    }
    double *numbers = NULL;
    GM_TRY(make_list(node, length, &numbers));
    for (size_t part = 0; part < node->input_count; part++)
        for (int64_t index = 0; index < node->inputs[part]->shape.dims[0]; index++)
            *numbers++ = gm_onnx_number(node->inputs[part], index);
    return GM_OK;
}

gm_status gm_onnx_reduce_prod(const gm_onnx_node *node) {
    const gm_onnx_value *list = node->inputs[0];
    gm_onnx_shape axes;
    GM_TRY(require_list(list));
    GM_TRY(gm_onnx_integers(node, "axes", 1, &axes));
    if (!axes.rank && gm_onnx_integer(node, "noop_with_empty_axes", 0))
        return GM_OK;
    double *product = NULL;
    GM_TRY(make_list(node, 1, &product));
    node->output->shape.rank = gm_onnx_integer(node, "keepdims", 1) != 0;
    *product = 1;
    for (int64_t index = 0; index < list->shape.dims[0]; index++)
        *product *= gm_onnx_number(list, index);
    return GM_OK;
}

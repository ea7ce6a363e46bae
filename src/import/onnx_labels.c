// SPDX-License-Identifier: Apache-2.0
// How classifiers end: two classes from one sigmoid, the arg-max, and the look-up of its name.
#include "import/onnx.h"

#include "base/memory.h"
#include "import/import.h"

#include <math.h>

static bool is_one_minus(const gm_sketch *sketch, uint32_t tensor, uint32_t of) {
    const gm_step *sum = &sketch->steps[tensor];
    if (!gm_step_is_linear(sum) || !gm_step_is_uniform(sum, 1, 1))
        return false;
    const gm_step *negation = &sketch->steps[sum->layer.terms[0].source];
    return gm_step_is_linear(negation) && gm_step_is_uniform(negation, -1, 0) &&
           negation->layer.terms[0].source == of;
}

// 1 - sigmoid(z) and sigmoid(z) are the softmax of -z/2 and z/2.
gm_status gm_onnx_two_classes(const gm_onnx_node *node) {
    gm_sketch *sketch = &node->onnx->sketch;
    const gm_onnx_value *rest = node->inputs[0], *chance = node->inputs[1];
    if (node->input_count != 2 || !chance || rest->kind != GM_ONNX_ROWS ||
        !gm_onnx_same_layout(rest, chance) || gm_sketch_width(sketch, chance->tensor) != 1 ||
        sketch->steps[chance->tensor].layer.function.kind != GM_SIGMOID ||
        !is_one_minus(sketch, rest->tensor, chance->tensor))
        return gm_onnx_join_features(node);
    int axis = 0;
    GM_TRY(gm_onnx_axis(gm_onnx_integer(node, "axis", 1), chance->shape.rank, &axis));
    GM_TRY(gm_onnx_require_feature_axis(node, chance, axis));
    uint32_t logit = sketch->steps[chance->tensor].layer.terms[0].source;
    GM_TRY(gm_sketch_dense(sketch, node->name, logit, 2));
    double *weights = gm_sketch_last(sketch)->layer.terms[0].weights;
    weights[0] = -0.5;
    weights[1] = 0.5;
    node->output->tensor = sketch->count - 1;
    node->output->shape.dims[axis] = 2;
    gm_step *step = NULL;
    GM_TRY(gm_onnx_append_step(node, &step));
    step->head = GM_HEAD_SOFTMAX;
    return GM_OK;
}

// Also serves ArgMin, whose input is distances. A label keeps the element type of what it ranks.
gm_status gm_onnx_argmax(const gm_onnx_node *node) {
    gm_onnx_value *label = node->output;
    int axis = 0;
    GM_TRY(gm_onnx_axis(gm_onnx_integer(node, "axis", 0), label->shape.rank, &axis));
    GM_TRY(gm_onnx_require_feature_axis(node, label, axis));
    if (gm_onnx_integer(node, "select_last_index", 0))
        return GM_REFUSE("a tie goes to the lowest index here; export it with select_last_index=0");
    if (label->shape.dims[axis] == 1 && !label->of_distances)
        return GM_REFUSE(
            "the arg-max of one value is 0 for every row; export the model without it");
    label->kind = GM_ONNX_LABEL;
    gm_onnx_reduce_axis(label, axis, gm_onnx_integer(node, "keepdims", 1));
    return GM_OK;
}

gm_status gm_onnx_threshold_label(const gm_onnx_node *node) {
    gm_onnx_value *label = node->output;
    const gm_step *step = &node->onnx->sketch.steps[label->tensor];
    if (label->bound != 0.5 || step->layer.width != 1 || step->layer.function.kind != GM_SIGMOID)
        return GM_REFUSE("a comparison gives a label only as p > 0.5 of one sigmoid; export the "
                         "model without this step");
    label->kind = GM_ONNX_LABEL;
    return GM_OK;
}

// One sigmoid stands for two classes.
static int64_t class_count(const gm_onnx_node *node, const gm_onnx_value *label) {
    uint32_t width = gm_sketch_width(&node->onnx->sketch, label->tensor);
    return width == 1 && !label->of_distances ? 2 : width;
}

gm_status gm_onnx_look_up_label(const gm_onnx_node *node) {
    const gm_onnx_value *classes = node->inputs[0], *label = node->inputs[1];
    if (classes->kind == GM_ONNX_ROWS && node->op->is_ml && label->shape.rank == 1)
        return gm_onnx_gather_features(node, -1, 1);
    if (label->kind != GM_ONNX_LABEL || label->classes ||
        !(classes->kind & (GM_ONNX_CONSTANT | GM_ONNX_STRINGS)) || classes->counts_rows ||
        classes->shape.rank != 1 || classes->shape.dims[0] != class_count(node, label))
        return GM_REFUSE("it is supported only to look a label up in the list of the classes; "
                         "export the model without this step");
    *node->output = *label;
    node->output->classes = classes;
    return GM_OK;
}

gm_status gm_onnx_cast_label(const gm_onnx_node *node, int64_t element) {
    const gm_onnx_value *classes = node->output->classes;
    bool keeps = gm_onnx_is_real(element) || element == GM_ONNX_INT64 || element == GM_ONNX_INT32 ||
                 element == GM_ONNX_STRING;
    if (classes && classes->element != element)
        keeps = keeps && classes->kind == GM_ONNX_CONSTANT && !gm_onnx_is_real(classes->element);
    // skl2onnx stores the classes False and True as 0 and 1.
    if (element == GM_ONNX_BOOL && classes && classes->kind == GM_ONNX_CONSTANT)
        keeps = classes->shape.dims[0] == 2 && gm_onnx_number(classes, 0) == 0 &&
                gm_onnx_number(classes, 1) == 1;
    if (!keeps)
        return GM_REFUSE("this cast could change the label; export the model without it");
    return GM_OK;
}

enum {
    NUMBER_BYTES = 32
};

static void write_class(const gm_onnx_value *classes, size_t index, char *text) {
    double number = gm_onnx_number(classes, (int64_t)index);
    if (classes->type == GM_INT64) {
        snprintf(text, NUMBER_BYTES, "%lld", (long long)((const int64_t *)classes->data)[index]);
        return;
    }
    // The fewest digits that give the number back.
    for (int digits = number == trunc(number) ? 17 : 1; digits <= 17; digits++) {
        snprintf(text, NUMBER_BYTES, "%.*g", digits, number);
        double read = strtod(text, NULL);
        if (classes->type == GM_FLOAT32 ? (float)read == number : read == number)
            break;
    }
}

gm_status gm_onnx_name_classes(const gm_onnx_value *classes, gm_graph *graph) {
    size_t count = (size_t)classes->shape.dims[0];
    if (classes->kind == GM_ONNX_STRINGS)
        return gm_name_classes(graph, classes->data, count);
    bool are_indices = true;
    for (size_t index = 0; index < count; index++)
        are_indices = are_indices && gm_onnx_number(classes, (int64_t)index) == (double)index;
    if (are_indices)
        return GM_OK;

    const char **names = gm_alloc(count, sizeof *names + NUMBER_BYTES);
    if (!names)
        return GM_OUT_OF_MEMORY();
    char *text = (char *)(names + count);
    for (size_t index = 0; index < count; index++, text += NUMBER_BYTES) {
        write_class(classes, index, text);
        names[index] = text;
    }
    gm_status status = gm_name_classes(graph, names, count);
    free(names);
    return status;
}

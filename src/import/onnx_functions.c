// SPDX-License-Identifier: Apache-2.0
// Activation functions and softmax.
#include "import/onnx.h"

#include <float.h>
#include <math.h>
#include <string.h>

gm_status gm_onnx_apply_function(const gm_onnx_node *node, gm_function function) {
    gm_step *step = NULL;
    GM_TRY(gm_onnx_append_step(node, &step));
    step->layer.function = function;
    return GM_OK;
}

gm_status gm_onnx_apply_number(const gm_onnx_node *node, char op, double number) {
    gm_onnx_value constant = gm_onnx_scalar(&number);
    return gm_onnx_apply_constant(node, op, &constant, -1);
}

gm_status gm_onnx_activation(const gm_onnx_node *node) {
    gm_function function = node->op->function;
    function.alpha = gm_onnx_real(node, "alpha", function.alpha);
    return gm_onnx_apply_function(node, function);
}

gm_status gm_onnx_selu(const gm_onnx_node *node) {
    double alpha = gm_onnx_real(node, "alpha", 1.67326319F);
    GM_TRY(gm_onnx_apply_function(node, (gm_function){.kind = GM_ELU, .alpha = alpha}));
    return gm_onnx_apply_number(node, '*', gm_onnx_real(node, "gamma", 1.05070102F));
}

gm_status gm_onnx_celu(const gm_onnx_node *node) {
    double alpha = gm_onnx_real(node, "alpha", 1);
    if (!(alpha > 0))
        return GM_REFUSE("its alpha must be above 0; export the model again");
    GM_TRY(gm_onnx_apply_number(node, '/', alpha));
    GM_TRY(gm_onnx_apply_function(node, (gm_function){.kind = GM_ELU, .alpha = 1}));
    return gm_onnx_apply_number(node, '*', alpha);
}

// No opset has it, but tf2onnx writes it for Keras's GELU.
gm_status gm_onnx_erfc(const gm_onnx_node *node) {
    GM_TRY(gm_onnx_apply_function(node, (gm_function){.kind = GM_ERF}));
    return gm_onnx_apply_number(node, 'r', 1);
}

gm_status gm_onnx_gelu(const gm_onnx_node *node) {
    const Gm__Pb__Attribute *form = gm_onnx_attribute(node, "approximate");
    bool by_tanh = form && form->text && strcmp(form->text, "tanh") == 0;
    return gm_onnx_apply_function(node, (gm_function){.kind = by_tanh ? GM_GELU_TANH : GM_GELU});
}

gm_status gm_onnx_read_number(const gm_onnx_node *node, const char *name, size_t input,
                              double *number) {
    const gm_onnx_value *given = gm_onnx_input(node, input);
    *number = gm_onnx_real(node, name, *number);
    if (given) {
        GM_TRY(gm_onnx_require_parameter(given));
        if (gm_onnx_count(given) != 1)
            return GM_REFUSE("its '%s' must be one number; export the model again", name);
        *number = gm_onnx_number(given, 0);
    }
    if (fabs(*number) >= FLT_MAX)
        *number = copysign(FLT_MAX, *number);
    return GM_OK;
}

static gm_status apply_clip(const gm_onnx_node *node, double low, double high) {
    if (low == 0 && high == FLT_MAX)
        return gm_onnx_apply_function(node, (gm_function){.kind = GM_RELU});
    return gm_onnx_apply_function(node, (gm_function){GM_CLIP, low, high});
}

gm_status gm_onnx_clip(const gm_onnx_node *node) {
    double low = -FLT_MAX, high = FLT_MAX;
    GM_TRY(gm_onnx_read_number(node, "min", 1, &low));
    GM_TRY(gm_onnx_read_number(node, "max", 2, &high));
    return apply_clip(node, low, high);
}

// Max and Min, of rows and a constant. With a bound for each feature, the maximum is
// x + relu(bound - x).
gm_status gm_onnx_extreme(const gm_onnx_node *node) {
    bool bound_first = node->inputs[0]->kind == GM_ONNX_CONSTANT;
    bool is_max = strcmp(node->op->name, "Max") == 0;
    const gm_onnx_value *bound = node->inputs[!bound_first];
    *node->output = *node->inputs[bound_first];
    GM_TRY(gm_onnx_require_parameter(bound));
    if (gm_onnx_count(bound) == 1) {
        double number = fmax(fmin(gm_onnx_number(bound, 0), FLT_MAX), -FLT_MAX);
        return is_max ? apply_clip(node, number, FLT_MAX) : apply_clip(node, -FLT_MAX, number);
    }
    gm_onnx_value given = *node->output;
    GM_TRY(gm_onnx_apply_constant(node, is_max ? 'r' : '-', bound, -1));
    GM_TRY(gm_onnx_apply_function(node, (gm_function){.kind = GM_RELU}));
    gm_onnx_value excess = *node->output;
    *node->output = given;
    return gm_onnx_accumulate(node, &excess, is_max ? 1 : -1);
}

gm_status gm_onnx_pow(const gm_onnx_node *node) {
    double exponent = 0;
    GM_TRY(gm_onnx_read_number(node, "exponent", 1, &exponent));
    if (exponent != 2 && exponent != 3)
        return GM_REFUSE(
            "only squares and cubes are supported; export the model without this step");
    return gm_onnx_apply_function(node, (gm_function){GM_POWER, exponent, 0});
}

gm_status gm_onnx_hard_sigmoid(const gm_onnx_node *node) {
    GM_TRY(gm_onnx_apply_number(node, '*', gm_onnx_real(node, "alpha", 0.2F)));
    GM_TRY(gm_onnx_apply_number(node, '+', gm_onnx_real(node, "beta", 0.5F)));
    return gm_onnx_apply_function(node, (gm_function){GM_CLIP, 0, 1});
}

// With a slope for each feature, it is slope * x + (1 - slope) * relu(x).
gm_status gm_onnx_prelu(const gm_onnx_node *node) {
    const gm_onnx_value *slope = node->inputs[1];
    GM_TRY(gm_onnx_require_parameter(slope));
    if (gm_onnx_count(slope) == 1)
        return gm_onnx_apply_function(node,
                                      (gm_function){GM_LEAKY_RELU, gm_onnx_number(slope, 0), 0});
    GM_TRY(gm_onnx_apply_function(node, (gm_function){.kind = GM_RELU}));
    gm_onnx_value positive = *node->output;
    *node->output = *node->inputs[0];
    bool by_channel = node->onnx->opset < 7 && slope->shape.rank == 1;
    GM_TRY(gm_onnx_apply_constant(node, '*', slope, by_channel ? 1 : -1));
    const double *slopes = gm_sketch_last(&node->onnx->sketch)->layer.terms[0].weights;
    GM_TRY(gm_onnx_accumulate(node, &positive, 1));
    gm_layer *sum = &gm_sketch_last(&node->onnx->sketch)->layer;
    for (uint32_t feature = 0; feature < sum->width; feature++)
        sum->terms[1].weights[feature] -= slopes[feature];
    return GM_OK;
}

static gm_status apply_head(const gm_onnx_node *node, gm_head head) {
    // Before opset 13, the axes from `axis` on count as one.
    bool flattens = node->onnx->opset < 13;
    gm_onnx_value rows = *node->output;
    int axis = 0;
    GM_TRY(gm_onnx_axis(gm_onnx_integer(node, "axis", flattens ? 1 : -1), rows.shape.rank, &axis));
    if (flattens && rows.batch_axis > axis)
        axis = rows.batch_axis;
    else if (flattens)
        rows.shape.dims[axis] = gm_onnx_product(&rows.shape, axis, rows.shape.rank);
    GM_TRY(gm_onnx_require_feature_axis(node, &rows, axis));
    if (rows.shape.dims[axis] == 1)
        return GM_REFUSE("a softmax of one value is the same for every row; use a sigmoid");
    gm_step *step = NULL;
    GM_TRY(gm_onnx_append_step(node, &step));
    step->head = head;
    return GM_OK;
}

gm_status gm_onnx_softmax(const gm_onnx_node *node) {
    return apply_head(node, GM_HEAD_SOFTMAX);
}

gm_status gm_onnx_log_softmax(const gm_onnx_node *node) {
    return apply_head(node, GM_HEAD_LOG_SOFTMAX);
}

gm_status gm_onnx_log(const gm_onnx_node *node) {
    gm_step *step = &node->onnx->sketch.steps[node->output->tensor];
    if (step->head != GM_HEAD_SOFTMAX)
        return GM_REFUSE("a logarithm is supported only straight after a softmax; export the model "
                         "without this step");
    node->output->tensor = step->layer.terms[0].source;
    GM_TRY(gm_onnx_append_step(node, &step));
    step->head = GM_HEAD_LOG_SOFTMAX;
    return GM_OK;
}

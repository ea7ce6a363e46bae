// SPDX-License-Identifier: Apache-2.0
// Activation functions and softmax.
#include "import/onnx.h"

#include <float.h>
#include <math.h>
#include <string.h>

static gm_status apply_function(const gm_onnx_node *node, gm_function function) {
    gm_step *step = NULL;
    GM_TRY(gm_onnx_append_step(node, &step));
    step->layer.function = function;
    return GM_OK;
}

static gm_status apply_number(const gm_onnx_node *node, char op, double number) {
    gm_onnx_value constant = gm_onnx_scalar(&number);
    return gm_onnx_apply_constant(node, op, &constant, -1);
}

gm_status gm_onnx_activation(const gm_onnx_node *node) {
    gm_function function = node->op->function;
    function.alpha = gm_onnx_real(node, "alpha", function.alpha);
    return apply_function(node, function);
}

gm_status gm_onnx_selu(const gm_onnx_node *node) {
    double alpha = gm_onnx_real(node, "alpha", 1.67326319F);
    GM_TRY(apply_function(node, (gm_function){.kind = GM_ELU, .alpha = alpha}));
    return apply_number(node, '*', gm_onnx_real(node, "gamma", 1.05070102F));
}

gm_status gm_onnx_gelu(const gm_onnx_node *node) {
    const Gm__Pb__Attribute *form = gm_onnx_attribute(node, "approximate");
    bool by_tanh = form && form->text && strcmp(form->text, "tanh") == 0;
    return apply_function(node, (gm_function){.kind = by_tanh ? GM_GELU_TANH : GM_GELU});
}

static gm_status read_bound(const gm_onnx_node *node, const char *name, size_t input,
                            double *bound) {
    const gm_onnx_value *given = gm_onnx_input(node, input);
    *bound = gm_onnx_real(node, name, *bound);
    if (given) {
        GM_TRY(gm_onnx_require_parameter(given));
        if (gm_onnx_count(given) != 1)
            return GM_REFUSE("its '%s' must be one number; export the model again", name);
        *bound = gm_onnx_number(given, 0);
    }
    if (fabs(*bound) >= FLT_MAX)
        *bound = copysign(FLT_MAX, *bound);
    return GM_OK;
}

gm_status gm_onnx_clip(const gm_onnx_node *node) {
    double low = -FLT_MAX, high = FLT_MAX;
    GM_TRY(read_bound(node, "min", 1, &low));
    GM_TRY(read_bound(node, "max", 2, &high));
    if (low == 0 && high == FLT_MAX)
        return apply_function(node, (gm_function){.kind = GM_RELU});
    return apply_function(node, (gm_function){GM_CLIP, low, high});
}

gm_status gm_onnx_hard_sigmoid(const gm_onnx_node *node) {
    GM_TRY(apply_number(node, '*', gm_onnx_real(node, "alpha", 0.2F)));
    GM_TRY(apply_number(node, '+', gm_onnx_real(node, "beta", 0.5F)));
    return apply_function(node, (gm_function){GM_CLIP, 0, 1});
}

// With a slope for each feature, it is slope * x + (1 - slope) * relu(x).
gm_status gm_onnx_prelu(const gm_onnx_node *node) {
    const gm_onnx_value *slope = node->inputs[1];
    GM_TRY(gm_onnx_require_parameter(slope));
    if (gm_onnx_count(slope) == 1)
        return apply_function(node, (gm_function){GM_LEAKY_RELU, gm_onnx_number(slope, 0), 0});
    GM_TRY(apply_function(node, (gm_function){.kind = GM_RELU}));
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

// Rows seen as scale * tensor + shift, with the same two numbers for every feature.
typedef struct scaled {
    uint32_t tensor;
    double scale, shift;
} scaled;

static scaled look_through_scaling(const gm_sketch *sketch, uint32_t tensor) {
    scaled view = {tensor, 1, 0};
    for (int depth = 0; depth < 4 && gm_step_is_linear(&sketch->steps[view.tensor]); depth++) {
        const gm_step *step = &sketch->steps[view.tensor];
        double weight = step->layer.terms[0].weights[0], bias = step->layer.bias[0];
        if (!gm_step_is_uniform(step, weight, bias))
            break;
        view = (scaled){step->layer.terms[0].source, view.scale * weight,
                        view.shift + view.scale * bias};
    }
    return view;
}

// As far as float32 constants can say.
static bool is_near(double value, double expected) {
    return fabs(value - expected) <= 1e-6 * fabs(expected);
}

// Finds a function for which value * gate = factor * function(argument).
static bool match_gate(const gm_sketch *sketch, uint32_t value_tensor, uint32_t gate_tensor,
                       gm_function *function, scaled *argument, double *factor) {
    scaled value = look_through_scaling(sketch, value_tensor);
    scaled gate = look_through_scaling(sketch, gate_tensor);
    const gm_step *step = &sketch->steps[gate.tensor];
    if (!gm_step_is_uniform(step, 1, 0))
        return false;
    const gm_function *inner = &step->layer.function;
    scaled inside = look_through_scaling(sketch, step->layer.terms[0].source);
    if (inside.tensor != value.tensor || inside.scale == 0)
        return false;
    *argument = inside;
    if (inner->kind == GM_SIGMOID && gate.shift == 0) {
        *function = (gm_function){.kind = GM_SILU};
        *factor = gate.scale;
    } else if (inner->kind == GM_ERF && fabs(gate.shift) == fabs(gate.scale)) {
        double stretch = gate.shift == gate.scale ? M_SQRT2 : -M_SQRT2; // 1 - erf(x) = 1 + erf(-x)
        *function = (gm_function){.kind = GM_GELU};
        *argument = (scaled){inside.tensor, inside.scale * stretch, inside.shift * stretch};
        *factor = 2 * gate.shift;
    } else if (inner->kind == GM_CLIP && inner->alpha == 0 && inner->beta == 1 && gate.shift == 0) {
        *function = (gm_function){.kind = GM_HARD_SWISH};
        *argument = (scaled){inside.tensor, inside.scale * 6, inside.shift * 6 - 3};
        *factor = gate.scale;
    } else {
        return false;
    }
    double ratio = value.scale / argument->scale;
    *factor *= ratio;
    return is_near(value.shift, ratio * argument->shift);
}

gm_status gm_onnx_gate(const gm_onnx_node *node) {
    const gm_onnx_value *left = node->inputs[0], *right = node->inputs[1];
    gm_function function;
    scaled argument;
    double factor = 0;
    const gm_sketch *sketch = &node->onnx->sketch;
    if (!gm_onnx_same_layout(left, right) ||
        !(match_gate(sketch, left->tensor, right->tensor, &function, &argument, &factor) ||
          match_gate(sketch, right->tensor, left->tensor, &function, &argument, &factor)))
        return GM_REFUSE("the product of two computed tensors is supported only as SiLU, GELU or "
                         "HardSwish; export the model with opset 20, or without this step");
    node->output->tensor = argument.tensor;
    GM_TRY(apply_number(node, '*', argument.scale));
    GM_TRY(apply_number(node, '+', argument.shift));
    GM_TRY(apply_function(node, function));
    return apply_number(node, '*', factor);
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

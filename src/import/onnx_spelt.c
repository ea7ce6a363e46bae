// SPDX-License-Identifier: Apache-2.0
// Activations that exporters spell out in several nodes, such as x * sigmoid(x).
#include "import/onnx.h"

#include <math.h>

// From here on, softplus(x) and x are the same in float32.
static const double SOFTPLUS_IS_LINEAR = 15;

// Rows seen as scale * tensor + shift, with the same two numbers for every feature.
typedef struct scaled {
    uint32_t tensor;
    double scale, shift;
} scaled;

// factor * function(argument)
typedef struct match {
    gm_function function;
    scaled argument;
    double factor;
} match;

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

// The function that makes the tensor, and its argument; the identity where there is none.
static gm_function function_of(const gm_sketch *sketch, uint32_t tensor, scaled *argument) {
    const gm_step *step = &sketch->steps[tensor];
    *argument = (scaled){tensor, 1, 0};
    if (!gm_step_is_uniform(step, 1, 0) || step->layer.function.kind == GM_IDENTITY)
        return (gm_function){.kind = GM_IDENTITY};
    *argument = look_through_scaling(sketch, step->layer.terms[0].source);
    return step->layer.function;
}

// As far as float32 constants can say.
static bool is_near(double value, double expected) {
    return fabs(value - expected) <= 1e-6 * fabs(expected);
}

// Whether value = factor * argument, for the factor that it gives.
static bool is_multiple(scaled value, scaled argument, double *factor) {
    *factor = value.scale / argument.scale;
    return value.tensor == argument.tensor && argument.scale != 0 &&
           is_near(value.shift, *factor * argument.shift);
}

// Whether `inside` is sqrt(2 / pi) * (x + 0.044715 x^3), for the x that it gives.
static bool is_gelu_cubic(const gm_sketch *sketch, scaled inside, scaled *x) {
    const gm_layer *sum = &sketch->steps[inside.tensor].layer;
    if (sum->term_count != 2 || sum->terms[1].weights[0] != 1 || inside.shift != 0 ||
        !is_near(inside.scale, M_2_SQRTPI * M_SQRT1_2))
        return false;
    for (int side = 0; side < 2; side++) {
        scaled base, cube = look_through_scaling(sketch, sum->terms[!side].source);
        gm_function power = function_of(sketch, cube.tensor, &base);
        double factor = 0;
        *x = look_through_scaling(sketch, sum->terms[side].source);
        if (power.kind == GM_POWER && power.alpha == 3 && cube.shift == 0 &&
            is_multiple(base, *x, &factor) && is_near(cube.scale * pow(factor, 3), 0.044715))
            return true;
    }
    return false;
}

// Finds the function for which argument * gate = factor * function(argument).
static bool read_gate(const gm_sketch *sketch, scaled gate, match *found) {
    scaled inside, deeper;
    gm_function inner = function_of(sketch, gate.tensor, &inside);
    *found = (match){.argument = inside, .factor = gate.scale};
    if (inner.kind == GM_ERF && fabs(gate.shift) == fabs(gate.scale)) {
        double stretch = gate.shift == gate.scale ? M_SQRT2 : -M_SQRT2; // 1 - erf(x) = 1 + erf(-x)
        *found = (match){{.kind = GM_GELU},
                         {inside.tensor, inside.scale * stretch, inside.shift * stretch},
                         2 * gate.shift};
    } else if (inner.kind == GM_TANH && gate.shift == gate.scale &&
               is_gelu_cubic(sketch, inside, &deeper)) {
        *found = (match){{.kind = GM_GELU_TANH}, deeper, 2 * gate.shift};
    } else if (gate.shift != 0) {
        return false;
    } else if (inner.kind == GM_SIGMOID) {
        found->function.kind = GM_SILU;
    } else if (inner.kind == GM_CLIP && inner.alpha == 0 && inner.beta > 0) {
        double stretch = 6 / inner.beta;
        *found = (match){{.kind = GM_HARD_SWISH},
                         {inside.tensor, inside.scale * stretch, inside.shift * stretch - 3},
                         gate.scale * inner.beta};
    } else if (inner.kind == GM_TANH && inside.scale == 1 && inside.shift == 0 &&
               function_of(sketch, inside.tensor, &deeper).kind == GM_SOFTPLUS) {
        *found = (match){{.kind = GM_MISH}, deeper, gate.scale};
    } else if (inner.kind == GM_POWER && inner.alpha == 2) {
        found->function = (gm_function){GM_POWER, 3, 0};
    }
    return found->function.kind != GM_IDENTITY;
}

static bool match_product(const gm_sketch *sketch, uint32_t value_tensor, uint32_t gate_tensor,
                          match *found) {
    scaled value = look_through_scaling(sketch, value_tensor);
    scaled gate = look_through_scaling(sketch, gate_tensor);
    double ratio = 0;
    if (value.tensor == gate.tensor)
        *found = (match){{GM_POWER, 2, 0}, gate, 1};
    else if (!read_gate(sketch, gate, found))
        return false;
    bool fits = is_multiple(value, found->argument, &ratio);
    found->factor *= ratio;
    return fits;
}

static gm_status apply_match(const gm_onnx_node *node, const match *found) {
    node->output->tensor = found->argument.tensor;
    GM_TRY(gm_onnx_apply_number(node, '*', found->argument.scale));
    GM_TRY(gm_onnx_apply_number(node, '+', found->argument.shift));
    GM_TRY(gm_onnx_apply_function(node, found->function));
    return gm_onnx_apply_number(node, '*', found->factor);
}

gm_status gm_onnx_gate(const gm_onnx_node *node) {
    const gm_onnx_value *left = node->inputs[0], *right = node->inputs[1];
    const gm_sketch *sketch = &node->onnx->sketch;
    match found;
    if (!gm_onnx_same_layout(left, right) ||
        !(match_product(sketch, left->tensor, right->tensor, &found) ||
          match_product(sketch, right->tensor, left->tensor, &found)))
        return GM_REFUSE("the product of two computed tensors is supported only as SiLU, GELU, "
                         "Mish or HardSwish; export the model without this step");
    return apply_match(node, &found);
}

gm_status gm_onnx_quotient(const gm_onnx_node *node) {
    const gm_sketch *sketch = &node->onnx->sketch;
    match found = {.function.kind = GM_SOFTSIGN};
    scaled divisor = look_through_scaling(sketch, node->inputs[1]->tensor);
    gm_function inner = function_of(sketch, divisor.tensor, &found.argument);
    if (!gm_onnx_same_layout(node->inputs[0], node->inputs[1]) || inner.kind != GM_LEAKY_RELU ||
        inner.alpha != -1 || divisor.scale != 1 || divisor.shift != 1 ||
        !is_multiple(look_through_scaling(sketch, node->inputs[0]->tensor), found.argument,
                     &found.factor))
        return GM_REFUSE("only division by a constant, and x / (1 + |x|), are supported; export "
                         "the model without this step");
    return apply_match(node, &found);
}

gm_status gm_onnx_greater(const gm_onnx_node *node) {
    GM_TRY(gm_onnx_require_rows(node->output));
    node->output->kind = GM_ONNX_ABOVE;
    return gm_onnx_read_number(node, "bound", 1, &node->output->bound);
}

// PyTorch has its softplus give large arguments back as they are.
gm_status gm_onnx_where(const gm_onnx_node *node) {
    const gm_onnx_value *condition = node->inputs[0], *above = node->inputs[1];
    const gm_sketch *sketch = &node->onnx->sketch;
    *node->output = *node->inputs[2];
    scaled inside, below = look_through_scaling(sketch, node->output->tensor);
    double tested = 0, slope = 0;
    if (condition->kind != GM_ONNX_ABOVE || above->kind != GM_ONNX_ROWS ||
        !gm_onnx_same_layout(above, node->output) ||
        function_of(sketch, below.tensor, &inside).kind != GM_SOFTPLUS || below.shift != 0 ||
        !is_multiple(look_through_scaling(sketch, condition->tensor), inside, &tested) ||
        !is_multiple(look_through_scaling(sketch, above->tensor), inside, &slope) ||
        !(tested > 0 && condition->bound / tested >= SOFTPLUS_IS_LINEAR) ||
        !is_near(slope, below.scale))
        return GM_REFUSE("it is supported only as the threshold of a softplus; export the model "
                         "without this step");
    return GM_OK;
}

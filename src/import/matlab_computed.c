// SPDX-License-Identifier: Apache-2.0
// Arithmetic on what depends on the input. An activation is spelt out over several operations, such
// as 2 ./ (1 + exp(-2*n)) - 1, so a value keeps its form until it is complete.
#include "import/matlab.h"

#include <float.h>
#include <math.h>

static gm_status take_form(const gm_m_call *call, const gm_m_value *value, gm_m_form form) {
    gm_m_value *result = call->results;
    *result = *value;
    result->form = form;
    result->scale = 1;
    result->shift = 0;
    result->line = call->machine->line;
    return GM_OK;
}

static gm_status scale_and_shift(gm_sketch *sketch, gm_features *features, double scale,
                                 double shift) {
    if (scale != 1)
        GM_TRY(gm_features_apply(sketch, features, '*', &scale, 1));
    return shift != 0 ? gm_features_apply(sketch, features, '+', &shift, 1) : GM_OK;
}

static gm_status refuse_form(gm_m_machine *machine, const gm_m_value *value) {
    machine->line = value->line;
    if (value->form >= GM_M_WINNER)
        return GM_M_REFUSE("a winner or a threshold is supported only as the function's result");
    if (value->form >= GM_M_SQUARE_SUM)
        return GM_FAIL(GM_ERROR_INPUT,
                       "distances are supported only to find the nearest weight vector, as in a "
                       "self-organising map; use a network of dot products");
    return GM_M_REFUSE("%s is supported only as a part of an activation or a softmax",
                       value->form == GM_M_SQUARE    ? "a square"
                       : value->form >= GM_M_MAXIMUM ? "a maximum"
                                                     : "an exponential");
}

// Makes a step of the function, after which the value is plain but for its scale and shift.
static gm_status apply_form(gm_sketch *sketch, gm_m_value *value) {
    gm_function function = {GM_LEAKY_RELU, -1, 0};
    if (value->form == GM_M_CLIP) {
        function = (gm_function){GM_CLIP, value->low, value->high};
        if (value->low == 0 && value->high == FLT_MAX)
            function = (gm_function){.kind = GM_RELU};
    } else if (value->form == GM_M_SIGMOID && value->shift == -value->scale / 2) {
        GM_TRY(scale_and_shift(sketch, &value->features, 0.5, 0));
        function = (gm_function){.kind = GM_TANH};
        value->scale /= 2;
        value->shift = 0;
    } else if (value->form == GM_M_SIGMOID) {
        function = (gm_function){.kind = GM_SIGMOID};
    }
    return gm_features_function(sketch, &value->features, function);
}

gm_status gm_m_settle(gm_m_machine *machine, gm_m_value *value) {
    if (value->form == GM_M_PLAIN)
        return GM_OK;
    if (value->form > GM_M_ABS)
        return refuse_form(machine, value);
    GM_TRY(apply_form(&machine->sketch, value));
    GM_TRY(scale_and_shift(&machine->sketch, &value->features, value->scale, value->shift));
    value->form = GM_M_PLAIN;
    value->scale = 1;
    value->shift = 0;
    return GM_OK;
}

gm_status gm_m_refuse_width(gm_m_machine *machine, const gm_m_value *value, uint32_t width) {
    if (gm_sketch_follows_input(&machine->sketch, value->features.tensor) && !value->features.picks)
        machine->wanted_inputs = width;
    return GM_M_REFUSE("a constant for %u values meets %u of them", width, gm_m_width(value));
}

static gm_status refuse_mixing(void) {
    return GM_M_REFUSE("it mixes samples, or treats them differently");
}

// Settles the value, and gives the result this form of it.
static gm_status begin_form(const gm_m_call *call, gm_m_value *value, gm_m_form form) {
    GM_TRY(gm_m_settle(call->machine, value));
    value->is_lowered = false;
    return take_form(call, value, form);
}

// ---- With a constant ----------------------------------------------------------------------------

static gm_status clip(const gm_m_call *call, gm_m_value *value, char op, double bound) {
    gm_m_value *result = call->results;
    if (isnan(bound))
        return GM_M_MISUSED(call);
    if (gm_m_is_bare(value, GM_M_CLIP)) {
        *result = *value;
    } else {
        GM_TRY(begin_form(call, value, GM_M_CLIP));
        result->low = -FLT_MAX;
        result->high = FLT_MAX;
    }
    result->low = op == 'M' ? fmax(result->low, bound) : fmin(result->low, bound);
    result->high = op == 'M' ? fmax(result->high, bound) : fmin(result->high, bound);
    return GM_OK;
}

// c / (s + k e^x) is c / s * sigmoid(-x - ln(k / s)).
static gm_status divide_by_exponential(const gm_m_call *call, double number, gm_m_value *divisor) {
    double ratio = divisor->scale / divisor->shift, scale = number / divisor->shift;
    if (divisor->form != GM_M_EXP || divisor->is_lowered || !(ratio > 0) || isinf(ratio))
        return GM_M_REFUSE("a division by computed values is supported only in an activation");
    GM_TRY(scale_and_shift(&call->machine->sketch, &divisor->features, -1, -log(ratio)));
    take_form(call, divisor, GM_M_SIGMOID);
    call->results->scale = scale;
    return GM_OK;
}

static gm_status threshold(const gm_m_call *call, gm_m_value *value) {
    GM_TRY(gm_m_settle(call->machine, value));
    const gm_layer *layer = &call->machine->sketch.steps[value->features.tensor].layer;
    if (layer->width != 1 || layer->function.kind != GM_SIGMOID)
        return GM_M_REFUSE("a threshold is supported only at 0.5, on one logsig output");
    return take_form(call, value, GM_M_ABOVE_HALF);
}

gm_status gm_m_round(const gm_m_call *call) {
    return threshold(call, call->arguments);
}

// All but the four operations.
static gm_status meet_number(const gm_m_call *call, gm_m_value *value, char op, double number,
                             bool number_first) {
    if (op == 'M' || op == 'm')
        return clip(call, value, op, number);
    if (op == '/')
        return divide_by_exponential(call, number, value);
    if (op == '^' && !number_first && number == 2)
        return begin_form(call, value, GM_M_SQUARE);
    if ((op == '>' || op == 'g') && !number_first && number == 0.5)
        return threshold(call, value);
    if (op != '=' || number != 0 || !gm_m_is_bare(value, GM_M_EXP_SUM))
        return GM_M_REFUSE("%s of computed values is not supported", call->name);
    GM_TRY(gm_m_filled(call->machine, value->rows, value->columns, 0, call->results));
    call->results->is_logical = true;
    return GM_OK;
}

static void rescale_form(gm_m_value *value, char op, double number) {
    if (op == '*' || op == '/') {
        value->scale = op == '*' ? value->scale * number : value->scale / number;
        value->shift = op == '*' ? value->shift * number : value->shift / number;
    } else if (op == 'r') {
        value->scale = -value->scale;
        value->shift = number - value->shift;
    } else {
        value->shift += op == '+' ? number : -number;
    }
}

static gm_status meet_constant(const gm_m_call *call, char op, bool constant_first) {
    gm_m_value *value = &call->arguments[constant_first];
    const gm_m_value *constant = &call->arguments[!constant_first];
    int axis = gm_m_feature_axis(value);
    uint32_t width = axis ? constant->columns : constant->rows;
    uint32_t samples = axis ? constant->rows : constant->columns;
    if (constant->counts_samples || width == GM_M_SAMPLES ||
        (samples != 1 && samples != GM_M_SAMPLES))
        return refuse_mixing();
    if (width != 1 && width != gm_m_width(value))
        return gm_m_refuse_width(call->machine, value, width);
    GM_TRY(gm_m_charge(call->machine, width));
    bool is_uniform = gm_m_is_uniform(constant);
    if (op != '+' && op != '-' && op != '*' && (op != '/' || constant_first))
        return is_uniform && value->kind == GM_M_COMPUTED
                   ? meet_number(call, value, op, *constant->numbers, constant_first)
                   : GM_M_MISUSED(call);
    if (op == '-' && constant_first)
        op = 'r';
    if (is_uniform && (value->form != GM_M_PLAIN || value->kind == GM_M_RAMP)) {
        rescale_form(value, op, *constant->numbers);
    } else if (value->kind == GM_M_RAMP) {
        return refuse_mixing();
    } else {
        GM_TRY(gm_m_settle(call->machine, value));
        GM_TRY(gm_features_apply(&call->machine->sketch, &value->features, op, constant->numbers,
                                 width));
    }
    *call->results = *value;
    return GM_OK;
}

// ---- Two computed values ------------------------------------------------------------------------

// Completes a square, a softmax or x / (1 + |x|), or takes a step towards one.
static gm_status meet_own_form(const gm_m_call *call, char op, bool *matched) {
    gm_m_value *left = call->arguments, *right = left + 1;
    gm_sketch *sketch = &call->machine->sketch;
    *matched = true;
    if (op == '*' && left->form == GM_M_PLAIN && right->form == GM_M_PLAIN)
        return take_form(call, left, GM_M_SQUARE);
    if (op == '-' && left->form == GM_M_PLAIN && gm_m_is_bare(right, GM_M_MAXIMUM))
        return take_form(call, left, GM_M_LOWERED);
    if (op == '/' && gm_m_is_bare(left, GM_M_EXP) && gm_m_is_bare(right, GM_M_EXP_SUM) &&
        left->is_lowered == right->is_lowered) {
        GM_TRY(gm_features_softmax(sketch, &left->features));
        return take_form(call, left, GM_M_PLAIN);
    }
    if (op == '/' && left->form == GM_M_PLAIN && right->form == GM_M_ABS && right->shift == 1 &&
        right->scale == 1) {
        GM_TRY(gm_features_function(sketch, &left->features, (gm_function){.kind = GM_SOFTSIGN}));
        return take_form(call, left, GM_M_PLAIN);
    }
    *matched = false;
    return GM_OK;
}

static gm_status meet_computed(const gm_m_call *call, char op) {
    gm_m_value *left = call->arguments, *right = left + 1;
    if (left->features.tensor == right->features.tensor &&
        left->features.picks == right->features.picks) {
        bool matched = false;
        gm_status status = meet_own_form(call, op, &matched);
        if (matched)
            return status;
    }
    if (op != '+' && op != '-')
        return GM_M_REFUSE("%s of two computed values is supported only in an activation",
                           call->name);
    GM_TRY(gm_m_settle(call->machine, left));
    GM_TRY(gm_m_settle(call->machine, right));
    if (gm_m_width(left) != gm_m_width(right))
        return gm_m_refuse_width(call->machine, left, gm_m_width(right));
    *call->results = *left;
    return gm_features_add(&call->machine->sketch, &call->results->features, right->features,
                           op == '+' ? 1 : -1);
}

gm_status gm_m_combine_computed(const gm_m_call *call, char op) {
    const gm_m_value *left = call->arguments, *right = left + 1;
    if ((left->kind != GM_M_NUMBERS && left->kind < GM_M_RAMP) ||
        (right->kind != GM_M_NUMBERS && right->kind < GM_M_RAMP))
        return GM_M_MISUSED(call);
    if (left->kind == GM_M_NUMBERS || right->kind == GM_M_NUMBERS)
        return meet_constant(call, op, left->kind == GM_M_NUMBERS);
    if (gm_m_feature_axis(left) != gm_m_feature_axis(right))
        return refuse_mixing();
    if (left->kind == GM_M_COMPUTED && right->kind == GM_M_COMPUTED)
        return meet_computed(call, op);
    const gm_m_value *ramp = left->kind == GM_M_RAMP ? left : right;
    const gm_m_value *winner = left->kind == GM_M_RAMP ? right : left;
    if (op != '+' || !gm_m_is_bare(winner, GM_M_WINNER) || ramp->shift != 0 ||
        ramp->scale != winner->features.width)
        return refuse_mixing();
    return take_form(call, winner, GM_M_WINNER_INDEX);
}

gm_status gm_m_multiply_computed(const gm_m_call *call) {
    bool weights_first = call->arguments->kind == GM_M_NUMBERS;
    const gm_m_value *weights = &call->arguments[!weights_first];
    gm_m_value *value = call->results;
    *value = call->arguments[weights_first];
    if (weights->kind != GM_M_NUMBERS || value->kind != GM_M_COMPUTED)
        return GM_M_MISUSED(call);
    if (gm_m_feature_axis(value) == weights_first || weights->counts_samples ||
        weights->rows == GM_M_SAMPLES || weights->columns == GM_M_SAMPLES)
        return refuse_mixing();
    GM_TRY(gm_m_settle(call->machine, value));
    uint32_t inputs = weights_first ? weights->columns : weights->rows;
    if (inputs != gm_m_width(value))
        return gm_m_refuse_width(call->machine, value, inputs);
    gm_weights matrix = {weights->numbers, weights->rows, 1, weights->rows};
    if (!weights_first)
        matrix = (gm_weights){weights->numbers, weights->columns, weights->rows, 1};
    gm_m_set_width(value, (uint32_t)matrix.outputs);
    return gm_features_dense(&call->machine->sketch, &value->features, matrix);
}

// ---- Functions ----------------------------------------------------------------------------------

gm_status gm_m_exp(const gm_m_call *call) {
    gm_m_value *value = call->arguments;
    gm_sketch *sketch = &call->machine->sketch;
    if (gm_m_is_bare(value, GM_M_LOWERED)) {
        value->is_lowered = true;
        return take_form(call, value, GM_M_EXP);
    }
    if (value->form != GM_M_SQUARE || !(value->scale < 0))
        return begin_form(call, value, GM_M_EXP);
    GM_TRY(scale_and_shift(sketch, &value->features, sqrt(-value->scale), 0));
    GM_TRY(gm_features_function(sketch, &value->features, (gm_function){.kind = GM_GAUSSIAN}));
    GM_TRY(scale_and_shift(sketch, &value->features, exp(value->shift), 0));
    return take_form(call, value, GM_M_PLAIN);
}

gm_status gm_m_abs(const gm_m_call *call) {
    return begin_form(call, call->arguments, GM_M_ABS);
}

gm_status gm_m_sqrt(const gm_m_call *call) {
    if (!gm_m_is_bare(call->arguments, GM_M_SQUARES))
        return GM_M_REFUSE("a root of computed values is supported only in distances");
    return take_form(call, call->arguments, GM_M_DISTANCES);
}

// The largest value, and as a second result its place.
static gm_status find_extreme(const gm_m_call *call, char op) {
    gm_m_value *value = call->arguments, *results = call->results;
    bool of_distances = value->form == GM_M_SQUARES || value->form == GM_M_DISTANCES;
    bool is_ranked = op == 'M' && gm_m_is_bare(value, GM_M_ONE_HOT);
    if (of_distances ? !(op == 'M' ? value->scale < 0 : value->scale > 0) : op != 'M')
        return GM_M_MISUSED(call);
    if (!of_distances && !is_ranked) {
        GM_TRY(gm_m_settle(call->machine, value));
        if (value->features.width == 1 && call->wanted > 1)
            return GM_M_REFUSE("the largest of one value is the first for every sample");
    }
    take_form(call, value, GM_M_MAXIMUM);
    gm_m_set_width(results, 1);
    if (call->wanted > 1) {
        results[1] = results[0];
        results[1].form = GM_M_WINNER;
    }
    if (of_distances || is_ranked)
        results->scale = NAN; // it is not the features' own maximum, and completes nothing
    return GM_OK;
}

gm_status gm_m_reduce_computed(const gm_m_call *call, char op, int axis) {
    gm_m_value *value = call->arguments;
    if (value->kind != GM_M_COMPUTED || op == '|' || op == '&')
        return GM_M_MISUSED(call);
    if (axis != gm_m_feature_axis(value))
        return refuse_mixing();
    if (op != '+')
        return find_extreme(call, op);
    if (gm_m_is_bare(value, GM_M_EXP) || gm_m_is_bare(value, GM_M_SQUARE)) {
        take_form(call, value, value->form == GM_M_EXP ? GM_M_EXP_SUM : GM_M_SQUARE_SUM);
    } else {
        GM_TRY(begin_form(call, value, GM_M_PLAIN));
        GM_TRY(gm_features_dense(&call->machine->sketch, &call->results->features,
                                 (gm_weights){&(double){1}, 1, 0, 0}));
    }
    gm_m_set_width(call->results, 1);
    return GM_OK;
}

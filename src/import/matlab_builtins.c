// SPDX-License-Identifier: Apache-2.0
// The functions and operators of MATLAB that generated code, and the usual edits to it, call.
#include "import/matlab.h"

#include "base/memory.h"

#include <math.h>
#include <string.h>

enum {
    MANY = GM_MAX_WIDTH
};

static const struct {
    const char *name;
    char op;
} ELEMENTWISE[] = {
    {"plus", '+'}, {"minus", '-'}, {"times", '*'}, {"rdivide", '/'}, {"power", '^'},
    {"max", 'M'},  {"min", 'm'},   {"eq", '='},    {"ne", '!'},      {"lt", '<'},
    {"gt", '>'},   {"le", 'l'},    {"ge", 'g'},    {"and", '&'},     {"or", '|'},
};

static const struct {
    const char *name;
    double number;
} FILLINGS[] = {
    {"zeros", 0},      {"ones", 1},  {"nan", NAN}, {"NaN", NAN}, {"inf", INFINITY},
    {"Inf", INFINITY}, {"pi", M_PI}, {"true", 1},  {"false", 0},
};

static const struct {
    const char *name;
    double (*on_numbers)(double);
    gm_m_builtin *on_computed;
} FUNCTIONS[] = {
    {"exp", exp, gm_m_exp},       {"abs", fabs, gm_m_abs}, {"sqrt", sqrt, gm_m_sqrt},
    {"round", round, gm_m_round}, {"log", log, NULL},      {"floor", floor, NULL},
    {"ceil", ceil, NULL},
};

static bool is(const gm_m_call *call, const char *name) {
    return strcmp(call->name, name) == 0;
}

static char find_operation(const char *name) {
    for (size_t index = 0; index < GM_COUNT_OF(ELEMENTWISE); index++)
        if (strcmp(ELEMENTWISE[index].name, name) == 0)
            return ELEMENTWISE[index].op;
    return 0;
}

static bool has_only_numbers(const gm_m_call *call) {
    return call->arguments[0].kind == GM_M_NUMBERS && call->arguments[1].kind == GM_M_NUMBERS;
}

static gm_status combine(const gm_m_call *call, char op) {
    if (call->count != 2 || !op)
        return GM_M_MISUSED(call);
    return has_only_numbers(call) ? gm_m_combine_numbers(call, op)
                                  : gm_m_combine_computed(call, op);
}

static gm_status combine_with(const gm_m_call *call, char op, double number) {
    gm_m_call binary = *call;
    binary.count = 2;
    GM_TRY(gm_m_filled(call->machine, 1, 1, number, &call->arguments[1]));
    return combine(&binary, op);
}

static gm_status negate(const gm_m_call *call) {
    return is(call, "not") ? combine_with(call, '=', 0) : combine_with(call, '*', -1);
}

static gm_status bsxfun(const gm_m_call *call) {
    if (call->arguments->kind != GM_M_HANDLE)
        return GM_M_MISUSED(call);
    gm_m_call inner = *call;
    inner.name = call->arguments->text;
    inner.arguments++;
    inner.count--;
    return combine(&inner, find_operation(inner.name));
}

static gm_status matrix_operation(const gm_m_call *call) {
    bool left = gm_m_is_scalar(call->arguments), right = gm_m_is_scalar(call->arguments + 1);
    if (is(call, "mrdivide"))
        return right ? combine(call, '/') : GM_M_MISUSED(call);
    if (is(call, "mpower"))
        return left && right ? combine(call, '^') : GM_M_MISUSED(call);
    if (left || right)
        return combine(call, '*');
    return has_only_numbers(call) ? gm_m_multiply_numbers(call) : gm_m_multiply_computed(call);
}

// sum(x), any(x, 1), max(x, [], 1); and max(x, y), which is no reduction.
static gm_status reduce(const gm_m_call *call) {
    char op = find_operation(call->name);
    if (op && call->count == 2)
        return combine(call, op);
    if (!op)
        op = is(call, "sum") ? '+' : is(call, "any") ? '|' : '&';
    const gm_m_value *value = call->arguments, *given = &value[call->count - 1];
    int axis = value->rows == 1;
    if (call->count > 1) {
        if (!gm_m_is_scalar(given) || (*given->numbers != 1 && *given->numbers != 2) ||
            (call->count == 3 && (value[1].kind != GM_M_NUMBERS || gm_m_count(value + 1))))
            return GM_M_MISUSED(call);
        axis = *given->numbers == 2;
    }
    return value->kind == GM_M_NUMBERS ? gm_m_reduce_numbers(call, op, axis)
                                       : gm_m_reduce_computed(call, op, axis);
}

static gm_status give_size(const gm_m_call *call, double size, gm_m_value *result) {
    GM_TRY(gm_m_filled(call->machine, 1, 1, size, result));
    result->counts_samples = size >= GM_M_SAMPLES;
    return GM_OK;
}

static gm_status size(const gm_m_call *call) {
    const gm_m_value *value = call->arguments, *axis = value + 1;
    double rows = value->rows, columns = value->columns, *numbers = NULL;
    if (value->kind == GM_M_TEXT || (call->count == 2 && !gm_m_is_scalar(axis)))
        return GM_M_MISUSED(call);
    if (is(call, "numel"))
        return give_size(call, rows * columns, call->results);
    if (is(call, "length"))
        return give_size(call, rows * columns > 0 ? fmax(rows, columns) : 0, call->results);
    if (call->count == 2)
        return give_size(call,
                         *axis->numbers == 1   ? rows
                         : *axis->numbers == 2 ? columns
                                               : 1,
                         call->results);
    if (call->wanted > 1) {
        GM_TRY(give_size(call, rows, call->results));
        return give_size(call, columns, call->results + 1);
    }
    GM_TRY(gm_m_new(call->machine, 1, 2, call->results, &numbers));
    numbers[0] = rows;
    numbers[1] = columns;
    call->results->counts_samples = fmax(rows, columns) >= GM_M_SAMPLES;
    return GM_OK;
}

static gm_status ask(const gm_m_call *call) {
    const gm_m_value *value = call->arguments, *class = value + 1;
    if (value->kind == GM_M_TEXT ||
        (is(call, "isa") && (class->kind != GM_M_TEXT || strcmp(class->text, "gpuArray") != 0)))
        return GM_M_MISUSED(call);
    bool answer =
        is(call, "iscell") ? value->kind == GM_M_CELL : is(call, "isempty") && !gm_m_count(value);
    GM_TRY(gm_m_filled(call->machine, 1, 1, answer, call->results));
    call->results->is_logical = true;
    return GM_OK;
}

static double test_for_nan(double number) {
    return isnan(number) != 0;
}

// Rows that hold a NaN are refused before a model sees them.
static gm_status find_nans(const gm_m_call *call) {
    const gm_m_value *value = call->arguments;
    GM_TRY(value->kind == GM_M_COMPUTED
               ? gm_m_filled(call->machine, value->rows, value->columns, 0, call->results)
               : gm_m_map_numbers(call, test_for_nan));
    call->results->is_logical = true;
    return GM_OK;
}

static gm_status make_cell(const gm_m_call *call) {
    uint32_t sizes[2] = {1, 1};
    if (is(call, "cell"))
        GM_TRY(gm_m_read_sizes(call, 0, sizes));
    *call->results = (gm_m_value){GM_M_CELL, sizes[0], sizes[1], .members = NULL};
    return is(call, "cell")
               ? GM_OK
               : gm_m_bind(call->machine, &call->results->members, "", call->arguments);
}

static gm_status cell2mat(const gm_m_call *call) {
    if (call->arguments->kind != GM_M_CELL || !call->arguments->members)
        return GM_M_MISUSED(call);
    *call->results = call->arguments->members->value;
    return GM_OK;
}

// As with ONNX's casts, `single` rounds nothing.
static gm_status convert(const gm_m_call *call) {
    *call->results = *call->arguments;
    call->results->is_logical = false;
    return GM_OK;
}

static gm_status print(const gm_m_call *call) {
    return call->wanted ? GM_M_MISUSED(call) : GM_OK;
}

// vec2ind and compet
static gm_status find_winner(const gm_m_call *call) {
    gm_m_value results[2], *value = call->arguments;
    gm_m_call maximum = *call;
    maximum.results = results;
    maximum.wanted = 2;
    GM_TRY(gm_m_reduce_computed(&maximum, 'M', 0));
    *call->results = results[1];
    if (is(call, "compet")) {
        call->results->form = GM_M_ONE_HOT;
        call->results->rows = value->rows;
    }
    return GM_OK;
}

static gm_status transfer(const gm_m_call *call) {
    gm_m_value *value = call->results;
    *value = *call->arguments;
    if (call->count != 1 || value->kind != GM_M_COMPUTED ||
        (is(call, "softmax") && gm_m_feature_axis(value)))
        return GM_M_MISUSED(call);
    GM_TRY(gm_m_settle(call->machine, value));
    return gm_m_transfer(&call->machine->sketch, &value->features,
                         is(call, "tanh") ? "tansig" : call->name);
}

static const struct {
    const char *names; // each between spaces
    gm_m_builtin *function;
    size_t least_arguments, most_arguments;
} BUILTINS[] = {
    {" uminus not ", negate, 1, 1},
    {" mtimes mrdivide mpower ", matrix_operation, 2, 2},
    {" transpose ", gm_m_transpose, 1, 1},
    {" colon ", gm_m_colon, 2, 3},
    {" horzcat vertcat ", gm_m_concatenate, 0, MANY},
    {" bsxfun ", bsxfun, 3, 3},
    {" repmat ", gm_m_repmat, 2, 3},
    {" max min ", reduce, 1, 3},
    {" sum any all ", reduce, 1, 2},
    {" size ", size, 1, 2},
    {" numel length ", size, 1, 1},
    {" iscell isempty ", ask, 1, 1},
    {" isa ", ask, 2, 2},
    {" isnan ", find_nans, 1, 1},
    {" cell {} ", make_cell, 1, 2},
    {" cell2mat ", cell2mat, 1, 1},
    {" double single full ", convert, 1, 1},
    {" disp fprintf ", print, 0, MANY},
    {" vec2ind compet ", find_winner, 1, 1},
    {" tanh ", transfer, 1, 1},
};

static gm_status fill(const gm_m_call *call, double number) {
    uint32_t sizes[2];
    GM_TRY(gm_m_read_sizes(call, 0, sizes));
    // An integer class would round what is stored in it.
    for (const gm_m_value *given = call->arguments; given < call->arguments + call->count; given++)
        if (given->kind == GM_M_TEXT && strstr(given->text, "int"))
            return GM_M_MISUSED(call);
    GM_TRY(gm_m_filled(call->machine, sizes[0], sizes[1], number, call->results));
    call->results->is_logical = is(call, "true") || is(call, "false");
    return GM_OK;
}

static gm_status apply_function(const gm_m_call *call, size_t index) {
    gm_m_kind kind = call->arguments->kind;
    if (call->count == 1 && kind == GM_M_NUMBERS)
        return gm_m_map_numbers(call, FUNCTIONS[index].on_numbers);
    if (call->count == 1 && kind == GM_M_COMPUTED && FUNCTIONS[index].on_computed)
        return FUNCTIONS[index].on_computed(call);
    return GM_M_MISUSED(call);
}

gm_status gm_m_call_builtin(const gm_m_call *call) {
    char key[24];
    bool fits = snprintf(key, sizeof key, " %s ", call->name) < (int)sizeof key;
    for (size_t index = 0; fits && index < GM_COUNT_OF(BUILTINS); index++)
        if (strstr(BUILTINS[index].names, key))
            return call->count >= BUILTINS[index].least_arguments &&
                           call->count <= BUILTINS[index].most_arguments
                       ? BUILTINS[index].function(call)
                       : GM_M_MISUSED(call);
    if (find_operation(call->name))
        return combine(call, find_operation(call->name));
    for (size_t index = 0; index < GM_COUNT_OF(FILLINGS); index++)
        if (is(call, FILLINGS[index].name))
            return fill(call, FILLINGS[index].number);
    for (size_t index = 0; index < GM_COUNT_OF(FUNCTIONS); index++)
        if (is(call, FUNCTIONS[index].name))
            return apply_function(call, index);
    if (gm_m_is_transfer(call->name))
        return transfer(call);
    return GM_M_REFUSE("'%s' is no variable, and no function of the file or that Gatemill knows",
                       call->name);
}

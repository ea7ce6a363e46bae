// SPDX-License-Identifier: Apache-2.0
// MATLAB's operations on constants.
#include "import/matlab.h"

#include <math.h>

static bool is_size(uint64_t size) {
    return size <= GM_MAX_WIDTH || size == GM_M_SAMPLES;
}

gm_status gm_m_new(gm_m_machine *machine, uint32_t rows, uint32_t columns, gm_m_value *value,
                   double **numbers) {
    if (!is_size(rows) || !is_size(columns) || (rows == GM_M_SAMPLES && columns == rows))
        return GM_M_REFUSE("a matrix is past the limit of %u rows or columns", GM_MAX_WIDTH);
    uint64_t count = (uint64_t)gm_m_stored(rows) * gm_m_stored(columns);
    GM_TRY(GM_ARENA_NEW(&machine->sketch.scratch, count + 1, *numbers));
    *value = (gm_m_value){GM_M_NUMBERS, rows, columns, .numbers = *numbers};
    return gm_m_charge(machine, count + gm_m_stored(columns));
}

gm_status gm_m_filled(gm_m_machine *machine, uint32_t rows, uint32_t columns, double number,
                      gm_m_value *value) {
    double *numbers = NULL;
    GM_TRY(gm_m_new(machine, rows, columns, value, &numbers));
    for (size_t index = 0; index < gm_m_count(value); index++)
        numbers[index] = number;
    return GM_OK;
}

bool gm_m_is_uniform(const gm_m_value *value) {
    bool uniform = value->kind == GM_M_NUMBERS && gm_m_count(value) && !value->counts_samples;
    for (size_t index = 1; uniform && index < gm_m_count(value); index++)
        uniform = value->numbers[index] == value->numbers[0];
    return uniform;
}

// The result counts samples if an argument does.
static gm_status new_result(const gm_m_call *call, uint64_t rows, uint64_t columns,
                            double **numbers) {
    bool counts_samples = false;
    for (size_t index = 0; index < call->count; index++) {
        if (call->arguments[index].kind != GM_M_NUMBERS)
            return GM_M_MISUSED(call);
        counts_samples |= call->arguments[index].counts_samples;
    }
    GM_TRY(gm_m_new(call->machine, is_size(rows) ? (uint32_t)rows : UINT32_MAX,
                    is_size(columns) ? (uint32_t)columns : UINT32_MAX, call->results, numbers));
    call->results->counts_samples = counts_samples;
    return GM_OK;
}

static gm_status refuse_sizes(const gm_m_call *call) {
    return GM_M_REFUSE("the sizes of the matrices in %s do not agree", call->name);
}

static double calculate(char op, double left, double right) {
    switch (op) {
    case '+':
        return left + right;
    case '-':
        return left - right;
    case '*':
        return left * right;
    case '/':
        return left / right;
    case '^':
        return pow(left, right);
    case 'M':
        return fmax(left, right);
    case 'm':
        return fmin(left, right);
    case '=':
        return left == right;
    case '!':
        return left != right;
    case '<':
        return left < right;
    case '>':
        return left > right;
    case 'l':
        return left <= right;
    case 'g':
        return left >= right;
    case '&':
        return left != 0 && right != 0;
    default:
        return left != 0 || right != 0;
    }
}

static bool gives_truth(char op) {
    return op != '+' && op != '-' && op != '*' && op != '/' && op != '^' && op != 'M' && op != 'm';
}

gm_status gm_m_combine_numbers(const gm_m_call *call, char op) {
    const gm_m_value *left = call->arguments, *right = left + 1;
    uint32_t rows = left->rows == 1 ? right->rows : left->rows;
    uint32_t columns = left->columns == 1 ? right->columns : left->columns;
    if ((right->rows != 1 && right->rows != rows) ||
        (right->columns != 1 && right->columns != columns))
        return refuse_sizes(call);
    double *numbers = NULL;
    GM_TRY(new_result(call, rows, columns, &numbers));
    for (size_t column = 0; column < gm_m_stored(columns); column++)
        for (size_t row = 0; row < gm_m_stored(rows); row++)
            *numbers++ =
                calculate(op, gm_m_number(left, row, column), gm_m_number(right, row, column));
    // A choice by the number of samples goes as it does for a long table.
    call->results->is_logical = gives_truth(op);
    call->results->counts_samples &= !gives_truth(op);
    return GM_OK;
}

gm_status gm_m_map_numbers(const gm_m_call *call, double (*function)(double)) {
    const gm_m_value *value = call->arguments;
    double *numbers = NULL;
    GM_TRY(new_result(call, value->rows, value->columns, &numbers));
    for (size_t index = 0; index < gm_m_count(value); index++)
        numbers[index] = function(value->numbers[index]);
    return GM_OK;
}

gm_status gm_m_reduce_numbers(const gm_m_call *call, char op, int axis) {
    const gm_m_value *value = call->arguments;
    uint32_t length = axis ? value->columns : value->rows;
    if (call->wanted > 1 || !length || (length == GM_M_SAMPLES && op == '+'))
        return GM_M_MISUSED(call);
    double *numbers = NULL;
    GM_TRY(new_result(call, axis ? value->rows : 1, axis ? 1 : value->columns, &numbers));
    GM_TRY(gm_m_charge(call->machine, gm_m_count(value)));
    for (size_t index = 0; index < gm_m_count(call->results); index++) {
        numbers[index] = op == 'M' || op == 'm' ? NAN : (double)(op == '&');
        for (size_t along = 0; along < gm_m_stored(length); along++)
            numbers[index] = calculate(
                op, numbers[index], gm_m_number(value, axis ? index : along, axis ? along : index));
    }
    call->results->is_logical = gives_truth(op);
    return GM_OK;
}

gm_status gm_m_multiply_numbers(const gm_m_call *call) {
    const gm_m_value *left = call->arguments, *right = left + 1;
    if (left->columns != right->rows || left->columns == GM_M_SAMPLES)
        return refuse_sizes(call);
    double *numbers = NULL;
    GM_TRY(new_result(call, left->rows, right->columns, &numbers));
    GM_TRY(gm_m_charge(call->machine, (uint64_t)gm_m_count(call->results) * left->columns));
    for (size_t column = 0; column < gm_m_stored(right->columns); column++)
        for (size_t row = 0; row < gm_m_stored(left->rows); row++, numbers++)
            for (size_t via = 0; via < left->columns; via++)
                *numbers += gm_m_number(left, row, via) * gm_m_number(right, via, column);
    return GM_OK;
}

gm_status gm_m_transpose(const gm_m_call *call) {
    const gm_m_value *value = call->arguments;
    gm_m_value turned = *value;
    turned.rows = value->columns;
    turned.columns = value->rows;
    if (value->kind == GM_M_NUMBERS) {
        double *numbers = NULL;
        GM_TRY(new_result(call, turned.rows, turned.columns, &numbers));
        turned.numbers = numbers;
        for (size_t row = 0; row < gm_m_stored(value->rows); row++)
            for (size_t column = 0; column < gm_m_stored(value->columns); column++)
                *numbers++ = gm_m_number(value, row, column);
    }
    *call->results = turned;
    return GM_OK;
}

gm_status gm_m_colon(const gm_m_call *call) {
    const gm_m_value *first = call->arguments, *last = &first[call->count - 1];
    if (!gm_m_is_scalar(first) || !gm_m_is_scalar(first + 1) || !gm_m_is_scalar(last))
        return GM_M_MISUSED(call);
    double start = *first->numbers, step = call->count == 3 ? *first[1].numbers : 1;
    double length = fmax(floor((*last->numbers - start) / step + 1e-10) + 1, 0);
    if (length == GM_M_SAMPLES && last->counts_samples && !first->counts_samples) {
        *call->results = (gm_m_value){GM_M_RAMP, 1, GM_M_SAMPLES, .scale = step, .shift = start};
        return GM_OK;
    }
    if (length > GM_MAX_WIDTH)
        return GM_M_MISUSED(call);
    double *numbers = NULL;
    GM_TRY(new_result(call, 1, (uint64_t)length, &numbers));
    for (size_t index = 0; index < call->results->columns; index++)
        numbers[index] = start + step * (double)index;
    return GM_OK;
}

static gm_status measure_concatenation(const gm_m_call *call, bool stacks, uint64_t *along,
                                       uint32_t *across) {
    for (const gm_m_value *part = call->arguments; part < call->arguments + call->count; part++) {
        uint32_t size = stacks ? part->rows : part->columns;
        if (part->kind != GM_M_NUMBERS || size == GM_M_SAMPLES)
            return GM_M_REFUSE("only constants can be joined in brackets");
        if (!gm_m_count(part))
            continue;
        if (*along && *across != (stacks ? part->columns : part->rows))
            return GM_M_REFUSE("the rows of a matrix differ in length");
        *across = stacks ? part->columns : part->rows;
        *along += size;
    }
    return *along > GM_MAX_WIDTH ? GM_M_MISUSED(call) : GM_OK;
}

gm_status gm_m_concatenate(const gm_m_call *call) {
    if (call->count == 1) {
        *call->results = *call->arguments;
        return GM_OK;
    }
    bool stacks = *call->name == 'v', is_logical = true;
    uint64_t along = 0;
    uint32_t across = 0;
    double *numbers = NULL;
    GM_TRY(measure_concatenation(call, stacks, &along, &across));
    GM_TRY(new_result(call, stacks ? along : across, stacks ? across : along, &numbers));
    size_t rows = gm_m_stored(call->results->rows);
    for (const gm_m_value *part = call->arguments; part < call->arguments + call->count; part++) {
        if (!gm_m_count(part))
            continue;
        for (size_t column = 0; column < gm_m_stored(part->columns); column++)
            for (size_t row = 0; row < gm_m_stored(part->rows); row++)
                numbers[column * rows + row] = gm_m_number(part, row, column);
        numbers += stacks ? part->rows : part->columns * rows;
        is_logical &= part->is_logical;
    }
    call->results->is_logical = is_logical;
    return GM_OK;
}

// They are one number for both, two numbers, or one list of two. Text ends them.
gm_status gm_m_read_sizes(const gm_m_call *call, size_t first, uint32_t sizes[2]) {
    size_t count = 0;
    sizes[0] = sizes[1] = 1;
    for (const gm_m_value *given = call->arguments + first;
         given < call->arguments + call->count && given->kind != GM_M_TEXT; given++) {
        if (given->kind != GM_M_NUMBERS || count + gm_m_count(given) > 2)
            return GM_M_MISUSED(call);
        for (size_t index = 0; index < gm_m_count(given); index++) {
            double size = given->numbers[index];
            if (!(size >= 0 && size == floor(size) &&
                  (size <= GM_MAX_WIDTH || (size == GM_M_SAMPLES && given->counts_samples))))
                return GM_M_REFUSE("%s is given a size outside the limits of 0 to %u", call->name,
                                   GM_MAX_WIDTH);
            sizes[1] = sizes[count++] = (uint32_t)size;
        }
    }
    return GM_OK;
}

gm_status gm_m_repmat(const gm_m_call *call) {
    const gm_m_value *tile = call->arguments;
    uint32_t copies[2];
    GM_TRY(gm_m_read_sizes(call, 1, copies));
    gm_m_value *result = call->results;
    if (tile->kind == GM_M_COMPUTED && gm_m_width(tile) == 1 && tile->form >= GM_M_EXP_SUM &&
        copies[!gm_m_feature_axis(tile)] == 1 && tile->form <= GM_M_MAXIMUM) {
        *result = *tile; // what it meets next repeats it anyway
        return GM_OK;
    }
    double *numbers = NULL;
    GM_TRY(new_result(call, (uint64_t)tile->rows * copies[0], (uint64_t)tile->columns * copies[1],
                      &numbers));
    result->counts_samples = tile->counts_samples;
    for (size_t column = 0; gm_m_count(result) && column < gm_m_stored(result->columns); column++)
        for (size_t row = 0; row < gm_m_stored(result->rows); row++)
            *numbers++ = gm_m_number(tile, row % tile->rows, column % tile->columns);
    return GM_OK;
}

// SPDX-License-Identifier: Apache-2.0
// Runs MATLAB's statements and expressions.
#include "import/matlab.h"

#include <string.h>

enum {
    MAX_DEPTH = 100,
    NODE_WORK = 32, // a number that is computed, or a name that is compared, is 1
};

typedef struct frame {
    gm_m_machine *machine;
    const gm_m_node *function;
    const gm_m_binding *variables;
    double end; // what `end` stands for, or -1 outside an index
    bool has_returned;
} frame;

static const gm_m_value EMPTY = {.kind = GM_M_NUMBERS, .numbers = (const double[]){0}};

gm_status gm_m_charge(gm_m_machine *machine, uint64_t work) {
    if (work > machine->work_left)
        return GM_M_REFUSE("the code computes far more than a network's function does");
    machine->work_left -= work;
    return GM_OK;
}

static bool is_named(gm_m_machine *machine, const char *name, const char *wanted) {
    machine->work_left -= machine->work_left > 0;
    return strcmp(name, wanted) == 0;
}

const gm_m_value *gm_m_find(gm_m_machine *machine, const gm_m_binding *bindings, const char *name) {
    while (bindings && !is_named(machine, bindings->name, name))
        bindings = bindings->next;
    return bindings ? &bindings->value : NULL;
}

gm_status gm_m_bind(gm_m_machine *machine, const gm_m_binding **bindings, const char *name,
                    const gm_m_value *value) {
    gm_m_binding *binding = NULL;
    GM_TRY(GM_ARENA_NEW(&machine->sketch.scratch, 1, binding));
    *binding = (gm_m_binding){name, *value, *bindings};
    *bindings = binding;
    return GM_OK;
}

// A variable that exists is overwritten, so that a loop does not lengthen the list.
static gm_status set_variable(frame *f, const char *name, const gm_m_value *value) {
    gm_m_value *old = (gm_m_value *)gm_m_find(f->machine, f->variables, name);
    if (!old)
        return gm_m_bind(f->machine, &f->variables, name, value);
    *old = *value;
    return GM_OK;
}

static gm_status descend(gm_m_machine *machine) {
    if (++machine->depth > MAX_DEPTH)
        return GM_M_REFUSE("its expressions and calls are nested past the limit of %d", MAX_DEPTH);
    return gm_m_charge(machine, NODE_WORK);
}

// ---- Expressions --------------------------------------------------------------------------------

// NOLINTBEGIN(misc-no-recursion): descend bounds the depth

static gm_status evaluate_results(frame *f, const gm_m_node *node, size_t wanted,
                                  gm_m_value *results);

static gm_status evaluate(frame *f, const gm_m_node *node, gm_m_value *value) {
    *value = (gm_m_value){0};
    GM_TRY(evaluate_results(f, node, 1, value));
    return value->kind ? GM_OK : GM_M_REFUSE("an expression has no value");
}

static double size_for_end(const gm_m_value *whole, size_t place, size_t count) {
    if (count == 1)
        return (double)whole->rows * whole->columns;
    return place ? whole->columns : whole->rows;
}

// `whole` is what the arguments index, or NULL.
static gm_status evaluate_arguments(frame *f, const gm_m_node *first, const gm_m_value *whole,
                                    gm_m_call *call) {
    call->machine = f->machine;
    for (const gm_m_node *node = first; node; node = node->next)
        call->count++;
    // Never fewer than three, so that a function may point at those that it takes.
    GM_TRY(GM_ARENA_NEW(&f->machine->sketch.scratch, call->count + 3, call->arguments));
    double outer_end = f->end;
    for (size_t place = 0; first; first = first->next, place++) {
        f->end = whole ? size_for_end(whole, place, call->count) : outer_end;
        GM_TRY(evaluate(f, first, &call->arguments[place]));
    }
    f->end = outer_end;
    return GM_OK;
}

static const gm_m_node *find_function(gm_m_machine *machine, const char *name) {
    const gm_m_node *function = machine->functions;
    while (function && !is_named(machine, function->name, name))
        function = function->next;
    return function;
}

static gm_status call_by_name(frame *f, const gm_m_node *arguments, bool is_operator,
                              gm_m_call *call) {
    gm_m_machine *machine = f->machine;
    GM_TRY(evaluate_arguments(f, arguments, NULL, call));
    bool computes = false;
    for (size_t index = 0; index < call->count; index++)
        computes |= call->arguments[index].kind == GM_M_COMPUTED;
    if (machine->calls == 1 && computes)
        gm_sketch_begin(&machine->sketch, call->name);
    const gm_m_node *function = is_operator ? NULL : find_function(machine, call->name);
    return function ? gm_m_run_function(function, call) : gm_m_call_builtin(call);
}

static gm_status check_cell_index(const gm_m_call *call, const gm_m_value *cell) {
    if (cell->kind != GM_M_CELL || !call->count)
        return GM_M_REFUSE("braces follow something that is no cell");
    for (size_t index = 0; index < call->count; index++)
        if (!gm_m_is_scalar(&call->arguments[index]) || *call->arguments[index].numbers != 1)
            return GM_FAIL(GM_ERROR_INPUT,
                           "cells of several elements, as for several inputs or outputs, are not "
                           "supported; train the network with one matrix of each");
    return GM_OK;
}

static gm_status evaluate_part(frame *f, const gm_m_node *node, gm_m_value *result) {
    gm_m_value whole;
    gm_m_call call = {.name = "an index", .results = result};
    GM_TRY(evaluate(f, node->first, &whole));
    GM_TRY(evaluate_arguments(f, node->first->next, &whole, &call));
    if (node->syntax == GM_M_CALL)
        return gm_m_index(&call, &whole);
    if (node->syntax == GM_M_BRACES) {
        GM_TRY(check_cell_index(&call, &whole));
        *result = whole.members ? whole.members->value : EMPTY;
        return GM_OK;
    }
    const gm_m_value *field =
        whole.kind == GM_M_STRUCT ? gm_m_find(f->machine, whole.members, node->name) : NULL;
    if (!field)
        return GM_M_REFUSE("the field '%s' has no value", node->name);
    *result = *field;
    return GM_OK;
}

static gm_status evaluate_node(frame *f, const gm_m_node *node, size_t wanted,
                               gm_m_value *results) {
    const gm_m_node *head = node->syntax == GM_M_CALL ? node->first : node;
    gm_m_call call = {.name = head->name, .results = results, .wanted = wanted};
    const gm_m_value *variable = NULL;
    if (head->syntax == GM_M_NAME) {
        variable = gm_m_find(f->machine, f->variables, head->name);
        if (!variable)
            return call_by_name(f, head == node ? NULL : head->next, false, &call);
    }
    switch (node->syntax) {
    case GM_M_NAME:
        *results = *variable;
        if (variable->kind == GM_M_UNSET)
            return GM_FAIL(GM_ERROR_INPUT,
                           "it reads the argument '%s', and several inputs are not supported; "
                           "train the network with one matrix of inputs",
                           node->name);
        return GM_OK;
    case GM_M_LITERAL:
        *results = (gm_m_value){GM_M_NUMBERS, node->rows, node->columns, .numbers = node->numbers};
        return GM_OK;
    case GM_M_STRING:
    case GM_M_AT:
        *results =
            (gm_m_value){node->syntax == GM_M_AT ? GM_M_HANDLE : GM_M_TEXT, .text = node->name};
        return GM_OK;
    case GM_M_COLON:
        results->kind = GM_M_ALL;
        return GM_OK;
    case GM_M_END:
        if (f->end < 0)
            return GM_M_REFUSE("'end' stands outside an index");
        GM_TRY(gm_m_filled(f->machine, 1, 1, f->end, results));
        results->counts_samples = f->end >= GM_M_SAMPLES;
        return GM_OK;
    case GM_M_OPERATOR:
        return call_by_name(f, node->first, true, &call);
    default:
        return evaluate_part(f, node, results);
    }
}

static gm_status evaluate_results(frame *f, const gm_m_node *node, size_t wanted,
                                  gm_m_value *results) {
    GM_TRY(descend(f->machine));
    GM_TRY(evaluate_node(f, node, wanted, results));
    f->machine->depth--;
    return GM_OK;
}

// ---- Assignments --------------------------------------------------------------------------------

// What a target holds before it is assigned; unset where it does not exist yet.
static gm_status read_target(frame *f, const gm_m_node *target, gm_m_value *value) {
    const gm_m_value *found = NULL;
    if (target->syntax == GM_M_NAME) {
        found = gm_m_find(f->machine, f->variables, target->name);
    } else if (target->syntax == GM_M_FIELD) {
        GM_TRY(descend(f->machine));
        GM_TRY(read_target(f, target->first, value));
        f->machine->depth--;
        found = gm_m_find(f->machine, value->members, target->name);
    } else {
        return evaluate(f, target, value);
    }
    *value = found ? *found : (gm_m_value){0};
    return GM_OK;
}

// Replaces the value of a field, a cell or an index by the value of what holds it.
static gm_status assign_part(frame *f, const gm_m_node *target, gm_m_value *value) {
    gm_m_value whole;
    gm_m_call call = {.name = "an index"};
    GM_TRY(read_target(f, target->first, &whole));
    GM_TRY(evaluate_arguments(f, target->first->next, &whole, &call));
    if (target->syntax == GM_M_CALL) {
        GM_TRY(gm_m_assign_index(&call, &whole, value));
    } else if (target->syntax == GM_M_BRACES) {
        whole.kind = whole.kind ? whole.kind : GM_M_CELL;
        GM_TRY(check_cell_index(&call, &whole));
        whole = (gm_m_value){GM_M_CELL, 1, 1, .members = NULL};
        GM_TRY(gm_m_bind(f->machine, &whole.members, "", value));
    } else {
        if (whole.kind && whole.kind != GM_M_STRUCT)
            return GM_M_REFUSE("the field '%s' is given to something that is no struct",
                               target->name);
        whole = (gm_m_value){GM_M_STRUCT, 1, 1, .members = whole.members};
        GM_TRY(gm_m_bind(f->machine, &whole.members, target->name, value));
    }
    *value = whole;
    return GM_OK;
}

static bool is_part(const gm_m_node *node) {
    return node->syntax == GM_M_CALL || node->syntax == GM_M_BRACES || node->syntax == GM_M_FIELD;
}

static gm_status assign(frame *f, const gm_m_node *target, gm_m_value *value) {
    if (!value->kind)
        return GM_M_REFUSE("the right side gives too few results");
    for (; is_part(target); target = target->first)
        GM_TRY(assign_part(f, target, value));
    if (target->syntax != GM_M_NAME)
        return GM_M_REFUSE("the left side is no variable");
    return set_variable(f, target->name, value);
}

static gm_status run_assignment(frame *f, const gm_m_node *statement) {
    gm_m_value results[GM_M_MAX_RESULTS] = {0};
    const gm_m_node *targets = statement->first->next;
    size_t wanted = 0;
    for (const gm_m_node *target = targets; target; target = target->next)
        if (++wanted > GM_M_MAX_RESULTS)
            return GM_M_REFUSE("more than %d results are not supported", GM_M_MAX_RESULTS);
    if (f->machine->calls == 1 && targets && targets->syntax == GM_M_NAME)
        f->machine->sketch.name = targets->name;
    GM_TRY(evaluate_results(f, statement->first, wanted, results));
    for (gm_m_value *result = results; targets; targets = targets->next)
        GM_TRY(assign(f, targets, result++));
    return GM_OK;
}

// ---- Statements ---------------------------------------------------------------------------------

static gm_status run_block(frame *f, const gm_m_node *block);

static void reach_line(gm_m_machine *machine, uint32_t line) {
    machine->line = line;
    if (machine->calls == 1)
        machine->main_line = line;
}

static gm_status run_if(frame *f, const gm_m_node *statement) {
    const gm_m_node *part = statement->first;
    for (; part && part->syntax != GM_M_LIST; part = part->next->next) {
        gm_m_value condition;
        reach_line(f->machine, part->line);
        GM_TRY(evaluate(f, part, &condition));
        if (condition.kind != GM_M_NUMBERS)
            return GM_M_REFUSE("a condition that depends on the input is not supported");
        GM_TRY(gm_m_charge(f->machine, gm_m_count(&condition)));
        bool holds = gm_m_count(&condition) > 0;
        for (size_t index = 0; index < gm_m_count(&condition); index++)
            holds &= condition.numbers[index] != 0;
        if (holds)
            return run_block(f, part->next);
    }
    return part ? run_block(f, part) : GM_OK;
}

static gm_status run_for(frame *f, const gm_m_node *statement) {
    gm_m_value range;
    GM_TRY(evaluate(f, statement->first, &range));
    if (range.kind != GM_M_NUMBERS || range.rows > 1 || range.columns == GM_M_SAMPLES)
        return GM_M_REFUSE("a loop over samples is not supported");
    for (size_t index = 0; index < gm_m_count(&range) && !f->has_returned; index++) {
        gm_m_value step = range;
        step.columns = 1;
        step.numbers += index;
        GM_TRY(set_variable(f, statement->name, &step));
        GM_TRY(run_block(f, statement->last));
    }
    return GM_OK;
}

static gm_status run_block(frame *f, const gm_m_node *block) {
    GM_TRY(descend(f->machine));
    for (const gm_m_node *next = block->first; next && !f->has_returned; next = next->next) {
        reach_line(f->machine, next->line);
        if (next->syntax == GM_M_RETURN)
            f->has_returned = true;
        else if (next->syntax == GM_M_ASSIGN)
            GM_TRY(run_assignment(f, next));
        else
            GM_TRY(next->syntax == GM_M_IF ? run_if(f, next) : run_for(f, next));
    }
    f->machine->depth--;
    return GM_OK;
}

// ---- Functions ----------------------------------------------------------------------------------

static gm_status bind_arguments(frame *f, const gm_m_call *call) {
    size_t place = 0;
    for (const gm_m_node *name = f->function->first->next->first; name; name = name->next) {
        const gm_m_value *given = place < call->count ? &call->arguments[place] : &(gm_m_value){0};
        GM_TRY(gm_m_bind(f->machine, &f->variables, name->name, given));
        place++;
    }
    if (place < call->count)
        return GM_M_REFUSE("%s takes %zu arguments, and is given %zu", call->name, place,
                           call->count);
    gm_m_value count;
    GM_TRY(gm_m_filled(f->machine, 1, 1, (double)call->count, &count));
    return gm_m_bind(f->machine, &f->variables, "nargin", &count);
}

// An activation becomes a layer here, and so only once, however many layers read it.
static gm_status take_results(frame *f, const gm_m_call *call) {
    const gm_m_node *name = f->function->first->first;
    for (size_t place = 0; name && place < call->wanted; name = name->next, place++) {
        const gm_m_value *value = gm_m_find(f->machine, f->variables, name->name);
        gm_m_value *result = &call->results[place];
        *result = value ? *value : (gm_m_value){0};
        if (result->kind == GM_M_COMPUTED && result->form <= GM_M_ABS)
            GM_TRY(gm_m_settle(f->machine, result));
    }
    return GM_OK;
}

gm_status gm_m_run_function(const gm_m_node *function, const gm_m_call *call) {
    gm_m_machine *machine = call->machine;
    frame f = {machine, function, .end = -1};
    uint32_t line = machine->line;
    GM_TRY(bind_arguments(&f, call));
    machine->calls++;
    GM_TRY(run_block(&f, function->last));
    GM_TRY(take_results(&f, call));
    machine->calls--;
    machine->line = line;
    machine->last_scope = f.variables;
    return GM_OK;
}

// NOLINTEND(misc-no-recursion)

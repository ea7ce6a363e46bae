// SPDX-License-Identifier: Apache-2.0
// A function from MATLAB's genFunction as a float graph.
//
// No statement says how wide the input is, or whether samples are its rows or its columns. The
// function is therefore run with each direction, and again whenever it shows that it wants more.
#include "import/import.h"

#include "import/matlab.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    SPARE_WORK = 1 << 27,
    WORK_PER_BYTE = 16,
    MAX_WIDENINGS = 8,
    NUMBER_BYTES = 32,
};

typedef struct attempt {
    const gm_bytes *text;
    const gm_m_node *functions;
    uint32_t inputs;
    bool samples_are_rows;
    gm_m_machine machine;
    gm_m_value output;
} attempt;

// ---- Running ------------------------------------------------------------------------------------

static gm_status check_signature(const gm_m_node *function) {
    const gm_m_node *first = function->first->next->first;
    if (!first || !function->first->first)
        return GM_FAIL(GM_ERROR_INPUT,
                       "line %u: the function has no input or no output; train the network, and "
                       "generate its function again",
                       function->line);
    for (const gm_m_node *name = first->next; name; name = name->next)
        if ((strncasecmp(name->name, "xi", 2) == 0 || strncasecmp(name->name, "ai", 2) == 0) &&
            !name->name[2 + strspn(name->name + 2, "0123456789")])
            return GM_FAIL(GM_ERROR_INPUT,
                           "line %u: the network has delays (the argument '%s'), which are not "
                           "supported; train a static one, with past values as further inputs",
                           function->line, name->name);
    return GM_OK;
}

static gm_status take_output(attempt *run, const gm_m_value *results) {
    gm_m_machine *machine = &run->machine;
    machine->line = machine->main_line = run->functions->line;
    if (results[1].kind == GM_M_COMPUTED)
        return GM_FAIL(GM_ERROR_INPUT, "several outputs are not supported; keep one in the "
                                       "function's first line");
    run->output =
        results->kind == GM_M_CELL && results->members ? results->members->value : *results;
    if (run->output.kind != GM_M_COMPUTED)
        return GM_M_REFUSE("the function's result does not depend on its input");
    gm_m_form form = run->output.form;
    if (form == GM_M_WINNER || gm_m_is_bare(&run->output, GM_M_ONE_HOT) || form == GM_M_ABOVE_HALF)
        return GM_OK;
    return gm_m_settle(machine, &run->output);
}

static gm_status run_once(attempt *run) {
    gm_m_machine *machine = &run->machine;
    gm_sketch_release(&machine->sketch);
    *machine = (gm_m_machine){run->functions, gm_sketch_for_file(run->text->size),
                              .work_left = SPARE_WORK + WORK_PER_BYTE * (uint64_t)run->text->size};
    GM_TRY(gm_sketch_start(&machine->sketch, run->inputs));
    gm_m_value results[GM_M_MAX_RESULTS] = {0};
    gm_m_value input = {GM_M_COMPUTED, run->samples_are_rows ? GM_M_SAMPLES : run->inputs,
                        run->samples_are_rows ? run->inputs : GM_M_SAMPLES,
                        .features = gm_features_last(&machine->sketch), .scale = 1};
    gm_m_call call = {machine, run->functions->name, &input, 1, results, 2};
    gm_status status = gm_m_run_function(run->functions, &call);
    if (status == GM_OK)
        status = take_output(run, results);
    if (status != GM_OK && machine->calls > 1)
        gm_prefix_error("line %u, called from line %u", machine->line, machine->main_line);
    else if (status != GM_OK)
        gm_prefix_error("line %u", machine->line);
    return status;
}

static gm_status run_and_widen(attempt *run) {
    run->inputs = 1;
    for (int widenings = 0;; widenings++) {
        gm_status status = run_once(run);
        if (status == GM_OK || run->machine.wanted_inputs <= run->inputs ||
            widenings == MAX_WIDENINGS)
            return status;
        run->inputs = run->machine.wanted_inputs;
    }
}

// Where both directions fail, the complaint is that of the one that got further.
static gm_status run_either_way(attempt *run) {
    gm_status status = run_and_widen(run);
    if (status != GM_ERROR_INPUT)
        return status;
    char complaint[GM_MESSAGE_BYTES];
    snprintf(complaint, sizeof complaint, "%s", gm_last_error());
    uint32_t steps = run->machine.sketch.count;
    run->samples_are_rows = true;
    status = run_and_widen(run);
    if (status == GM_ERROR_INPUT && run->machine.sketch.count <= steps)
        gm_set_error("%s", complaint);
    return status;
}

// ---- The width, where removeconstantrows may have dropped the last columns ----------------------

// The last of the rows that the older form lists as removed, or 0.
static double last_removed(attempt *run) {
    gm_m_machine *machine = &run->machine;
    const gm_m_value *settings = gm_m_find(machine, machine->last_scope, "x1_step1");
    const gm_m_value *list = settings ? gm_m_find(machine, settings->members, "remove")
                                      : gm_m_find(machine, machine->last_scope, "x1_step1_remove");
    double last = 0;
    for (size_t index = 0; list && list->kind == GM_M_NUMBERS && index < gm_m_count(list); index++)
        last = fmax(last, list->numbers[index]);
    return last;
}

// From a comment such as "x = Qx500 matrix, input #1", or 0.
static double width_in_comment(const gm_bytes *text) {
    const char *start = (const char *)text->data, *size = strstr(start, " matrix, input #1");
    while (size && size > start && size[-1] != ' ')
        size--;
    return size ? (double)strtoul(size + strspn(size, "Qx"), NULL, 10) : 0;
}

static gm_status choose_width(attempt *run, const gm_model_file *file) {
    uint32_t least = run->inputs;
    double listed = last_removed(run);
    attempt wider = *run;
    wider.machine.sketch = (gm_sketch){0};
    wider.inputs++;
    bool is_open = run_once(&wider) == GM_OK;
    gm_sketch_release(&wider.machine.sketch);
    if (!is_open)
        return GM_OK;
    double width = listed;
    if (listed == 0) {
        file->facts->least_inputs = least;
        width = file->options.inputs ? (double)file->options.inputs : width_in_comment(run->text);
    }
    if (!(width > least && width <= GM_MAX_WIDTH))
        return GM_OK;
    run->inputs = (uint32_t)width;
    return run_once(run);
}

// ---- The graph ----------------------------------------------------------------------------------

// Each difference is one step, x - c or c - x, from the same points.
static gm_status fold_centroids(gm_sketch *sketch, const gm_m_value *output, gm_graph *graph) {
    const gm_layer *last = &sketch->steps[output->centroids->difference].layer;
    uint32_t points = last->terms[0].source, columns = last->width, count = 0;
    double *numbers = NULL;
    bool *is_set = NULL;
    GM_TRY(GM_ARENA_NEW(&sketch->scratch, (uint64_t)output->features.width * columns, numbers));
    GM_TRY(GM_ARENA_NEW(&sketch->scratch, output->features.width, is_set));
    bool fits = true;
    for (const gm_m_centroid *next = output->centroids; next && fits; next = next->earlier) {
        const gm_step *step = &sketch->steps[next->difference];
        const gm_term *term = step->layer.terms;
        fits = gm_step_is_linear(step) && gm_step_is_per_feature(step) && term->source == points;
        for (size_t column = 0; fits && !is_set[next->index] && column < columns; column++) {
            fits = fabs(term->weights[column]) == 1;
            numbers[(size_t)next->index * columns + column] =
                -step->layer.bias[column] * term->weights[column];
        }
        count += !is_set[next->index];
        is_set[next->index] = true;
    }
    if (!fits || count != output->features.width)
        return GM_M_REFUSE("line %u: the distances are not those from each sample to each weight "
                           "vector",
                           output->line);
    GM_TRY(gm_import_centroids(&(gm_rows){numbers, GM_FLOAT64, count, columns, 0}, graph));
    GM_TRY(gm_sketch_fold_kmeans(sketch, points, graph));
    return gm_graph_check(graph);
}

// MATLAB counts a winner from 1, and the function may have shifted that.
static gm_status name_classes(gm_sketch *sketch, const gm_m_value *label, gm_graph *graph) {
    size_t count = gm_graph_classes(graph);
    double first = label->form == GM_M_WINNER;
    if (label->scale == 1 && first + label->shift == 0)
        return GM_OK;
    if (!isnormal(label->scale) || !isfinite(label->shift))
        return GM_M_REFUSE("line %u: every class gets the same number", label->line);
    const char **names = NULL;
    char *text = NULL;
    GM_TRY(GM_ARENA_NEW(&sketch->scratch, count, names));
    GM_TRY(GM_ARENA_NEW(&sketch->scratch, (uint64_t)count * NUMBER_BYTES, text));
    for (size_t index = 0; index < count; index++, text += NUMBER_BYTES) {
        snprintf(text, NUMBER_BYTES, "%.15g",
                 (first + (double)index) * label->scale + label->shift);
        names[index] = text;
    }
    return gm_name_classes(graph, names, count);
}

static gm_status build_graph(attempt *run, gm_graph *graph) {
    gm_sketch *sketch = &run->machine.sketch;
    gm_m_value *output = &run->output;
    if (output->centroids) {
        GM_TRY(fold_centroids(sketch, output, graph));
    } else {
        GM_TRY(gm_features_settle(sketch, &output->features));
        GM_TRY(gm_sketch_fold(sketch, output->features.tensor, graph));
    }
    graph->value_type = GM_FLOAT64;
    graph->ends_in_label = output->form != GM_M_PLAIN;
    if (output->form == GM_M_WINNER || output->form == GM_M_ABOVE_HALF)
        return name_classes(sketch, output, graph);
    return GM_OK;
}

gm_status gm_import_matlab_code(const gm_model_file *file, gm_graph *graph) {
    gm_arena syntax = gm_sketch_for_file(file->content->size).scratch;
    gm_m_node *functions = NULL;
    gm_status status = gm_m_parse(file->content, &syntax, &functions);
    attempt run = {.text = file->content, .functions = functions};
    if (status == GM_OK)
        status = check_signature(functions);
    if (status == GM_OK)
        status = run_either_way(&run);
    if (status == GM_OK)
        status = choose_width(&run, file);
    if (status == GM_OK)
        status = build_graph(&run, graph);
    gm_sketch_release(&run.machine.sketch);
    gm_arena_release(&syntax);
    return status;
}

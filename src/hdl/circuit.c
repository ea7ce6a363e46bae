// SPDX-License-Identifier: Apache-2.0
// Compiling a circuit, describing it and running it.
#include "hdl/circuit.h"

#include "api/model.h"
#include "base/memory.h"
#include "base/rows.h"
#include "base/status.h"
#include "hdl/cost.h"
#include "hdl/pipeline.h"
#include "hdl/tune.h"
#include "model/evaluate.h"
#include "quantise/quantise.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    MIN_ROWS = 8,
    RUN_CELLS = 1 << 20, // rows times fields that gm_circuit_run takes at once
    LUTS_PER_WEIGHT = 10,
};

gm_status gm_circuit_check_size(const gm_model *model) {
    if (!model)
        return GM_FAIL(GM_ERROR_USAGE, "gm_circuit_check_size needs a model");
    const gm_graph *graph = &model->graph;
    uint64_t weights = 0;
    for (const gm_layer *layer = graph->layers; layer <= gm_last_layer(graph); layer++)
        weights += (uint64_t)layer->width * gm_fan_in(graph, layer);
    if (weights <= GM_CIRCUIT_MAX_WEIGHTS)
        return GM_OK;
    return GM_FAIL(GM_ERROR_INPUT,
                   "the model is too large to unroll: its %" PRIu64
                   " weights would take about %" PRIu64
                   " LUTs, and the limit is %u weights; run it on the engine, with 'gatemill run' "
                   "and 'gatemill project'",
                   weights, weights * LUTS_PER_WEIGHT, GM_CIRCUIT_MAX_WEIGHTS);
}

static gm_status find_language(const char *name, const gm_language **language) {
    const gm_language *all[] = {&gm_verilog, &gm_vhdl, &gm_hls_c};
    for (size_t index = 0; index < GM_COUNT_OF(all); index++) {
        *language = all[index];
        if (!name || strcmp(name, all[index]->name) == 0)
            return GM_OK;
    }
    return GM_FAIL(GM_ERROR_USAGE, "there is no language '%.40s'; choose verilog, vhdl or c", name);
}

static gm_status choose_ending(const gm_graph *graph, const gm_circuit_options *options,
                               gm_ending *ending) {
    bool labels = options->emit == GM_CIRCUIT_LABELS || (options->emit == GM_CIRCUIT_NATURAL &&
                                                         graph->ends_in_label && !options->softmax);
    *ending = labels ? GM_END_IN_LABEL : options->softmax ? GM_END_IN_SOFTMAX : GM_END_IN_VALUES;
    if (graph->is_kmeans && !labels)
        return GM_FAIL(GM_ERROR_USAGE, "a K-means circuit gives the nearest centroid, and no "
                                       "distances; leave out --emit values and --softmax");
    if (options->softmax && labels)
        return GM_FAIL(GM_ERROR_USAGE, "a label needs no softmax; leave out --softmax or --emit");
    if (options->softmax && graph->head == GM_HEAD_NONE)
        return GM_FAIL(GM_ERROR_USAGE, "the model does not end in a softmax; leave out --softmax");
    if (options->softmax && options->exact)
        return GM_FAIL(GM_ERROR_USAGE, "a softmax in the circuit cannot be exact; leave out "
                                       "--softmax, or give a tolerance above 0");
    return GM_OK;
}

static gm_status accept_options(const gm_circuit_options *options) {
    if (!(options->tolerance >= 0 && options->tolerance < 1))
        return GM_FAIL(GM_ERROR_USAGE,
                       "the tolerance must lie between 0 and 1, not %g: %g is 0.5%%",
                       options->tolerance, GM_DEFAULT_TOLERANCE);
    if (options->exact && options->tolerance)
        return GM_FAIL(GM_ERROR_USAGE, "an exact circuit has no tolerance; give only one of them");
    if (options->clock_mhz && !(options->clock_mhz >= 0.001 && options->clock_mhz <= 2000))
        return GM_FAIL(GM_ERROR_USAGE, "the clock is in MHz, from 0.001 to 2000, not %g",
                       options->clock_mhz);
    if ((unsigned)options->emit > GM_CIRCUIT_VALUES)
        return GM_FAIL(GM_ERROR_USAGE, "emit must be one of gm_circuit_emit");
    return options->name ? gm_check_unit_name(options->name) : GM_OK;
}

static gm_status accept_rows(const gm_rows *given, size_t inputs, gm_rows *rows) {
    GM_TRY(gm_rows_accept(given, rows));
    if (rows->columns != inputs)
        return GM_FAIL(GM_ERROR_INPUT,
                       "the rows have %zu columns, but the model takes %zu; select its columns "
                       "with --columns",
                       rows->columns, inputs);
    return GM_OK;
}

// ---- From a design to a circuit -----------------------------------------------------------------

static void *keep(gm_circuit *circuit, const void *items, size_t count, size_t size) {
    void *copy = gm_take(&circuit->stash, count, size);
    return copy ? memcpy(copy, items, count * size) : NULL;
}

static const char *keep_text(gm_circuit *circuit, const char *text) {
    return text ? keep(circuit, text, strlen(text) + 1, 1) : "";
}

static gm_status keep_interface(gm_circuit *circuit, const gm_design *design) {
    const gm_study *study = design->brief->study;
    const gm_graph *graph = &study->graph;
    gm_circuit_info *info = &circuit->info;
    info->inputs = graph->inputs;
    info->outputs = design->output_count;
    info->layers = graph->layer_count;
    info->emits_labels = study->ending == GM_END_IN_LABEL;
    circuit->head = study->ending == GM_END_IN_VALUES ? graph->head : GM_HEAD_NONE;
    info->host_step = (const char *[]){"", "softmax", "log-softmax"}[circuit->head];
    circuit->classes = study->is_kmeans ? gm_graph_outputs(graph) : gm_graph_classes(graph);

    circuit->inputs = keep(circuit, design->inputs, info->inputs, sizeof(gm_field));
    circuit->outputs = keep(circuit, design->outputs, info->outputs, sizeof(gm_field));
    circuit->layers = keep(circuit, design->layers, info->layers, sizeof *circuit->layers);
    circuit->host_map.scale = keep(circuit, graph->output.scale, info->outputs, sizeof(double));
    circuit->host_map.offset = keep(circuit, graph->output.offset, info->outputs, sizeof(double));
    GM_TAKE(&circuit->stash, circuit->input_starts, info->inputs);
    if (graph->class_names)
        GM_TAKE(&circuit->stash, circuit->class_names, circuit->classes);
    if (circuit->stash.failed)
        return GM_OUT_OF_MEMORY();
    for (size_t index = 0; graph->class_names && index < circuit->classes; index++)
        circuit->class_names[index] = keep_text(circuit, graph->class_names[index]);
    for (size_t index = 0; index < info->layers; index++) {
        circuit->layers[index].name = keep_text(circuit, graph->layers[index].name);
        circuit->layers[index].function = gm_function_name(&graph->layers[index].function);
    }
    for (size_t input = 0; input < info->inputs; input++) {
        circuit->input_starts[input] = info->input_bits;
        info->input_bits += circuit->inputs[input].bits;
    }
    for (size_t output = 0; output < info->outputs; output++)
        info->output_bits += circuit->outputs[output].bits;
    return circuit->stash.failed ? GM_OUT_OF_MEMORY() : GM_OK;
}

static gm_status stage(gm_circuit *circuit, const gm_design *design, double period,
                       gm_pipeline *pipeline) {
    size_t count = design->output_count + 1;
    gm_net_release(&circuit->net);
    circuit->results = keep(circuit, design->results, count, sizeof(gm_wire));
    if (!circuit->results)
        return GM_OUT_OF_MEMORY();
    return gm_net_stage(&design->net, period, circuit->results, count, &circuit->net, pipeline);
}

static gm_status keep_logic(gm_circuit *circuit, const gm_design *design) {
    gm_circuit_info *info = &circuit->info;
    gm_pipeline pipeline;
    GM_TRY(stage(circuit, design, 1000 / info->clock_mhz, &pipeline));
    info->latency_cycles = pipeline.stages;
    info->modelled_mhz = 1000 / pipeline.slowest;
    info->search_seconds = design->search_seconds;
    for (const gm_node *node = circuit->net.nodes; node < circuit->net.nodes + circuit->net.count;
         node++) {
        gm_size_count(&circuit->net, node, &info->size);
        if (node->part >= 1 && node->part <= info->layers)
            gm_size_count(&circuit->net, node, &circuit->layers[node->part - 1].size);
    }
    info->size.flip_flops += pipeline.stages;
    if (!circuit->language->has_clock)
        GM_TRY(stage(circuit, design, 0, &pipeline));
    if (!GM_TAKE(&circuit->stash, circuit->read, circuit->net.count))
        return GM_OUT_OF_MEMORY();
    gm_net_find_read_bits(&circuit->net, circuit->results, info->outputs + 1, circuit->read);
    return GM_OK;
}

static void keep_verdict(gm_circuit_info *info, const gm_study *study, const gm_verdict *verdict) {
    info->rows = study->rows;
    info->held_back_rows = study->rows - study->fit_rows;
    info->saturated_rows = verdict->saturated_rows;
    info->tolerance = study->is_exact ? 0 : study->tolerance;
    info->max_error = verdict->error;
    info->held_back_error = verdict->held_back_error;
    info->label_agreement = 1 - (double)verdict->wrong_labels / (double)study->rows;
}

static gm_status explain(gm_status status, const gm_study *study) {
    if (status != GM_ERROR_TOLERANCE)
        return status;
    char cause[GM_MESSAGE_BYTES / 2];
    snprintf(cause, sizeof cause, "%s", gm_last_error());
    if (study->is_exact)
        return GM_FAIL(status, "no circuit is exact: %s; give a tolerance above 0", cause);
    return GM_FAIL(status,
                   "no circuit keeps a tolerance of %g: %s; raise --tolerance, or check that the "
                   "rows are scaled as in training",
                   study->tolerance, cause);
}

static gm_status compile(const gm_graph *graph, const gm_rows *rows,
                         const gm_circuit_options *options, gm_study *study, gm_design **design,
                         gm_circuit *circuit) {
    const gm_fabric *fabric = NULL;
    GM_TRY(gm_fabric_find(options->family, &fabric));
    GM_TRY(find_language(options->language, &circuit->language));
    GM_TRY(choose_ending(graph, options, &study->ending));
    if (rows->count < (options->exact ? 1 : MIN_ROWS))
        return GM_FAIL(GM_ERROR_INPUT,
                       "%zu calibration rows are too few to fit a circuit to; give at least %d, "
                       "and a thousand if you can",
                       rows->count, MIN_ROWS);
    circuit->info = (gm_circuit_info){
        .name = keep_text(circuit, options->name ? options->name : "model"),
        .language = circuit->language->name,
        .family = fabric->name,
        .source = circuit->language->source,
        .clock_mhz = options->clock_mhz ? options->clock_mhz : fabric->usual_mhz,
    };
    study->tolerance = options->tolerance ? options->tolerance : GM_DEFAULT_TOLERANCE;
    study->is_exact = options->exact;
    GM_TRY(gm_study_model(graph, rows, study));
    gm_verdict verdict;
    GM_TRY(explain(gm_tune(study, fabric, options, design, &verdict), study));
    keep_verdict(&circuit->info, study, &verdict);
    GM_TRY(keep_interface(circuit, *design));
    GM_TRY(keep_logic(circuit, *design));
    return gm_circuit_make_vectors(circuit, study);
}

gm_status gm_circuit_compile(const gm_model *model, const gm_rows *calibration,
                             const gm_circuit_options *options, gm_circuit **circuit) {
    if (!model || !calibration || !circuit)
        return GM_FAIL(GM_ERROR_USAGE, "gm_circuit_compile needs a model, calibration rows and a "
                                       "place for the circuit");
    *circuit = NULL;
    gm_circuit_options given = options ? *options : (gm_circuit_options){0};
    gm_rows rows;
    GM_TRY(accept_options(&given));
    GM_TRY(gm_circuit_check_size(model));
    GM_TRY(accept_rows(calibration, model->graph.inputs, &rows));
    gm_circuit *made = gm_alloc(1, sizeof *made);
    if (!made)
        return GM_OUT_OF_MEMORY();
    gm_study study = {0};
    gm_design *design = NULL;
    gm_status status = compile(&model->graph, &rows, &given, &study, &design, made);
    gm_design_free(design);
    gm_stash_release(&study.stash);
    if (status == GM_OK)
        *circuit = made;
    else
        gm_circuit_free(made);
    return status;
}

void gm_circuit_free(gm_circuit *circuit) {
    if (!circuit)
        return;
    gm_net_release(&circuit->net);
    gm_stash_release(&circuit->stash);
    free(circuit);
}

void gm_circuit_describe(const gm_circuit *circuit, gm_circuit_info *info) {
    *info = circuit->info;
}

gm_status gm_circuit_describe_layer(const gm_circuit *circuit, size_t index,
                                    gm_circuit_layer_info *info) {
    if (!circuit || !info || index >= circuit->info.layers)
        return GM_FAIL(GM_ERROR_USAGE, "the circuit has no layer %zu", index);
    *info = circuit->layers[index];
    return GM_OK;
}

// ---- Running ------------------------------------------------------------------------------------

void gm_finish_on_host(gm_head head, const gm_feature_map *map, uint32_t outputs, double *values) {
    gm_graph ending = {
        .layer_count = 1, .layers = &(gm_layer){.width = outputs}, .head = head, .output = *map};
    double gap = 0;
    gm_graph_finish(&ending, values, &gap);
}

typedef struct run_memory {
    double *values;  // of one row
    uint64_t *codes; // [input][rows]
    bool *misfits;   // one a row
} run_memory;

static gm_status run_rows(const gm_circuit *circuit, const gm_rows *rows, const run_memory *memory,
                          double *results, uint8_t *saturated) {
    size_t outputs = circuit->info.outputs;
    for (size_t row = 0; row < rows->count; row++) {
        gm_row_read(rows, row, memory->values);
        memory->misfits[row] = false;
        for (size_t input = 0; input < rows->columns; input++)
            memory->misfits[row] |= !gm_field_encode(&circuit->inputs[input], memory->values[input],
                                                     &memory->codes[input * rows->count + row]);
    }
    gm_waves waves = {&circuit->net, memory->codes, rows->count, .rows = rows->count};
    gm_status status = gm_waves_fill(&waves, circuit->results, outputs + 1);
    for (size_t row = 0; status == GM_OK && row < rows->count; row++, results += outputs) {
        for (size_t output = 0; output < outputs; output++)
            results[output] = (double)gm_waves_at(&waves, circuit->results[output], row) *
                                  circuit->outputs[output].scale +
                              circuit->outputs[output].offset;
        if (circuit->head != GM_HEAD_NONE)
            gm_finish_on_host(circuit->head, &circuit->host_map, outputs, results);
        if (saturated)
            saturated[row] =
                memory->misfits[row] || gm_waves_at(&waves, circuit->results[outputs], row);
    }
    gm_waves_release(&waves);
    return status;
}

gm_status gm_circuit_run(const gm_circuit *circuit, const gm_rows *given, double *results,
                         uint8_t *saturated) {
    if (!circuit || !given || !results)
        return GM_FAIL(GM_ERROR_USAGE, "gm_circuit_run needs a circuit, rows and room for results");
    gm_rows rows;
    GM_TRY(accept_rows(given, circuit->info.inputs, &rows));
    for (size_t row = 0; row < rows.count; row++)
        GM_TRY(gm_row_require_finite(&rows, row));
    size_t batch =
        GM_MIN(rows.count, gm_divide_up(RUN_CELLS, rows.columns + circuit->info.outputs));
    gm_stash stash = {0};
    run_memory memory;
    GM_TAKE(&stash, memory.values, rows.columns);
    GM_TAKE(&stash, memory.codes, rows.columns * batch);
    GM_TAKE(&stash, memory.misfits, batch);
    gm_status status = stash.failed ? GM_OUT_OF_MEMORY() : GM_OK;
    for (size_t first = 0; status == GM_OK && first < rows.count; first += batch) {
        gm_rows part = gm_rows_slice(&rows, first, GM_MIN(batch, rows.count - first));
        status = run_rows(circuit, &part, &memory, results + first * circuit->info.outputs,
                          saturated ? saturated + first : NULL);
    }
    gm_stash_release(&stash);
    return status;
}

// SPDX-License-Identifier: Apache-2.0
// What a model tells of itself.
#include "api/model.h"

#include "base/status.h"

#include <math.h>

static const char *or_empty(const char *text) {
    return text ? text : "";
}

static uint64_t count_parameters(const gm_graph *graph, const gm_layer *layer) {
    uint64_t count = graph->is_kmeans ? 0 : layer->width;
    for (uint32_t term = 0; term < layer->term_count; term++)
        count += gm_term_size(graph, layer, &layer->terms[term]);
    return count;
}

void gm_model_describe(const gm_model *model, gm_model_info *info) {
    static const char *const HEADS[] = {
        [GM_HEAD_NONE] = "", [GM_HEAD_SOFTMAX] = "softmax", [GM_HEAD_LOG_SOFTMAX] = "log-softmax"};
    const gm_graph *graph = &model->graph;
    *info = (gm_model_info){.is_kmeans = graph->is_kmeans,
                            .ends_in_label = graph->ends_in_label,
                            .inputs = graph->inputs,
                            .outputs = gm_graph_outputs(graph),
                            .classes = gm_graph_classes(graph),
                            .layers = graph->layer_count,
                            .value_type = graph->value_type,
                            .head = HEADS[graph->head],
                            .columns = model->columns};
    for (uint32_t index = 0; index < graph->layer_count; index++)
        info->parameters += count_parameters(graph, &graph->layers[index]);
    const gm_program *program = model->program;
    if (!program)
        return;
    info->is_compiled = true;
    info->input_bits = program->input.bits;
    info->weight_bits = program->bits;
    info->calibration_rows = (size_t)program->measured.rows;
    info->tolerance = program->measured.tolerance;
    info->deviation = program->measured.deviation;
    info->label_agreement = program->measured.label_agreement;
    info->redone_share = program->measured.redone_share;
}

static const char *name_kind(const gm_graph *graph, const gm_layer *layer) {
    if (graph->is_kmeans)
        return "centroids";
    if (layer->terms[0].kind == GM_TERM_DENSE)
        return layer->term_count == 1 ? "dense" : "dense+add";
    return layer->term_count == 1 ? "scale" : "add";
}

static void describe_format(const gm_program *program, const gm_int_layer *layer,
                            gm_layer_info *info) {
    bool last = layer == gm_last_int_layer(program);
    info->weight_bits = program->bits;
    info->output_bits = last ? GM_SCORE_BITS : program->bits;
    info->uses_table = layer->table != NULL;
    info->deviation = layer->deviation;
    double worst = 1;
    for (uint32_t output = 0; output < layer->width; output++) {
        double sum = gm_worst_sum(program, layer, output);
        worst = fmax(worst, sum);
        if (!layer->offset || !layer->step)
            continue;
        // A score never saturates, so its range is what its sum can reach.
        double top = last ? ldexp(sum, -layer->shift[output]) : ldexp(1, (int)program->bits - 1);
        double one_end = layer->offset[output] - layer->step[output] * top;
        double other_end = layer->offset[output] + layer->step[output] * (last ? top : top - 1);
        info->low = fmin(output ? info->low : INFINITY, fmin(one_end, other_end));
        info->high = fmax(output ? info->high : -INFINITY, fmax(one_end, other_end));
    }
    info->accumulator_bits = (unsigned)ilogb(worst) + 2;
}

gm_status gm_model_describe_layer(const gm_model *model, size_t index, gm_layer_info *info) {
    if (!model || !info)
        return GM_FAIL(GM_ERROR_USAGE,
                       "gm_model_describe_layer needs a model and a place to write");
    const gm_graph *graph = &model->graph;
    if (index >= graph->layer_count)
        return GM_FAIL(GM_ERROR_USAGE, "there is no layer %zu; they are numbered from 0 to %u",
                       index, graph->layer_count - 1);
    const gm_layer *layer = &graph->layers[index];
    *info = (gm_layer_info){.name = or_empty(layer->name),
                            .kind = name_kind(graph, layer),
                            .function = gm_function_name(&layer->function),
                            .inputs = gm_tensor_width(graph, layer->terms[0].source),
                            .outputs = layer->width,
                            .parameters = count_parameters(graph, layer)};
    if (model->program)
        describe_format(model->program, &model->program->layers[index], info);
    return GM_OK;
}

const char *gm_model_class_name(const gm_model *model, size_t index) {
    const gm_graph *graph = &model->graph;
    return graph->class_names && index < gm_graph_classes(graph) ? graph->class_names[index] : NULL;
}

void gm_model_describe_source(const gm_model *model, gm_model_source *source) {
    *source = (gm_model_source){.variable = *model->facts.variable ? model->facts.variable : NULL,
                                .least_inputs = model->facts.least_inputs,
                                .input_folded = or_empty(model->graph.input_folded),
                                .output_folded = or_empty(model->graph.output_folded),
                                .dropped = or_empty(model->graph.dropped)};
}

const char *gm_model_layer_source(const gm_model *model, size_t index) {
    return or_empty(index < model->graph.layer_count ? model->graph.layers[index].folded : NULL);
}

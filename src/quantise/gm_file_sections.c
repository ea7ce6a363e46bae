// SPDX-License-Identifier: Apache-2.0
// What each section of a .gm file holds. Files in use depend on every line: to store more, add a
// section, as docs/gm-format.md says.
#include "quantise/gm_file_codec.h"

#define OUT_OF_LIMITS "the file is damaged: a size is outside the limits; compile it again"

static bool code_count(gm_codec *codec, uint32_t *count, uint32_t most) {
    uint32_t value = *count;
    GM_CODEC_FIELD(codec, value);
    if (gm_codec_require(codec, value >= 1 && value <= most, OUT_OF_LIMITS) && codec->reading)
        *count = value;
    return gm_codec_ok(codec);
}

static void code_map(gm_codec *codec, gm_feature_map *map, uint32_t width) {
    gm_codec_reals(codec, &map->offset, width);
    gm_codec_reals(codec, &map->scale, width);
}

static void code_layer(gm_codec *codec, gm_graph *graph, uint32_t index) {
    gm_layer *layer = &graph->layers[index];
    gm_codec_text(codec, &layer->name);
    code_count(codec, &layer->width, GM_MAX_WIDTH);
    GM_CODEC_CHOICE(codec, layer->function.kind, GM_FUNCTION_KINDS);
    GM_CODEC_FIELD(codec, layer->function.alpha);
    GM_CODEC_FIELD(codec, layer->function.beta);
    gm_codec_reals(codec, &layer->bias, layer->width);
    code_count(codec, &layer->term_count, GM_MAX_TERMS);
    for (gm_term *term = layer->terms; term < layer->terms + layer->term_count; term++) {
        GM_CODEC_CHOICE(codec, term->kind, GM_TERM_DIAGONAL + 1);
        GM_CODEC_FIELD(codec, term->source);
        if (!gm_codec_require(codec, term->source <= index, OUT_OF_LIMITS))
            return;
        uint64_t columns = term->kind == GM_TERM_DENSE ? gm_tensor_width(graph, term->source) : 1;
        gm_codec_reals(codec, &term->weights, layer->width * columns);
    }
}

static void code_graph(gm_codec *codec, const gm_file_content *content) {
    gm_graph *graph = content->graph;
    GM_CODEC_CHOICE(codec, graph->is_kmeans, 2);
    GM_CODEC_CHOICE(codec, graph->ends_in_label, 2);
    GM_CODEC_CHOICE(codec, graph->value_type, GM_FLOAT64 + 1);
    GM_CODEC_CHOICE(codec, graph->head, GM_HEAD_LOG_SOFTMAX + 1);
    code_count(codec, &graph->inputs, GM_MAX_WIDTH);
    code_map(codec, &graph->input, graph->inputs);
    uint32_t layers = graph->layer_count;
    code_count(codec, &layers, GM_MAX_LAYERS);
    if (codec->reading) {
        graph->layers = gm_codec_allocate(codec, layers, sizeof(gm_layer), 1);
        graph->layer_count = graph->layers ? layers : 0;
    }
    for (uint32_t index = 0; index < graph->layer_count; index++)
        code_layer(codec, graph, index);
    if (gm_codec_ok(codec) && graph->layers)
        code_map(codec, &graph->output, gm_graph_outputs(graph));
}

static void code_int_layer(gm_codec *codec, gm_int_layer *layer) {
    code_count(codec, &layer->width, GM_MAX_WIDTH);
    code_count(codec, &layer->term_count, GM_MAX_TERMS);
    for (gm_int_term *term = layer->terms; term < layer->terms + layer->term_count; term++) {
        GM_CODEC_CHOICE(codec, term->kind, GM_TERM_DIAGONAL + 1);
        GM_CODEC_FIELD(codec, term->source);
        GM_CODEC_FIELD(codec, term->columns);
        GM_CODEC_FIELD(codec, term->shift_at);
        GM_CODEC_CHOICE(codec, term->in_norm, 2);
        uint64_t columns = term->kind == GM_TERM_DENSE ? term->columns : 1;
        GM_CODEC_INTEGERS(codec, term->weights, layer->width * columns);
    }
    GM_CODEC_INTEGERS(codec, layer->bias, layer->width);
    GM_CODEC_INTEGERS(codec, layer->shift, layer->width);
    GM_CODEC_CHOICE(codec, layer->flag_low, 2);
    GM_CODEC_CHOICE(codec, layer->flag_high, 2);
    if (gm_codec_present(codec, layer->table))
        GM_CODEC_INTEGERS(codec, layer->table, GM_TABLE_SEGMENTS + 1);
    if (gm_codec_present(codec, layer->offset))
        gm_codec_reals(codec, &layer->offset, layer->width);
    if (gm_codec_present(codec, layer->step))
        gm_codec_reals(codec, &layer->step, layer->width);
}

static void code_program(gm_codec *codec, const gm_file_content *content) {
    const gm_graph *graph = content->graph;
    if (codec->reading)
        *content->program = gm_codec_allocate(codec, 1, sizeof(gm_program), 1);
    gm_program *program = *content->program;
    if (!program)
        return;
    gm_input_format *input = &program->input;
    if (codec->reading) {
        program->layers = gm_codec_allocate(codec, graph->layer_count, sizeof(gm_int_layer), 1);
        program->layer_count = program->layers ? graph->layer_count : 0;
        input->columns = graph->inputs;
    }
    GM_CODEC_FIELD(codec, program->bits);
    GM_CODEC_FIELD(codec, input->bits);
    GM_CODEC_CHOICE(codec, input->lossless, 2);
    GM_CODEC_CHOICE(codec, input->in_float32, 2);
    gm_codec_reals(codec, &input->offset, input->columns);
    gm_codec_reals(codec, &input->gain, input->columns);
    for (uint32_t index = 0; index < program->layer_count; index++)
        code_int_layer(codec, &program->layers[index]);
    if (gm_codec_present(codec, program->margins))
        GM_CODEC_INTEGERS(codec, program->margins, gm_graph_outputs(graph));
    GM_CODEC_FIELD(codec, program->tie_gap);
}

static void code_data_options(gm_codec *codec, const gm_file_content *content) {
    code_map(codec, content->scaling, content->graph->inputs);
    if (gm_codec_present(codec, *content->columns))
        gm_codec_text(codec, content->columns);
}

static void code_classes(gm_codec *codec, const gm_file_content *content) {
    gm_graph *graph = content->graph;
    if (!gm_codec_present(codec, graph->class_names))
        return;
    uint32_t count = gm_graph_classes(graph);
    if (codec->reading)
        graph->class_names = gm_codec_allocate(codec, count, sizeof(char *), sizeof(uint32_t));
    for (uint32_t index = 0; graph->class_names && index < count; index++)
        gm_codec_text(codec, &graph->class_names[index]);
}

static void code_calibration(gm_codec *codec, const gm_file_content *content) {
    gm_program *program = *content->program;
    GM_CODEC_FIELD(codec, program->measured.rows);
    GM_CODEC_FIELD(codec, *content->calibration_hash);
    GM_CODEC_FIELD(codec, program->measured.tolerance);
    GM_CODEC_FIELD(codec, program->measured.deviation);
    GM_CODEC_FIELD(codec, program->measured.label_agreement);
    GM_CODEC_FIELD(codec, program->measured.redone_share);
    for (uint32_t index = 0; index < program->layer_count; index++)
        GM_CODEC_FIELD(codec, program->layers[index].deviation);
}

const gm_section GM_SECTIONS[GM_SECTION_COUNT] = {
    {"GRPH", code_graph},   {"PROG", code_program},     {"DATA", code_data_options},
    {"CLAS", code_classes}, {"CALB", code_calibration},
};

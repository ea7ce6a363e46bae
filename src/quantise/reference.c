// SPDX-License-Identifier: Apache-2.0
#include "quantise/reference.h"

#include "base/memory.h"
#include "base/rows.h"
#include "base/status.h"
#include "model/evaluate.h"

#include <math.h>
#include <string.h>

gm_status gm_reference_create(const gm_program *program, const gm_graph *graph,
                              gm_reference **reference) {
    gm_reference *made = gm_alloc(1, sizeof *made);
    if (!made)
        return GM_OUT_OF_MEMORY();
    *made = (gm_reference){
        .program = program,
        .graph = graph,
        .codes = gm_alloc(program->layer_count, sizeof(int16_t *)),
        .sums = gm_alloc(gm_graph_outputs(graph), sizeof(int64_t)),
        .raw = gm_alloc(graph->inputs, sizeof(double)),
        .values = gm_alloc(gm_graph_outputs(graph), sizeof(double)),
    };
    bool whole = made->codes && made->sums && made->raw && made->values;
    for (uint32_t tensor = 0; whole && tensor < program->layer_count; tensor++) {
        made->codes[tensor] = gm_alloc(gm_code_width(program, tensor), sizeof(int16_t));
        whole = made->codes[tensor];
    }
    if (!whole) {
        gm_reference_free(made);
        return GM_OUT_OF_MEMORY();
    }
    *reference = made;
    return GM_OK;
}

void gm_reference_free(gm_reference *reference) {
    if (!reference)
        return;
    for (uint32_t tensor = 0; reference->codes && tensor < reference->program->layer_count;
         tensor++)
        free(reference->codes[tensor]);
    free(reference->codes);
    free(reference->sums);
    free(reference->raw);
    free(reference->values);
    free(reference);
}

static void raise_flag(gm_row_flag *flag, gm_flag_cause cause, uint32_t where) {
    if (flag->cause == GM_NOT_FLAGGED)
        *flag = (gm_row_flag){cause, where};
}

static int32_t encode_value(const gm_input_format *input, uint32_t column, double raw,
                            bool *flagged) {
    double offset = input->offset[column], gain = input->gain[column];
    double scaled = input->in_float32 ? (double)(((float)raw - (float)offset) * (float)gain)
                                      : (raw - offset) * gain;
    double code = nearbyint(scaled), lowest = -ldexp(1, (int)input->bits - 1);
    double held = fmin(fmax(code, lowest), -lowest - 1);
    // The subtraction may round too: 1e-10 - 8 is a whole number in float32.
    double restored = input->in_float32 ? (double)((float)raw - (float)offset + (float)offset)
                                        : raw - offset + offset;
    bool rounded = code != scaled || restored != raw;
    *flagged = held != code || (input->lossless && rounded);
    return (int32_t)held;
}

gm_row_flag gm_reference_encode(const gm_input_format *input, const double *raw, int16_t *codes) {
    gm_row_flag flag = {0};
    int16_t *low = NULL;
    if (gm_in_halves(input)) {
        memset(codes, 0, gm_input_width(input) * sizeof *codes);
        low = codes + gm_half_width(input);
        low[input->columns] = 1;
    }
    for (uint32_t column = 0; column < input->columns; column++) {
        bool flagged = false;
        int32_t code = encode_value(input, column, raw[column], &flagged);
        if (flagged)
            raise_flag(&flag, GM_FLAGGED_BY_INPUT, column);
        codes[column] =
            (int16_t)(low ? (code + (1 << (GM_HALF_SHIFT - 1))) >> GM_HALF_SHIFT : code);
        if (low)
            low[column] = (int16_t)(code - codes[column] * (1 << GM_HALF_SHIFT));
    }
    return flag;
}

static int64_t layer_sum(const gm_reference *reference, const gm_int_layer *layer,
                         uint32_t output) {
    int64_t sum = layer->bias[output];
    for (const gm_int_term *term = layer->terms; term < layer->terms + layer->term_count; term++) {
        const int16_t *codes = reference->codes[term->source];
        if (term->kind == GM_TERM_DIAGONAL) {
            sum += (int64_t)term->weights[output] * codes[output];
            continue;
        }
        const int16_t *weights = term->weights + (size_t)output * term->columns;
        for (uint32_t column = 0; column < term->columns; column++) {
            if (column && column == term->shift_at)
                sum *= 1 << GM_HALF_SHIFT;
            sum += (int64_t)weights[column] * codes[column];
        }
    }
    return sum;
}

static int64_t row_norm(const gm_reference *reference, const gm_int_layer *layer) {
    int64_t norm = 0;
    for (const gm_int_term *term = layer->terms; term < layer->terms + layer->term_count; term++)
        for (uint32_t column = 0; column < term->columns; column++) {
            if (column && column == term->shift_at)
                norm *= 1 << GM_HALF_SHIFT;
            norm += term->in_norm ? abs(reference->codes[term->source][column]) : 0;
        }
    return norm;
}

static void run_hidden_layer(gm_reference *reference, uint32_t index, gm_row_flag *flag) {
    const gm_int_layer *layer = &reference->program->layers[index];
    uint32_t spare_bits = 16 - reference->program->bits;
    for (uint32_t output = 0; output < layer->width; output++) {
        int64_t sum = layer_sum(reference, layer, output);
        int64_t shifted = (sum * (1 << spare_bits)) >> layer->shift[output];
        if ((shifted < INT16_MIN && layer->flag_low) || (shifted > INT16_MAX && layer->flag_high))
            raise_flag(flag, GM_FLAGGED_BY_LAYER, index);
        int32_t wide = (int32_t)GM_MIN(GM_MAX(shifted, INT16_MIN), INT16_MAX);
        if (layer->table)
            wide = gm_table_lookup(layer->table, wide);
        reference->codes[index + 1][output] = (int16_t)(wide >> spare_bits);
    }
}

static int32_t rank_sums(const gm_reference *reference, bool *near_tie) {
    const gm_int_layer *layer = gm_last_int_layer(reference->program);
    const int64_t *sums = reference->sums;
    uint32_t winner = 0;
    for (uint32_t output = 1; output < layer->width; output++)
        if (sums[output] > sums[winner])
            winner = output;
    int64_t margin = reference->program->margins[winner] + row_norm(reference, layer);
    for (uint32_t output = 0; output < layer->width; output++)
        *near_tie |= output != winner && sums[winner] - sums[output] < margin;
    return (int32_t)winner;
}

static int32_t decode_scores(const gm_reference *reference, const gm_outputs *outputs,
                             bool *near_tie) {
    const gm_int_layer *layer = gm_last_int_layer(reference->program);
    for (uint32_t output = 0; output < layer->width; output++) {
        int64_t score = reference->sums[output] >> layer->shift[output];
        reference->values[output] = layer->offset[output] + layer->step[output] * (double)score;
    }
    double gap = 0;
    int32_t label = gm_graph_finish(reference->graph, reference->values, &gap);
    *near_tie = gm_checks_tie_gap(reference->graph, outputs) && gap < reference->program->tie_gap;
    return label;
}

bool gm_checks_tie_gap(const gm_graph *graph, const gm_outputs *outputs) {
    return outputs->labels || graph->ends_in_label || gm_graph_gives_probabilities(graph);
}

gm_row_flag gm_reference_run(gm_reference *reference, const gm_rows *rows, size_t row,
                             const gm_outputs *outputs) {
    const gm_program *program = reference->program;
    gm_row_read(rows, row, reference->raw);
    gm_row_flag flag = gm_reference_encode(&program->input, reference->raw, reference->codes[0]);
    for (uint32_t index = 0; index + 1 < program->layer_count; index++)
        run_hidden_layer(reference, index, &flag);

    const gm_int_layer *last = gm_last_int_layer(program);
    for (uint32_t output = 0; output < last->width; output++)
        reference->sums[output] = layer_sum(reference, last, output);
    bool near_tie = false;
    int32_t label = gm_program_ranks(program, outputs)
                        ? rank_sums(reference, &near_tie)
                        : decode_scores(reference, outputs, &near_tie);
    if (near_tie)
        raise_flag(&flag, GM_FLAGGED_BY_TIE, program->layer_count - 1);
    gm_outputs_store(reference->graph, outputs, row, label, reference->values);
    return flag;
}

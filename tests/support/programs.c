// SPDX-License-Identifier: Apache-2.0
#include "support/models.h"

#include "base/memory.h"
#include "base/rows.h"
#include "quantise/reference.h"
#include "support/check.h"

#include <math.h>

static void make_input(gm_input_format *input, uint32_t columns, uint32_t bits) {
    *input = (gm_input_format){
        .columns = columns,
        .bits = bits,
        .lossless = random_between(0, 2) == 0,
        .in_float32 = bits <= 16 && random_between(0, 1),
        .offset = must_alloc(columns, sizeof(double)),
        .gain = must_alloc(columns, sizeof(double)),
    };
    for (uint32_t column = 0; column < columns; column++) {
        input->offset[column] = (double)random_between(-9, 9);
        input->gain[column] = input->lossless ? ldexp(1, (int)random_between(0, 2))
                                              : (double)(float)random_uniform(0.5, 40);
    }
}

static void fill_weights(const gm_int_layer *layer, gm_int_term *term, int64_t largest) {
    bool extreme = random_between(0, 3) == 0;
    size_t size = gm_int_term_size(layer, term);
    term->weights = must_alloc(size, sizeof(int16_t));
    for (size_t index = 0; index < size; index++)
        term->weights[index] = (int16_t)(extreme ? (random_between(0, 3) ? largest : -largest)
                                                 : random_between(-largest, largest));
}

static void make_terms(const gm_program *program, const gm_graph *graph, uint32_t index) {
    gm_int_layer *layer = &program->layers[index];
    layer->term_count = graph->layers[index].term_count;
    for (uint32_t position = 0; position < layer->term_count; position++) {
        const gm_term *term = &graph->layers[index].terms[position];
        layer->terms[position] = (gm_int_term){.kind = term->kind,
                                               .source = term->source,
                                               .columns = gm_code_width(program, term->source)};
    }
    if (gm_in_halves(&program->input)) {
        uint32_t half = gm_half_width(&program->input);
        bool four_passes = program->input.bits <= 22 && random_between(0, 1);
        layer->term_count = 2;
        layer->terms[0].shift_at = half;
        layer->terms[1] = four_passes ? layer->terms[0] : (gm_int_term){.columns = half};
    }
    layer->terms[layer->term_count - 1].in_norm = graph->is_kmeans && random_between(0, 3);
    for (uint32_t position = 0; position < layer->term_count; position++)
        fill_weights(layer, &layer->terms[position], (1 << (program->bits - 1)) - 1);
}

// Halves this output's weights until its sums fit, and returns the worst of them.
static double fit_output(const gm_program *program, gm_int_layer *layer, uint32_t output) {
    while (gm_worst_sum(program, layer, output) >= (double)gm_sum_limit(program) / 2) {
        const gm_int_term *term = layer->terms;
        size_t count = gm_int_term_size(layer, term) / layer->width;
        for (size_t index = 0; index < count; index++)
            term->weights[output * count + index] /= 2;
    }
    return gm_worst_sum(program, layer, output);
}

static int16_t *make_table(void) {
    int16_t *table = must_alloc(GM_TABLE_SEGMENTS + 1, sizeof *table);
    int64_t reach = random_between(0, 1) ? INT16_MAX : 2000, knot = random_between(-9000, 9000);
    for (int index = 0; index <= GM_TABLE_SEGMENTS; index++) {
        knot += random_between(-reach, reach);
        knot = GM_MIN(GM_MAX(knot, INT16_MIN), INT16_MAX);
        table[index] = (int16_t)knot;
    }
    return table;
}

static int bits_of(double magnitude) {
    return ilogb(magnitude + 1) + 1;
}

// Returns the size of a usual sum.
static double make_layer(const gm_program *program, const gm_graph *graph, uint32_t index) {
    gm_int_layer *layer = &program->layers[index];
    bool last = index + 1 == graph->layer_count;
    layer->width = graph->layers[index].width;
    layer->bias = must_alloc(layer->width, sizeof(int64_t));
    layer->shift = must_alloc(layer->width, 1);
    layer->offset = must_alloc(layer->width, sizeof(double));
    layer->step = must_alloc(layer->width, sizeof(double));
    layer->flag_low = random_between(0, 1);
    layer->flag_high = random_between(0, 1);
    layer->table = !last && random_between(0, 2) == 0 ? make_table() : NULL;
    make_terms(program, graph, index);

    int lifts = (layer->terms[0].shift_at > 0) + (layer->terms[1].shift_at > 0);
    double usual = 0, spread = layer->terms[0].kind == GM_TERM_DENSE ? layer->terms[0].columns : 1;
    for (uint32_t output = 0; output < layer->width; output++) {
        usual = fit_output(program, layer, output) / sqrt(spread) + 1;
        layer->bias[output] = (int64_t)ldexp(random_uniform(-usual, usual), -2 - 15 * lifts);
        int shift = last ? bits_of(gm_worst_sum(program, layer, output)) - (GM_SCORE_BITS - 1)
                         : bits_of(usual) - (int)program->bits + (random_between(0, 40) > 0);
        shift = GM_MAX(shift, !last && program->bits == 8 ? GM_MIN_SHIFT_8_BIT : 0);
        layer->shift[output] = (uint8_t)(shift + random_between(0, 1));
        layer->offset[output] = random_normal();
        layer->step[output] = ldexp(4 / usual, layer->shift[output]);
    }
    return usual;
}

gm_program *make_random_program(const gm_graph *graph, uint32_t input_bits, uint32_t bits) {
    gm_program *program = must_alloc(1, sizeof *program);
    make_input(&program->input, graph->inputs, input_bits);
    program->bits = bits;
    program->layer_count = graph->layer_count;
    program->layers = must_alloc(graph->layer_count, sizeof(gm_int_layer));
    double usual = 0;
    for (uint32_t index = 0; index < graph->layer_count; index++)
        usual = make_layer(program, graph, index);

    uint32_t outputs = gm_graph_outputs(graph);
    if (graph->is_kmeans || (outputs > 1 && outputs <= GM_MAX_RANKED && random_between(0, 3))) {
        program->margins = must_alloc(outputs, sizeof(uint32_t));
        double widest = random_between(0, 3) ? fmin(usual / 16, gm_margin_limit(program) - 1) : 0;
        for (uint32_t output = 0; output < outputs; output++)
            program->margins[output] = (uint32_t)random_uniform(0, widest);
    }
    program->tie_gap = random_between(0, 1) ? 0.01 : 0;
    assert_ok(gm_program_check(program, graph));
    return program;
}

gm_rows make_rows_for(const gm_program *program, size_t count) {
    const gm_input_format *input = &program->input;
    double *values = must_alloc(count * input->columns, sizeof *values);
    int64_t highest = ((int64_t)1 << (input->bits - 1)) - 1, lowest = -highest - 1;
    for (size_t row = 0; row < count; row++) {
        int64_t style = random_between(0, 19), stray = random_between(0, input->columns - 1);
        for (uint32_t column = 0; column < input->columns; column++) {
            double code = (double)random_between(lowest, highest);
            if (style == 0)
                code = (double)lowest;
            else if (style == 1)
                code = (double)(random_between(0, 3) ? highest : lowest);
            else if (style == 2 && column == stray)
                code = code * 3 + (code < 0 ? (double)lowest - 1 : (double)highest + 1);
            else if (!input->lossless || (style == 3 && column == stray))
                code += random_uniform(-0.4, 0.4);
            values[row * input->columns + column] =
                input->offset[column] + code / input->gain[column];
        }
    }
    return (gm_rows){values, GM_FLOAT64, count, input->columns, input->columns * sizeof *values};
}

gm_outputs make_outputs(const gm_graph *graph, size_t count, bool labels, bool values) {
    size_t row_bytes = gm_graph_outputs(graph) * gm_type_size(graph->value_type);
    return (gm_outputs){
        .labels = labels ? must_alloc(count, sizeof(int32_t)) : NULL,
        .values = values ? must_alloc(count, row_bytes) : NULL,
        .flags = must_alloc(count, 1),
    };
}

void free_outputs(gm_outputs *outputs) {
    free(outputs->labels);
    free(outputs->values);
    free(outputs->flags);
}

static void assert_values_close(const gm_reference *reference, const gm_outputs *outputs,
                                size_t row) {
    const gm_graph *graph = reference->graph;
    const gm_int_layer *last = gm_last_int_layer(reference->program);
    double largest_sum = 1;
    for (uint32_t output = 0; output < last->width; output++) {
        double score = (double)(reference->sums[output] >> last->shift[output]);
        double sum = fabs(last->offset[output] + last->step[output] * score);
        largest_sum = sum > largest_sum ? sum : largest_sum; // fmax here crashes GCC 12 for AArch64
    }
    for (uint32_t output = 0; output < last->width; output++) {
        size_t index = row * last->width + output;
        double value = graph->value_type == GM_FLOAT64 ? ((double *)outputs->values)[index]
                                                       : (double)((float *)outputs->values)[index];
        double wanted = reference->values[output];
        if (!(fabs(value - wanted) <= 4e-6 * (largest_sum + fabs(wanted))))
            fail_msg("row %zu, output %u is %.9g, not %.9g", row, output, value, wanted);
    }
}

void assert_matches_reference(const gm_program *program, const gm_graph *graph, const gm_rows *rows,
                              const gm_outputs *outputs) {
    gm_reference *reference = NULL;
    assert_ok(gm_reference_create(program, graph, &reference));
    gm_outputs wanted = make_outputs(graph, rows->count, outputs->labels, outputs->values);
    for (size_t row = 0; row < rows->count; row++) {
        gm_row_flag flag = gm_reference_run(reference, rows, row, &wanted);
        if (outputs->flags[row] != (flag.cause != GM_NOT_FLAGGED))
            fail_msg("row %zu has flag %d; the reference's cause is %d at %u", row,
                     outputs->flags[row], flag.cause, flag.where);
        if (outputs->labels && outputs->labels[row] != wanted.labels[row])
            fail_msg("row %zu has label %d, not %d", row, outputs->labels[row], wanted.labels[row]);
        if (outputs->values)
            assert_values_close(reference, outputs, row);
    }
    free_outputs(&wanted);
    gm_reference_free(reference);
}

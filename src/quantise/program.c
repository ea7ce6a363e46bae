// SPDX-License-Identifier: Apache-2.0
#include "quantise/program.h"

#include "base/memory.h"
#include "base/status.h"

#include <math.h>

static double largest_code(const gm_program *program, uint32_t tensor, uint32_t column) {
    const gm_input_format *input = &program->input;
    uint32_t bits = tensor ? program->bits : input->bits;
    if (!tensor && gm_in_halves(input))
        bits = column < gm_half_width(input) ? input->bits - GM_HALF_SHIFT : GM_HALF_SHIFT;
    return (double)(1U << (bits - 1));
}

static double total_magnitude(const int16_t *weights, uint32_t count) {
    int64_t total = 0;
    for (uint32_t index = 0; index < count; index++)
        total += abs(weights[index]);
    return (double)total;
}

double gm_worst_sum(const gm_program *program, const gm_int_layer *layer, uint32_t output) {
    double worst = fabs((double)layer->bias[output]);
    for (const gm_int_term *term = layer->terms; term < layer->terms + layer->term_count; term++) {
        if (term->kind == GM_TERM_DIAGONAL) {
            worst += abs(term->weights[output]) * largest_code(program, term->source, 0);
            continue;
        }
        const int16_t *weights = term->weights + (size_t)output * term->columns;
        uint32_t split = term->shift_at;
        if (split) {
            worst += total_magnitude(weights, split) * largest_code(program, term->source, 0);
            worst = ldexp(worst, GM_HALF_SHIFT);
        }
        worst += total_magnitude(weights + split, term->columns - split) *
                 largest_code(program, term->source, split);
    }
    return worst;
}

#define REQUIRE(condition, rule)                                                                   \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return GM_FAIL(GM_ERROR_INPUT, "the integer program breaks a rule: " rule);            \
    } while (0)

static gm_status check_input(const gm_program *program, const gm_graph *graph) {
    const gm_input_format *input = &program->input;
    REQUIRE(input->columns == graph->inputs && input->offset && input->gain, "its input width");
    bool kmeans_only = input->bits == 4 || (input->bits > 16 && input->bits <= GM_MAX_HALVES_BITS);
    REQUIRE(input->bits == 8 || input->bits == 16 || (kmeans_only && graph->is_kmeans),
            "its input bits");
    REQUIRE(program->bits == 16 || (program->bits == 8 && input->bits == 8 && !graph->is_kmeans),
            "its weight bits");
    for (uint32_t column = 0; column < input->columns; column++)
        REQUIRE(isfinite(input->offset[column]) && isfinite(input->gain[column]),
                "offsets and gains are finite");
    return GM_OK;
}

static gm_status check_term_shape(const gm_program *program, const gm_graph *graph, uint32_t index,
                                  uint32_t position) {
    const gm_int_term *term = &program->layers[index].terms[position];
    REQUIRE(!term->in_norm || graph->is_kmeans, "only K-means has a norm");
    if (gm_in_halves(&program->input)) {
        uint32_t half = gm_half_width(&program->input);
        bool both = term->columns == 2 * half && term->shift_at == half;
        bool high = term->columns == half && !term->shift_at;
        uint32_t terms = program->layers[index].term_count;
        bool last = position + 1 == terms;
        REQUIRE(term->kind == GM_TERM_DENSE && !term->source && (both ? terms == 2 : high && last),
                "its halves");
        REQUIRE(!term->in_norm || last, "the norm of halves is in the last term");
        double per_column =
            ldexp(largest_code(program, 0, 0), GM_HALF_SHIFT) + largest_code(program, 0, half);
        REQUIRE(!term->in_norm || high || per_column * graph->inputs + 1 < ldexp(1, GM_NORM_BITS),
                "the norm fits its width");
        return GM_OK;
    }
    const gm_term *float_term = &graph->layers[index].terms[position];
    REQUIRE(term->kind == float_term->kind && term->source == float_term->source &&
                term->columns == gm_code_width(program, term->source) && !term->shift_at,
            "terms have the graph's shape");
    return GM_OK;
}

static gm_status check_terms(const gm_program *program, const gm_graph *graph, uint32_t index) {
    const gm_int_layer *layer = &program->layers[index];
    bool in_two = gm_in_halves(&program->input) && layer->term_count != 1;
    uint32_t terms = in_two ? 2 : graph->layers[index].term_count;
    REQUIRE(layer->width == graph->layers[index].width && layer->term_count == terms,
            "layers have the graph's shape");
    for (uint32_t position = 0; position < terms; position++) {
        const gm_int_term *term = &layer->terms[position];
        GM_TRY(check_term_shape(program, graph, index, position));
        REQUIRE(term->weights, "every term has weights");
        int largest = 0;
        for (size_t weight = 0, size = gm_int_term_size(layer, term); weight < size; weight++)
            largest = GM_MAX(largest, abs(term->weights[weight]));
        REQUIRE(largest < 1 << (program->bits - 1), "weights fit their width");
    }
    return GM_OK;
}

static gm_status check_outputs(const gm_program *program, const gm_graph *graph, uint32_t index) {
    const gm_int_layer *layer = &program->layers[index];
    bool last = layer == gm_last_int_layer(program);
    bool has_scores = last && !graph->is_kmeans;
    REQUIRE(layer->bias && layer->shift && (!has_scores || (layer->offset && layer->step)),
            "every layer is whole");
    int least_shift = !last && program->bits == 8 ? GM_MIN_SHIFT_8_BIT : 0;
    for (uint32_t output = 0; output < layer->width; output++) {
        double worst = gm_worst_sum(program, layer, output);
        int shift = layer->shift[output];
        REQUIRE(worst < (double)gm_sum_limit(program), "sums fit the accumulator");
        REQUIRE(shift >= least_shift && shift <= GM_MAX_SHIFT, "shifts are in range");
        REQUIRE(!has_scores || (worst < ldexp(1, GM_SCORE_BITS - 1 + shift) &&
                                isfinite(layer->offset[output]) && isfinite(layer->step[output])),
                "scores fit their width");
    }
    REQUIRE(!last || !layer->table, "the last layer has no table");
    for (int knot = 0; layer->table && knot < GM_TABLE_SEGMENTS; knot++)
        REQUIRE(abs(layer->table[knot + 1] - layer->table[knot]) <= INT16_MAX, "tables' slopes");
    return GM_OK;
}

gm_status gm_program_check(const gm_program *program, const gm_graph *graph) {
    GM_TRY(check_input(program, graph));
    REQUIRE(program->layer_count == graph->layer_count, "it has the graph's layers");
    for (uint32_t index = 0; index < program->layer_count; index++) {
        GM_TRY(check_terms(program, graph, index));
        GM_TRY(check_outputs(program, graph, index));
    }
    uint32_t outputs = gm_graph_outputs(graph);
    REQUIRE(graph->is_kmeans ? program->margins != NULL
                             : !program->margins || (outputs > 1 && outputs <= GM_MAX_RANKED),
            "which models have margins");
    for (uint32_t output = 0; program->margins && output < outputs; output++)
        REQUIRE(program->margins[output] < gm_margin_limit(program), "margins fit their width");
    return GM_OK;
}

void gm_program_free(gm_program *program) {
    if (!program)
        return;
    for (uint32_t index = 0; program->layers && index < program->layer_count; index++) {
        gm_int_layer *layer = &program->layers[index];
        for (int term = 0; term < GM_MAX_TERMS; term++)
            free(layer->terms[term].weights);
        free(layer->bias);
        free(layer->shift);
        free(layer->table);
        free(layer->offset);
        free(layer->step);
    }
    free(program->layers);
    free(program->margins);
    free(program->input.offset);
    free(program->input.gain);
    free(program);
}

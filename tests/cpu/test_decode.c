// SPDX-License-Identifier: Apache-2.0
// The decoder of every instruction set, against the plain C program.
#include "base/memory.h"
#include "base/rows.h"
#include "cpu/decode.h"
#include "model/evaluate.h"
#include "quantise/reference.h"
#include "support/check.h"
#include "support/models.h"

#include <string.h>

#define ROWS 75

// The reference's scores, and the flags that it raises before ranking.
static int32_t *find_scores(const gm_program *program, const gm_graph *graph, const gm_rows *rows,
                            uint8_t *flags) {
    const gm_int_layer *last = gm_last_int_layer(program);
    int32_t *scores = must_alloc(rows->count * last->width, sizeof *scores);
    gm_reference *reference = NULL;
    assert_ok(gm_reference_create(program, graph, &reference));
    for (size_t row = 0; row < rows->count; row++) {
        gm_flag_cause cause = gm_reference_run(reference, rows, row, &(gm_outputs){0}).cause;
        flags[row] = cause == GM_FLAGGED_BY_INPUT || cause == GM_FLAGGED_BY_LAYER;
        for (size_t output = 0; output < last->width; output++)
            scores[row * last->width + output] =
                (int32_t)(reference->sums[output] >> last->shift[output]);
    }
    gm_reference_free(reference);
    return scores;
}

static void decode_in_pieces(const gm_decoder *decoder, const gm_graph *graph,
                             const int32_t *scores, size_t piece, const gm_outputs *outputs) {
    void *scratch = must_alloc(gm_decoder_scratch_bytes(decoder), 1);
    for (size_t first = 0; first < ROWS; first += piece) {
        gm_outputs from = gm_outputs_from(graph, outputs, first);
        gm_decode(decoder, scores + first * gm_graph_outputs(graph), GM_MIN(piece, ROWS - first),
                  &from, scratch);
    }
    free(scratch);
}

static void check_decoders(const gm_program *program, const gm_graph *graph, bool labels) {
    gm_rows rows = make_rows_for(program, ROWS);
    uint8_t flags[ROWS];
    int32_t *scores = find_scores(program, graph, &rows, flags);
    for (gm_isa isa = 0; isa < GM_ISA_COUNT; isa = next_isa(isa)) {
        gm_decoder *decoder = NULL;
        assert_ok(gm_decoder_create(program, graph, isa, &decoder));
        gm_outputs whole = make_outputs(graph, ROWS, labels, true);
        memcpy(whole.flags, flags, ROWS);
        decode_in_pieces(decoder, graph, scores, ROWS, &whole);
        assert_matches_reference(program, graph, &rows, &whole);

        gm_outputs split = make_outputs(graph, ROWS, false, true);
        gm_outputs without_flags = {labels ? whole.labels : NULL, split.values, NULL};
        decode_in_pieces(decoder, graph, scores, (size_t)random_between(1, 20), &without_flags);
        assert_memory_equal(split.values, whole.values,
                            ROWS * gm_graph_outputs(graph) * gm_type_size(graph->value_type));
        assert_matches_reference(program, graph, &rows, &whole);
        free_outputs(&split);
        free_outputs(&whole);
        gm_decoder_free(decoder);
    }
    free(scores);
    free((void *)rows.data);
}

static void scores_decode_alike_however_the_rows_are_split(void **state) {
    (void)state;
    for (int trial = 0; trial < 200; trial++) {
        gm_graph graph;
        make_random_graph(trial % 2 ? 3 : 20, &graph);
        gm_program *program = make_random_program(&graph, 16, 16);
        program->tie_gap = random_uniform(0, 0.5);
        check_decoders(program, &graph, trial % 3);
        gm_program_free(program);
        gm_graph_release(&graph);
    }
}

static void many_outputs_decode_under_every_head(void **state) {
    (void)state;
    for (uint32_t trial = 0; trial < 12; trial++) {
        gm_graph graph;
        make_dense_graph((uint32_t[]){3, 80 + 3 * trial}, 1, (gm_function){GM_IDENTITY, 0, 0},
                         &graph);
        graph.head = (gm_head)(trial % 3);
        gm_program *program = make_random_program(&graph, 16, 16);
        program->tie_gap = random_uniform(0, 0.5);
        check_decoders(program, &graph, trial % 2);
        gm_program_free(program);
        gm_graph_release(&graph);
    }
}

static void equal_sums_go_to_the_lowest_index_and_are_flagged(void **state) {
    (void)state;
    gm_graph graph;
    make_dense_graph((uint32_t[]){2, 3}, 1, (gm_function){0}, &graph);
    graph.head = GM_HEAD_SOFTMAX;
    graph.value_type = GM_FLOAT32;
    gm_program *program = make_random_program(&graph, 16, 16);
    program->tie_gap = 0.5;
    for (size_t output = 0; output < 3; output++) {
        program->layers[0].offset[output] = 1e9; // float32 could not tell these sums apart
        program->layers[0].step[output] = 0.5;
    }
    const int32_t scores[3][3] = {{-900, 7, 7}, {0, -900, 2}, {5, 4, -900}};
    const double expected[] = {0,           0.5,         0.5, 0.268941421, 0, 0.731058579,
                               0.622459331, 0.377540669, 0};
    for (gm_isa isa = 0; isa < GM_ISA_COUNT; isa = next_isa(isa)) {
        gm_decoder *decoder = NULL;
        assert_ok(gm_decoder_create(program, &graph, isa, &decoder));
        void *scratch = must_alloc(gm_decoder_scratch_bytes(decoder), 1);
        gm_outputs outputs = make_outputs(&graph, 3, true, true);
        gm_decode(decoder, scores[0], 3, &outputs, scratch);
        assert_memory_equal(outputs.labels, ((int32_t[]){1, 2, 0}), 3 * sizeof(int32_t));
        assert_memory_equal(outputs.flags, ((uint8_t[]){1, 0, 0}), 3);
        for (size_t at = 0; at < GM_COUNT_OF(expected); at++)
            assert_float_equal(((float *)outputs.values)[at], expected[at], 1e-6);
        free_outputs(&outputs);
        free(scratch);
        gm_decoder_free(decoder);
    }
    gm_program_free(program);
    gm_graph_release(&graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scores_decode_alike_however_the_rows_are_split),
        cmocka_unit_test(many_outputs_decode_under_every_head),
        cmocka_unit_test(equal_sums_go_to_the_lowest_index_and_are_flagged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

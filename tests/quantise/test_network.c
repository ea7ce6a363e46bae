// SPDX-License-Identifier: Apache-2.0
// Quantised networks, judged by the plain C program against the float64 graph.
#include "base/memory.h"
#include "base/rows.h"
#include "model/evaluate.h"
#include "quantise/quantise.h"
#include "quantise/reference.h"
#include "support/check.h"
#include "support/models.h"
#include "support/typed_rows.h"

#include <math.h>
#include <string.h>

static const gm_function RELU = {.kind = GM_RELU}, TANH = {.kind = GM_TANH};
static const gm_function SIGMOID = {.kind = GM_SIGMOID};
static const gm_quantise_options COMPILED = {.tolerance = GM_DEFAULT_TOLERANCE};
static const gm_quantise_options ONE_CALL = {0, GM_DEFAULT_TOLERANCE, .for_one_call = true};
static const gm_quantise_options EIGHT_BITS = {8, GM_DEFAULT_TOLERANCE, .for_one_call = false};

typedef struct verdict {
    double deviation;    // of the rows that were not flagged
    double flagged;      // a share of the rows, as are the wrong labels
    double wrong_labels; // that were not flagged
} verdict;

static double *values_of(const gm_rows *rows) {
    return (double *)rows->data;
}

static gm_rows normal_rows(size_t count, size_t columns) {
    double *values = must_alloc(count * columns, sizeof *values);
    for (size_t index = 0; index < count * columns; index++)
        values[index] = random_normal();
    return (gm_rows){values, GM_FLOAT64, count, columns, columns * sizeof *values};
}

static void scale_weights(const gm_graph *graph, uint32_t index, double factor) {
    const gm_layer *layer = &graph->layers[index];
    for (size_t weight = 0; weight < gm_term_size(graph, layer, layer->terms); weight++)
        layer->terms[0].weights[weight] *= factor;
}

// Leaves the row's values at the end of `tensors`.
static int32_t evaluate(const gm_graph *graph, const gm_rows *rows, size_t row, double *tensors) {
    gm_row_read(rows, row, tensors);
    return gm_graph_evaluate(graph, tensors);
}

// What each output's tolerance is a share of, in the words of the promise.
static double *find_units(const gm_graph *graph, const gm_rows *rows, double *tensors) {
    size_t outputs = gm_graph_outputs(graph);
    const double *values = tensors + gm_graph_tensor_values(graph) - outputs;
    double *high = must_alloc(2 * outputs, sizeof *high), *low = high + outputs;
    for (size_t row = 0; row < rows->count; row++) {
        evaluate(graph, rows, row, tensors);
        for (size_t output = 0; output < outputs; output++) {
            low[output] = row ? fmin(low[output], values[output]) : values[output];
            high[output] = row ? fmax(high[output], values[output]) : values[output];
        }
    }
    for (size_t output = 0; output < outputs; output++) {
        double least = 1e-4 / 0.005 * fmax(fabs(low[output]), fabs(high[output]));
        high[output] =
            gm_graph_gives_probabilities(graph) ? 1 : fmax(high[output] - low[output], least);
    }
    return high;
}

static verdict judge(const gm_program *program, const gm_graph *graph, const gm_rows *calibration,
                     const gm_rows *rows) {
    size_t outputs = gm_graph_outputs(graph);
    double *tensors = must_alloc(gm_graph_tensor_values(graph), sizeof *tensors);
    const double *exact = tensors + gm_graph_tensor_values(graph) - outputs;
    double *units = find_units(graph, calibration, tensors);
    double *stored = must_alloc(outputs, sizeof *stored);
    gm_reference *reference = NULL;
    assert_ok(gm_reference_create(program, graph, &reference));
    verdict result = {0};
    for (size_t row = 0; row < rows->count; row++) {
        gm_rows one = gm_rows_slice(rows, row, 1);
        int32_t label = 0, exact_label = evaluate(graph, rows, row, tensors);
        if (!gm_reference_run(reference, &one, 0, &(gm_outputs){.labels = &label}).cause)
            result.wrong_labels += (label != exact_label) / (double)rows->count;
        if (gm_reference_run(reference, &one, 0, &(gm_outputs){.values = stored}).cause) {
            result.flagged += 1 / (double)rows->count;
            continue;
        }
        for (size_t output = 0; output < outputs; output++) {
            assert_true(isfinite(reference->values[output]));
            double error = fabs(reference->values[output] - exact[output]);
            // An output that was always 0 has no range to measure a later value by.
            if (error && (units[output] || !exact[output]))
                result.deviation = fmax(result.deviation, error / units[output]);
        }
    }
    gm_reference_free(reference);
    free(stored);
    free(units);
    free(tensors);
    return result;
}

static gm_program *quantise(const gm_graph *graph, const gm_rows *rows,
                            const gm_quantise_options *options) {
    gm_program *program = NULL;
    assert_ok(gm_quantise_network(graph, rows, options, &program));
    assert_ok(gm_program_check(program, graph));
    return program;
}

static void assert_below(double value, double limit) {
    if (!(value <= limit))
        fail_msg("%g is above %g", value, limit);
}

static void assert_kept(verdict result, double most_flagged) {
    assert_below(result.deviation, GM_DEFAULT_TOLERANCE);
    assert_below(result.wrong_labels, 0.001);
    assert_below(result.flagged, most_flagged);
}

// Compiles from the first half of the rows, and quantises for one call on all of them. The 8-bit
// program need only be valid. Releases the graph and the rows.
static void assert_promises(gm_graph *graph, gm_rows rows, double most_flagged) {
    gm_rows half = gm_rows_slice(&rows, 0, (rows.count + 1) / 2);
    gm_program *program = quantise(graph, &half, &COMPILED);
    assert_kept(judge(program, graph, &half, &rows), most_flagged);
    gm_program_free(program);
    program = quantise(graph, &rows, &ONE_CALL);
    assert_kept(judge(program, graph, &rows, &rows), most_flagged);
    gm_program_free(program);
    gm_program_free(quantise(graph, &half, &EIGHT_BITS));
    gm_graph_release(graph);
    free((void *)rows.data);
}

// ---- Ordinary networks --------------------------------------------------------------------------

static void every_function_keeps_the_promises(void **state) {
    (void)state;
    for (int kind = 0; kind < GM_FUNCTION_KINDS; kind++)
        for (int head = GM_HEAD_NONE; head <= GM_HEAD_LOG_SOFTMAX; head++) {
            gm_graph graph;
            gm_function function = {(gm_function_kind)kind, 0.1, 1};
            make_dense_graph((uint32_t[]){12, 24, 16, 5}, 3, function, &graph);
            graph.head = (gm_head)head;
            assert_promises(&graph, normal_rows(2000, 12), GM_ORDINARY_REDO_SHARE);
        }
}

// Such graphs can have outputs that are all but constant, so some may fail; none may be wrong.
static void random_graphs_keep_the_tolerance_or_fail(void **state) {
    (void)state;
    int failures = 0;
    for (int trial = 0; trial < 150; trial++) {
        gm_graph graph;
        make_random_graph(24, &graph);
        gm_rows rows = normal_rows(1200, graph.inputs), half = gm_rows_slice(&rows, 0, 600);
        gm_program *program = NULL;
        gm_status status = gm_quantise_network(&graph, &half, &COMPILED, &program);
        if (status == GM_OK) {
            assert_ok(gm_program_check(program, &graph));
            assert_kept(judge(program, &graph, &half, &half), INFINITY);
            double unseen = judge(program, &graph, &half, &rows).deviation;
            assert_below(unseen, fmax(GM_DEFAULT_TOLERANCE, 3 * program->measured.deviation));
        } else {
            assert_int_equal(status, GM_ERROR_TOLERANCE);
            failures++;
        }
        gm_program_free(program);
        gm_program_free(quantise(&graph, &half, &EIGHT_BITS));
        gm_graph_release(&graph);
        free(values_of(&rows));
    }
    assert_in_range(failures, 0, 3);
}

static void the_record_matches_an_independent_measure(void **state) {
    (void)state;
    gm_graph graph;
    make_dense_graph((uint32_t[]){20, 40, 40, 4}, 3, RELU, &graph);
    gm_rows rows = normal_rows(4000, 20), seen = gm_rows_slice(&rows, 0, 1000);
    for (unsigned bits = 8; bits <= 16; bits += 8) {
        gm_program *program =
            quantise(&graph, &seen, &(gm_quantise_options){bits, 0.005, .for_one_call = false});
        assert_int_equal(program->bits, bits);
        assert_int_equal(program->input.bits, bits);
        assert_int_equal(program->measured.rows, 1000);
        assert_non_null(program->margins);
        assert_true(program->input.in_float32);
        double deviation = judge(program, &graph, &seen, &seen).deviation;
        assert_below(fabs(program->measured.deviation / deviation - 1), 0.02);
        assert_below(deviation, bits == 8 ? 0.03 : 0.0003);
        assert_below(judge(program, &graph, &seen, &rows).flagged, 0.01);
        for (uint32_t index = 0; index < 3; index++) {
            assert_below(ldexp(1, -(int)bits - 2), program->layers[index].deviation);
            assert_below(program->layers[index].deviation, ldexp(1, 4 - (int)bits));
        }
        gm_program_free(program);
    }
    gm_graph_release(&graph);
    free(values_of(&rows));
}

static void layers_with_one_function_share_a_table(void **state) {
    (void)state;
    gm_function functions[] = {TANH, SIGMOID, {GM_LEAKY_RELU, 0.01, 0}};
    for (size_t index = 0; index < GM_COUNT_OF(functions); index++) {
        gm_graph graph;
        make_dense_graph((uint32_t[]){16, 32, 32, 32, 3}, 4, functions[index], &graph);
        gm_rows rows = normal_rows(1000, 16);
        gm_program *program = quantise(&graph, &rows, &COMPILED);
        for (int layer = 1; layer < 3; layer++)
            assert_memory_equal(program->layers[0].table, program->layers[layer].table,
                                (GM_TABLE_SEGMENTS + 1) * sizeof(int16_t));
        assert_int_equal(program->layers[0].flag_high, functions[index].kind == GM_LEAKY_RELU);
        gm_program_free(program);
        gm_graph_release(&graph);
        free(values_of(&rows));
    }
}

// ---- Inputs -------------------------------------------------------------------------------------

static void bytes_travel_as_bytes_and_later_fractions_are_flagged(void **state) {
    (void)state;
    gm_graph graph;
    make_dense_graph((uint32_t[]){30, 16, 4}, 2, RELU, &graph);
    gm_rows rows = normal_rows(500, 30);
    for (size_t index = 0; index < 500 * 30; index++)
        values_of(&rows)[index] = random_uniform(0, 255);
    gm_rows bytes = make_typed_rows(rows.data, 500, 30, GM_UINT8, 3);

    gm_program *program = quantise(&graph, &bytes, &COMPILED);
    assert_int_equal(program->input.bits, 8);
    assert_int_equal(program->bits, 16);
    assert_kept(judge(program, &graph, &bytes, &bytes), 0);
    assert_below(0.999, judge(program, &graph, &bytes, &rows).flagged);
    gm_program_free(program);

    program = quantise(&graph, &bytes, &(gm_quantise_options){16, 0.005, .for_one_call = false});
    assert_int_equal(program->input.bits, 16);
    assert_kept(judge(program, &graph, &bytes, &rows), 0);
    gm_program_free(program);
    gm_graph_release(&graph);
    free(values_of(&rows));
    free((void *)bytes.data);
}

static void integers_of_every_type_get_lossless_codes(void **state) {
    (void)state;
    gm_graph graph;
    make_dense_graph((uint32_t[]){5, 8, 2}, 2, RELU, &graph);
    gm_rows rows = normal_rows(3001, 5);
    for (size_t index = 0; index < 3001 * 5; index++)
        values_of(&rows)[index] = (double)random_between(0, 1 + 30 * (int64_t)(index % 5));
    for (int type = GM_FLOAT32; type <= GM_INT64; type++) {
        gm_rows typed = make_typed_rows(rows.data, 3001, 5, (gm_type)type, type % 3 == 0);
        gm_program *program = quantise(&graph, &typed, &ONE_CALL);
        assert_int_equal(program->input.bits, 8);
        verdict result = judge(program, &graph, &typed, &typed);
        assert_kept(result, 0);
        assert_below(result.deviation, 0.0003);
        gm_program_free(program);
        free((void *)typed.data);
    }
    gm_graph_release(&graph);
    free(values_of(&rows));
}

static void one_call_covers_a_lone_extreme_in_any_row(void **state) {
    (void)state;
    gm_graph graph;
    make_dense_graph((uint32_t[]){3, 8, 2}, 2, RELU, &graph);
    size_t places[] = {0, 30011, 70000};
    gm_rows rows = normal_rows(70001, 3);
    for (size_t column = 0; column < 3; column++)
        values_of(&rows)[places[column] * 3 + column] = column == 1 ? -60 : 60;
    gm_program *program = quantise(&graph, &rows, &ONE_CALL);
    assert_kept(judge(program, &graph, &rows, &rows), 0);
    gm_program_free(program);

    values_of(&rows)[65432 * 3 + 1] = NAN;
    assert_fails(gm_quantise_network(&graph, &rows, &ONE_CALL, &program), GM_ERROR_INPUT,
                 "row 65433, column 2 is NaN");
    values_of(&rows)[7 * 3] = -INFINITY;
    assert_fails(gm_quantise_network(&graph, &rows, &COMPILED, &program), GM_ERROR_INPUT,
                 "row 8, column 1 is infinite");
    gm_graph_release(&graph);
    free(values_of(&rows));
}

static void a_wild_row_costs_the_others_nothing(void **state) {
    (void)state;
    gm_graph graph;
    make_dense_graph((uint32_t[]){8, 16, 3}, 2, RELU, &graph);
    graph.head = GM_HEAD_SOFTMAX;
    gm_rows rows = normal_rows(3000, 8);
    values_of(&rows)[100 * 8 + 2] = 999999;
    values_of(&rows)[700 * 8 + 5] = -1e30;
    assert_promises(&graph, rows, GM_ORDINARY_REDO_SHARE);
}

static void columns_that_were_quiet_may_wake_up(void **state) {
    (void)state;
    gm_graph graph;
    make_dense_graph((uint32_t[]){40, 32, 4}, 2, RELU, &graph);
    gm_rows rows = normal_rows(2000, 40);
    for (size_t row = 0; row < 1000; row++)
        for (size_t column = 0; column < 10; column++)
            values_of(&rows)[row * 40 + column] *= column % 2 ? 0 : 1e-3;
    assert_promises(&graph, rows, 0.005);
}

static void each_feature_has_its_own_offset_and_gain(void **state) {
    (void)state;
    static const double offsets[] = {736787, 0, -3e9, 1e-7}, spans[] = {8, 1.2e9, 1, 1e-9};
    gm_graph graph;
    make_dense_graph((uint32_t[]){4, 10, 2}, 2, TANH, &graph);
    gm_rows rows = normal_rows(1000, 4);
    for (size_t index = 0; index < 4000; index++)
        values_of(&rows)[index] = offsets[index % 4] + spans[index % 4] * random_uniform(0, 1);
    for (size_t column = 0; column < 4; column++) {
        graph.input.offset[column] = offsets[column] + spans[column] / 2;
        graph.input.scale[column] = 2 / spans[column];
    }
    graph.output.offset[0] = 736787;
    graph.value_type = GM_FLOAT64;
    assert_promises(&graph, rows, 0);
}

// ---- Awkward networks ---------------------------------------------------------------------------

static void one_row_or_equal_rows_are_enough(void **state) {
    (void)state;
    for (int kind = 0; kind < GM_FUNCTION_KINDS; kind++)
        for (size_t count = 1; count < 1000; count *= 30) {
            gm_graph graph;
            gm_function function = {(gm_function_kind)kind, 0.1, 1};
            make_dense_graph((uint32_t[]){9, 20, 20, 6}, 3, function, &graph);
            gm_rows rows = normal_rows(count, 9);
            for (size_t index = 9; index < count * 9; index++)
                values_of(&rows)[index] = values_of(&rows)[index % 9];
            assert_promises(&graph, rows, 0);
        }
}

static void a_call_of_a_few_rows_never_fails(void **state) {
    (void)state;
    for (size_t count = 2; count < 10; count++) {
        gm_graph graph;
        make_dense_graph((uint32_t[]){6, 30, 3000}, 2, count % 2 ? TANH : RELU, &graph);
        gm_rows rows = normal_rows(count, 6);
        gm_program *program = quantise(&graph, &rows, &ONE_CALL);
        assert_kept(judge(program, &graph, &rows, &rows), count < 5 ? INFINITY : 0);
        gm_program_free(program);
        gm_graph_release(&graph);
        free(values_of(&rows));
    }
}

static void weights_may_be_zero_tiny_or_huge(void **state) {
    (void)state;
    static const double factors[] = {0, 1e-30, 1e-9, 1e9, 1e45};
    for (size_t factor = 0; factor < GM_COUNT_OF(factors); factor++)
        for (uint32_t layer = 0; layer < 3; layer++) {
            gm_graph graph;
            make_dense_graph((uint32_t[]){6, 12, 12, 3}, 3, RELU, &graph);
            scale_weights(&graph, layer, factors[factor]);
            assert_promises(&graph, normal_rows(1000, 6), GM_ORDINARY_REDO_SHARE);
        }
}

static void huge_logits_keep_their_probabilities(void **state) {
    (void)state;
    for (int size = 10; size <= 1000000; size *= 10)
        for (uint32_t outputs = 1; outputs < 6; outputs += 4) {
            gm_graph graph;
            make_dense_graph((uint32_t[]){10, 32, outputs}, 2, RELU, &graph);
            scale_weights(&graph, 1, size);
            if (outputs == 1)
                graph.layers[1].function = SIGMOID;
            else
                graph.head = GM_HEAD_SOFTMAX;
            assert_promises(&graph, normal_rows(4000, 10), size > 100 ? 0.02 : 0.1);
        }
}

static void outputs_of_unlike_ranges_get_their_own_steps(void **state) {
    (void)state;
    gm_graph graph;
    make_dense_graph((uint32_t[]){8, 16, 2}, 2, RELU, &graph);
    for (size_t input = 0; input < 16; input++)
        graph.layers[1].terms[0].weights[input] *= 1e6;
    gm_rows rows = normal_rows(1000, 8);
    gm_program *program = quantise(&graph, &rows, &COMPILED);
    assert_null(program->margins);
    gm_program_free(program);
    assert_promises(&graph, rows, 0.005);
}

static void layers_may_be_one_wide_or_very_wide(void **state) {
    (void)state;
    gm_graph graph;
    make_dense_graph((uint32_t[]){1, 1, 1, 1}, 3, TANH, &graph);
    assert_promises(&graph, normal_rows(500, 1), 0);

    make_dense_graph((uint32_t[]){100000, 2, 2}, 2, (gm_function){GM_LEAKY_RELU, 0.5, 0}, &graph);
    gm_rows rows = normal_rows(40, 100000);
    for (size_t index = 0; index < 200000; index++)
        graph.layers[0].terms[0].weights[index] = index < 100000 ? 0.01 : -0.01;
    for (size_t index = 0; index < 40 * 100000; index++)
        values_of(&rows)[index] = (double)(index / 100000 % 2) + random_uniform(0, 0.01);
    assert_promises(&graph, rows, 0);
}

static void hundreds_of_residual_layers_keep_the_promises(void **state) {
    (void)state;
    uint32_t widths[302];
    for (size_t index = 0; index < GM_COUNT_OF(widths); index++)
        widths[index] = 8;
    gm_graph graph;
    make_dense_graph(widths, 301, RELU, &graph);
    for (uint32_t index = 1; index < 300; index += 2) {
        gm_layer *layer = &graph.layers[index];
        scale_weights(&graph, index, 0.03);
        layer->function = (gm_function){0};
        layer->terms[layer->term_count++] =
            (gm_term){GM_TERM_DIAGONAL, index - 1, must_alloc(8, sizeof(double))};
        for (size_t output = 0; output < 8; output++) {
            layer->terms[1].weights[output] = 1;
            layer->bias[output] *= 0.03;
        }
    }
    assert_promises(&graph, normal_rows(800, 8), GM_ORDINARY_REDO_SHARE);
}

static void a_tolerance_out_of_reach_names_the_layer(void **state) {
    (void)state;
    // The third layer takes the difference of two neurons that are all but equal.
    gm_graph graph;
    make_dense_graph((uint32_t[]){4, 6, 2, 1, 1}, 4, (gm_function){0}, &graph);
    double *twins = graph.layers[1].terms[0].weights;
    for (size_t input = 0; input < 6; input++)
        twins[6 + input] = twins[input] + 1e-4 * random_normal();
    graph.layers[1].bias[1] = graph.layers[1].bias[0];
    graph.layers[2].terms[0].weights[0] = 1e4;
    graph.layers[2].terms[0].weights[1] = -1e4;
    gm_rows rows = normal_rows(1000, 4);
    gm_program *program = NULL;
    assert_fails(gm_quantise_network(&graph, &rows, &COMPILED, &program), GM_ERROR_TOLERANCE,
                 "layer 'layer3'");
    assert_fails(gm_quantise_network(&graph, &rows, &ONE_CALL, &program), GM_ERROR_TOLERANCE,
                 "--tolerance");
    assert_null(program);
    program = quantise(&graph, &rows, &EIGHT_BITS);
    assert_below(GM_DEFAULT_TOLERANCE, program->measured.deviation);
    gm_program_free(program);
    gm_graph_release(&graph);
    free(values_of(&rows));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_function_keeps_the_promises),
        cmocka_unit_test(random_graphs_keep_the_tolerance_or_fail),
        cmocka_unit_test(the_record_matches_an_independent_measure),
        cmocka_unit_test(layers_with_one_function_share_a_table),
        cmocka_unit_test(bytes_travel_as_bytes_and_later_fractions_are_flagged),
        cmocka_unit_test(integers_of_every_type_get_lossless_codes),
        cmocka_unit_test(one_call_covers_a_lone_extreme_in_any_row),
        cmocka_unit_test(a_wild_row_costs_the_others_nothing),
        cmocka_unit_test(columns_that_were_quiet_may_wake_up),
        cmocka_unit_test(each_feature_has_its_own_offset_and_gain),
        cmocka_unit_test(one_row_or_equal_rows_are_enough),
        cmocka_unit_test(a_call_of_a_few_rows_never_fails),
        cmocka_unit_test(weights_may_be_zero_tiny_or_huge),
        cmocka_unit_test(huge_logits_keep_their_probabilities),
        cmocka_unit_test(outputs_of_unlike_ranges_get_their_own_steps),
        cmocka_unit_test(layers_may_be_one_wide_or_very_wide),
        cmocka_unit_test(hundreds_of_residual_layers_keep_the_promises),
        cmocka_unit_test(a_tolerance_out_of_reach_names_the_layer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

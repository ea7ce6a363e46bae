// SPDX-License-Identifier: Apache-2.0
// Signed digits, adder graphs, and whole circuits of random graphs through the public calls.
#include "api/model.h"
#include "hdl/interpreter.h"
#include "hdl/matrix.h"
#include "hdl/pipeline.h"
#include "model/evaluate.h"
#include "support/check.h"
#include "support/models.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    SIDE = 12,
    ROWS = 70,
    GRAPH_ROWS = 200,
};

static void removable_digits_are_those_that_shorten_a_number(void **state) {
    (void)state;
    for (int64_t value = -3000; value <= 3000; value++) {
        gm_digits found = gm_removable_digits(value), canonical = gm_signed_digits(value);
        unsigned count = gm_digit_count(value);
        assert_int_equal(canonical.plus - canonical.minus, value);
        for (unsigned place = 0; place < 14; place++) {
            assert_int_equal(found.plus >> place & 1, gm_digit_count(value - (1 << place)) < count);
            assert_int_equal(found.minus >> place & 1,
                             gm_digit_count(value + (1 << place)) < count);
        }
    }
}

static void check_product(const gm_fabric *fabric, unsigned depth) {
    gm_netlist net, staged;
    assert_ok(gm_net_create(fabric, &net));
    gm_wire wires[SIDE], totals[SIDE];
    int64_t weights[SIDE][SIDE], size = (int64_t)1 << random_between(0, 20);
    uint64_t codes[SIDE][ROWS];
    for (uint32_t input = 0; input < SIDE; input++) {
        wires[input] = gm_net_input(&net, input, random_between(1, 12));
        for (size_t row = 0; row < ROWS; row++)
            codes[input][row] =
                (row % 2 ? random_bits() : -(random_bits() % 2)) & gm_low_mask(wires[input].bits);
        for (uint32_t column = 0; column < SIDE; column++)
            weights[column][input] = column % 3 == 2
                                         ? random_between(0, 1) - weights[column - 1][input]
                                         : random_between(-size, size);
    }
    gm_addends sums[SIDE] = {0};
    double seconds = 0;
    gm_constant_matrix matrix = {SIDE, SIDE, wires, weights[0], SIDE, 0, depth};
    gm_net_multiply_matrix(&net, &matrix, sums, &seconds);
    for (uint32_t column = 0; column < SIDE; column++) {
        gm_addends_reduce(&net, &sums[column], fabric->adder_inputs - 1, depth);
        totals[column] = gm_addends_total(&net, &sums[column], 5);
    }
    gm_pipeline pipeline;
    assert_ok(gm_net_stage(&net, 6, totals, SIDE, &staged, &pipeline));
    gm_waves waves = {&staged, codes[0], ROWS, .rows = ROWS};
    assert_ok(gm_waves_fill(&waves, totals, SIDE));
    for (uint32_t column = 0; column < SIDE; column++) {
        for (size_t row = 0; row < ROWS; row++) {
            int64_t expected = 5 - (int64_t)gm_addends_base(&sums[column]);
            for (uint32_t input = 0; input < SIDE; input++)
                expected += weights[column][input] * (int64_t)codes[input][row];
            assert_int_equal(gm_waves_at(&waves, totals[column], row), expected);
        }
        free(sums[column].items);
    }
    gm_waves_release(&waves);
    gm_net_release(&staged);
    gm_net_release(&net);
}

static void adder_graphs_are_exact(void **state) {
    (void)state;
    for (unsigned round = 0; round < 12; round++) {
        const gm_fabric *fabric = NULL;
        assert_ok(gm_fabric_find(round % 2 ? "xc7" : NULL, &fabric));
        check_product(fabric, round / 2 % 2 * 4);
    }
}

// The staged netlist, through gm_circuit_run, must do what the search measured.
static void check_graph(const gm_model *model, const gm_circuit_options *options) {
    const gm_graph *graph = &model->graph;
    size_t inputs = graph->inputs, outputs = gm_graph_outputs(graph);
    size_t values = gm_graph_tensor_values(graph);
    double *data = must_alloc(GRAPH_ROWS * inputs, sizeof *data);
    double *tensors = must_alloc(GRAPH_ROWS * values, sizeof *tensors);
    double *results = must_alloc(GRAPH_ROWS * outputs, sizeof *results);
    for (size_t index = 0; index < GRAPH_ROWS * inputs; index++)
        data[index] = random_normal();
    gm_rows rows = {data, GM_FLOAT64, GRAPH_ROWS, inputs, 0};
    gm_circuit *circuit = NULL;
    uint8_t saturated[GRAPH_ROWS];
    assert_ok(gm_circuit_compile(model, &rows, options, &circuit));
    assert_ok(gm_circuit_run(circuit, &rows, results, saturated));
    for (size_t row = 0; row < GRAPH_ROWS; row++) {
        memcpy(tensors + row * values, data + row * inputs, inputs * sizeof *data);
        gm_graph_evaluate(graph, tensors + row * values);
    }
    double widest = gm_graph_gives_probabilities(graph);
    for (size_t output = 0; output < outputs; output++) {
        const double *truth = tensors + values - outputs + output;
        double low = INFINITY, high = -INFINITY, error = 0;
        for (size_t row = 0; row < GRAPH_ROWS; row++) {
            low = fmin(low, truth[row * values]);
            high = fmax(high, truth[row * values]);
            if (!saturated[row])
                error = fmax(error, fabs(results[row * outputs + output] - truth[row * values]));
        }
        double unit = fmax(widest, fmax(high - low, fmax(-low, high) / 50));
        assert_true(error <= 0.005 * unit || !unit);
    }
    assert_true(memchr(saturated, 0, GRAPH_ROWS));
    data[1] = NAN;
    assert_int_equal(gm_circuit_run(circuit, &rows, results, NULL), GM_ERROR_INPUT);
    gm_circuit_free(circuit);
    free(data);
    free(tensors);
    free(results);
}

static void random_graphs_keep_the_tolerance(void **state) {
    (void)state;
    for (unsigned round = 0; round < 24; round++) {
        gm_model model = {0};
        make_random_graph(6, &model.graph);
        check_graph(&model, &(gm_circuit_options){
                                .family = round % 2 ? "xc7" : NULL,
                                .multipliers = round % 3,
                                .emit = GM_CIRCUIT_VALUES,
                                .softmax = model.graph.head != GM_HEAD_NONE && round % 4 < 2,
                            });
        gm_graph_release(&model.graph);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(removable_digits_are_those_that_shorten_a_number),
        cmocka_unit_test(adder_graphs_are_exact),
        cmocka_unit_test(random_graphs_keep_the_tolerance),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

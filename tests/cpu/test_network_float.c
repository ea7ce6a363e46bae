// SPDX-License-Identifier: Apache-2.0
// The float32 network kernel of every instruction set, against the float64 graph.
#include "base/memory.h"
#include "base/rows.h"
#include "cpu/kernel.h"
#include "model/evaluate.h"
#include "support/check.h"
#include "support/models.h"

#include <math.h>
#include <string.h>

#define TOLERANCE 2e-5 // of the largest number in the row's tensors

static const gm_function relu = {GM_RELU, 0, 0}, identity = {GM_IDENTITY, 0, 0};

// Normal numbers, with this share of zeros. The last row ends where its memory does.
static gm_rows make_rows(gm_type type, size_t count, size_t columns, size_t gap, double zeros) {
    size_t stride = columns + gap, values = (count - 1) * stride + columns;
    void *data = must_alloc(values, gm_type_size(type));
    for (size_t at = 0; at < values; at++) {
        double value = random_uniform(0, 1) < zeros ? 0 : random_normal();
        switch (type) {
#define STORE(name, c_type)                                                                        \
    case name:                                                                                     \
        ((c_type *)data)[at] = (name) <= GM_FLOAT64 ? (c_type)value : (c_type)lround(value * 2);   \
        break;
            GM_TYPES(STORE)
#undef STORE
        }
    }
    return (gm_rows){data, type, count, columns, stride * gm_type_size(type)};
}

static gm_outputs run_kernel(const gm_graph *graph, gm_isa isa, const gm_rows *rows, bool labels,
                             bool values) {
    gm_kernel *kernel = NULL;
    assert_ok(gm_float_network_create(graph, isa, &kernel));
    assert_true(kernel->scratch_bytes < 32 << 20);
    void *scratch = must_alloc(kernel->scratch_bytes, 1);
    gm_outputs outputs = make_outputs(graph, rows->count, labels, values);
    memset(outputs.flags, 0xff, rows->count);
    size_t flagged = 0;
    for (size_t first = 0; first < rows->count; first += kernel->block_rows) {
        gm_rows block = gm_rows_slice(rows, first, GM_MIN(kernel->block_rows, rows->count - first));
        gm_outputs from = gm_outputs_from(graph, &outputs, first);
        flagged += kernel->run(kernel, &block, &from, scratch);
    }
    for (size_t row = 0; row < rows->count; row++)
        flagged -= outputs.flags[row];
    assert_int_equal(flagged, 0);
    free(scratch);
    gm_kernel_free(kernel);
    return outputs;
}

static void assert_near(double value, double expected, double tolerance) {
    if (!(fabs(value - expected) <= tolerance))
        fail_msg("%.9g is not within %g of %.9g", value, tolerance, expected);
}

static void assert_row_agrees(const gm_graph *graph, const gm_outputs *outputs, size_t row,
                              int32_t label, const double *values, double tolerance) {
    size_t width = gm_graph_outputs(graph);
    for (size_t output = 0; outputs->values && output < width; output++) {
        size_t at = row * width + output;
        double value = graph->value_type == GM_FLOAT64 ? ((double *)outputs->values)[at]
                                                       : ((float *)outputs->values)[at];
        assert_near(value, values[output], tolerance);
    }
    if (outputs->labels && outputs->labels[row] != label) {
        assert_in_range(outputs->labels[row], 0, gm_graph_classes(graph) - 1);
        assert_near(width == 1 ? 0.5 : values[outputs->labels[row]], values[width == 1 ? 0 : label],
                    tolerance);
    }
}

// Exactly the rows with an input that is not finite must be flagged.
static void assert_agrees(const gm_graph *graph, const gm_rows *rows, bool labels, bool values) {
    gm_outputs outputs[GM_ISA_COUNT] = {{0}};
    for (gm_isa isa = 0; isa < GM_ISA_COUNT; isa = next_isa(isa))
        outputs[isa] = run_kernel(graph, isa, rows, labels, values);
    size_t count = gm_graph_tensor_values(graph);
    double *tensors = must_alloc(count, sizeof *tensors);
    for (size_t row = 0; row < rows->count; row++) {
        bool finite = gm_row_require_finite(rows, row) == GM_OK;
        gm_row_read(rows, row, tensors);
        int32_t label = gm_graph_evaluate(graph, tensors);
        double largest = 1;
        for (size_t at = 0; at < count; at++)
            largest = fmax(largest, fabs(tensors[at]));
        for (gm_isa isa = 0; isa < GM_ISA_COUNT; isa = next_isa(isa)) {
            assert_int_equal(outputs[isa].flags[row], !finite);
            if (finite)
                assert_row_agrees(graph, &outputs[isa], row, label,
                                  tensors + count - gm_graph_outputs(graph), TOLERANCE * largest);
        }
    }
    free(tensors);
    for (gm_isa isa = 0; isa < GM_ISA_COUNT; isa++)
        free_outputs(&outputs[isa]);
}

static void check_and_release(gm_graph *graph, gm_rows rows) {
    assert_agrees(graph, &rows, true, true);
    free((void *)rows.data);
    gm_graph_release(graph);
}

static void spoil_rows(const gm_rows *rows, size_t count) {
    const float spoilers[] = {NAN, INFINITY, -INFINITY};
    for (size_t index = 0; index < count; index++) {
        float *row = (float *)gm_row_at(rows, (size_t)random_between(0, (int64_t)rows->count - 1));
        row[random_between(0, (int64_t)rows->columns - 1)] = spoilers[index % 3];
    }
}

static void random_graphs_agree_for_every_type_and_stride(void **state) {
    (void)state;
    for (int trial = 0; trial < 300; trial++) {
        gm_graph graph;
        make_random_graph(trial % 15 ? 40 : 300, &graph);
        gm_type type = trial % 2 ? GM_FLOAT32 : (gm_type)(trial / 2 % 10);
        gm_rows rows = make_rows(type, (size_t)random_between(1, trial % 7 ? 130 : 12),
                                 graph.inputs, (size_t)random_between(0, 2), random_uniform(0, 1));
        if (type == GM_FLOAT32)
            spoil_rows(&rows, 3);
        int64_t wanted = random_between(1, 3);
        assert_agrees(&graph, &rows, wanted & 1, wanted & 2);
        free((void *)rows.data);
        gm_graph_release(&graph);
    }
}

static void every_panel_width_agrees_on_dense_and_sparse_rows(void **state) {
    (void)state;
    for (uint32_t width = 3; width < 290; width += width < 140 ? 8 : 48)
        for (int sparse = 0; sparse < 2; sparse++) {
            gm_graph graph;
            make_dense_graph((uint32_t[]){150 + width % 23, width, 3}, 2, relu, &graph);
            gm_rows rows = make_rows(GM_FLOAT32, 29, graph.inputs, 0, sparse * 0.85);
            spoil_rows(&rows, 3);
            check_and_release(&graph, rows);
        }
}

static void a_few_rows_agree_where_threads_share_the_layers(void **state) {
    (void)state;
    gm_graph graph;
    make_dense_graph((uint32_t[]){333, 650, 270, 3}, 3, relu, &graph);
    gm_kernel *kernel = NULL;
    assert_ok(gm_float_network_create(&graph, gm_isa_best(), &kernel));
    assert_int_equal(kernel->shared_rows, 6);
    gm_kernel_free(kernel);
    const gm_type types[] = {GM_FLOAT32, GM_UINT8, GM_INT16};
    for (size_t count = 1; count <= 7; count++) {
        graph.input.scale[0] = count > 3 ? 0.5 : 1;
        gm_rows rows = make_rows(types[count % 3], count, graph.inputs, 1, count % 2 ? 0 : 0.85);
        assert_agrees(&graph, &rows, true, true);
        free((void *)rows.data);
    }
    gm_graph_release(&graph);
}

// The weights that follow a narrow layer's are not its own, whatever they are multiplied by.
static void rows_of_zeros_read_no_stray_weights(void **state) {
    (void)state;
    for (uint32_t inputs = 1; inputs < 40; inputs += 3) {
        gm_graph graph;
        make_dense_graph((uint32_t[]){inputs, 20}, 1, relu, &graph);
        check_and_release(&graph, make_rows(GM_FLOAT32, 5, inputs, 0, 1));
    }
}

static void few_outputs_of_many_inputs_agree(void **state) {
    (void)state;
    for (uint32_t width = 1; width < 16; width++) {
        gm_graph graph;
        make_dense_graph((uint32_t[]){500 + 3 * width, width, 2}, 1 + width % 2, relu, &graph);
        gm_type type = width % 3 ? GM_FLOAT32 : GM_INT8;
        gm_rows rows = make_rows(type, 8 + width, graph.inputs, width % 2, 0.2);
        spoil_rows(&rows, type == GM_FLOAT32 ? 3 : 0);
        check_and_release(&graph, rows);
    }
}

static void many_outputs_agree_under_every_head(void **state) {
    (void)state;
    for (uint32_t trial = 0; trial < 12; trial++) {
        gm_graph graph;
        make_dense_graph((uint32_t[]){5, 76 + 2 * trial}, 1, identity, &graph);
        graph.head = (gm_head)(trial % 3);
        graph.value_type = trial % 4 ? GM_FLOAT32 : GM_FLOAT64;
        gm_rows rows = make_rows(GM_FLOAT32, 10, graph.inputs, 0, 0);
        spoil_rows(&rows, 2);
        check_and_release(&graph, rows);
    }
}

// With positive weights, -infinity stays so until a function could turn it into a number.
static void no_function_hides_an_infinity(void **state) {
    (void)state;
    for (gm_function_kind kind = 0; kind < GM_FUNCTION_KINDS; kind++)
        for (uint32_t layers = 1; layers <= 2; layers++) {
            gm_graph graph;
            make_dense_graph((uint32_t[]){5, 1, 1}, layers, identity, &graph);
            graph.layers[0].function = (gm_function){kind, 0, 0};
            for (size_t input = 0; input < 5; input++)
                graph.layers[0].terms[0].weights[input] = 1;
            gm_rows rows = make_rows(GM_FLOAT32, 61, 5, 0, 0.5);
            spoil_rows(&rows, 30);
            check_and_release(&graph, rows);
        }
}

static void make_unit_graph(gm_function function, gm_graph *graph) {
    make_dense_graph((uint32_t[]){1, 1}, 1, identity, graph);
    graph->layers[0].terms[0].weights[0] = 1;
    graph->layers[0].bias[0] = 0;
    graph->layers[0].function = function;
    graph->value_type = GM_FLOAT32;
}

static void functions_keep_their_relative_accuracy(void **state) {
    (void)state;
    enum {
        COUNT = 4000
    };
    static float inputs[COUNT];
    for (size_t row = 0; row < COUNT; row++)
        inputs[row] = (float)((row % 2 ? -1 : 1) * exp(random_uniform(-9, row % 8 < 6 ? 5 : 80)));
    gm_rows rows = {inputs, GM_FLOAT32, COUNT, 1, sizeof(float)};
    for (gm_function_kind kind = 0; kind < GM_FUNCTION_KINDS; kind++)
        for (gm_isa isa = 0; isa < GM_ISA_COUNT; isa = next_isa(isa)) {
            gm_graph graph;
            make_unit_graph((gm_function){kind, 1.5, 0.25}, &graph);
            gm_outputs outputs = run_kernel(&graph, isa, &rows, false, true);
            for (size_t row = 0; row < COUNT; row++) {
                double expected = gm_function_apply(&graph.layers[0].function, inputs[row]);
                // Rounding the square of an input moves the tail of a GELU a little.
                double floor = kind == GM_GELU || kind == GM_GELU_TANH ? 2e-8 : 1e-32;
                assert_near(((float *)outputs.values)[row], expected,
                            1e-6 * fabs(expected) + floor);
            }
            free_outputs(&outputs);
            gm_graph_release(&graph);
        }
}

static void results_past_float32_are_flagged(void **state) {
    (void)state;
    const double inputs[] = {1, 1e20, -1e39, 1e-3};
    gm_rows rows = {inputs, GM_FLOAT64, 4, 1, sizeof(double)};
    for (gm_isa isa = 0; isa < GM_ISA_COUNT; isa = next_isa(isa)) {
        gm_graph graph;
        make_unit_graph(relu, &graph);
        graph.output.scale[0] = 1e20;
        for (int labels = 0; labels < 2; labels++) {
            gm_outputs outputs = run_kernel(&graph, isa, &rows, labels, true);
            assert_memory_equal(outputs.flags, ((uint8_t[]){0, 1, 1, 0}), 4);
            free_outputs(&outputs);
        }
        gm_graph_release(&graph);
    }
}

static void large_logits_keep_their_class_and_probabilities(void **state) {
    (void)state;
    for (gm_isa isa = 0; isa < GM_ISA_COUNT; isa = next_isa(isa)) {
        gm_graph graph;
        make_dense_graph((uint32_t[]){1, 3}, 1, identity, &graph);
        memcpy(graph.layers[0].terms[0].weights, (double[]){1, 1, -1}, 3 * sizeof(double));
        memcpy(graph.layers[0].bias, (double[]){0, 1, 0}, 3 * sizeof(double));
        graph.value_type = GM_FLOAT32;
        graph.head = GM_HEAD_SOFTMAX;
        gm_rows rows = {(float[]){5000, -5000}, GM_FLOAT32, 2, 1, sizeof(float)};
        gm_outputs outputs = run_kernel(&graph, isa, &rows, true, true);
        const double expected[] = {0.268941421, 0.731058579, 0, 0, 0, 1};
        for (size_t at = 0; at < 6; at++)
            assert_near(((float *)outputs.values)[at], expected[at], 1e-6 * expected[at]);
        free_outputs(&outputs);

        graph.head = GM_HEAD_NONE; // both sigmoids round to 1
        graph.layers[0].function.kind = GM_SIGMOID;
        outputs = run_kernel(&graph, isa, &rows, true, true);
        assert_memory_equal(outputs.labels, ((int32_t[]){1, 2}), 2 * sizeof(int32_t));
        free_outputs(&outputs);
        gm_graph_release(&graph);
    }
}

static void large_offsets_lose_nothing(void **state) {
    (void)state;
    for (gm_type type = GM_FLOAT32; type <= GM_FLOAT64; type++) {
        gm_graph graph;
        make_dense_graph((uint32_t[]){11, 9, 2}, 2, relu, &graph);
        gm_rows rows = make_rows(type, 100, 11, 0, 0);
        double offset = type == GM_FLOAT32 ? 3e6 + 0.1 : 1.7e12 + 0.1;
        for (size_t at = 0; at < rows.count * rows.columns; at++) {
            graph.input.offset[at % 11] = offset;
            if (type == GM_FLOAT32)
                ((float *)rows.data)[at] += (float)offset;
            else
                ((double *)rows.data)[at] += offset;
        }
        check_and_release(&graph, rows);
    }
}

static void deep_networks_reuse_their_buffers(void **state) {
    (void)state;
    uint32_t widths[401];
    for (size_t index = 0; index < GM_COUNT_OF(widths); index++)
        widths[index] = 12;
    gm_graph graph;
    make_dense_graph(widths, 400, (gm_function){GM_SIGMOID, 0, 0}, &graph);
    for (uint32_t index = 3; index < 400; index += 3) {
        double *weights = must_alloc(12, sizeof *weights);
        for (size_t output = 0; output < 12; output++)
            weights[output] = random_normal();
        graph.layers[index].terms[graph.layers[index].term_count++] =
            (gm_term){GM_TERM_DIAGONAL, index == 399 ? 1 : index - 2, weights};
    }
    gm_kernel *kernel = NULL;
    assert_ok(gm_float_network_create(&graph, gm_isa_best(), &kernel));
    assert_true(kernel->scratch_bytes < 256 << 10);
    gm_kernel_free(kernel);
    check_and_release(&graph, make_rows(GM_FLOAT32, 50, 12, 0, 0));
}

static void the_widest_layers_run(void **state) {
    (void)state;
    const uint32_t shapes[][3] = {{1, GM_MAX_WIDTH, 1}, {70001, 2, 20001}};
    for (size_t shape = 0; shape < GM_COUNT_OF(shapes); shape++) {
        gm_graph graph;
        make_dense_graph(shapes[shape], 2, relu, &graph);
        check_and_release(&graph, make_rows(GM_FLOAT32, 2, graph.inputs, 0, 0));
    }
}

static void the_trace_holds_sums_before_their_function(void **state) {
    (void)state;
    enum {
        ROWS = 61,
        INPUTS = 7,
        HIDDEN = 19
    };
    gm_graph graph;
    make_dense_graph((uint32_t[]){INPUTS, HIDDEN, 1}, 2, relu, &graph);
    gm_rows rows = make_rows(GM_FLOAT64, ROWS, INPUTS, 0, 0);
    for (gm_isa isa = 0; isa < GM_ISA_COUNT; isa = next_isa(isa)) {
        gm_kernel *kernel = NULL;
        assert_ok(gm_float_network_create(&graph, isa, &kernel));
        assert_true(kernel->block_rows >= ROWS);
        void *scratch = must_alloc(kernel->scratch_bytes, 1);
        float hidden[ROWS][HIDDEN], last[ROWS];
        float *const sums[] = {hidden[0], last};
        assert_int_equal(gm_float_network_trace(kernel, &rows, &(gm_outputs){0}, sums, scratch), 0);
        for (size_t row = 0; row < ROWS; row++) {
            double tensors[INPUTS + HIDDEN + 1];
            gm_row_read(&rows, row, tensors);
            gm_graph_evaluate(&graph, tensors);
            assert_near(last[row], tensors[INPUTS + HIDDEN], TOLERANCE);
            graph.layers[0].function = identity;
            gm_graph_evaluate(&graph, tensors);
            graph.layers[0].function = relu;
            for (size_t output = 0; output < HIDDEN; output++)
                assert_near(hidden[row][output], tensors[INPUTS + output], TOLERANCE);
        }
        free(scratch);
        gm_kernel_free(kernel);
    }
    free((void *)rows.data);
    gm_graph_release(&graph);
}

static void assert_rows_kept_apart(const gm_graph *graph, gm_isa isa, const gm_rows *rows) {
    gm_kernel *kernel = NULL;
    assert_ok(gm_float_network_create_apart(graph, isa, &kernel));
    void *scratch = must_alloc(kernel->scratch_bytes, 1);
    gm_outputs together = make_outputs(graph, rows->count, false, true);
    gm_outputs alone = make_outputs(graph, rows->count, false, true);
    kernel->run(kernel, rows, &together, scratch);
    for (size_t row = 0; row < rows->count; row++) {
        gm_rows one = gm_rows_slice(rows, row, 1);
        gm_outputs from = gm_outputs_from(graph, &alone, row);
        kernel->run(kernel, &one, &from, scratch);
    }
    assert_memory_equal(together.values, alone.values,
                        rows->count * gm_graph_outputs(graph) * gm_type_size(graph->value_type));
    free_outputs(&together);
    free_outputs(&alone);
    free(scratch);
    gm_kernel_free(kernel);
}

static void rows_kept_apart_have_the_bits_that_they_would_alone(void **state) {
    (void)state;
    for (int trial = 0; trial < 40; trial++) {
        gm_graph graph;
        if (trial)
            make_random_graph(trial % 4 ? 100 : 300, &graph);
        else
            make_dense_graph((const uint32_t[]){700, 600, 3}, 2, relu, &graph);
        gm_rows rows = make_rows(trial % 2 ? GM_FLOAT64 : GM_FLOAT32, (size_t)random_between(2, 16),
                                 graph.inputs, 0, random_uniform(0, 1));
        for (gm_isa isa = 0; isa < GM_ISA_COUNT; isa = next_isa(isa))
            assert_rows_kept_apart(&graph, isa, &rows);
        free((void *)rows.data);
        gm_graph_release(&graph);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_graphs_agree_for_every_type_and_stride),
        cmocka_unit_test(every_panel_width_agrees_on_dense_and_sparse_rows),
        cmocka_unit_test(a_few_rows_agree_where_threads_share_the_layers),
        cmocka_unit_test(rows_of_zeros_read_no_stray_weights),
        cmocka_unit_test(few_outputs_of_many_inputs_agree),
        cmocka_unit_test(many_outputs_agree_under_every_head),
        cmocka_unit_test(no_function_hides_an_infinity),
        cmocka_unit_test(functions_keep_their_relative_accuracy),
        cmocka_unit_test(results_past_float32_are_flagged),
        cmocka_unit_test(large_logits_keep_their_class_and_probabilities),
        cmocka_unit_test(large_offsets_lose_nothing),
        cmocka_unit_test(deep_networks_reuse_their_buffers),
        cmocka_unit_test(the_widest_layers_run),
        cmocka_unit_test(rows_kept_apart_have_the_bits_that_they_would_alone),
        cmocka_unit_test(the_trace_holds_sums_before_their_function),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

// SPDX-License-Identifier: Apache-2.0
// The integer network kernel of every instruction set, against the plain C program.
#include "base/memory.h"
#include "base/rows.h"
#include "cpu/kernel.h"
#include "model/evaluate.h"
#include "quantise/reference.h"
#include "support/check.h"
#include "support/models.h"

#include <math.h>
#include <string.h>

static const gm_function relu = {GM_RELU, 0, 0};
static const uint32_t formats[][2] = {{8, 8}, {8, 16}, {16, 16}}; // bits of inputs, of weights

static void assert_kernels_match(const gm_program *program, const gm_graph *graph,
                                 const gm_rows *rows, bool labels, bool values) {
    for (gm_isa isa = 0; isa < GM_ISA_COUNT; isa = next_isa(isa)) {
        gm_kernel *kernel = NULL;
        assert_ok(gm_int_network_create(program, graph, isa, &kernel));
        assert_true(kernel->scratch_bytes < 32 << 20);
        void *scratch = must_alloc(kernel->scratch_bytes, 1);
        gm_outputs outputs = make_outputs(graph, rows->count, labels, values);
        memset(outputs.flags, 0xff, rows->count);
        size_t flagged = 0, step = kernel->block_rows;
        for (size_t first = 0; first < rows->count; first += step) {
            gm_rows block = gm_rows_slice(rows, first, GM_MIN(step, rows->count - first));
            gm_outputs from = gm_outputs_from(graph, &outputs, first);
            flagged += kernel->run(kernel, &block, &from, scratch);
        }
        assert_matches_reference(program, graph, rows, &outputs);
        for (size_t row = 0; row < rows->count; row++)
            flagged -= outputs.flags[row];
        assert_int_equal(flagged, 0);
        free_outputs(&outputs);
        free(scratch);
        gm_kernel_free(kernel);
    }
}

// Float32 rows have encoders of their own. These have gaps, and a few values far out of range.
static gm_rows copy_as_floats(const gm_rows *rows) {
    static const float strays[] = {NAN, INFINITY, -INFINITY, 3e38F, -3e38F, 3e9F};
    size_t stride = rows->columns + (size_t)random_between(0, 2);
    float *floats = must_alloc((rows->count - 1) * stride + rows->columns, sizeof *floats);
    for (size_t row = 0; row < rows->count; row++) {
        for (size_t column = 0; column < rows->columns; column++)
            floats[row * stride + column] = (float)((const double *)gm_row_at(rows, row))[column];
        if (!random_between(0, 15))
            floats[row * stride + (size_t)random_between(0, (int64_t)rows->columns - 1)] =
                strays[row % GM_COUNT_OF(strays)];
    }
    return (gm_rows){floats, GM_FLOAT32, rows->count, rows->columns, stride * sizeof *floats};
}

static void check_and_free(gm_program *program, const gm_graph *graph, gm_rows rows) {
    assert_ok(gm_program_check(program, graph));
    int64_t wanted = random_between(1, 3);
    gm_rows floats = copy_as_floats(&rows);
    bool short_cut = program->input.in_float32 && random_between(0, 3);
    assert_kernels_match(program, graph, short_cut ? &floats : &rows, wanted & 1, wanted & 2);
    free((void *)floats.data);
    free((void *)rows.data);
    gm_program_free(program);
}

static gm_program *make_program(const gm_graph *graph, size_t format) {
    return make_random_program(graph, formats[format % 3][0], formats[format % 3][1]);
}

static void random_programs_match(void **state) {
    (void)state;
    for (size_t trial = 0; trial < 450; trial++) {
        gm_graph graph;
        make_random_graph(trial % 20 ? 40 : 300, &graph);
        gm_program *program = make_program(&graph, trial);
        size_t rows = (size_t)random_between(1, trial % 7 ? 130 : 12);
        check_and_free(program, &graph, make_rows_for(program, rows));
        gm_graph_release(&graph);
    }
}

static void every_panel_width_matches_on_sparse_rows(void **state) {
    (void)state;
    for (uint32_t width = 3; width < 290; width += width < 140 ? 8 : 48)
        for (size_t format = 0; format < 3; format++) {
            gm_graph graph;
            make_dense_graph((uint32_t[]){280 + width % 23, width, 50}, 2, relu, &graph);
            gm_program *program = make_program(&graph, format);
            gm_int_layer *hidden = program->layers;
            // Most raw values are 0, with the lowest code in some programs, and so are most ReLUs.
            for (uint32_t column = 0; width % 3 && column < graph.inputs; column++) {
                program->input.gain[column] = 2;
                program->input.offset[column] = 1 << (program->input.bits - 2);
            }
            hidden->flag_low = false;
            for (uint32_t output = 0; output < width; output++)
                if (random_between(0, 7) && hidden->shift[output] < 17 + 16 * (program->bits / 16))
                    hidden->bias[output] = -((int64_t)2 << program->bits << hidden->shift[output]);
            gm_rows rows = make_rows_for(program, 26);
            for (size_t at = 0; at < rows.count * rows.columns; at++)
                if (random_between(0, 11))
                    ((double *)rows.data)[at] = 0;
            check_and_free(program, &graph, rows);
            gm_graph_release(&graph);
        }
}

static void many_outputs_match_under_every_head(void **state) {
    (void)state;
    for (uint32_t trial = 0; trial < 54; trial++) {
        gm_graph graph;
        make_dense_graph((uint32_t[]){5, 76 + trial % 27}, 1, relu, &graph);
        graph.head = (gm_head)(trial / 3 % 3);
        gm_program *program = make_program(&graph, trial);
        // As the quantiser makes them, where it can.
        for (uint32_t output = 1; trial >= 27 && output < program->layers->width; output++) {
            program->layers->offset[output] = program->layers->offset[0];
            program->layers->step[output] = program->layers->step[0];
        }
        check_and_free(program, &graph, make_rows_for(program, 10));
        gm_graph_release(&graph);
    }
}

static void every_shift_matches(void **state) {
    (void)state;
    for (size_t format = 0; format < 3; format++)
        for (int shift = format ? 0 : GM_MIN_SHIFT_8_BIT; shift <= GM_MAX_SHIFT; shift++) {
            gm_graph graph;
            make_dense_graph((uint32_t[]){3, 2, 2}, 2, relu, &graph);
            gm_program *program = make_program(&graph, format);
            gm_int_layer *hidden = program->layers, *last = hidden + 1;
            memset(hidden->shift, shift, 2);
            last->shift[1] = (uint8_t)GM_MAX(last->shift[1], shift);
            // Sums near the end of the codes' range, so that some rows saturate and some do not.
            double edge = ldexp(1, shift + (int)program->bits - 1);
            for (size_t index = 0; index < 6; index++) {
                double largest = fmin(edge / (1 << program->input.bits), 1 << (program->bits - 2));
                hidden->terms[0].weights[index] =
                    (int16_t)lround(random_uniform(-1, 1) * (largest + 1));
            }
            hidden->bias[0] = 0;
            hidden->bias[1] =
                (int64_t)fmin(edge, (double)gm_sum_limit(program) / 2) * (shift % 2 * 2 - 1);
            check_and_free(program, &graph, make_rows_for(program, 100));
            gm_graph_release(&graph);
        }
}

// Every product is as large as it can be, and all have one sign.
static void the_largest_sums_do_not_wrap(void **state) {
    (void)state;
    for (size_t trial = 0; trial < 18; trial++) {
        gm_graph graph;
        make_dense_graph((uint32_t[]){trial < 6    ? 256
                                      : trial < 12 ? 500
                                                   : 32768,
                                      2},
                         1, relu, &graph);
        gm_program *program = make_program(&graph, trial);
        gm_int_layer *layer = program->layers;
        int largest = (1 << (program->bits - 1)) - 1;
        for (size_t column = 0; column < graph.inputs; column++) {
            layer->terms[0].weights[column] = (int16_t)largest;
            layer->terms[0].weights[graph.inputs + column] = (int16_t)-largest;
            program->input.gain[column] = 1;
            program->input.offset[column] = trial % 2 ? 1 << 16 : -(1 << 16);
        }
        for (uint32_t output = 0; output < 2; output++) {
            layer->shift[output] =
                (uint8_t)GM_MAX(ilogb(gm_worst_sum(program, layer, output)) - 29, 0);
            layer->step[output] = 1e-9;
        }
        check_and_free(program, &graph,
                       make_rows_for(program, trial < 6    ? 61
                                              : trial < 12 ? 96
                                                           : 3));
        gm_graph_release(&graph);
    }
}

static void the_widest_layers_match(void **state) {
    (void)state;
    const uint32_t shapes[][3] = {{1, GM_MAX_WIDTH, 1}, {70001, 2, 20001}};
    for (size_t trial = 0; trial < 4; trial++) {
        gm_graph graph;
        make_dense_graph(shapes[trial / 2], 2, relu, &graph);
        gm_program *program = make_program(&graph, trial % 2 * 2);
        check_and_free(program, &graph, make_rows_for(program, 2));
        gm_graph_release(&graph);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_programs_match),
        cmocka_unit_test(every_panel_width_matches_on_sparse_rows),
        cmocka_unit_test(many_outputs_match_under_every_head),
        cmocka_unit_test(every_shift_matches),
        cmocka_unit_test(the_largest_sums_do_not_wrap),
        cmocka_unit_test(the_widest_layers_match),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

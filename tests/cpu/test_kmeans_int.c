// SPDX-License-Identifier: Apache-2.0
#include "base/memory.h"
#include "base/rows.h"
#include "cpu/kernel.h"
#include "support/check.h"
#include "support/models.h"
#include "support/points.h"

static const uint32_t INPUT_BITS[] = {4, 8, 16, 17, 22, GM_MAX_HALVES_BITS};

// Tiny weights and biases make sums tie, or miss the margin by one.
static void crowd_sums(gm_program *program) {
    gm_int_layer *layer = program->layers;
    for (gm_int_term *term = layer->terms; term < layer->terms + layer->term_count; term++)
        for (size_t index = 0; index < gm_int_term_size(layer, term); index++)
            term->weights[index] = (int16_t)random_between(-1, 1);
    int64_t widest_margin = random_between(0, 1) * 3;
    for (uint32_t output = 0; output < layer->width; output++) {
        layer->bias[output] = random_between(-1, 1);
        program->margins[output] = (uint32_t)random_between(0, widest_margin);
    }
    layer->terms[layer->term_count - 1].in_norm = random_between(0, 2) == 0;
}

static void check_shape(size_t count, uint32_t columns, uint32_t centroids, uint32_t bits) {
    gm_graph graph;
    make_kmeans_graph(centroids, columns, &graph);
    gm_program *program = make_random_program(&graph, bits, 16);
    if (bits <= 17 && columns < 100 && random_between(0, 2) == 0)
        crowd_sums(program);
    assert_ok(gm_program_check(program, &graph));
    gm_rows rows = make_rows_for(program, count);
    for (gm_isa isa = 0; isa < GM_ISA_COUNT; isa++) {
        if (!gm_isa_is_supported(isa))
            continue;
        gm_kernel *kernel = NULL;
        assert_ok(gm_int_kmeans_create(program, isa, &kernel));
        gm_outputs outputs = label_rows(kernel, &graph, &rows);
        assert_matches_reference(program, &graph, &rows, &outputs);
        free_outputs(&outputs);
        gm_kernel_free(kernel);

        gm_rows few = gm_rows_slice(&rows, 0, GM_MIN(count, 3));
        assert_ok(gm_brief_int_kmeans_create(program, isa, &kernel));
        outputs = label_rows(kernel, &graph, &few);
        assert_matches_reference(program, &graph, &few, &outputs);
        free_outputs(&outputs);
        gm_kernel_free(kernel);
    }
    free((void *)rows.data);
    gm_program_free(program);
    gm_graph_release(&graph);
}

static void random_programs_match_the_reference(void **state) {
    (void)state;
    for (size_t repeat = 0; repeat < 300; repeat++)
        check_shape((size_t)random_between(1, 300),
                    (uint32_t)random_between(1, random_between(0, 1) ? 9 : 70),
                    (uint32_t)random_between(1, random_between(0, 1) ? 13 : 60),
                    INPUT_BITS[repeat % GM_COUNT_OF(INPUT_BITS)]);
}

static void the_ends_of_the_shapes_match_the_reference(void **state) {
    (void)state;
    for (size_t index = 0; index < GM_COUNT_OF(INPUT_BITS); index++) {
        check_shape(9, 2, GM_MAX_CENTROIDS, INPUT_BITS[index]);
        check_shape(19, 13, 4097, INPUT_BITS[index]);
        // Random weights on this many columns would overflow in four passes.
        if (INPUT_BITS[index] > 16 && INPUT_BITS[index] < GM_MAX_HALVES_BITS)
            continue;
        check_shape(19, 2051, 17, INPUT_BITS[index]);
        check_shape(2, 16385, 3, INPUT_BITS[index]);
    }
}

static void a_model_compiled_on_a_few_rows_runs_on_many(void **state) {
    (void)state;
    enum {
        ROWS = 300,
        COLUMNS = 5
    };
    float values[ROWS * COLUMNS];
    for (size_t at = 0; at < GM_COUNT_OF(values); at++)
        values[at] = (float)random_normal();
    gm_rows rows = {values, GM_FLOAT32, ROWS, COLUMNS, COLUMNS * sizeof(float)};
    gm_rows few = gm_rows_slice(&rows, 0, GM_BRIEF_ROWS), centroids = gm_rows_slice(&rows, 50, 7);
    gm_model *model = NULL;
    assert_ok(gm_model_from_centroids(&centroids, &model));
    assert_ok(gm_model_compile(model, &few, NULL));
    int32_t labels[2][GM_BRIEF_ROWS + ROWS];
    for (int emulated = 0; emulated < 2; emulated++) {
        gm_device *device = NULL;
        gm_session *session = NULL;
        assert_ok(gm_device_open(emulated ? "emu" : "cpu", &device));
        assert_ok(gm_session_create(device, model, NULL, &session));
        assert_ok(gm_run(session, &few, &(gm_outputs){.labels = labels[emulated]}));
        assert_ok(gm_run(session, &rows, &(gm_outputs){.labels = labels[emulated] + few.count}));
        gm_session_free(session);
        gm_device_close(device);
    }
    assert_memory_equal(labels[0], labels[1], sizeof labels[0]);
    gm_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_programs_match_the_reference),
        cmocka_unit_test(the_ends_of_the_shapes_match_the_reference),
        cmocka_unit_test(a_model_compiled_on_a_few_rows_runs_on_many),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

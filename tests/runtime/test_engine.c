// SPDX-License-Identifier: Apache-2.0
// The RTL against the plain C program, bit for bit, with both streams stalled at random.
#include "api/model.h"
#include "base/memory.h"
#include "base/rows.h"
#include "support/bare_link.h"
#include "support/check.h"
#include "support/models.h"

static const char *const shapes[] = {"test-tiny", "test-small", "alveo", "ulx3s"};
enum {
    SHAPES = GM_COUNT_OF(shapes)
};
static gm_device *devices[SHAPES], *emu;

static int open_devices(void **state) {
    (void)state;
    // The small memories also make for many transfers, and for weights that stay with the host.
    static const size_t memory_bytes[SHAPES] = {100 << 10, 1 << 20, 0, 0};
    for (size_t shape = 0; shape < SHAPES; shape++)
        devices[shape] = open_bare_device(open_bare_link(shapes[shape], memory_bytes[shape]));
    return gm_device_open("emu", &emu) != GM_OK;
}

static int close_devices(void **state) {
    (void)state;
    for (size_t shape = 0; shape < SHAPES; shape++)
        gm_device_close(devices[shape]);
    gm_device_close(emu);
    return 0;
}

static gm_outputs run_on(gm_device *device, const gm_model *model, const gm_rows *rows,
                         bool values) {
    gm_session *session = NULL;
    assert_ok(gm_session_create(device, model, &(gm_session_options){.no_redo = true}, &session));
    bool labels = model->graph.is_kmeans || gm_graph_outputs(&model->graph) > 1;
    gm_outputs outputs = make_outputs(&model->graph, rows->count, labels, values || !labels);
    assert_ok(gm_run(session, rows, &outputs));
    gm_session_free(session);
    return outputs;
}

// Takes over the graph.
static void check(gm_device *device, gm_graph *graph, uint32_t input_bits, uint32_t bits,
                  size_t count) {
    gm_model model = {.graph = *graph, .program = make_random_program(graph, input_bits, bits)};
    gm_rows rows = make_rows_for(model.program, count);
    for (int values = 0; values < (graph->is_kmeans ? 1 : 2); values++) {
        gm_outputs outputs = run_on(device, &model, &rows, values);
        assert_matches_reference(model.program, graph, &rows, &outputs);
        gm_outputs emulated = run_on(emu, &model, &rows, values);
        assert_memory_equal(outputs.flags, emulated.flags, count);
        if (outputs.values)
            assert_memory_equal(outputs.values, emulated.values,
                                count * gm_graph_outputs(graph) * gm_type_size(graph->value_type));
        free_outputs(&outputs);
        free_outputs(&emulated);
    }
    free((void *)rows.data);
    gm_program_free(model.program);
    gm_graph_release(graph);
}

static void check_kmeans(gm_device *device, uint32_t centroids, uint32_t columns, uint32_t bits,
                         size_t rows) {
    gm_graph graph;
    make_kmeans_graph(centroids, columns, &graph);
    check(device, &graph, bits, 16, rows);
}

static void check_network(gm_device *device, gm_graph *graph, int format, size_t rows) {
    check(device, graph, format % 3 ? 8 : 16, format % 3 == 2 ? 8 : 16, rows);
}

static void random_kmeans_match(void **state) {
    (void)state;
    static const uint32_t widths[] = {4, 8, 16, 20, 22, 28};
    for (int trial = 0; trial < 144; trial++)
        check_kmeans(devices[trial % SHAPES], (uint32_t)random_between(1, 45),
                     (uint32_t)random_between(1, trial % 5 ? 20 : 90),
                     widths[trial / SHAPES % GM_COUNT_OF(widths)], (size_t)random_between(1, 50));
}

static void random_networks_match(void **state) {
    (void)state;
    for (int trial = 0; trial < 180; trial++) {
        gm_graph graph;
        make_random_graph(trial % 5 ? 24 : 70, &graph);
        check_network(devices[trial % SHAPES], &graph, trial / SHAPES,
                      (size_t)random_between(1, 30));
    }
}

static void labels_of_every_size_match(void **state) {
    (void)state;
    static const uint32_t counts[] = {128, 129, 32768, 32769, 65536};
    for (size_t index = 0; index < GM_COUNT_OF(counts); index++)
        check_kmeans(devices[2], counts[index], 3, index % 2 ? 4 : 16, index < 2 ? 99 : 3);
}

static void rows_go_round_the_row_memory(void **state) {
    (void)state;
    check_kmeans(devices[0], 9, 19, 16, 1001);
    check_kmeans(devices[0], 3, 64, 8, 100);
    check_kmeans(devices[1], 24, 5, 4, 3003);
    check_kmeans(devices[2], 8, 8, 4, 80001);
    check_kmeans(devices[3], 8, 11, 4, 3001);
}

static void many_blocks_match(void **state) {
    (void)state;
    for (int format = 0; format < 3; format++) {
        gm_graph graph;
        make_dense_graph((const uint32_t[]){5, 9, 3}, 2, (gm_function){GM_RELU, 0, 0}, &graph);
        check_network(devices[2], &graph, format, 2500);
    }
}

static void replies_wait_for_a_slow_reader(void **state) {
    (void)state;
    for (int format = 0; format < 3; format++) {
        gm_graph graph;
        make_dense_graph((const uint32_t[]){4, 64}, 1, (gm_function){0}, &graph);
        check_network(devices[2], &graph, format, 300);
    }
}

static void layers_wider_than_the_chip_match(void **state) {
    (void)state;
    gm_graph graph;
    make_dense_graph((const uint32_t[]){70001, 3, 2}, 2, (gm_function){GM_RELU, 0, 0}, &graph);
    check_network(devices[2], &graph, 1, 2);
    make_dense_graph((const uint32_t[]){3, 600, 9}, 2, (gm_function){GM_RELU, 0, 0}, &graph);
    check_network(devices[1], &graph, 2, 9);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_kmeans_match),
        cmocka_unit_test(random_networks_match),
        cmocka_unit_test(labels_of_every_size_match),
        cmocka_unit_test(rows_go_round_the_row_memory),
        cmocka_unit_test(many_blocks_match),
        cmocka_unit_test(replies_wait_for_a_slow_reader),
        cmocka_unit_test(layers_wider_than_the_chip_match),
    };
    return cmocka_run_group_tests(tests, open_devices, close_devices);
}

// SPDX-License-Identifier: Apache-2.0
// What every device must do, through the public calls. It runs on $GATEMILL_DEVICE, or else on each
// device that needs no hardware.
#include "api/model.h"
#include "base/memory.h"
#include "base/rows.h"
#include "model/evaluate.h"
#include "support/check.h"
#include "support/models.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

static const char *uri;
static gm_device *device, *emu;

static int open_devices(void **state) {
    (void)state;
    assert_ok(gm_device_open(uri, &device));
    assert_ok(gm_device_open("emu", &emu));
    return 0;
}

static int close_devices(void **state) {
    (void)state;
    gm_device_close(device);
    gm_device_close(emu);
    return 0;
}

static bool has_engine(void) {
    return strcmp(uri, "cpu") != 0 && strcmp(uri, "emu") != 0;
}

// Whole numbers below `levels`, or normal numbers where that is 0.
static gm_rows make_rows(size_t count, size_t columns, int levels) {
    float *values = must_alloc(count * columns, sizeof *values);
    for (size_t index = 0; index < count * columns; index++)
        values[index] = (float)(levels ? (double)random_between(0, levels - 1) : random_normal());
    return (gm_rows){values, GM_FLOAT32, count, columns, columns * sizeof *values};
}

static gm_model *make_kmeans(size_t centroids, size_t columns, int levels) {
    gm_rows rows = make_rows(centroids, columns, levels);
    for (size_t index = 0; index < centroids * columns; index++)
        ((float *)rows.data)[index] += (float)random_uniform(-0.5, 0.5);
    gm_model *model = NULL;
    assert_ok(gm_model_from_centroids(&rows, &model));
    free((void *)rows.data);
    return model;
}

static gm_model *make_network(const uint32_t *widths, uint32_t layers, gm_function_kind hidden) {
    gm_model *model = must_alloc(1, sizeof *model);
    make_dense_graph(widths, layers, (gm_function){hidden, 0, 0}, &model->graph);
    model->graph.head = GM_HEAD_SOFTMAX;
    return model;
}

static gm_report run_once(gm_device *on, const gm_model *model, const gm_rows *rows,
                          const gm_outputs *outputs) {
    gm_session *session = NULL;
    gm_report report;
    assert_ok(gm_session_create(on, model, NULL, &session));
    assert_ok(gm_run(session, rows, outputs));
    gm_session_report(session, &report);
    gm_session_free(session);
    return report;
}

static void assert_keeps_promises(const gm_model *model, const gm_rows *rows,
                                  const gm_outputs *outputs) {
    const gm_graph *graph = &model->graph;
    size_t width = gm_graph_outputs(graph), size = gm_graph_tensor_values(graph);
    double *tensors = must_alloc(size, sizeof *tensors);
    for (size_t row = 0; row < rows->count; row++) {
        gm_row_read(rows, row, tensors);
        assert_int_equal(outputs->labels[row], gm_graph_evaluate(graph, tensors));
        for (size_t output = 0; outputs->values && output < width; output++)
            assert_float_equal(((float *)outputs->values)[row * width + output],
                               (float)tensors[size - width + output], 0.005F);
    }
    free(tensors);
}

static gm_report check_kmeans(size_t count, size_t centroids, size_t columns, int levels) {
    gm_model *model = make_kmeans(centroids, columns, levels);
    gm_rows rows = make_rows(count, columns, levels);
    gm_outputs outputs = make_outputs(&model->graph, count, true, false);
    gm_report report = run_once(device, model, &rows, &outputs);
    assert_keeps_promises(model, &rows, &outputs);
    assert_int_equal(report.rows, count);
    assert_true(report.redone_rows <= count / 50 + 1);
    free_outputs(&outputs);
    free((void *)rows.data);
    gm_model_free(model);
    return report;
}

static void kmeans_labels_are_exact_at_every_width(void **state) {
    (void)state;
    unsigned narrow = check_kmeans(1003, 8, 8, 12).bits;
    assert_int_equal(narrow, strcmp(uri, "cpu") == 0 ? 32 : 4);
    check_kmeans(501, 13, 21, 256);
    check_kmeans(777, 5, 3, 0);
    check_kmeans(203, 130, 9, 60000);
    check_kmeans(1, 1, 1, 0);
}

static void a_job_of_several_transfers_keeps_its_order(void **state) {
    (void)state;
    gm_report report = check_kmeans(40001, 3, 56, 0);
    if (!has_engine())
        return;
    assert_true(report.bytes_to_device >= (uint64_t)40001 * 56 * report.bits / 8);
    assert_in_range(report.bytes_from_device, 40001, 50000);
    assert_true(report.cycles * report.peak_macs_per_cycle >= (uint64_t)40001 * 56 * 3);
    assert_true(report.device_seconds > 0 && report.clock_mhz > 0);
}

static void check_network(gm_model *model, size_t count, unsigned bits) {
    const gm_graph *graph = &model->graph;
    gm_rows rows = make_rows(count, graph->inputs, 0);
    assert_ok(gm_model_compile(model, &rows, &(gm_compile_options){.bits = bits}));
    for (int values = 0; values < 2; values++) {
        gm_outputs outputs = make_outputs(graph, count, true, values);
        gm_outputs emulated = make_outputs(graph, count, true, values);
        run_once(device, model, &rows, &outputs);
        run_once(emu, model, &rows, &emulated);
        if (bits == 16)
            assert_keeps_promises(model, &rows, &outputs);
        if (bits == 8 || strcmp(uri, "cpu") != 0) {
            assert_memory_equal(outputs.labels, emulated.labels, count * sizeof(int32_t));
            assert_memory_equal(outputs.flags, emulated.flags, count);
            if (values)
                assert_memory_equal(outputs.values, emulated.values,
                                    count * gm_graph_outputs(graph) * sizeof(float));
        }
        free_outputs(&outputs);
        free_outputs(&emulated);
    }
    free((void *)rows.data);
    gm_model_free(model);
}

static void networks_give_emus_answer(void **state) {
    (void)state;
    check_network(make_network((const uint32_t[]){19, 33, 12, 5}, 3, GM_RELU), 101, 16);
    check_network(make_network((const uint32_t[]){7, 20, 3}, 2, GM_TANH), 67, 16);
    check_network(make_network((const uint32_t[]){30, 17, 9}, 2, GM_SIGMOID), 99, 8);
}

static void a_network_larger_than_the_chip_gives_emus_answer(void **state) {
    (void)state;
    check_network(make_network((const uint32_t[]){700, 760, 4}, 2, GM_RELU), 2, 16);
}

static void a_row_out_of_range_is_redone_or_flagged(void **state) {
    (void)state;
    gm_model *model = make_network((const uint32_t[]){6, 16, 4}, 2, GM_RELU);
    gm_rows rows = make_rows(40, 6, 0);
    assert_ok(gm_model_compile(model, &rows, NULL));
    ((float *)rows.data)[17 * 6 + 4] = 500;
    gm_outputs outputs = make_outputs(&model->graph, rows.count, true, true);
    for (int no_redo = 0; no_redo < (strcmp(uri, "cpu") == 0 ? 0 : 2); no_redo++) {
        gm_session *session = NULL;
        gm_report report;
        assert_ok(
            gm_session_create(device, model, &(gm_session_options){.no_redo = no_redo}, &session));
        assert_ok(gm_run(session, &rows, &outputs));
        gm_session_report(session, &report);
        assert_int_equal(outputs.flags[17], 1);
        assert_int_equal(report.redone_rows, no_redo ? 0 : report.flagged_rows);
        assert_contains(report.warning, "column 5");
        if (!no_redo)
            assert_keeps_promises(model, &rows, &outputs);
        gm_session_free(session);
    }
    run_once(device, model, &rows, &outputs);
    assert_keeps_promises(model, &rows, &outputs);
    free_outputs(&outputs);
    free((void *)rows.data);
    gm_model_free(model);
}

// A session with its own rows and outputs.
typedef struct user {
    gm_model *model;
    gm_session *session;
    gm_rows rows;
    gm_outputs outputs;
    gm_status status;
} user;

static user make_user(gm_model *model, size_t count) {
    user made = {model, .rows = make_rows(count, model->graph.inputs, 0),
                 .outputs = make_outputs(&model->graph, count, true, false)};
    assert_ok(gm_model_compile(model, &made.rows, NULL));
    assert_ok(gm_session_create(device, model, NULL, &made.session));
    return made;
}

static void check_and_free(user *done) {
    assert_keeps_promises(done->model, &done->rows, &done->outputs);
    gm_session_free(done->session);
    gm_model_free(done->model);
    free_outputs(&done->outputs);
    free((void *)done->rows.data);
}

static void bad_rows_are_named_and_the_session_goes_on(void **state) {
    (void)state;
    user one = make_user(make_kmeans(4, 5, 0), 300);
    gm_rows narrow = {one.rows.data, GM_FLOAT32, 300, 4, 0};
    assert_fails(gm_run(one.session, &narrow, &one.outputs), GM_ERROR_INPUT, "4 columns");
    float *values = (float *)one.rows.data;
    values[250 * 5] = INFINITY;
    values[122 * 5 + 2] = NAN;
    assert_fails(gm_run(one.session, &one.rows, &one.outputs), GM_ERROR_INPUT, "row 123, column 3");
    values[250 * 5] = values[122 * 5 + 2] = 0;
    gm_rows none = gm_rows_slice(&one.rows, 0, 0);
    assert_ok(gm_run(one.session, &none, &one.outputs));
    assert_ok(gm_run(one.session, &one.rows, &one.outputs));
    check_and_free(&one);
}

static void *run_again_and_again(void *argument) {
    user *one = argument;
    for (int turn = 0; turn < 4 && one->status == GM_OK; turn++)
        one->status = gm_run(one->session, &one->rows, &one->outputs);
    return NULL;
}

static void sessions_in_threads_share_the_device(void **state) {
    (void)state;
    user users[] = {make_user(make_kmeans(9, 7, 0), 90),
                    make_user(make_network((const uint32_t[]){5, 9, 3}, 2, GM_TANH), 50),
                    make_user(make_network((const uint32_t[]){5, 9, 3}, 2, GM_SIGMOID), 50)};
    pthread_t threads[GM_COUNT_OF(users)];
    for (size_t index = 0; index < GM_COUNT_OF(users); index++)
        assert_int_equal(pthread_create(&threads[index], NULL, run_again_and_again, &users[index]),
                         0);
    for (size_t index = 0; index < GM_COUNT_OF(users); index++) {
        pthread_join(threads[index], NULL);
        assert_int_equal(users[index].status, GM_OK);
        check_and_free(&users[index]);
    }
}

static void submitted_calls_finish_in_order(void **state) {
    (void)state;
    enum {
        ROWS = 10,
        SPOILT = 5
    };
    user one = make_user(make_kmeans(6, 4, 0), (size_t)GM_MAX_SUBMITTED * ROWS);
    assert_fails(gm_wait(one.session), GM_ERROR_USAGE, "gm_submit");
    float *spoilt = (float *)gm_row_at(&one.rows, (size_t)SPOILT * ROWS);
    *spoilt = NAN;
    for (size_t call = 0; call < GM_MAX_SUBMITTED; call++) {
        gm_rows rows = gm_rows_slice(&one.rows, call * ROWS, ROWS);
        gm_outputs outputs = gm_outputs_from(&one.model->graph, &one.outputs, call * ROWS);
        assert_ok(gm_submit(one.session, &rows, &outputs));
    }
    assert_fails(gm_submit(one.session, &one.rows, &one.outputs), GM_ERROR_USAGE, "gm_wait");
    for (size_t call = 0; call < GM_MAX_SUBMITTED; call++) {
        if (call == SPOILT)
            assert_fails(gm_wait(one.session), GM_ERROR_INPUT, "row 1, column 1");
        else
            assert_ok(gm_wait(one.session));
    }
    *spoilt = 0;
    gm_rows rows = gm_rows_slice(&one.rows, (size_t)SPOILT * ROWS, ROWS - 1);
    gm_rows last = gm_rows_slice(&one.rows, (size_t)SPOILT * ROWS + ROWS - 1, 1);
    gm_outputs outputs = gm_outputs_from(&one.model->graph, &one.outputs, (size_t)SPOILT * ROWS);
    assert_ok(gm_submit(one.session, &rows, &outputs));
    outputs = gm_outputs_from(&one.model->graph, &outputs, ROWS - 1);
    assert_ok(gm_run(one.session, &last, &outputs));
    assert_ok(gm_wait(one.session));
    gm_report report;
    gm_session_report(one.session, &report);
    assert_int_equal(report.rows, ROWS - 1);
    check_and_free(&one);
}

static void the_device_opens_again(void **state) {
    (void)state;
    gm_device_close(device);
    assert_ok(gm_device_open(uri, &device));
    check_kmeans(50, 3, 2, 0);
}

static int run_suite(const char *on) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kmeans_labels_are_exact_at_every_width),
        cmocka_unit_test(a_job_of_several_transfers_keeps_its_order),
        cmocka_unit_test(networks_give_emus_answer),
        cmocka_unit_test(a_network_larger_than_the_chip_gives_emus_answer),
        cmocka_unit_test(a_row_out_of_range_is_redone_or_flagged),
        cmocka_unit_test(bad_rows_are_named_and_the_session_goes_on),
        cmocka_unit_test(sessions_in_threads_share_the_device),
        cmocka_unit_test(submitted_calls_finish_in_order),
        cmocka_unit_test(the_device_opens_again),
    };
    uri = on;
    print_message("device %s\n", uri);
    return cmocka_run_group_tests_name(uri, tests, open_devices, close_devices);
}

int main(void) {
    const char *asked = getenv("GATEMILL_DEVICE");
    if (asked)
        return run_suite(asked);
    int failures = run_suite("cpu") + run_suite("emu");
#if defined(GATEMILL_SIM)
    static gm_device_info devices[32];
    size_t count = gm_device_list(devices, GM_COUNT_OF(devices));
    for (size_t index = 0; index < GM_MIN(count, GM_COUNT_OF(devices)); index++)
        if (strncmp(devices[index].uri, "sim:", 4) == 0)
            failures += run_suite(devices[index].uri);
#endif
    return failures;
}

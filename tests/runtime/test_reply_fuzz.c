// SPDX-License-Identifier: Apache-2.0
// Replies with random damage, to every kind of job. The host may fail or answer wrongly, since only
// the serial link has checksums, but its labels name a class and its next sound job is right.
#include "api/device.h"
#include "api/model.h"
#include "base/memory.h"
#include "runtime/engine.h"
#include "support/bare_link.h"
#include "support/check.h"
#include "support/models.h"
#include "support/mutate.h"

#include <string.h>

enum {
    ROWS = 24,
    COLUMNS = 3,
    CLASSES = 3,
};

static gm_status damage(uint8_t *reply, size_t bytes) {
    for (int64_t times = random_between(-1, 2); times > 0; times--) {
        gm_bytes changed = mutate(&(gm_bytes){reply, bytes});
        memcpy(reply, changed.data, bytes);
        free(changed.data);
    }
    return GM_OK;
}

static void assert_classes(const int32_t *labels, size_t count, size_t classes) {
    for (size_t row = 0; row < count; row++)
        assert_in_range(labels[row], 0, classes - 1);
}

static gm_status run_a_model(gm_device *device, bool must_be_right) {
    gm_model model = {0};
    gm_graph *graph = &model.graph;
    if (random_between(0, 1))
        make_kmeans_graph(CLASSES, COLUMNS, graph);
    else
        make_random_graph(20, graph);
    model.program = make_random_program(graph, 8, 16);
    gm_rows rows = make_rows_for(model.program, (size_t)random_between(1, 8));
    bool labels = gm_graph_outputs(graph) > 1;
    bool values = !graph->is_kmeans && (!labels || random_between(0, 1));
    gm_outputs outputs = make_outputs(graph, rows.count, labels, values);
    gm_session *session = NULL;
    gm_status status = gm_session_create(device, &model,
                                         &(gm_session_options){.no_redo = must_be_right}, &session);
    if (status == GM_OK)
        status = gm_run(session, &rows, &outputs);
    if (status == GM_OK && labels)
        assert_classes(outputs.labels, rows.count, gm_graph_outputs(graph));
    if (status == GM_OK && must_be_right)
        assert_matches_reference(model.program, graph, &rows, &outputs);
    gm_session_free(session);
    free_outputs(&outputs);
    free((void *)rows.data);
    gm_program_free(model.program);
    gm_graph_release(graph);
    return status;
}

static gm_status learn(gm_device *device, bool is_kmeans) {
    float values[ROWS * COLUMNS];
    int32_t labels[ROWS];
    for (size_t index = 0; index < GM_COUNT_OF(values); index++) {
        values[index] = (float)random_between(0, 99);
        labels[index / COLUMNS] = (int32_t)random_between(0, CLASSES - 1);
    }
    gm_rows rows = {values, GM_FLOAT32, ROWS, COLUMNS, 0};
    gm_status status = GM_OK;
    if (is_kmeans) {
        gm_points *points = NULL;
        double centroids[CLASSES * COLUMNS];
        assert_ok(gm_points_create(device, &rows, NULL, &points));
        status = gm_kmeans_fit(points, CLASSES, &(gm_kmeans_options){.max_iterations = 3},
                               &(gm_kmeans_result){.centroids = centroids, .labels = labels});
        gm_points_free(points);
    } else {
        gm_perceptron *perceptron = NULL;
        assert_ok(gm_perceptron_create(COLUMNS, &(gm_classes){CLASSES, NULL}, &perceptron));
        status = gm_perceptron_train(perceptron, device, &rows, labels,
                                     &(gm_train_options){.epochs = 1}, NULL);
        gm_perceptron_free(perceptron);
    }
    if (status == GM_OK)
        assert_classes(labels, ROWS, CLASSES);
    return status;
}

static void damaged_replies_do_no_lasting_harm(void **state) {
    bare_link *bare = open_bare_link(*state, 1 << 20);
    gm_device *device = open_bare_device(bare);
    long rounds = fuzz_rounds(120), failures = 0;
    for (long round = 0; round < rounds; round++) {
        bare->tamper = damage;
        gm_status status = round % 4 < 2 ? run_a_model(device, false) : learn(device, round % 2);
        failures += status != GM_OK;
        bare->tamper = NULL;
        assert_ok(run_a_model(device, true));
    }
    assert_in_range(failures, 1, rounds - 1);
    gm_device_close(device);
}

static void a_damaged_identity_is_refused_or_harmless(void **state) {
    (void)state;
    long rounds = fuzz_rounds(120), opened = 0;
    for (long round = 0; round < rounds; round++) {
        bare_link *bare = open_bare_link("test-tiny", 1 << 20);
        bare->tamper = damage;
        gm_device device = {.name = "bare", .backend = &gm_engine_backend};
        if (gm_engine_open(&bare->link, &device.engine) == GM_OK) {
            bare->tamper = NULL;
            opened++;
            assert_int_not_equal(run_a_model(&device, false), GM_ERROR_MEMORY);
        }
        gm_engine_close(device.engine);
    }
    assert_in_range(opened, 1, rounds - 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(damaged_replies_do_no_lasting_harm, "test-tiny"),
        cmocka_unit_test_prestate(damaged_replies_do_no_lasting_harm, "test-small"),
        cmocka_unit_test(a_damaged_identity_is_refused_or_harmless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

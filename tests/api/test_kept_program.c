// SPDX-License-Identifier: Apache-2.0
// Call after call of a K-means session with no calibration.
#include "api/model.h"
#include "base/memory.h"
#include "base/rows.h"
#include "support/check.h"
#include "support/models.h"
#include "support/points.h"

#include <math.h>

enum {
    MOST_ROWS = 2000
};

typedef struct calls {
    problem task;
    gm_model model;
    gm_device *device;
    gm_session *session;
    size_t scans, redone, warnings;
} calls;

static void begin(calls *made, const char *uri) {
    made->model.graph = made->task.graph;
    assert_ok(gm_device_open(uri, &made->device));
    assert_ok(gm_session_create(made->device, &made->model, NULL, &made->session));
}

static void end(calls *made) {
    gm_session_free(made->session);
    gm_device_close(made->device);
    free_problem(&made->task);
}

static void call(calls *made, gm_rows rows) {
    static int32_t labels[MOST_ROWS];
    static uint8_t none_flagged[MOST_ROWS];
    assert_ok(gm_run(made->session, &rows, &(gm_outputs){.labels = labels}));
    problem part = made->task;
    part.rows = rows;
    part.count = rows.count;
    assert_exact_labels(&part, &(gm_outputs){.labels = labels, .flags = none_flagged});
    gm_report report;
    gm_session_report(made->session, &report);
    made->scans += report.stage_seconds[GM_STAGE_SCAN] > 0;
    made->redone += report.redone_rows;
    made->warnings += report.warning != NULL;
}

static void any_rows_in_any_parts_get_exact_labels(void **state) {
    (void)state;
    for (int trial = 0; trial < POINTS_KIND_COUNT * CENTROIDS_KIND_COUNT; trial++) {
        calls made = {.task = {.points = trial % POINTS_KIND_COUNT,
                               .centroids = trial / POINTS_KIND_COUNT,
                               .count = MOST_ROWS,
                               .columns = (uint32_t)random_between(1, 12),
                               .k = (uint32_t)random_between(1, 9)}};
        make_varied_problem(&made.task);
        begin(&made, "emu");
        for (int turn = 0; turn < 25; turn++) {
            int64_t count = random_between(1, 1 << random_between(0, 10));
            size_t first = (size_t)random_between(0, MOST_ROWS - count);
            call(&made, gm_rows_slice(&made.task.rows, first, (size_t)count));
        }
        end(&made);
    }
}

static calls gaussian_rows(void) {
    calls made = {.task = {.points = POINTS_GAUSSIAN,
                           .centroids = CENTROIDS_ARE_POINTS,
                           .count = MOST_ROWS,
                           .columns = 16,
                           .k = 40,
                           .type = GM_FLOAT32}};
    make_problem(&made.task);
    return made;
}

static void single_rows_soon_share_a_program(void **state) {
    calls made = gaussian_rows();
    begin(&made, *state);
    for (size_t row = 0; row < 600; row++)
        call(&made, gm_rows_slice(&made.task.rows, row, 1));
    assert_in_range(made.scans, 2, 60);
    assert_in_range(made.redone, 0, 12);
    end(&made);
}

static void other_rows_get_a_new_program(void **state) {
    (void)state;
    calls made = gaussian_rows();
    begin(&made, "emu");
    float *values = (float *)made.task.rows.data;
    static const float factors[] = {1, 1, 30, 1};
    static const size_t scans[] = {1, 1, 2, 2};
    for (size_t turn = 0; turn < GM_COUNT_OF(factors); turn++) {
        for (size_t index = 0; index < MOST_ROWS * made.task.rows.columns; index++)
            values[index] *= factors[turn];
        call(&made, made.task.rows);
        assert_int_equal(made.scans, scans[turn]);
    }
    assert_int_equal(made.warnings, 0);
    end(&made);
}

static void a_bad_row_has_its_own_number_and_is_forgotten(void **state) {
    (void)state;
    calls made = gaussian_rows();
    begin(&made, "emu");
    call(&made, gm_rows_slice(&made.task.rows, 0, 3));
    gm_rows bad = gm_rows_slice(&made.task.rows, 3, 3);
    *(float *)gm_row_at(&bad, 1) = NAN;
    int32_t labels[3];
    for (int turn = 0; turn < 2; turn++)
        assert_fails(gm_run(made.session, &bad, &(gm_outputs){.labels = labels}), GM_ERROR_INPUT,
                     "row 2");
    for (size_t row = 6; row < 60; row += 3)
        call(&made, gm_rows_slice(&made.task.rows, row, 3));
    end(&made);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_rows_in_any_parts_get_exact_labels),
        cmocka_unit_test_prestate(single_rows_soon_share_a_program, "emu"),
#ifdef GATEMILL_SIM
        cmocka_unit_test_prestate(single_rows_soon_share_a_program, "sim:de10-nano"),
#endif
        cmocka_unit_test(other_rows_get_a_new_program),
        cmocka_unit_test(a_bad_row_has_its_own_number_and_is_forgotten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

// SPDX-License-Identifier: Apache-2.0
#include "support/check.h"
#include "support/files.h"

#include <stdlib.h>

static void a_long_trace_stops_growing(void **state) {
    (void)state;
    static const float values[] = {0, 1};
    gm_rows rows = {values, GM_FLOAT32, 2, 1, 0};
    gm_device *device = NULL;
    gm_model *model = NULL;
    gm_session *session = NULL;
    assert_ok(gm_device_open("cpu", &device));
    assert_ok(gm_model_from_centroids(&rows, &model));
    assert_ok(gm_session_create(device, model, NULL, &session));
    assert_ok(gm_trace_begin());
    rows.count = 0;
    for (int call = 0; call < GM_TRACE_EVENTS + 5; call++)
        assert_ok(gm_run(session, &rows, &(gm_outputs){0}));
    uint64_t dropped = 0;
    assert_ok(gm_trace_end("/dev/null", &dropped));
    assert_int_equal(dropped, 5);
    gm_session_free(session);
    gm_model_free(model);
    gm_device_close(device);
}

static void there_is_one_trace_at_a_time(void **state) {
    (void)state;
    assert_fails(gm_trace_end(scratch_path(), NULL), GM_ERROR_USAGE, "gm_trace_begin first");
    assert_ok(gm_trace_begin());
    assert_fails(gm_trace_begin(), GM_ERROR_USAGE, "already");
    gm_trace_discard();
    assert_ok(gm_trace_begin());
    assert_ok(gm_trace_end(scratch_path(), NULL));
    gm_bytes file = must_read(scratch_path());
    assert_contains((const char *)file.data, "host (measured)");
    free(file.data);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_trace_stops_growing),
        cmocka_unit_test(there_is_one_trace_at_a_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

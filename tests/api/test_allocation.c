// SPDX-License-Identifier: Apache-2.0
// A second call allocates nothing, but for host memory where a network has no calibration.
#include "api/model.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/pool.h"
#include "support/bare_link.h"
#include "support/check.h"
#include "support/models.h"

#include <sched.h>
#include <stdatomic.h>

enum {
    ROWS = 3000,
    COLUMNS = 12,
};

static atomic_size_t allocations;

// A sanitizer has an allocator of its own, and says when it is called.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
__attribute__((visibility("default"))) void __sanitizer_malloc_hook(void *memory, size_t size) {
    (void)memory, (void)size;
    allocations++;
}
#else
#include "support/allocator.h"

static bool may_allocate(void) {
    allocations++;
    return true;
}
#endif

static float values[ROWS][COLUMNS];
static const gm_rows rows = {values, GM_FLOAT32, ROWS, COLUMNS, 0};

static gm_model *make_model(bool is_kmeans) {
    for (size_t index = 0; index < (size_t)ROWS * COLUMNS; index++)
        values[index / COLUMNS][index % COLUMNS] = (float)random_normal();
    gm_model *model = must_alloc(1, sizeof *model);
    if (is_kmeans)
        make_kmeans_graph(5, COLUMNS, &model->graph);
    else
        make_dense_graph((const uint32_t[]){COLUMNS, 9, 3}, 2, (gm_function){GM_TANH, 0, 0},
                         &model->graph);
    return model;
}

// Runs twice, and returns how far the counter rose in the second call.
static size_t second_call(gm_device *device, const gm_model *model, size_t (*counter)(void)) {
    static int32_t labels[ROWS];
    gm_session *session = NULL;
    assert_ok(gm_session_create(device, model, NULL, &session));
    assert_ok(gm_run(session, &rows, &(gm_outputs){.labels = labels}));
    size_t before = counter();
    assert_true(before > 0);
    assert_ok(gm_run(session, &rows, &(gm_outputs){.labels = labels}));
    size_t after = counter();
    gm_session_free(session);
    return after - before;
}

static size_t host_allocations(void) {
    return allocations;
}

static void meet_the_others(void *arrived, size_t task, unsigned worker) {
    (void)task, (void)worker;
    ++*(atomic_uint *)arrived;
    for (double deadline = gm_now() + 5;
         *(atomic_uint *)arrived < gm_pool_size() && gm_now() < deadline;)
        sched_yield();
}

static void a_compiled_model_or_kmeans_allocates_nothing(void **state) {
    (void)state;
    // A sanitizer allocates as each thread starts, and a late one would be counted in some call.
    atomic_uint arrived = 0;
    gm_pool_run(gm_pool_size(), meet_the_others, &arrived);
    static const char *const uris[] = {
        "cpu",
        "emu",
#ifdef GATEMILL_SIM
        "sim:alveo-u55c?units=2",
        "sim:ac701",
        "sim:de10-nano",
#endif
    };
    for (int kind = 0; kind < 3; kind++) {
        gm_model *model = make_model(kind > 0);
        if (kind < 2) {
            assert_ok(gm_model_compile(model, &rows, NULL));
            // One row outside the calibrated range brings in the redo.
            values[7][0] = 1e6F;
        }
        for (size_t index = 0; index < GM_COUNT_OF(uris); index++) {
            gm_device *device = NULL;
            assert_ok(gm_device_open(uris[index], &device));
            size_t made = second_call(device, model, host_allocations);
            if (made)
                fail_msg("%s allocated %zu times", uris[index], made);
            gm_device_close(device);
        }
        gm_model_free(model);
    }
}

#ifdef GATEMILL_SIM
static bare_link *bare;

static size_t device_allocations(void) {
    return bare->allocations;
}

static void a_model_quantised_in_each_call_reuses_device_memory(void **state) {
    (void)state;
    bare = open_bare_link("test-small", 1 << 20);
    gm_device *device = open_bare_device(bare);
    for (int is_kmeans = 0; is_kmeans < 2; is_kmeans++) {
        gm_model *model = make_model(is_kmeans);
        assert_int_equal(second_call(device, model, device_allocations), 0);
        gm_model_free(model);
    }
    gm_device_close(device);
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_compiled_model_or_kmeans_allocates_nothing),
#ifdef GATEMILL_SIM
        cmocka_unit_test(a_model_quantised_in_each_call_reuses_device_memory),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

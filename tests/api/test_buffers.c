// SPDX-License-Identifier: Apache-2.0
// Usage: test_api_buffers [PATTERN]
// The buffer and kernel calls, on C kernels in simulation. With $GATEMILL_KERNEL_DEVICE, the tests
// that match the pattern run on that device, which holds the kernel that their names begin with.
#include "base/folder.h"
#include "base/memory.h"
#include "base/tool.h"
#include "support/check.h"
#include "support/files.h"

#include <limits.h>
#include <string.h>

enum {
    COUNT = 1000
};

static char scratch[PATH_MAX], vadd_folder[PATH_MAX];
static gm_device *device;
static gm_compute_unit *kernel;
static gm_array *arrays[8];

static void open_kernel(const char *path) {
    char uri[PATH_MAX + 32];
    snprintf(uri, sizeof uri, "sim?kernel=%s", path);
    const char *given = getenv("GATEMILL_KERNEL_DEVICE");
    assert_ok(gm_device_open(given ? given : uri, &device));
    assert_ok(gm_kernel_open(device, NULL, &kernel));
}

static int close_all(void **state) {
    (void)state;
    gm_kernel_close(kernel);
    for (size_t index = 0; index < GM_COUNT_OF(arrays); index++)
        gm_array_free(arrays[index]);
    gm_device_close(device);
    memset(arrays, 0, sizeof arrays);
    kernel = NULL;
    device = NULL;
    return 0;
}

static gm_array *allocate(gm_type type, size_t count, const char *bank) {
    gm_array **slot = arrays;
    while (*slot)
        slot++;
    assert_ok(gm_array_allocate(device, type, count, bank, slot));
    return *slot;
}

static uint32_t *words(gm_array *array) {
    return gm_array_data(array);
}

static void fill(gm_array *array, uint32_t step) {
    for (uint32_t index = 0; index < COUNT; index++)
        words(array)[index] = step * index;
}

static gm_array *sent(uint32_t step, const char *bank) {
    gm_array *array = allocate(GM_UINT32, COUNT, bank);
    fill(array, step);
    assert_ok(gm_array_sync_to_device(array, 0, GM_TO_THE_END));
    return array;
}

static void assert_steps(gm_array *array, uint32_t first, uint32_t end, uint32_t step) {
    for (uint32_t index = first; index < end; index++)
        assert_int_equal(words(array)[index], step * index);
}

static gm_status start(gm_array *a, gm_array *b, gm_array *out, gm_argument n) {
    return gm_kernel_start(
        kernel, (gm_argument[]){gm_pass_array(a), gm_pass_array(b), gm_pass_array(out), n}, 4);
}

static void add(gm_array *a, gm_array *b, gm_array *out) {
    assert_ok(start(a, b, out, gm_pass_signed(COUNT)));
    assert_ok(gm_kernel_wait(kernel, 0));
}

static const char *bank_of(size_t argument) {
    gm_kernel_info info;
    gm_kernel_describe(kernel, &info);
    return info.arguments[argument].banks[0];
}

static void vadd_is_listed(void **state) {
    (void)state;
    open_kernel(vadd_folder);
    gm_kernel_info info;
    assert_int_equal(gm_kernel_list(device, &info, 1), 1);
    assert_string_equal(info.name, "vadd");
    assert_string_equal(info.unit, "vadd_1");
    assert_int_equal(info.argument_count, 4);
    assert_string_equal(info.arguments[2].name, "out");
    assert_true(info.arguments[2].is_buffer && info.arguments[2].type == GM_UINT32);
    assert_true(!info.arguments[3].is_buffer && info.arguments[3].bytes == 4);
    gm_bank_info banks[2];
    assert_int_equal(gm_bank_list(device, banks, 2), 3);
    assert_string_equal(banks[1].name, bank_of(1));
    assert_int_equal(banks[1].bytes, 512 << 20);
    gm_compute_unit *second = NULL;
    assert_fails(gm_kernel_open(device, "vadd_1", &second), GM_ERROR_USAGE, "open already");
    assert_fails(gm_kernel_open(device, "vsub", &second), GM_ERROR_USAGE, "but vadd (vadd_1)");
}

static void vadd_sees_only_what_was_synced(void **state) {
    (void)state;
    open_kernel(vadd_folder);
    gm_array *a = sent(1, NULL), *b = sent(2, bank_of(1)), *out = allocate(GM_UINT32, COUNT, NULL);
    assert_null(gm_array_bank(a));
    fill(a, 10);
    assert_ok(gm_array_sync_to_device(a, 101, 99));
    add(a, b, out);
    assert_string_equal(gm_array_bank(a), bank_of(0));
    assert_steps(a, 0, COUNT, 10);
    assert_ok(gm_array_sync_from_device(out, 51, 200));
    assert_steps(out, 0, 51, 0);
    assert_steps(out, 51, 101, 3);
    assert_steps(out, 101, 200, 12);
    assert_steps(out, 200, 251, 3);
    assert_steps(out, 251, COUNT, 0);
    assert_ok(gm_array_sync_to_device(a, COUNT, 0));
    assert_fails(gm_array_sync_to_device(a, 1, COUNT), GM_ERROR_USAGE, "outside the array");
    assert_fails(gm_array_sync_from_device(a, COUNT + 1, GM_TO_THE_END), GM_ERROR_USAGE, "outside");
}

static void vadd_takes_its_own_result_from_another_bank(void **state) {
    (void)state;
    open_kernel(vadd_folder);
    gm_array *a = sent(1, NULL), *b = sent(2, NULL), *sums = sent(7, NULL);
    add(a, b, sums);
    add(sums, b, a);
    assert_steps(sums, 0, COUNT, 7);
    assert_ok(gm_array_sync_from_device(a, 0, GM_TO_THE_END));
    assert_steps(a, 0, COUNT, 5);
}

static void vadd_checks_its_arguments_first(void **state) {
    (void)state;
    open_kernel(vadd_folder);
    gm_array *a = sent(1, NULL), *b = sent(2, NULL), *out = sent(0, NULL);
    gm_argument n = gm_pass_unsigned(COUNT);
    const gm_status usage = GM_ERROR_USAGE;
    assert_fails(gm_kernel_start(kernel, &n, 1), usage, "vadd(a, b, out, n) takes 4 arguments");
    assert_fails(start(a, NULL, out, n), usage, " b): give an array");
    assert_fails(start(a, b, out, gm_pass_array(a)), usage, " n): give a number");
    assert_fails(start(a, b, out, gm_pass_signed(-1)), usage, "-1 does not fit");
    assert_fails(start(a, b, out, gm_pass_unsigned(1ULL << 32)), usage, "4294967296 does not");
    assert_fails(start(a, b, out, gm_pass_real(2.5)), usage, "whole number");
    assert_fails(start(a, allocate(GM_FLOAT32, COUNT, NULL), out, n), usage, "not of float32");
    assert_fails(start(a, sent(1, bank_of(0)), out, n), usage, bank_of(1));
    assert_fails(start(a, a, out, n), usage, "share no bank");
    assert_fails(gm_kernel_wait(kernel, 0), usage, "no call to wait for");
    assert_null(gm_array_bank(a));

    assert_ok(start(a, b, out, n));
    assert_fails(start(a, b, out, n), usage, "still running");
    assert_fails(gm_kernel_wait(kernel, -1), usage, "timeout");
    gm_array_free(a); // the call keeps it
    arrays[0] = NULL;
    assert_ok(gm_kernel_wait(kernel, 0));
    assert_ok(gm_array_sync_from_device(out, 0, COUNT));
    assert_steps(out, 0, COUNT, 3);
}

static void vadd_has_banks_that_fill_and_start_as_zeros(void **state) {
    (void)state;
    open_kernel(vadd_folder);
    gm_array *refused = NULL;
    assert_fails(gm_array_allocate(device, GM_UINT8, 1, "DDR[0]", &refused), GM_ERROR_USAGE,
                 bank_of(2));
    assert_fails(gm_array_allocate(device, GM_UINT64, SIZE_MAX / 4, NULL, &refused),
                 GM_ERROR_MEMORY, "outgrow every bank");
    gm_array_free(sent(3, bank_of(0)));
    arrays[0] = NULL;
    gm_array *fresh = allocate(GM_UINT32, COUNT, bank_of(0));
    assert_ok(gm_array_sync_from_device(fresh, 0, COUNT));
    assert_steps(fresh, 0, COUNT, 0);
    assert_fails(gm_array_allocate(device, GM_UINT8, 512 << 20, bank_of(0), &refused),
                 GM_ERROR_MEMORY, "no room");
    assert_ok(start(allocate(GM_UINT32, 0, NULL), sent(1, NULL), sent(1, NULL), gm_pass_signed(0)));
    assert_ok(gm_kernel_wait(kernel, 0));
}

static void dead_card_keeps_its_unit_and_arrays(void **state) {
    (void)state;
    if (!getenv("GATEMILL_KERNEL_DEVICE"))
        skip();
    open_kernel(vadd_folder);
    assert_ok(start(sent(1, NULL), sent(1, NULL), sent(1, NULL), gm_pass_signed(COUNT)));
    assert_fails(gm_kernel_wait(kernel, 0.05), GM_ERROR_TIMEOUT, "within 0.05 seconds");
    assert_fails(gm_kernel_wait(kernel, 0.01), GM_ERROR_TIMEOUT, "xbutil reset");
    gm_kernel_close(kernel);
    assert_fails(gm_kernel_open(device, NULL, &kernel), GM_ERROR_USAGE, "earlier call");
}

static void workload_finds_the_nearest_centres(void **state) {
    (void)state;
    enum {
        FEATURES = 34,
        CLUSTERS = 5
    };
    open_kernel(BESIDE_TEST("kernels/workload.c"));
    gm_array *points = allocate(GM_FLOAT32, COUNT * FEATURES, NULL);
    gm_array *centres = allocate(GM_FLOAT32, CLUSTERS * FEATURES, NULL);
    gm_array *labels = allocate(GM_INT32, COUNT, NULL);
    float *point = gm_array_data(points), *centre = gm_array_data(centres);
    int32_t expected[COUNT];
    for (int index = 0; index < CLUSTERS * FEATURES; index++)
        centre[index] = (float)random_uniform(0, 100);
    for (int row = 0; row < COUNT; row++) {
        expected[row] = (int32_t)random_between(0, CLUSTERS - 1);
        for (int column = 0; column < FEATURES; column++)
            *point++ = centre[expected[row] * FEATURES + column] + (float)random_normal();
    }
    assert_ok(gm_array_sync_to_device(points, 0, GM_TO_THE_END));
    assert_ok(gm_array_sync_to_device(centres, 0, GM_TO_THE_END));
    gm_argument given[] = {gm_pass_array(points), gm_pass_array(centres), gm_pass_array(labels)};
    assert_ok(gm_kernel_call(kernel, given, 3, 0));
    assert_ok(gm_array_sync_from_device(labels, 0, GM_TO_THE_END));
    assert_memory_equal(gm_array_data(labels), expected, sizeof expected);
}

static void scalars_arrive_in_their_own_types(void **state) {
    (void)state;
    open_kernel(BESIDE_TEST("kernels/scalars.c"));
    gm_array *out = allocate(GM_FLOAT64, 7, NULL);
    const int32_t parts[] = {1, 2, -3};
    gm_argument given[] = {gm_pass_array(out),
                           gm_pass_signed(-128),
                           gm_pass_unsigned(65535),
                           gm_pass_signed(INT64_MIN),
                           gm_pass_real(0.1),
                           gm_pass_signed(-7),
                           gm_pass_bytes(parts, sizeof parts)};
    assert_ok(gm_kernel_call(kernel, given, 7, 0));
    assert_ok(gm_kernel_call(kernel, given, 7, 0));
    assert_ok(gm_array_sync_from_device(out, 0, 7));
    const double expected[] = {-128, 65535, -0x1p63, 0.1F, -7, -3, 2};
    assert_memory_equal(gm_array_data(out), expected, sizeof expected);

    const gm_argument wrong[] = {gm_pass_signed(0),      gm_pass_signed(128),
                                 gm_pass_signed(65536),  gm_pass_unsigned(1ULL << 63),
                                 gm_pass_real(1e39),     gm_pass_array(out),
                                 gm_pass_bytes(parts, 8)};
    for (size_t place = 0; place < 7; place++) {
        gm_argument right = given[place];
        given[place] = wrong[place];
        char number[16];
        snprintf(number, sizeof number, "argument %zu", place + 1);
        assert_fails(gm_kernel_start(kernel, given, 7), GM_ERROR_USAGE, number);
        given[place] = right;
    }
}

static gm_status write_at(gm_array *out, int index, double timeout) {
    return gm_kernel_call(kernel, (gm_argument[]){gm_pass_array(out), gm_pass_signed(index)}, 2,
                          timeout);
}

static void faults_cost_only_the_call(void **state) {
    (void)state;
    open_kernel(BESIDE_TEST("kernels/faults.c"));
    gm_array *out = allocate(GM_INT32, COUNT, NULL), *neighbour = sent(1, NULL);
    assert_fails(write_at(out, COUNT, 0), GM_ERROR_DEVICE, "past the end of the array for out");
    assert_fails(write_at(out, 2048, 0), GM_ERROR_DEVICE, "outside every array");
    assert_fails(write_at(out, -2, 0), GM_ERROR_DEVICE, "Aborted");
    assert_fails(write_at(out, -1, 0.02), GM_ERROR_TIMEOUT, "did not end");
    gm_kernel_close(kernel);
    assert_ok(gm_kernel_open(device, "faults", &kernel));
    assert_ok(write_at(out, COUNT - 1, 0));
    assert_ok(gm_array_sync_from_device(out, 0, COUNT));
    assert_ok(gm_array_sync_from_device(neighbour, 0, COUNT));
    assert_int_equal(words(out)[COUNT - 1], 1);
    assert_steps(neighbour, 0, COUNT, 1);
}

static void a_device_for_models_has_no_kernels(void **state) {
    (void)state;
    assert_ok(gm_device_open("emu", &device));
    assert_int_equal(gm_kernel_list(device, NULL, 0), 0);
    assert_fails(gm_kernel_open(device, NULL, &kernel), GM_ERROR_USAGE, "emu runs models");
    assert_fails(gm_array_allocate(device, GM_UINT8, 1, NULL, arrays), GM_ERROR_USAGE, "no buffer");
}

static int write_vadd(void **state) {
    (void)state;
    return gm_scratch_create(scratch) || setenv("XDG_CACHE_HOME", scratch, 0) ||
           gm_path_join(vadd_folder, scratch, "vadd") ||
           gm_starter_write(vadd_folder, &(gm_starter_options){"buffers", "c"});
}

int main(int count, char **given) {
#ifndef __x86_64__
    return 77; // under an emulator, the compiler builds for another processor
#endif
    if (count > 1)
        cmocka_set_test_filter(given[1]);
#define TEST(name) cmocka_unit_test_teardown(name, close_all)
    const struct CMUnitTest tests[] = {
        TEST(vadd_is_listed),
        TEST(vadd_sees_only_what_was_synced),
        TEST(vadd_takes_its_own_result_from_another_bank),
        TEST(vadd_checks_its_arguments_first),
        TEST(vadd_has_banks_that_fill_and_start_as_zeros),
        TEST(dead_card_keeps_its_unit_and_arrays),
        TEST(workload_finds_the_nearest_centres),
        TEST(scalars_arrive_in_their_own_types),
        TEST(faults_cost_only_the_call),
        TEST(a_device_for_models_has_no_kernels),
    };
    int failed = cmocka_run_group_tests(tests, write_vadd, NULL);
    gm_folder_remove(scratch);
    return failed;
}

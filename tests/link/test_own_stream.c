// SPDX-License-Identifier: Apache-2.0
// The raw stream API, with a kernel that gives any number of records, in every simulated shell.
#include "base/memory.h"
#include "support/check.h"
#include "support/files.h"
#include "support/streams.h"

#include <string.h>

enum {
    IN_BYTES = 3,
    OUT_BYTES = 5,
    SLOW = 253,
    FATAL = 254,
    HANGS = 255,
};

static const char *board;
static gm_device *device;
static gm_stream *stream;

typedef struct traffic {
    uint8_t *request, *wanted, *reply;
    size_t bytes, reply_bytes;
} traffic;

// Each record asks for `least` to `most` replies, or for none in `idle_share` of the cases.
static traffic make_traffic(size_t records, int least, int most, double idle_share) {
    size_t room = records * (size_t)most * OUT_BYTES;
    traffic made = {make_random_bytes(records * IN_BYTES), must_alloc(room, 1), must_alloc(room, 1),
                    records * IN_BYTES, 0};
    uint32_t serial = 0;
    for (uint8_t *record = made.request; record < made.request + made.bytes; record += IN_BYTES) {
        *record = random_uniform(0, 1) < idle_share ? 0 : (uint8_t)random_between(least, most);
        for (int copy = 0; copy < *record; copy++, serial++, made.reply_bytes += OUT_BYTES) {
            memcpy(made.wanted + made.reply_bytes, record + 1, 2);
            memcpy(made.wanted + made.reply_bytes + 2, &serial, 3);
        }
    }
    return made;
}

static void check_traffic(traffic *done) {
    assert_int_equal(memcmp(done->reply, done->wanted, done->reply_bytes), 0);
    size_t spare = 0;
    assert_ok(gm_stream_read_some(stream, done->reply, 1, &spare, 0, 0));
    assert_int_equal(spare, 0);
    assert_ok(gm_stream_reset(stream, 0));
    free(done->request);
    free(done->wanted);
    free(done->reply);
}

static void assert_transfers(traffic job) {
    assert_ok(gm_stream_transfer(stream, job.request, job.bytes, job.reply, job.reply_bytes, 0));
    check_traffic(&job);
}

static int open_device(void **state) {
    (void)state;
    char uri[PATH_MAX];
    snprintf(uri, sizeof uri, "sim:%skernel=%s", board, BESIDE_TEST("kernels/repeater.v"));
    assert_ok(gm_device_open(uri, &device));
    assert_ok(gm_stream_open(device, &stream));
    return 0;
}

static int close_device(void **state) {
    (void)state;
    gm_stream_close(stream);
    gm_device_close(device);
    return 0;
}

static void replies_of_any_size_are_exact(void **state) {
    (void)state;
    assert_transfers(make_traffic(1, 1, 1, 0));
    assert_transfers(make_traffic(10007, 1, 1, 0));
    assert_transfers(make_traffic(9000, 1, 200, 0.99));
    assert_transfers(make_traffic(150, 0, 250, 0));
}

static void a_write_never_waits_for_a_read(void **state) {
    (void)state;
    traffic job = make_traffic(6000, 0, 6, 0);
    assert_ok(gm_stream_write(stream, job.request, job.bytes, 0));
    assert_ok(gm_stream_flush(stream, 0));
    assert_ok(gm_stream_read(stream, job.reply, job.reply_bytes, 0));
    check_traffic(&job);
}

static void calls_may_split_records_anywhere(void **state) {
    (void)state;
    traffic job = make_traffic(100, 1, 3, 0);
    size_t sent = 0, got = 0;
    while (sent < job.bytes) {
        size_t bytes = (size_t)random_between(1, 40), count = 0;
        bytes = GM_MIN(bytes, job.bytes - sent);
        assert_ok(gm_stream_write(stream, job.request + sent, bytes, 0));
        sent += bytes;
        if (sent / IN_BYTES * OUT_BYTES > got)
            assert_ok(gm_stream_read_some(stream, job.reply + got, (size_t)random_between(1, 4),
                                          &count, 1, 0));
        got += count;
    }
    assert_ok(gm_stream_read(stream, job.reply + got, job.reply_bytes - got, 0));
    check_traffic(&job);
}

static void a_part_of_a_record_waits_for_the_rest(void **state) {
    (void)state;
    uint8_t reply[OUT_BYTES];
    size_t count = 1;
    assert_ok(gm_stream_write(stream, "\1a", 2, 0));
    assert_ok(gm_stream_read_some(stream, reply, sizeof reply, &count, 1e-5, 0));
    assert_int_equal(count, 0);
    assert_ok(gm_stream_transfer(stream, "b", 1, reply, sizeof reply, 0));
    assert_memory_equal(reply, "ab\0\0", sizeof reply);
    assert_ok(gm_stream_reset(stream, 0));
}

static void a_slow_kernel_is_waited_for(void **state) {
    (void)state;
    uint8_t reply[3 * OUT_BYTES];
    const uint8_t request[] = {SLOW, 'a', 'b', 1, 'c', 'd', 1, 'e', 'f'};
    assert_ok(gm_stream_transfer(stream, request, sizeof request, reply, sizeof reply, 0));
    assert_memory_equal(reply, "ab\0\0\0cd\1\0\0ef\2\0", sizeof reply);
    assert_ok(gm_stream_reset(stream, 0));
}

static void a_failure_lasts_until_a_reset(void **state) {
    (void)state;
    uint8_t reply[OUT_BYTES], request[3 * IN_BYTES] = {HANGS};
    assert_fails(gm_stream_transfer(stream, request, IN_BYTES, reply, 1, 2e-4), GM_ERROR_TIMEOUT,
                 "");
    assert_fails(gm_stream_flush(stream, 0), GM_ERROR_DEVICE, "needs a reset");
    assert_ok(gm_stream_reset(stream, 0));
    request[0] = FATAL;
    assert_fails(gm_stream_transfer(stream, request, IN_BYTES, reply, 1, 0), GM_ERROR_DEVICE,
                 "the kernel stopped: repeater.v:");
    assert_ok(gm_stream_reset(stream, 0));
    assert_transfers(make_traffic(10, 1, 2, 0));
}

static void closing_resets_the_kernel(void **state) {
    (void)state;
    gm_stream *second = NULL;
    assert_fails(gm_stream_open(device, &second), GM_ERROR_USAGE, "open already");
    assert_ok(gm_stream_transfer(stream, "\7ab\1c", 5, (uint8_t[2]){0}, 2, 0));
    gm_stream_close(stream);
    assert_ok(gm_stream_open(device, &stream));
    assert_transfers(make_traffic(10, 1, 2, 0));
}

static void learning_and_models_are_refused(void **state) {
    (void)state;
    const char *const words = "not the Gatemill engine";
    const gm_rows rows = {(const float[]){0, 1}, GM_FLOAT32, 2, 1, 0};
    gm_points *points = NULL;
    assert_fails(gm_points_create(device, &rows, NULL, &points), GM_ERROR_USAGE, words);
    gm_perceptron *perceptron = NULL;
    assert_ok(gm_perceptron_create(1, &(gm_classes){.count = 2}, &perceptron));
    assert_fails(
        gm_perceptron_train(perceptron, device, &rows, (const int32_t[]){0, 1}, NULL, NULL),
        GM_ERROR_USAGE, words);
    gm_model *model = NULL;
    gm_session *session = NULL;
    assert_ok(gm_perceptron_model(perceptron, &model));
    assert_fails(gm_session_create(device, model, NULL, &session), GM_ERROR_USAGE, words);
    gm_model_free(model);
    gm_perceptron_free(perceptron);
}

static void the_engine_loops_bytes_back(void **state) {
    (void)state;
    enum {
        BYTES = 1200001
    };
    uint8_t *data = make_random_bytes(BYTES), *reply = must_alloc(BYTES, 1);
    assert_ok(gm_device_open("sim:ac701", &device));
    assert_ok(gm_stream_open(device, &stream));
    assert_ok(gm_stream_write(stream, data, 5, 0));
    assert_fails(gm_stream_read(stream, reply, 6, 0), GM_ERROR_USAGE, "cannot give 6 bytes");
    assert_ok(gm_stream_read(stream, reply, 2, 0));
    assert_ok(classify(device, PATIENCE));
    assert_ok(gm_stream_transfer(stream, data + 5, BYTES - 5, reply + 2, BYTES - 2, 0));
    assert_int_equal(memcmp(reply, data, BYTES), 0);
    close_device(NULL);
    free(data);
    free(reply);
}

int main(void) {
#ifndef GATEMILL_SIM
    return 77;
#endif
    static const char *const boards[] = {"ac701?", "ac701?link=xdma&stall=3&", "de10-nano?stall=4&",
                                         "alveo-u50?"};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(replies_of_any_size_are_exact),
        cmocka_unit_test(a_write_never_waits_for_a_read),
        cmocka_unit_test(calls_may_split_records_anywhere),
        cmocka_unit_test(a_part_of_a_record_waits_for_the_rest),
        cmocka_unit_test(a_slow_kernel_is_waited_for),
        cmocka_unit_test(a_failure_lasts_until_a_reset),
        cmocka_unit_test(closing_resets_the_kernel),
        cmocka_unit_test(learning_and_models_are_refused),
    };
    const struct CMUnitTest engine_tests[] = {cmocka_unit_test(the_engine_loops_bytes_back)};
    int failures = cmocka_run_group_tests(engine_tests, NULL, NULL);
    for (size_t index = 0; index < GM_COUNT_OF(boards); index++) {
        board = boards[index];
        print_message("%s\n", board);
        failures += cmocka_run_group_tests(tests, open_device, close_device);
    }
    return failures != 0;
}

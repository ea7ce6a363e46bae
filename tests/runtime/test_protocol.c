// SPDX-License-Identifier: Apache-2.0
// Bad packets against the RTL, and bad replies against the host.
#include "api/device.h"
#include "base/memory.h"
#include "base/status.h"
#include "runtime/engine.h"
#include "support/bare_link.h"
#include "support/check.h"

#include <string.h>

enum {
    ROWS = 61,
    COLUMNS = 3,
    BUFFER_BYTES = 8192
};

static bare_link *bare;
static gm_device *device;
static gm_model *model;
static gm_session *session;
static float rows[ROWS][COLUMNS];
static gm_buffer *request, *reply;
static size_t request_bytes;

static int set_up(void **state) {
    (void)state;
    static const float centroids[][COLUMNS] = {{0, 0, 0}, {5, 5, 5}, {10, 10, 10}};
    for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < COLUMNS; column++)
            rows[row][column] = centroids[row % 3][column] + (float)random_between(0, 1);
    bare = open_bare_link("test-small", 0);
    device = open_bare_device(bare);
    assert_ok(gm_model_from_centroids(&(gm_rows){centroids, GM_FLOAT32, 3, COLUMNS, 0}, &model));
    assert_ok(gm_model_compile(model, &(gm_rows){rows, GM_FLOAT32, ROWS, COLUMNS, 0}, NULL));
    assert_ok(gm_session_create(device, model, NULL, &session));
    assert_ok(bare->link.ops->allocate(&bare->link, 0, BUFFER_BYTES, &request));
    assert_ok(bare->link.ops->allocate(&bare->link, 0, BUFFER_BYTES, &reply));
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    bare->link.ops->release(&bare->link, request);
    bare->link.ops->release(&bare->link, reply);
    gm_session_free(session);
    gm_model_free(model);
    gm_device_close(device);
    return 0;
}

// Where it succeeds, the labels are right.
static gm_status assign(void) {
    int32_t labels[ROWS];
    GM_TRY(gm_run(session, &(gm_rows){rows, GM_FLOAT32, ROWS, COLUMNS, 0},
                  &(gm_outputs){.labels = labels}));
    for (int row = 0; row < ROWS; row++)
        assert_int_equal(labels[row], row % 3);
    return GM_OK;
}

static uint8_t *add_noise(size_t blocks) {
    uint8_t *start = request->data + request_bytes;
    for (size_t index = 0; index < blocks * GM_BLOCK_BYTES; index++)
        request->data[request_bytes++] = (uint8_t)random_bits();
    return start;
}

static uint8_t *add_packet(gm_packet_header header, unsigned op, unsigned sequence, size_t blocks) {
    gm_header_put(&header, GM_HEAD_MAGIC, GM_WIRE_MAGIC);
    gm_header_put(&header, GM_HEAD_OP, op);
    gm_header_put(&header, GM_HEAD_SEQUENCE_NUMBER, sequence);
    gm_header_put(&header, GM_HEAD_BLOCKS, blocks);
    memcpy(add_noise(1), header.words, GM_BLOCK_BYTES);
    return add_noise(blocks);
}

static gm_packet_header reply_header(size_t block) {
    gm_packet_header header = {0};
    memcpy(header.words, reply->data + block * GM_BLOCK_BYTES, GM_BLOCK_BYTES);
    assert_int_equal(gm_header_get(&header, GM_HEAD_MAGIC), GM_WIRE_MAGIC);
    return header;
}

static void assert_reply(size_t block, unsigned status, size_t blocks) {
    gm_packet_header header = reply_header(block);
    assert_int_equal(gm_header_get(&header, GM_HEAD_STATUS), status);
    assert_int_equal(gm_header_get(&header, GM_HEAD_BLOCKS), blocks);
}

// Sends what was added. The engine must answer with so many blocks, and then go on as before.
static void exchange(size_t reply_blocks) {
    add_packet((gm_packet_header){0}, GM_WIRE_OP_IDENTIFY, 777, 0);
    gm_piece sent = {request, 0, request_bytes};
    gm_transfer transfer = {0, &sent, 1, {reply, 0, (reply_blocks + 1) * GM_BLOCK_BYTES}};
    request_bytes = 0;
    assert_ok(bare->link.ops->publish(&bare->link, &sent));
    assert_ok(bare->link.ops->finish(&bare->link, &transfer, 1));
    gm_packet_header last = reply_header(reply_blocks);
    assert_int_equal(gm_header_get(&last, GM_HEAD_SEQUENCE_NUMBER), 777);
    assert_int_equal(gm_header_get(&last, GM_SHAPE_WEIGHT_WORDS), 64);
    size_t resets = bare->resets;
    assert_ok(assign());
    assert_int_equal(bare->resets, resets);
}

static void loopback_returns_its_payload(void **state) {
    (void)state;
    add_packet((gm_packet_header){0}, GM_WIRE_OP_LOOPBACK, 1, 0);
    const uint8_t *payload = add_packet((gm_packet_header){0}, GM_WIRE_OP_LOOPBACK, 2, 100);
    exchange(102);
    assert_reply(0, GM_WIRE_STATUS_OK, 0);
    assert_reply(1, GM_WIRE_STATUS_OK, 100);
    assert_memory_equal(reply->data + 2 * GM_BLOCK_BYTES, payload, 100 * GM_BLOCK_BYTES);
}

static void noise_gets_one_error(void **state) {
    (void)state;
    add_noise(20);
    exchange(1);
    assert_reply(0, GM_WIRE_STATUS_BAD_MAGIC, 0);
}

static void an_unknown_operation_is_refused_and_skipped(void **state) {
    (void)state;
    add_packet((gm_packet_header){0}, 200, 1, 3);
    exchange(1);
    assert_reply(0, GM_WIRE_STATUS_BAD_OP, 0);
}

// Addresses would wrap onto the session's own weights, which `exchange` would notice.
static void a_load_past_the_end_writes_nothing(void **state) {
    (void)state;
    static const unsigned loads[][3] = {{GM_WIRE_OP_LOAD_WEIGHTS, 126, 4},
                                        {GM_WIRE_OP_LOAD_BYTE_WEIGHTS, 126, 2},
                                        {GM_WIRE_OP_LOAD_PARAMS, 32, 2},
                                        {GM_WIRE_OP_LOAD_TABLE, 63, 2}};
    for (size_t index = 0; index < GM_COUNT_OF(loads); index++) {
        gm_packet_header header = {0};
        gm_header_put(&header, GM_LOAD_ADDRESS, loads[index][1]);
        add_packet(header, loads[index][0], 1, loads[index][2]);
        exchange(1);
        assert_reply(0, GM_WIRE_STATUS_OUT_OF_RANGE, 0);
    }
}

static void training_packets_of_noise_keep_the_framing(void **state) {
    (void)state;
    for (int trial = 0; trial < 60; trial++) {
        size_t reply_blocks = (size_t)random_between(0, 9);
        gm_packet_header header = {0};
        gm_header_put(&header, GM_PERCEPTRON_REPLY_BLOCKS, reply_blocks);
        gm_header_put(&header, GM_PERCEPTRON_ACTION,
                      trial % 3 ? GM_WIRE_ACTION_TRAIN : random_bits());
        gm_header_put(&header, GM_PERCEPTRON_WORDS_LESS_1, random_bits() % 5);
        gm_header_put(&header, GM_PERCEPTRON_OUTPUTS_LESS_1, random_bits() % 3);
        add_packet(header, trial % 4 ? GM_WIRE_OP_PERCEPTRON : GM_WIRE_OP_READ_SUMS, 1,
                   (size_t)random_between(0, 20));
        exchange(reply_blocks ? reply_blocks + 1 : 0);
    }
}

static void add_run(size_t groups, size_t payload_blocks, size_t reply_blocks) {
    gm_packet_header header = {0};
    gm_header_put(&header, GM_RUN_GROUPS_LESS_1, groups - 1);
    gm_header_put(&header, GM_RUN_A_STRIDE, 1);
    gm_header_put(&header, GM_RUN_LAST_COLUMNS_LESS_1, 7);
    gm_header_put(&header, GM_RUN_RESULT, GM_WIRE_RESULT_LABELS);
    gm_header_put(&header, GM_RUN_REPLY_BLOCKS, reply_blocks);
    add_packet(header, GM_WIRE_OP_RUN, 1, payload_blocks);
}

static void a_run_with_wrong_lengths_keeps_the_framing(void **state) {
    (void)state;
    add_run(100, 3, 4);
    exchange(6);
    assert_reply(0, GM_WIRE_STATUS_OK, 4);
    assert_reply(5, GM_WIRE_STATUS_SHORT_PAYLOAD, 0);

    add_run(2, 30, 9);
    add_run(100, 50, 1);
    exchange(12);
    assert_reply(0, GM_WIRE_STATUS_OK, 9);
    assert_reply(10, GM_WIRE_STATUS_OK, 1);
}

static size_t spoilt_byte;
static uint8_t spoilt_bits;

static gm_status spoil(uint8_t *bytes, size_t size) {
    bytes[spoilt_byte % size] ^= spoilt_bits;
    return GM_OK;
}

static gm_status fall_silent(uint8_t *bytes, size_t size) {
    memset(bytes, 0, size);
    return GM_FAIL(GM_ERROR_TIMEOUT, "no answer");
}

static void a_spoilt_reply_is_an_error_and_the_next_call_works(void **state) {
    (void)state;
    // Every byte of the first header's and of the last one's head, then a label.
    for (size_t place = 0; place <= 24; place++) {
        spoilt_byte = place < 12   ? place
                      : place < 24 ? 2 * GM_BLOCK_BYTES + place - 12
                                   : GM_BLOCK_BYTES;
        spoilt_bits = 0x10;
        bare->tamper = spoil;
        assert_int_equal(assign(), GM_ERROR_DEVICE);
        bare->tamper = NULL;
        assert_ok(assign());
    }
    bare->tamper = fall_silent;
    assert_fails(assign(), GM_ERROR_TIMEOUT, "bare: no answer");
    bare->tamper = NULL;
    assert_ok(assign());
}

static gm_status open_spoilt(size_t byte, uint8_t bits) {
    bare_link *other = open_bare_link("test-small", 0);
    other->tamper = spoil;
    spoilt_byte = byte;
    spoilt_bits = bits;
    gm_engine *engine = NULL;
    gm_status status = gm_engine_open(&other->link, &engine);
    gm_engine_close(engine);
    return status;
}

static void another_protocol_or_an_impossible_shape_is_refused(void **state) {
    (void)state;
    assert_fails(open_spoilt(GM_WIRE_HEAD_BITS / 8, 2), GM_ERROR_DEVICE, "protocol 3");
    assert_fails(open_spoilt(GM_WIRE_HEAD_BITS / 8 + 2, 1), GM_ERROR_DEVICE, "shape");
    assert_fails(open_spoilt(0, 1), GM_ERROR_DEVICE, "bitstream");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loopback_returns_its_payload),
        cmocka_unit_test(noise_gets_one_error),
        cmocka_unit_test(an_unknown_operation_is_refused_and_skipped),
        cmocka_unit_test(a_load_past_the_end_writes_nothing),
        cmocka_unit_test(training_packets_of_noise_keep_the_framing),
        cmocka_unit_test(a_run_with_wrong_lengths_keeps_the_framing),
        cmocka_unit_test(a_spoilt_reply_is_an_error_and_the_next_call_works),
        cmocka_unit_test(another_protocol_or_an_impossible_shape_is_refused),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}

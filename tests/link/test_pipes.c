// SPDX-License-Identifier: Apache-2.0
// The stream on Linux's own system calls, over two named pipes with a thread that echoes.
#include "api/device.h"
#include "base/memory.h"
#include "base/thread.h"
#include "support/check.h"
#include "support/streams.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static char folder[] = "/tmp/gatemill-pipes-XXXXXX", up[64], down[64], target[128];
static int peer_reader, peer_writer;
static pthread_t echo_thread;
static gm_system counted;
static atomic_size_t write_calls;
static gm_duplex *stream;

static ssize_t counted_write(gm_system *system, int file, const void *data, size_t bytes) {
    write_calls++;
    return gm_linux()->write(system, file, data, bytes);
}

// In odd amounts, so that reads come back short.
static void *echo(void *argument) {
    static uint8_t data[10007];
    for (ssize_t count; (count = read(peer_reader, data, sizeof data)) > 0;)
        if (write(peer_writer, data, (size_t)count) != count)
            break;
    return argument;
}

static void start_echo(void) {
    assert_int_equal(gm_thread_start(&echo_thread, echo, NULL), 0);
}

// The echo ends when the stream closes.
static void end_echo(void) {
    gm_duplex_close(stream);
    stream = NULL;
    pthread_join(echo_thread, NULL);
}

static int open_pipes(void **state) {
    (void)state;
    assert_int_equal(mkfifo(up, 0600) | mkfifo(down, 0600), 0);
    peer_writer = open(up, O_RDWR);
    assert_ok(gm_xillybus_open(&counted, target, &stream));
    peer_reader = open(down, O_RDONLY);
    return 0;
}

static int close_pipes(void **state) {
    (void)state;
    gm_duplex_close(stream);
    close(peer_reader);
    close(peer_writer);
    return unlink(up) | unlink(down);
}

static void assert_echoes(size_t bytes) {
    uint8_t *data = make_random_bytes(bytes), *reply = must_alloc(bytes, 1);
    assert_ok(exchange(stream, data, bytes, reply, bytes, PATIENCE));
    assert_int_equal(memcmp(reply, data, bytes), 0);
    free(data);
    free(reply);
}

static void every_size_comes_back_under_signals(void **state) {
    (void)state;
    start_echo();
    start_signals();
    static const size_t sizes[] = {0, 1, 7, 65536, 65537, 3, 9000001, 1};
    for (size_t index = 0; index < GM_COUNT_OF(sizes); index++)
        assert_echoes(sizes[index]);
    assert_true(end_signals() > 0);
    end_echo();
}

static gm_stream *open_raw(gm_device *device) {
    gm_stream *raw = NULL;
    assert_ok(gm_duplex_link(stream, device->name, false, &device->raw_link));
    assert_ok(gm_stream_open(device, &raw));
    return raw;
}

static void small_writes_are_coalesced(void **state) {
    (void)state;
    enum {
        WRITES = 5000
    };
    gm_device device = {.name = "pipes"};
    gm_stream *raw = open_raw(&device);
    start_echo();
    write_calls = 0;
    for (uint64_t value = 0; value < WRITES; value++)
        assert_ok(gm_stream_write(raw, &value, sizeof value, PATIENCE));
    assert_int_equal(write_calls, 0);
    uint64_t values[WRITES];
    assert_ok(gm_stream_read(raw, values, sizeof values, PATIENCE));
    assert_int_equal(write_calls, 1);
    for (uint64_t value = 0; value < WRITES; value++)
        assert_int_equal(values[value], value);
    gm_stream_close(raw);
    free(device.raw_link);
    end_echo();
}

// A write leaves a read under way, which the next call takes over from the caller or a thread.
static void raw_calls_of_any_size_keep_their_order(void **state) {
    (void)state;
    enum {
        BYTES = 24 << 20,
        LARGE = 3 << 20
    };
    uint8_t *data = make_random_bytes(BYTES), *reply = must_alloc(BYTES, 1);
    gm_device device = {.name = "pipes"};
    gm_stream *raw = open_raw(&device);
    start_echo();
    size_t sent = 0, got = 0;
    while (sent < BYTES - LARGE) {
        size_t bytes = (size_t)random_between(1, LARGE >> 5 * random_between(0, 3));
        size_t wanted =
            random_between(0, 1) ? 0 : (size_t)random_between(0, (int64_t)(sent + bytes - got));
        assert_ok(gm_stream_transfer(raw, data + sent, bytes, reply + got, wanted, PATIENCE));
        sent += bytes;
        got += wanted;
    }
    assert_ok(gm_stream_read(raw, reply + got, sent - got, PATIENCE));
    assert_int_equal(memcmp(reply, data, sent), 0);
    gm_stream_close(raw);
    free(device.raw_link);
    end_echo();
    free(data);
    free(reply);
}

// Large and small ones in any order pass between the caller and the threads.
static void overlapping_exchanges_keep_their_order(void **state) {
    (void)state;
    enum {
        EXCHANGES = 200,
        MOST_BYTES = 300000
    };
    uint8_t *data = make_random_bytes(MOST_BYTES), *replies = must_alloc(GM_LINK_DEPTH, MOST_BYTES);
    struct iovec parts[GM_LINK_DEPTH][2];
    size_t sizes[GM_LINK_DEPTH];
    start_echo();
    for (size_t turn = 0; turn < EXCHANGES + GM_LINK_DEPTH; turn++) {
        size_t slot = turn % GM_LINK_DEPTH;
        uint8_t *reply = replies + slot * MOST_BYTES;
        if (turn >= GM_LINK_DEPTH) {
            assert_ok(gm_duplex_finish(stream, PATIENCE));
            assert_int_equal(memcmp(reply, data, sizes[slot]), 0);
            memset(reply, 0, sizes[slot]);
        }
        if (turn >= EXCHANGES)
            continue;
        sizes[slot] = (size_t)random_between(0, random_between(0, 2) ? 100 : MOST_BYTES);
        size_t first = (size_t)random_between(0, (int64_t)sizes[slot]);
        parts[slot][0] = (struct iovec){data, first};
        parts[slot][1] = (struct iovec){data + first, sizes[slot] - first};
        assert_ok(gm_duplex_start(
            stream, &(gm_exchange){parts[slot], 2, true, {reply, sizes[slot]}, NULL}));
    }
    end_echo();
    free(data);
    free(replies);
}

static void a_silent_peer_times_out_until_a_reset(void **state) {
    (void)state;
    static uint8_t reply[1 << 20];
    // The caller waits for the small one, and a thread for the large one.
    for (int is_large = 0; is_large < 2; is_large++) {
        assert_ok(
            gm_duplex_start(stream, &(gm_exchange){.reply = {reply, is_large ? sizeof reply : 1}}));
        assert_fails(gm_duplex_finish(stream, 0.02), GM_ERROR_TIMEOUT, "other end");
        assert_fails(exchange(stream, reply, 1, NULL, 0, PATIENCE), GM_ERROR_DEVICE,
                     "needs a reset");
        assert_int_equal(write(peer_writer, "too late", 8), 8);
        assert_ok(gm_duplex_reset(stream, PATIENCE));
    }
    start_echo();
    assert_echoes(100);
    end_echo();
}

static void a_peer_that_leaves_is_an_error_and_no_signal(void **state) {
    (void)state;
    uint8_t byte = 0;
    close(peer_reader);
    close(peer_writer);
    peer_reader = peer_writer = -1;
    assert_fails(exchange(stream, &byte, 1, &byte, 1, PATIENCE), GM_ERROR_DEVICE,
                 "closed at its other end");
    assert_fails(gm_duplex_reset(stream, 0.02), GM_ERROR_DEVICE, "has no writer");
}

static void a_peer_that_is_no_engine_is_refused(void **state) {
    (void)state;
    char uri[256];
    gm_device *device = NULL;
    snprintf(uri, sizeof uri, "xillybus:%s", target);
    assert_fails(gm_device_open(uri, &device), GM_ERROR_DEVICE, "is in use");
    int keeps_echo_alive = open(down, O_WRONLY);
    start_echo();
    gm_duplex_close(stream);
    stream = NULL;
    assert_fails(gm_device_open(uri, &device), GM_ERROR_DEVICE, "speaks protocol 0");
    close(keeps_echo_alive);
    end_echo();
    snprintf(uri, sizeof uri, "xillybus:%s,%s", up, folder);
    assert_fails(gm_device_open(uri, &device), GM_ERROR_DEVICE, "two named pipes");
    snprintf(uri, sizeof uri, "xillybus:%s,%s", up, up);
    assert_fails(gm_device_open(uri, &device), GM_ERROR_DEVICE, "two named pipes");
}

#define PIPE_TEST(test) cmocka_unit_test_setup_teardown(test, open_pipes, close_pipes)

int main(void) {
    const struct CMUnitTest tests[] = {
        PIPE_TEST(every_size_comes_back_under_signals),
        PIPE_TEST(small_writes_are_coalesced),
        PIPE_TEST(raw_calls_of_any_size_keep_their_order),
        PIPE_TEST(overlapping_exchanges_keep_their_order),
        PIPE_TEST(a_silent_peer_times_out_until_a_reset),
        PIPE_TEST(a_peer_that_leaves_is_an_error_and_no_signal),
        PIPE_TEST(a_peer_that_is_no_engine_is_refused),
    };
    if (!mkdtemp(folder))
        return 1;
    snprintf(up, sizeof up, "%s/up", folder);
    snprintf(down, sizeof down, "%s/down", folder);
    snprintf(target, sizeof target, "%s,%s", up, down);
    counted = *gm_linux();
    counted.write = counted_write;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    rmdir(folder);
    return failures;
}

// SPDX-License-Identifier: Apache-2.0
// The xillybus and xdma links on models of their drivers, with faults. Each test runs as sim:ac701
// does, and again with calls that block, as Linux's do, which brings in the stream's threads.
#include "api/device.h"
#include "base/clock.h"
#include "base/memory.h"
#include "runtime/engine.h"
#include "support/check.h"
#include "support/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static const double SLICE_SECONDS = 10e-6;

static bool is_xdma, blocks, refuses_nonblock;
static gm_sim_driver *driver;
static gm_system *model, host; // the host outlives each stream, as a card outlives a process
static pthread_mutex_t model_lock = PTHREAD_MUTEX_INITIALIZER;
static int next_read_error;

static int host_stat(gm_system *system, const char *path, struct stat *status) {
    (void)system;
    return model->stat(model, path, status);
}

static int host_open(gm_system *system, const char *path, int flags) {
    (void)system;
    if (refuses_nonblock && flags & O_NONBLOCK)
        return gm_sim_fail(ENODEV);
    return model->open(model, path, flags);
}

static void host_close(gm_system *system, int file) {
    (void)system;
    model->close(model, file);
}

static ssize_t host_pread(gm_system *system, int file, void *data, size_t bytes, off_t offset) {
    (void)system;
    return model->pread(model, file, data, bytes, offset);
}

static ssize_t host_pwrite(gm_system *system, int file, const void *data, size_t bytes,
                           off_t offset) {
    (void)system;
    return model->pwrite(model, file, data, bytes, offset);
}

static int host_poll(gm_system *system, struct pollfd *files, nfds_t count, double seconds) {
    (void)system;
    pthread_mutex_lock(&model_lock);
    int ready = model->poll(model, files, count, blocks ? SLICE_SECONDS : seconds);
    pthread_mutex_unlock(&model_lock);
    if (blocks)
        usleep(1);
    return ready;
}

static ssize_t move(int file, void *data, size_t bytes) {
    for (;;) {
        pthread_mutex_lock(&model_lock);
        ssize_t count = file == GM_SIM_READER ? model->read(model, file, data, bytes)
                                              : model->write(model, file, data, bytes);
        pthread_mutex_unlock(&model_lock);
        bool sleeps = blocks && (file == GM_SIM_READER || is_xdma || refuses_nonblock);
        if (count >= 0 || errno != EAGAIN || !sleeps)
            return count;
        // A signal would abort XDMA's transfer, and Xillybus would never time out.
        sigset_t blocked;
        pthread_sigmask(SIG_BLOCK, NULL, &blocked);
        if (!sigismember(&blocked, SIGALRM))
            return gm_sim_fail(EDEADLK);
        host_poll(&host, &(struct pollfd){.fd = file, .events = POLLIN}, 1, -1);
    }
}

static ssize_t host_read(gm_system *system, int file, void *data, size_t bytes) {
    (void)system;
    int error = next_read_error;
    next_read_error = 0;
    return error ? gm_sim_fail(error) : move(file, data, bytes);
}

static ssize_t host_write(gm_system *system, int file, const void *data, size_t bytes) {
    (void)system;
    return move(file, (void *)data, bytes);
}

static double host_now(gm_system *system) {
    (void)system;
    return blocks ? gm_now() : model->now(model);
}

static int make_card(void **state) {
    (void)state;
    const gm_board *board = NULL;
    assert_ok(gm_board_find("ac701", &board));
    unsigned stall_seed = blocks ? (unsigned)random_between(1, 1000) : 0;
    assert_ok(
        gm_sim_driver_create(is_xdma ? &gm_sim_xdma : &gm_sim_xillybus, board, stall_seed, &model));
    driver = (gm_sim_driver *)model;
    host =
        (gm_system){host_stat,   host_open, host_close, host_read,           host_write, host_pread,
                    host_pwrite, host_poll, host_now,   gm_linux()->destroy, !blocks};
    return 0;
}

static int remove_card(void **state) {
    (void)state;
    model->destroy(model);
    return 0;
}

static gm_status open_stream(gm_duplex **stream) {
    return is_xdma ? gm_xdma_open(&host, "", stream)
                   : gm_xillybus_open(&host, "read_128,/dev/xillybus_write_128", stream);
}

static gm_duplex *must_open_stream(void) {
    gm_duplex *stream = NULL;
    assert_ok(open_stream(&stream));
    return stream;
}

static gm_status open_device(gm_device *device) {
    gm_link *link = NULL;
    *device = (gm_device){.name = "card", .backend = &gm_engine_backend};
    assert_ok(gm_duplex_link(must_open_stream(), "card", !blocks, &link));
    return gm_engine_open(link, &device->engine);
}

static void assert_next_open_works(void) {
    gm_device device;
    assert_ok(open_device(&device));
    assert_ok(classify(&device, PATIENCE));
    gm_engine_close(device.engine);
}

static void packets_of_any_size_and_address_come_back(void **state) {
    (void)state;
    gm_duplex *stream = must_open_stream();
    assert_loops_back(stream, 64);
    assert_loops_back(stream, 128 << 10);
    size_t bytes = 300032;
    uint8_t *packet = make_loopback(bytes), *reply = must_alloc(bytes + 1, 1);
    assert_ok(exchange(stream, packet, bytes, reply + 1, bytes, PATIENCE));
    assert_int_equal(memcmp(reply + 1, packet, bytes), 0);
    free(packet);
    free(reply);
    gm_duplex_close(stream);
}

// To a raw stream, the engine is a design that knows no frames.
static void a_bare_design_gets_whole_words_and_no_padding(void **state) {
    (void)state;
    gm_device device = {.name = "card"};
    gm_stream *raw = NULL;
    assert_ok(gm_duplex_link(must_open_stream(), device.name, !blocks, &device.raw_link));
    if (is_xdma) {
        assert_fails(gm_stream_open(&device, &raw), GM_ERROR_DEVICE, "holds the engine");
        device.raw_link->ops->close(device.raw_link);
        return;
    }
    size_t bytes = 300032;
    uint8_t *packet = make_loopback(bytes), *reply = must_alloc(bytes, 1);
    assert_ok(gm_stream_open(&device, &raw));
    assert_ok(gm_stream_transfer(raw, packet, 133, reply, 64, PATIENCE));
    assert_ok(gm_stream_write(raw, packet + 133, 50, PATIENCE));
    assert_ok(gm_stream_flush(raw, PATIENCE));
    assert_ok(gm_stream_write(raw, packet + 183, bytes - 183, PATIENCE));
    assert_ok(gm_stream_read(raw, reply + 64, bytes - 64, PATIENCE));
    assert_memory_equal(reply, packet, bytes);
    gm_stream_close(raw);
    device.raw_link->ops->close(device.raw_link);
    free(packet);
    free(reply);
}

// As a synchronous Xillybus stream does.
static void a_writer_may_refuse_not_to_block(void **state) {
    (void)state;
    refuses_nonblock = true;
    assert_next_open_works();
    refuses_nonblock = false;
}

static void a_missing_or_busy_card_is_named(void **state) {
    (void)state;
    gm_duplex *stream = must_open_stream(), *second = NULL;
    assert_fails(open_stream(&second), GM_ERROR_DEVICE, "is in use");
    assert_fails(gm_xdma_open(&host, "1", &second), GM_ERROR_DEVICE, "/dev/xdma1_c2h_0: No such");
    assert_fails(gm_xillybus_open(&host, "/dev/xillybus_read_8,write_8", &second), GM_ERROR_DEVICE,
                 "driver is loaded");
    assert_loops_back(stream, 128);
    gm_duplex_close(stream);
    assert_next_open_works();
}

static void another_protocol_version_is_refused(void **state) {
    (void)state;
    gm_device device;
    inject_fault(&driver->card, CARD_OF_ANOTHER_VERSION);
    assert_fails(open_device(&device), GM_ERROR_DEVICE, "speaks protocol");
    inject_fault(&driver->card, CARD_SOUND);
    assert_next_open_works();
}

static void a_card_that_stops_times_out_and_recovers(void **state) {
    (void)state;
    gm_device device;
    assert_ok(open_device(&device));
    inject_fault(&driver->card, CARD_FROZEN);
    double timeout = blocks ? 0.2 : 1e-3, start = host_now(&host);
    assert_fails(classify(&device, timeout), GM_ERROR_TIMEOUT, "no answer on /dev/x");
    if (!blocks)
        assert_true(host_now(&host) - start < timeout + 200e-6);
    gm_engine_close(device.engine);
    inject_fault(&driver->card, CARD_SOUND);
    assert_next_open_works();
}

static void a_long_timeout_is_not_simulated_to_its_end(void **state) {
    (void)state;
    gm_duplex *stream = must_open_stream();
    uint8_t reply[64];
    inject_fault(&driver->card, CARD_FROZEN);
    assert_fails(exchange(stream, NULL, 0, reply, sizeof reply, 3600), GM_ERROR_TIMEOUT,
                 "3600 simulated seconds");
    gm_duplex_close(stream);
}

// The read spans the end of the driver's ring, so its abort looks like a short read. Reading on
// would fill the reply with later bytes.
static void a_short_xdma_read_is_a_failure(void **state) {
    is_xdma = true;
    make_card(state);
    gm_duplex *stream = must_open_stream();
    _Alignas(GM_STREAM_PAGE_BYTES) uint8_t reply[2 * GM_STREAM_PAGE_BYTES];
    uint8_t *packet = make_loopback(sizeof reply);
    struct iovec part = {packet, sizeof reply - 1024};
    assert_ok(gm_duplex_start(stream, &(gm_exchange){&part, 1, .reply = {reply, sizeof reply}}));
    model->poll(model, NULL, 0, 200e-6);
    driver->cycle += gm_sim_driver_cycles(driver, 10); // to the driver's timeout
    assert_fails(gm_duplex_finish(stream, 1e-3), GM_ERROR_TIMEOUT, "c2h_0: the driver gave up");
    assert_ok(gm_duplex_reset(stream, PATIENCE));
    assert_loops_back(stream, sizeof reply);
    free(packet);
    gm_duplex_close(stream);
    is_xdma = false;
}

static void a_failed_call_is_reported_and_the_device_goes_on(void **state) {
    (void)state;
    gm_device device;
    assert_ok(open_device(&device));
    next_read_error = EIO;
    assert_fails(classify(&device, PATIENCE), GM_ERROR_DEVICE, "link to the card has failed");
    assert_ok(classify(&device, PATIENCE));
    // Each driver's answer to a suspended program.
    next_read_error = is_xdma ? ETIMEDOUT : EINTR;
    assert_int_equal(classify(&device, PATIENCE), is_xdma ? GM_ERROR_TIMEOUT : GM_OK);
    assert_ok(classify(&device, PATIENCE));
    gm_engine_close(device.engine);
}

static void signals_disturb_nothing(void **state) {
    (void)state;
    gm_duplex *stream = must_open_stream();
    start_signals();
    assert_loops_back(stream, 200000);
    assert_true(end_signals() > 0);
    gm_duplex_close(stream);
}

// Closing a stream only closes its files, as the end of a process does.
static void stale_words_never_reach_the_next_user(void **state) {
    (void)state;
    gm_duplex *stream = must_open_stream();
    leave_stale_words(stream);
    gm_duplex_close(stream);
    assert_next_open_works();
}

// Simulated seconds for a 64-byte packet to come back to a read of `read_bytes`.
static double bare_round_trip(bool flushes, size_t read_bytes) {
    uint8_t *packet = make_loopback(64), reply[128];
    double start = model->now(model);
    assert_int_equal(model->write(model, GM_SIM_WRITER, packet, 64), 64);
    if (flushes)
        assert_int_equal(model->write(model, GM_SIM_WRITER, packet, 0), 0);
    for (size_t done = 0; done < 64;) {
        ssize_t count = model->read(model, GM_SIM_READER, reply + done, read_bytes - done);
        if (count > 0)
            done += (size_t)count;
        else
            assert_true(model->poll(model, &(struct pollfd){GM_SIM_READER, POLLIN, 0}, 1, 1));
    }
    assert_memory_equal(reply, packet, 64);
    free(packet);
    return model->now(model) - start;
}

static void only_careless_calls_meet_xillybus_timers(void **state) {
    (void)state;
    gm_duplex *stream = NULL;
    assert_fails(gm_xillybus_open(&host, "write_128,read_128", &stream), GM_ERROR_DEVICE,
                 "the file to read first");
    stream = must_open_stream();
    assert_in_range(1e6 * bare_round_trip(true, 64), 100, 102);
    assert_in_range(1e6 * bare_round_trip(false, 64), 10000, 10300);
    assert_in_range(1e6 * bare_round_trip(true, 128), 10000, 10200);
    double start = gm_duplex_now(stream);
    assert_loops_back(stream, 64);
    assert_in_range(1e6 * (gm_duplex_now(stream) - start), 100, 102);
    gm_duplex_close(stream);
}

static void bad_names_are_refused(void **state) {
    (void)state;
    gm_device *device = NULL;
    assert_fails(gm_device_open("sim:ac701?link=riffa", &device), GM_ERROR_USAGE, "nor xdma");
    assert_fails(gm_device_open("sim:ac701?units=2", &device), GM_ERROR_USAGE, "'units'");
    assert_fails(gm_device_open("xdma:first", &device), GM_ERROR_USAGE, "xdma:0");
    assert_fails(gm_device_open("xillybus:read_128", &device), GM_ERROR_USAGE, "name both");
}

static void the_options_choose_a_shell_and_stalls(void **state) {
    (void)state;
    gm_device *device = NULL;
    assert_ok(gm_device_open("sim:ac701?link=xdma&stall=5", &device));
    assert_string_equal(device->name, "sim:ac701?link=xdma");
    assert_ok(classify(device, PATIENCE));
    gm_device_close(device);
}

#define CARD_TEST(test) cmocka_unit_test_setup_teardown(test, make_card, remove_card)

int main(void) {
#if !defined(GATEMILL_SIM)
    return 77;
#endif
    const struct CMUnitTest once[] = {
        CARD_TEST(only_careless_calls_meet_xillybus_timers),
        CARD_TEST(a_long_timeout_is_not_simulated_to_its_end),
        cmocka_unit_test_teardown(a_short_xdma_read_is_a_failure, remove_card),
        cmocka_unit_test(bad_names_are_refused),
        cmocka_unit_test(the_options_choose_a_shell_and_stalls),
    };
    const struct CMUnitTest tests[] = {
        CARD_TEST(packets_of_any_size_and_address_come_back),
        CARD_TEST(a_bare_design_gets_whole_words_and_no_padding),
        CARD_TEST(a_writer_may_refuse_not_to_block),
        CARD_TEST(a_missing_or_busy_card_is_named),
        CARD_TEST(another_protocol_version_is_refused),
        CARD_TEST(a_card_that_stops_times_out_and_recovers),
        CARD_TEST(a_failed_call_is_reported_and_the_device_goes_on),
        CARD_TEST(signals_disturb_nothing),
        CARD_TEST(stale_words_never_reach_the_next_user),
    };
    int failures = cmocka_run_group_tests(once, NULL, NULL);
    for (int variant = 0; variant < 4; variant++) {
        is_xdma = variant & 1;
        blocks = variant & 2;
        print_message("%s%s\n", is_xdma ? "xdma" : "xillybus", blocks ? ", blocking" : "");
        failures += cmocka_run_group_tests(tests, NULL, NULL);
    }
    return failures;
}

// SPDX-License-Identifier: Apache-2.0
// The xillybus link on Linux's own driver. It runs in the guest of test_xillybus.py, in this order.
#include "base/clock.h"
#include "base/memory.h"
#include "support/check.h"
#include "xillybus_card.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    REQUESTS = 100
};

static int config;

static void inject(uint32_t fault) {
    assert_int_equal(pwrite(config, &fault, sizeof fault, CONFIG_FAULT), sizeof fault);
}

static uint32_t bytes_offered(void) {
    uint32_t bytes = 0;
    assert_int_equal(pread(config, &bytes, sizeof bytes, CONFIG_BYTES_OFFERED), sizeof bytes);
    return bytes;
}

static void load_driver(void) {
    int module = open("/xillybus_pcie.ko", O_RDONLY);
    assert_int_equal(syscall(SYS_finit_module, module, "", 0), 0);
    close(module);
}

static void assert_listed(const char *uri, bool usable, const char *words) {
    gm_device_info devices[32];
    size_t count = gm_device_list(devices, GM_COUNT_OF(devices)), index = 0;
    while (index < count && strcmp(devices[index].uri, uri) != 0)
        index++;
    assert_true(index < count);
    assert_contains(devices[index].detail, words);
    assert_int_equal(devices[index].usable, usable);
}

static gm_duplex *open_stream(void) {
    gm_duplex *stream = NULL;
    assert_ok(gm_xillybus_open(gm_linux(), "", &stream));
    return stream;
}

static int the_next_open_works(void **state) {
    (void)state;
    gm_device *device = NULL;
    inject(CARD_SOUND);
    assert_ok(gm_device_open("xillybus", &device));
    assert_ok(classify(device, PATIENCE));
    gm_device_close(device);
    return 0;
}

static void a_card_is_missing_until_its_driver_is_loaded(void **state) {
    (void)state;
    gm_device *device = NULL;
    assert_fails(gm_device_open("xillybus", &device), GM_ERROR_DEVICE, "xillybus_pcie is loaded");
    assert_listed("xillybus", false, "xillybus_pcie is loaded");
    assert_listed("xdma", false, "driver is loaded");
    load_driver();
    assert_listed("xillybus:read_128,write_128", true, "/dev/xillybus_read_128");
    assert_fails(gm_device_open("xillybus:write_128,read_128", &device), GM_ERROR_DEVICE,
                 "the file to read first");
}

static void a_busy_or_forbidden_card_is_left_alone(void **state) {
    (void)state;
    gm_duplex *stream = open_stream();
    gm_device *device = NULL;
    assert_fails(gm_device_open("xillybus", &device), GM_ERROR_DEVICE, "is in use");
    assert_listed("xillybus:read_128,write_128", false, "is in use");
    assert_int_equal(seteuid(1000), 0);
    assert_listed("xillybus:read_128,write_128", false, "udev rule");
    assert_int_equal(seteuid(0), 0);
    assert_loops_back(stream, 128);
    gm_duplex_close(stream);
}

// No clock decides this. The card has the request before the call returns, so the write's timer
// was not needed, and it answers although it ignores the read's timer.
static void small_requests_never_meet_the_timers(void **state) {
    (void)state;
    inject(CORE_IGNORES_TIMER);
    gm_duplex *stream = open_stream();
    for (int request = 0; request < REQUESTS; request++) {
        uint8_t reply[4096];
        size_t bytes = 64 * (size_t)random_between(1, sizeof reply / 64);
        struct iovec part = {make_loopback(bytes), bytes};
        uint32_t before = bytes_offered();
        assert_ok(gm_duplex_start(stream, &(gm_exchange){&part, 1, true, {reply, bytes}, NULL}));
        assert_int_equal(bytes_offered() - before, bytes);
        assert_ok(gm_duplex_finish(stream, PATIENCE));
        assert_memory_equal(reply, part.iov_base, bytes);
        free(part.iov_base);
    }
    // A read of more than is due does depend on the timer.
    uint8_t *packet = make_loopback(64), reply[128];
    size_t bytes = 0;
    struct iovec part = {packet, 64};
    assert_ok(gm_duplex_start(stream, &(gm_exchange){&part, 1, true, {reply, 128}, &bytes}));
    assert_int_equal(gm_duplex_finish(stream, 0.3), GM_ERROR_TIMEOUT);
    free(packet);
    gm_duplex_close(stream);
}

static int by_size(const void *left, const void *right) {
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

static void round_trips_are_shown(void **state) {
    (void)state;
    static const char *const names[] = {"the link", "no flush", "too large a read"};
    gm_duplex *stream = open_stream();
    uint8_t *packet = make_loopback(64), reply[128];
    struct iovec part = {packet, 64};
    for (size_t way = 0; way < GM_COUNT_OF(names); way++) {
        double seconds[21];
        for (size_t turn = 0; turn < GM_COUNT_OF(seconds); turn++) {
            size_t bytes = 0;
            gm_exchange request = {&part, 1, way != 1, {reply, way == 2 ? 128 : 64}, &bytes};
            double start = gm_now();
            assert_ok(gm_duplex_start(stream, &request));
            assert_ok(gm_duplex_finish(stream, PATIENCE));
            seconds[turn] = gm_now() - start;
            // Under load, the read's timer may cut a reply short.
            assert_ok(exchange(stream, NULL, 0, reply + bytes, 64 - bytes, PATIENCE));
            assert_memory_equal(reply, packet, 64);
        }
        qsort(seconds, GM_COUNT_OF(seconds), sizeof *seconds, by_size);
        print_message("median round trip, %s: %.2f ms\n", names[way],
                      1e3 * seconds[GM_COUNT_OF(seconds) / 2]);
    }
    free(packet);
    gm_duplex_close(stream);
}

static void more_than_the_buffers_hold_comes_back_under_signals(void **state) {
    (void)state;
    gm_duplex *stream = open_stream();
    start_signals();
    assert_loops_back(stream, 2500032);
    assert_true(end_signals() > 0);
    gm_duplex_close(stream);
}

static void a_killed_process_leaves_nothing(void **state) {
    (void)state;
    pid_t child = fork();
    if (!child) {
        leave_stale_words(open_stream());
        raise(SIGKILL);
    }
    int status = 0;
    waitpid(child, &status, 0);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static void another_protocol_version_is_refused(void **state) {
    (void)state;
    gm_device *device = NULL;
    inject(CARD_OF_ANOTHER_VERSION);
    assert_fails(gm_device_open("xillybus", &device), GM_ERROR_DEVICE, "speaks protocol");
}

// The driver itself would wait for ever, in `read` and with a silent core in `close`.
static void a_card_that_stops_times_out_and_recovers(void **state) {
    (void)state;
    static const uint32_t faults[] = {CARD_FROZEN, CORE_SILENT};
    gm_device *device = NULL;
    assert_ok(gm_device_open("xillybus", &device));
    for (size_t index = 0; index < GM_COUNT_OF(faults); index++) {
        inject(faults[index]);
        assert_fails(classify(device, 0.2), GM_ERROR_TIMEOUT, "no answer on /dev/xillybus_read");
        inject(CARD_SOUND);
        assert_ok(classify(device, PATIENCE));
    }
    gm_device_close(device);
}

static void a_failed_link_works_once_the_driver_is_loaded_again(void **state) {
    (void)state;
    gm_device *device = NULL;
    assert_ok(gm_device_open("xillybus", &device));
    inject(CORE_FAILED);
    assert_fails(classify(device, PATIENCE), GM_ERROR_DEVICE, "link to the card has failed");
    gm_device_close(device);
    assert_listed("xillybus:read_128,write_128", false, "link to the card has failed");
    assert_int_equal(syscall(SYS_delete_module, "xillybus_pcie", 0), 0);
    load_driver();
}

#define CARD_TEST(test) cmocka_unit_test_teardown(test, the_next_open_works)

int main(void) {
    const struct CMUnitTest tests[] = {
        CARD_TEST(a_card_is_missing_until_its_driver_is_loaded),
        CARD_TEST(a_busy_or_forbidden_card_is_left_alone),
        CARD_TEST(small_requests_never_meet_the_timers),
        CARD_TEST(round_trips_are_shown),
        CARD_TEST(more_than_the_buffers_hold_comes_back_under_signals),
        CARD_TEST(a_killed_process_leaves_nothing),
        CARD_TEST(another_protocol_version_is_refused),
        CARD_TEST(a_card_that_stops_times_out_and_recovers),
        CARD_TEST(a_failed_link_works_once_the_driver_is_loaded_again),
    };
    config = open("/sys/bus/pci/devices/0000:00:03.0/config", O_RDWR);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

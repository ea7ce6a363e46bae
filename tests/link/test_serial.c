// SPDX-License-Identifier: Apache-2.0
// The serial link against the UART shell's RTL: through a real pseudo-terminal, and on sim:ulx3s.
#include "base/memory.h"
#include "link/serial.h"
#include "link/serial_frame.h"
#include "link/sim_uart.h"
#include "runtime/protocol.h"
#include "support/check.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    BLOCK = 64
};

// ---- A board behind a pseudo-terminal -----------------------------------------------------------

typedef enum behaviour {
    WORKS,
    IS_MUTE,
    ECHOES,
    RESTARTS,
    IS_UNPLUGGED,
} behaviour;

typedef struct bench {
    int port, held;
    char uri[64];
    gm_sim_uart_faults faults;
    _Atomic behaviour behaviour;
    pthread_t thread;
} bench;

static gm_system *make_board(gm_sim_uart_faults faults) {
    const gm_board *board = NULL;
    gm_system *system = NULL;
    assert_ok(gm_board_find("ulx3s", &board));
    assert_ok(gm_sim_uart_create(board, faults, &system));
    return system;
}

static void *serve(void *argument) {
    bench *own = argument;
    gm_system *board = make_board(own->faults);
    uint8_t down[512], up[512];
    ssize_t waiting = 0;
    for (behaviour now; (now = own->behaviour) != IS_UNPLUGGED;) {
        if (now == RESTARTS) {
            board->destroy(board);
            board = make_board(own->faults);
            atomic_compare_exchange_strong(&own->behaviour, &now, WORKS);
        }
        if (waiting <= 0)
            waiting = read(own->port, down, sizeof down);
        struct pollfd line = {0, waiting > 0 ? POLLIN | POLLOUT : POLLIN, 0};
        ssize_t bytes = 0;
        if (now == IS_MUTE || now == ECHOES) {
            bytes = now == ECHOES ? waiting : 0;
            memcpy(up, down, sizeof up);
            waiting = 0;
        } else if (board->poll(board, &line, 1, 1e-4) > 0) {
            if (line.revents & POLLOUT)
                waiting -= board->write(board, 0, down, (size_t)waiting);
            bytes = board->read(board, 0, up, sizeof up);
        }
        if ((bytes <= 0 || write(own->port, up, (size_t)bytes) < 0) && !line.revents)
            poll(&(struct pollfd){own->port, POLLIN, 0}, 1, 1);
    }
    board->destroy(board);
    close(own->port);
    return NULL;
}

static void plug_in(bench *own) {
    own->port = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK);
    assert_int_equal(unlockpt(own->port), 0);
    own->held = open(ptsname(own->port), O_RDWR | O_NOCTTY);
    snprintf(own->uri, sizeof own->uri, "serial:%s", ptsname(own->port));
    assert_int_equal(pthread_create(&own->thread, NULL, serve, own), 0);
}

static void unplug(bench *own) {
    own->behaviour = IS_UNPLUGGED;
    pthread_join(own->thread, NULL);
    close(own->held);
}

// ---- Loopback packets ---------------------------------------------------------------------------

static gm_status open_link(const char *text, gm_link **link) {
    gm_uri uri;
    assert_ok(gm_uri_parse(text, &uri));
    return (strcmp(uri.scheme, "sim") ? &gm_serial_link : &gm_sim_link)->open(&uri, link);
}

// Has two transfers of two pieces in flight, whose bytes often need an escape.
static gm_status loop_back(gm_link *link, size_t blocks, double timeout) {
    size_t bytes = (blocks + 1) * BLOCK;
    gm_buffer *buffer = NULL;
    assert_ok(link->ops->allocate(link, 0, 4 * bytes, &buffer));
    for (size_t index = 0; index < 4 * bytes; index++)
        buffer->data[index] =
            (uint8_t)(random_bits() % 8 ? random_bits() : GM_UART_ESCAPE + random_bits() % 2);
    gm_piece pieces[GM_LINK_DEPTH][2];
    gm_transfer transfers[GM_LINK_DEPTH];
    for (size_t turn = 0; turn < GM_LINK_DEPTH; turn++) {
        const uint32_t header[BLOCK / 4] = {GM_WIRE_MAGIC, GM_WIRE_OP_LOOPBACK, (uint32_t)blocks};
        memcpy(buffer->data + turn * bytes, header, BLOCK);
        pieces[turn][0] = (gm_piece){buffer, turn * bytes, BLOCK};
        pieces[turn][1] = (gm_piece){buffer, turn * bytes + BLOCK, bytes - BLOCK};
        transfers[turn] = (gm_transfer){0, pieces[turn], 2, {buffer, (2 + turn) * bytes, bytes}};
        assert_ok(link->ops->start(link, &transfers[turn], timeout));
    }
    gm_status status = GM_OK;
    for (size_t turn = 0; turn < GM_LINK_DEPTH && status == GM_OK; turn++)
        status = link->ops->finish(link, &transfers[turn], timeout);
    if (status == GM_OK)
        assert_memory_equal(buffer->data, buffer->data + 2 * bytes, 2 * bytes);
    link->ops->release(link, buffer);
    return status;
}

// ---- Tests --------------------------------------------------------------------------------------

static void no_changed_or_lost_byte_passes_for_a_frame(void **state) {
    (void)state;
    gm_serial_frame frame = {{1, 2, 3, 4, 5, 0x7e7d5e5d}, {0x7d7d7e7e, 0, UINT32_MAX}};
    uint8_t line[GM_SERIAL_FRAME_LINE_BYTES];
    size_t length = gm_serial_frame_encode(&frame, 3, line), words = 0, sound = 0;
    for (size_t place = 0; place < length; place++) {
        for (unsigned change = 0; change <= 256; change++) {
            gm_serial_frame_decoder decoder = {0};
            for (size_t index = 0; index < length; index++) {
                uint8_t byte = line[index] ^ (uint8_t)(index == place ? change : 0);
                if ((index == place && change == 256) ||
                    !gm_serial_frame_decode(&decoder, byte, &words))
                    continue;
                assert_int_equal(words, 3);
                assert_memory_equal(&decoder.frame, &frame, sizeof frame.header + 4 * words);
                sound += !change;
            }
        }
    }
    assert_int_equal(sound, length);
}

static void data_crosses_a_terminal_whole_with_and_without_noise(void **state) {
    (void)state;
    for (unsigned noise = 0; noise <= 2000; noise += 2000) {
        bench own = {.faults = {(unsigned)random_bits(), noise}};
        plug_in(&own);
        gm_link *link = NULL;
        assert_ok(open_link(own.uri, &link));
        assert_false(link->is_simulated);
        assert_ok(loop_back(link, 1, 20));
        assert_ok(loop_back(link, 200, 20));
        link->ops->close(link);
        unplug(&own);
    }
}

static void a_job_through_a_terminal_gives_the_nearest_centroids(void **state) {
    (void)state;
    bench own = {.faults.noise = 1000};
    plug_in(&own);
    float centroids[][2] = {{0, 0}, {10, 0}, {0, 10}}, points[900][2];
    int32_t labels[GM_COUNT_OF(points)];
    for (size_t row = 0; row < GM_COUNT_OF(points); row++)
        for (size_t column = 0; column < 2; column++)
            points[row][column] = centroids[row % 3][column] + (float)random_uniform(-3, 3);
    gm_device *device = NULL;
    gm_model *model = NULL;
    gm_session *session = NULL;
    gm_report report;
    assert_ok(gm_device_open(own.uri, &device));
    assert_ok(gm_model_from_centroids(&(gm_rows){centroids, GM_FLOAT32, 3, 2, 0}, &model));
    assert_ok(gm_session_create(device, model, NULL, &session));
    assert_ok(gm_run(session, &(gm_rows){points, GM_FLOAT32, GM_COUNT_OF(points), 2, 0},
                     &(gm_outputs){.labels = labels}));
    gm_session_report(session, &report);
    assert_int_equal(report.redone_rows, 0);
    for (size_t row = 0; row < GM_COUNT_OF(points); row++)
        assert_int_equal(labels[row], row % 3);
    gm_session_free(session);
    gm_model_free(model);
    gm_device_close(device);
    unplug(&own);
}

static void each_failure_of_the_board_is_named_and_a_reset_recovers(void **state) {
    (void)state;
    bench own = {.behaviour = IS_MUTE};
    plug_in(&own);
    gm_link *link = NULL, *second = NULL;
    assert_fails(open_link(own.uri, &link), GM_ERROR_TIMEOUT, "nothing answers at 3000000 baud");
    own.behaviour = ECHOES;
    assert_fails(open_link(own.uri, &link), GM_ERROR_TIMEOUT, "no Gatemill board");
    own.behaviour = WORKS;
    assert_ok(open_link(own.uri, &link));
    assert_fails(open_link(own.uri, &second), GM_ERROR_DEVICE, "is in use");

    own.behaviour = IS_MUTE;
    assert_fails(loop_back(link, 300, 0.1), GM_ERROR_TIMEOUT, "no word has moved");
    own.behaviour = WORKS;
    assert_ok(link->ops->reset(link, 20));
    assert_ok(loop_back(link, 3, 20));

    own.behaviour = RESTARTS;
    assert_fails(loop_back(link, 300, 20), GM_ERROR_DEVICE, "has restarted");
    assert_ok(link->ops->reset(link, 20));
    assert_ok(loop_back(link, 3, 20));

    unplug(&own);
    assert_fails(loop_back(link, 3, 20), GM_ERROR_DEVICE, "cable");
    link->ops->close(link);
}

static void a_wrong_port_or_rate_is_refused(void **state) {
    (void)state;
    char file[] = "/tmp/gatemill-port-XXXXXX", uri[64];
    close(mkstemp(file));
    snprintf(uri, sizeof uri, "serial:%s", file);
    gm_link *link = NULL;
    assert_fails(open_link(uri, &link), GM_ERROR_DEVICE, "is no serial port");
    unlink(file);
    assert_fails(open_link(uri, &link), GM_ERROR_DEVICE, "No such file");
    snprintf(uri, sizeof uri, "serial:%s?baud=1234", file);
    assert_fails(open_link(uri, &link), GM_ERROR_USAGE, "no standard rate");
}

// Over 65,536 words each way, so positions wrap. The timeout is far shorter than the transfer.
static void the_simulated_line_stays_nearly_full(void **state) {
    (void)state;
    gm_link *link = NULL;
    assert_ok(open_link("sim:ulx3s", &link));
    assert_ok(loop_back(link, 2500, 0.01));
    double line_seconds = 2 * 2500 * BLOCK * (1 + 1 / 8.0) / 3e5;
    assert_in_range(100 * link->ops->now(link) / line_seconds, 100, 115);
    link->ops->close(link);
}

static void noise_is_outlasted_or_reported(void **state) {
    (void)state;
    gm_link *link = NULL;
    for (unsigned noise = 100; noise <= 100000; noise *= 10) {
        char uri[64];
        snprintf(uri, sizeof uri, "sim:ulx3s?noise=%u&stall=%u", noise, (unsigned)random_bits());
        assert_ok(open_link(uri, &link));
        for (int turn = 0; turn < 6; turn++)
            assert_ok(loop_back(link, (size_t)random_between(1, noise > 100 ? 400 : 40), 10));
        link->ops->close(link);
    }
    assert_fails(open_link("sim:ulx3s?noise=1", &link), GM_ERROR_TIMEOUT, "check the port");
}

int main(void) {
#if !defined(GATEMILL_SIM)
    return 77;
#endif
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_changed_or_lost_byte_passes_for_a_frame),
        cmocka_unit_test(a_wrong_port_or_rate_is_refused),
        cmocka_unit_test(the_simulated_line_stays_nearly_full),
        cmocka_unit_test(noise_is_outlasted_or_reported),
        cmocka_unit_test(data_crosses_a_terminal_whole_with_and_without_noise),
        cmocka_unit_test(a_job_through_a_terminal_gives_the_nearest_centroids),
        cmocka_unit_test(each_failure_of_the_board_is_named_and_a_reset_recovers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

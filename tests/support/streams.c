// SPDX-License-Identifier: Apache-2.0
#include "support/streams.h"

#include "base/memory.h"
#include "runtime/protocol.h"
#include "support/check.h"

#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/time.h>

uint8_t *make_random_bytes(size_t bytes) {
    uint8_t *data = must_alloc(bytes, 1);
    for (size_t index = 0; index < bytes; index++)
        data[index] = (uint8_t)random_bits();
    return data;
}

uint8_t *make_loopback(size_t bytes) {
    uint8_t *packet = make_random_bytes(bytes);
    gm_packet_header header = {0};
    gm_header_put(&header, GM_HEAD_MAGIC, GM_WIRE_MAGIC);
    gm_header_put(&header, GM_HEAD_OP, GM_WIRE_OP_LOOPBACK);
    gm_header_put(&header, GM_HEAD_SEQUENCE_NUMBER, random_bits());
    gm_header_put(&header, GM_HEAD_BLOCKS, bytes / GM_BLOCK_BYTES - 1);
    memcpy(packet, header.words, GM_BLOCK_BYTES);
    return packet;
}

gm_status exchange(gm_duplex *stream, const void *data, size_t bytes, void *reply,
                   size_t reply_bytes, double timeout) {
    struct iovec part = {(void *)data, bytes};
    gm_status status =
        gm_duplex_start(stream, &(gm_exchange){&part, bytes > 0, true, {reply, reply_bytes}, NULL});
    return status == GM_OK ? gm_duplex_finish(stream, timeout) : status;
}

void assert_loops_back(gm_duplex *stream, size_t bytes) {
    uint8_t *packet = make_loopback(bytes), *reply = must_alloc(bytes, 1);
    assert_ok(exchange(stream, packet, bytes, reply, bytes, PATIENCE));
    assert_int_equal(memcmp(reply, packet, bytes), 0);
    free(packet);
    free(reply);
}

void leave_stale_words(gm_duplex *stream) {
    uint8_t *packet = make_loopback(1 << 20), reply[GM_BLOCK_BYTES];
    // How much of it can leave depends on the driver, so it may time out.
    assert_ok(exchange(stream, packet, 256, reply, sizeof reply, PATIENCE));
    exchange(stream, packet + 256, 200000, NULL, 0, 1e-3);
    free(packet);
}

gm_status classify(gm_device *device, double timeout) {
    enum {
        ROWS = 500
    };
    static const float centroids[][2] = {{0, 0}, {10, 0}, {0, 10}};
    float points[ROWS][2];
    int32_t labels[ROWS], wanted[ROWS];
    for (size_t row = 0; row < ROWS; row++) {
        wanted[row] = (int32_t)random_between(0, 2);
        for (size_t column = 0; column < 2; column++)
            points[row][column] = centroids[wanted[row]][column] + (float)random_uniform(-2, 2);
    }
    gm_model *model = NULL;
    gm_session *session = NULL;
    assert_ok(gm_model_from_centroids(&(gm_rows){centroids, GM_FLOAT32, 3, 2, 0}, &model));
    gm_status status =
        gm_session_create(device, model, &(gm_session_options){.timeout = timeout}, &session);
    if (status == GM_OK)
        status = gm_run(session, &(gm_rows){points, GM_FLOAT32, ROWS, 2, 0},
                        &(gm_outputs){.labels = labels});
    if (status == GM_OK)
        assert_memory_equal(labels, wanted, sizeof wanted);
    gm_session_free(session);
    gm_model_free(model);
    return status;
}

static atomic_uint signal_count;

static void count_signal(int number) {
    (void)number;
    signal_count++;
}

void start_signals(void) {
    signal_count = 0;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = count_signal}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 100}}, NULL);
}

unsigned end_signals(void) {
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    return signal_count;
}

static gm_stream_kernel sound_kernel, faulty_kernel;
static _Atomic card_fault injected;

static void tick_with_fault(void *instance, gm_stream_pins *pins) {
    if (injected == CARD_FROZEN && !pins->reset) {
        pins->in_ready = pins->out_valid = false;
        return;
    }
    sound_kernel.tick(instance, pins);
    if (injected != CARD_OF_ANOTHER_VERSION)
        return;
    gm_packet_header header = {0};
    memcpy(header.words, pins->out_data, GM_FIFO_WORD_BYTES);
    if (gm_header_get(&header, GM_HEAD_MAGIC) == GM_WIRE_MAGIC &&
        gm_header_get(&header, GM_HEAD_OP) == GM_WIRE_OP_IDENTIFY)
        gm_header_put(&header, GM_SHAPE_VERSION, 64);
    memcpy(pins->out_data, header.words, GM_FIFO_WORD_BYTES);
}

void inject_fault(gm_sim_card *card, card_fault fault) {
    injected = fault;
    if (card->kernel == &faulty_kernel)
        return;
    faulty_kernel = sound_kernel = *card->kernel;
    faulty_kernel.tick = tick_with_fault;
    card->kernel = &faulty_kernel;
}

// SPDX-License-Identifier: Apache-2.0
// Random jobs on every simulated board, with stalls and link faults. Each job fails with an error
// or gives emu's answer, and then works again. GATEMILL_SOAK=N runs N jobs in place of 250.
#include "api/device.h"
#include "api/model.h"
#include "base/memory.h"
#include "base/rows.h"
#include "base/status.h"
#include "runtime/engine.h"
#include "support/check.h"
#include "support/models.h"

#include <malloc.h>
#include <stdio.h>

enum {
    JOBS_AN_OPEN = 50,
    CACHED_BYTES = 1 << 18, // that the allocator may keep for itself
};

static const gm_link_ops *real;
static bool injects;
static size_t faults, buffers;

static bool strikes(void) {
    bool is_fault = injects && random_between(0, 39) == 0;
    faults += is_fault;
    return is_fault;
}

#define INJECTED(status) GM_FAIL(status, "an injected fault")

static gm_status allocate(gm_link *link, unsigned unit, size_t size, gm_buffer **buffer) {
    GM_TRY(strikes() ? INJECTED(GM_ERROR_MEMORY) : real->allocate(link, unit, size, buffer));
    buffers++;
    return GM_OK;
}

static void release(gm_link *link, gm_buffer *buffer) {
    buffers--;
    real->release(link, buffer);
}

static gm_status publish(gm_link *link, const gm_piece *piece) {
    return strikes() ? INJECTED(GM_ERROR_DEVICE) : real->publish(link, piece);
}

static gm_status start(gm_link *link, const gm_transfer *transfer, double timeout) {
    return strikes() ? INJECTED(GM_ERROR_DEVICE) : real->start(link, transfer, timeout);
}

// The host gives up before the transfer or part of the way through it, or a reply's header is
// spoilt.
static gm_status finish(gm_link *link, const gm_transfer *transfer, double timeout) {
    if (strikes())
        return INJECTED(GM_ERROR_TIMEOUT);
    GM_TRY(real->finish(link, transfer, strikes() ? random_uniform(1e-7, 6e-5) : timeout));
    if (strikes())
        transfer->reply.buffer
            ->data[transfer->reply.offset + random_bits() % (GM_WIRE_HEAD_BITS / 8)] ^=
            (uint8_t)(1 << random_bits() % 8);
    return GM_OK;
}

static gm_status reset(gm_link *link, double timeout) {
    GM_TRY(real->reset(link, timeout));
    return strikes() ? INJECTED(GM_ERROR_TIMEOUT) : GM_OK;
}

static gm_status run(gm_device *device, const gm_model *model, const gm_rows *rows,
                     const gm_outputs *outputs) {
    gm_session *session = NULL;
    GM_TRY(gm_session_create(device, model, &(gm_session_options){.no_redo = true}, &session));
    gm_status status = gm_run(session, rows, outputs);
    if (status != GM_OK) {
        injects = false;
        assert_ok(gm_run(session, rows, outputs));
    }
    gm_session_free(session);
    return GM_OK;
}

static void do_job(gm_device *device) {
    static const uint32_t kmeans_bits[] = {4, 8, 16, 22};
    gm_model model = {0};
    gm_graph *graph = &model.graph;
    int64_t kind = random_between(0, 6);
    if (kind < 4)
        make_kmeans_graph((uint32_t)random_between(1, 20), (uint32_t)random_between(1, 20), graph);
    else
        make_random_graph(16, graph);
    model.program = make_random_program(graph,
                                        kind < 4    ? kmeans_bits[kind]
                                        : kind == 4 ? 16
                                                    : 8,
                                        kind == 6 ? 8 : 16);
    gm_rows rows = make_rows_for(model.program, (size_t)random_between(1, 40));
    bool labels = graph->is_kmeans || (gm_graph_outputs(graph) > 1 && random_between(0, 1));
    gm_outputs outputs = make_outputs(graph, rows.count, labels, !labels);

    injects = true;
    if (run(device, &model, &rows, &outputs) != GM_OK) {
        injects = false;
        assert_ok(run(device, &model, &rows, &outputs));
    }
    injects = false;
    assert_matches_reference(model.program, graph, &rows, &outputs);
    free_outputs(&outputs);
    free((void *)rows.data);
    gm_program_free(model.program);
    gm_graph_release(graph);
}

static void do_jobs(size_t turn) {
    static const char *const boards[] = {"alveo-u55c?units=2&", "ac701?", "de10-nano?",
                                         "ac701?link=xdma&", "ulx3s?noise=3000&"};
    char uri[64];
    snprintf(uri, sizeof uri, "sim:%sstall=%d", boards[turn % GM_COUNT_OF(boards)],
             (int)random_between(1, 999999));
    gm_device *device = NULL;
    assert_ok(gm_device_open(uri, &device));
    gm_link *link = device->engine->link;
    real = link->ops;
    link->ops =
        &(gm_link_ops){allocate, release, publish, start, finish, reset, real->now, real->close};
    buffers = (size_t)2 * GM_LINK_DEPTH * link->units; // the queues' own
    for (int job = 0; job < JOBS_AN_OPEN; job++)
        do_job(device);
    gm_device_close(device);
    assert_int_equal(buffers, 0);
}

static size_t bytes_in_use(void) {
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static void no_wrong_row_hang_or_leak(void **state) {
    (void)state;
#ifndef GATEMILL_SIM
    skip();
#endif
    const char *wanted = getenv("GATEMILL_SOAK");
    size_t turns = gm_divide_up(wanted ? strtoul(wanted, NULL, 10) : 250, JOBS_AN_OPEN),
           settled = 0;
    for (size_t turn = 0; turn < turns; turn++) {
        do_jobs(turn);
        // By then each simulator has been loaded.
        settled = turn < 4 ? bytes_in_use() : settled;
    }
    print_message("%zu jobs met %zu faults; the heap went from %zu to %zu bytes\n",
                  turns * JOBS_AN_OPEN, faults, settled, bytes_in_use());
    assert_true(faults > turns);
    assert_true(bytes_in_use() <= settled + CACHED_BYTES);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_wrong_row_hang_or_leak)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

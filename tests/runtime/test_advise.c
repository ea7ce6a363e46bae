// SPDX-License-Identifier: Apache-2.0
// The cost model against the simulator, and its verdicts.
#include "api/model.h"
#include "base/memory.h"
#include "board/board.h"
#include "support/check.h"
#include "support/models.h"

#include <math.h>
#include <stdio.h>

typedef struct trial {
    uint32_t widths[5]; // of K-means, the columns and K
    size_t rows;
    unsigned bits;
    gm_emit emit;
    bool is_kmeans;
} trial;

typedef struct job {
    gm_model *model;
    gm_rows rows;
} job;

static job make_job(const trial *shape) {
    gm_model *model = must_alloc(1, sizeof *model);
    uint32_t layers = 0;
    while (layers + 1 < GM_COUNT_OF(shape->widths) && shape->widths[layers + 1])
        layers++;
    if (shape->is_kmeans)
        make_kmeans_graph(shape->widths[1], shape->widths[0], &model->graph);
    else
        make_dense_graph(shape->widths, layers, (gm_function){GM_TANH, 0, 0}, &model->graph);
    size_t columns = shape->widths[0], count = GM_MAX(shape->rows, 64);
    float *values = must_alloc(count * columns, sizeof *values);
    for (size_t index = 0; index < count * columns; index++)
        values[index] = (float)random_normal();
    gm_rows rows = {values, GM_FLOAT32, count, columns, 0};
    assert_ok(gm_model_compile(model, &rows, &(gm_compile_options){shape->bits, 0}));
    rows.count = shape->rows;
    return (job){model, rows};
}

static void free_job(job *work) {
    gm_model_free(work->model);
    free((void *)work->rows.data);
}

static gm_advice advise(const job *work, gm_advise_options options) {
    gm_advice advice;
    options.sample = &work->rows;
    assert_ok(gm_advise(work->model, &options, &advice));
    return advice;
}

#ifdef GATEMILL_SIM
static void compare(const job *work, gm_emit emit, const gm_board *board, unsigned units) {
    char uri[64];
    snprintf(uri, sizeof uri, units > 1 ? "sim:%s?units=%u" : "sim:%s", board->name, units);
    gm_device *device = NULL;
    gm_session *session = NULL;
    gm_report report;
    bool labels = emit == GM_EMIT_LABELS;
    gm_outputs outputs = make_outputs(&work->model->graph, work->rows.count, labels, !labels);
    assert_ok(gm_device_open(uri, &device));
    assert_ok(gm_session_create(device, work->model, NULL, &session));
    assert_ok(gm_run(session, &work->rows, &outputs));
    gm_session_report(session, &report);
    gm_advice advice = advise(
        work, (gm_advise_options){board->name, work->rows.count, .units = units, .emit = emit});
    // A serial board counts its waits for the line, but its simulator leaves them out.
    if (board->shell != GM_SHELL_UART &&
        fabs((double)advice.best.cycles / (double)report.cycles - 1) > 0.05)
        fail_msg("%s, %zu x %zu: %llu cycles modelled, and %llu simulated", uri, work->rows.count,
                 work->rows.columns, (unsigned long long)advice.best.cycles,
                 (unsigned long long)report.cycles);
    // The simulated clock leaves out the host, which the model overlaps with the rest.
    if (advice.best.seconds < 0.9 * report.device_seconds - 10e-6 ||
        advice.best.seconds - advice.best.host_seconds > 1.1 * report.device_seconds)
        fail_msg("%s, %zu x %zu: %g s modelled, and %g simulated", uri, work->rows.count,
                 work->rows.columns, advice.best.seconds, report.device_seconds);
    gm_session_free(session);
    gm_device_close(device);
    free_outputs(&outputs);
}

static void cycles_are_within_5_percent_of_the_simulators(void **state) {
    (void)state;
    static const trial trials[] = {
        {{8, 8}, 1, 0, GM_EMIT_LABELS, true},         {{8, 8}, 110, 0, GM_EMIT_LABELS, true},
        {{8, 8}, 9000, 0, GM_EMIT_LABELS, true},      {{70, 200}, 50, 0, GM_EMIT_LABELS, true},
        {{57, 20, 1}, 700, 0, GM_EMIT_VALUES, false}, {{13, 10, 3}, 900, 8, GM_EMIT_LABELS, false},
        {{5, 16, 90}, 130, 0, GM_EMIT_VALUES, false}, {{600, 240, 4}, 3, 0, GM_EMIT_LABELS, false},
    };
    for (const trial *shape = trials; shape < trials + GM_COUNT_OF(trials); shape++) {
        job work = make_job(shape);
        size_t bytes = (size_t)(shape->rows + shape->widths[1]) * shape->widths[0];
        for (size_t index = 0; index < gm_board_count; index++) {
            const gm_board *board = &gm_boards[index];
            // A serial line takes hundreds of cycles a byte.
            if (board->memory_bytes || board->link_bytes_a_second > 1e7 || bytes < 1000)
                compare(&work, shape->emit, board, index % 2 && board->most_units > 1 ? 3 : 1);
        }
        free_job(&work);
    }
}
#endif

static void a_tiny_job_stays_on_the_processor(void **state) {
    (void)state;
    job work = make_job(&(trial){{8, 8}, 64, .is_kmeans = true});
    gm_advice advice = advise(&work, (gm_advise_options){"ac701", .rows = 1});
    assert_string_equal(advice.best.limit, "link");
    assert_true(advice.best.seconds > 100e-6);
    assert_string_equal(advice.faster, advice.cpu_seconds <= advice.best.seconds ? "cpu" : "board");
    assert_true(advice.break_even_rows != 1 || advice.faster[0] == 'b');
    free_job(&work);
}

static void a_long_job_nears_the_arrays_peak_on_every_unit(void **state) {
    (void)state;
    job work = make_job(&(trial){{64, 64, 64, 8}, .rows = 64});
    gm_advice advice = advise(&work, (gm_advise_options){"alveo-u55c", .rows = 10000000000});
    assert_int_equal(advice.costs[advice.cost_count - 1].units, 31);
    for (const gm_board_cost *cost = advice.costs; cost < advice.costs + advice.cost_count;
         cost++) {
        double least = 1e10 * (64 + 64 + 8) / 4 / cost->units;
        assert_true((double)cost->cycles > least && (double)cost->cycles < 1.1 * least);
        assert_true(cost->seconds > 0.99 * fmax(cost->compute_seconds, cost->host_seconds));
    }
    free_job(&work);
}

static void wrong_options_are_refused(void **state) {
    (void)state;
    job work = make_job(&(trial){{8, 8}, 64, .is_kmeans = true});
    gm_advice advice;
#define REFUSED(status, words, ...)                                                                \
    assert_fails(gm_advise(work.model, &(gm_advise_options){__VA_ARGS__}, &advice), status, words)
    REFUSED(GM_ERROR_USAGE, "no board", "zybo", .rows = 1);
    REFUSED(GM_ERROR_USAGE, "from 1", "ac701", .rows = 0);
    REFUSED(GM_ERROR_USAGE, "at most 1 unit", "ac701", 1, .units = 2);
    REFUSED(GM_ERROR_USAGE, "labels, not values", "ac701", 1, .emit = GM_EMIT_VALUES);
    work.rows.columns = 7;
    REFUSED(GM_ERROR_INPUT, "8 columns", "ac701", 1, .sample = &work.rows);
    free_job(&work);
}

int main(void) {
    const struct CMUnitTest tests[] = {
#ifdef GATEMILL_SIM
        cmocka_unit_test(cycles_are_within_5_percent_of_the_simulators),
#endif
        cmocka_unit_test(a_tiny_job_stays_on_the_processor),
        cmocka_unit_test(a_long_job_nears_the_arrays_peak_on_every_unit),
        cmocka_unit_test(wrong_options_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

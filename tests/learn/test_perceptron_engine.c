// SPDX-License-Identifier: Apache-2.0
// The perceptron's training: the plain C recurrence, the SIMD kernels and the RTL agree bit for
// bit.
#include "api/device.h"
#include "base/memory.h"
#include "cpu/neurons.h"
#include "support/bare_link.h"
#include "support/check.h"

#include <math.h>
#include <string.h>

typedef struct trial {
    const char *shape; // NULL leaves the engine out
    size_t rows, columns, outputs, batch, epochs;
    double rate, spread; // of the starting weights, as a share of their range
} trial;

typedef struct plain_run {
    const gm_lesson *lesson;
    const gm_perceptron_program *program;
    uint64_t *weights, *settled, loss, excess;
} plain_run;

static void train_row(plain_run *run, size_t row) {
    const gm_lesson *lesson = run->lesson;
    size_t columns = lesson->rows.columns;
    const int32_t *values = (const int32_t *)lesson->rows.data + row * columns;
    for (size_t output = 0; output < lesson->outputs; output++) {
        size_t first = output * (columns + 1);
        int64_t sum = 0;
        for (size_t column = 0; column <= columns; column++)
            sum += gm_perceptron_term(column < columns ? values[column] : (int32_t)lesson->one,
                                      (int32_t)(run->settled[first + column] >> 32));
        int64_t step = gm_perceptron_step(
            run->program, sum, lesson->labels[row] == (int32_t)(lesson->first_class + output),
            &run->loss);
        for (size_t column = 0; column <= columns; column++) {
            run->weights[first + column] +=
                (uint64_t)(step * (column < columns ? values[column] : (int32_t)lesson->one));
            run->excess |= gm_perceptron_excess(run->weights[first + column]);
        }
    }
}

static gm_status train_plainly(void *context, const gm_turn *turn) {
    plain_run *run = context;
    const gm_lesson *lesson = run->lesson;
    for (size_t index = 0; index < turn->count; index++) {
        if ((turn->first_place + index) % lesson->rows.count % lesson->options.batch == 0) {
            memcpy(run->settled, run->weights,
                   lesson->outputs * (lesson->rows.columns + 1) * sizeof(uint64_t));
            run->loss = 0;
        }
        train_row(run, turn->rows[index]);
    }
    return GM_OK;
}

static void compare(gm_engine *engine, const plain_run *wanted, const uint64_t *start,
                    size_t bytes) {
    gm_learnt learnt = {.weights = memcpy(must_alloc(1, bytes), start, bytes)};
    assert_ok(
        engine ? gm_engine_learn(engine, wanted->lesson, wanted->program, &learnt, &(gm_report){0})
               : gm_processor_learn(wanted->lesson, wanted->program, &learnt));
    assert_memory_equal(learnt.weights, wanted->weights, bytes);
    assert_true(learnt.loss == ldexp((double)wanted->loss, -GM_CURVE_BITS));
    assert_int_equal(learnt.overflowed, wanted->excess >> 63);
    free(learnt.weights);
}

// Returns whether the weights overflowed.
static bool check(trial job) {
    size_t count = job.outputs * (job.columns + 1);
    gm_perceptron_program program;
    assert_ok(gm_perceptron_program_make(random_uniform(1, 60), job.spread < 1 ? 512 : job.rate,
                                         job.rate, &program));
    int32_t *values = must_alloc(job.rows * job.columns, sizeof *values),
            *labels = must_alloc(job.rows, sizeof *labels);
    double *offset = must_alloc(job.columns, sizeof *offset),
           *gain = must_alloc(job.columns, sizeof *gain);
    uint64_t *start = must_alloc(3 * count, sizeof *start);
    for (size_t index = 0; index < job.rows * job.columns; index++)
        values[index] =
            (int32_t)(random_between(0, 30)  ? ldexp(random_uniform(-1, 1), program.code_bits)
                      : random_between(0, 1) ? -(1 << 23)
                                             : (1 << 23) - 1);
    for (size_t row = 0; row < job.rows; row++)
        labels[row] = (int32_t)random_between(0, (int64_t)GM_MAX(job.outputs, 2) - 1);
    for (size_t column = 0; column < job.columns; column++)
        gain[column] = 1;
    for (size_t index = 0; index < count; index++)
        start[count + index] = start[index] =
            (uint64_t)(int64_t)ldexp(job.spread < 1 ? job.spread * random_uniform(-1, 1)
                                     : index % 2    ? 0.999999
                                                    : -0.999999,
                                     62);

    gm_lesson lesson = {{values, GM_INT32, job.rows, job.columns, job.columns * sizeof *values},
                        labels,
                        offset,
                        gain,
                        ldexp(1, program.code_bits),
                        (uint32_t)job.outputs,
                        job.outputs == 1,
                        {.batch = GM_MIN(job.batch, job.rows),
                         .epochs = job.epochs,
                         .seed = random_bits(),
                         .timeout = 10}};
    plain_run wanted = {&lesson, &program, start + count, .settled = start + 2 * count};
    assert_ok(gm_lesson_walk(&lesson, 7, 0, 1, train_plainly, &wanted));
    assert_true(job.spread > 0 || memcmp(wanted.weights, start, count * sizeof *start) != 0);
    compare(NULL, &wanted, start, count * sizeof *start);
    if (job.shape) {
        gm_device *device =
            open_bare_device(open_bare_link(job.shape, job.rows > 500 ? 100 << 10 : 0));
        compare(device->engine, &wanted, start, count * sizeof *start);
        gm_device_close(device);
    }
    free(values), free(labels), free(offset), free(gain), free(start);
    return wanted.excess >> 63;
}

static void random_lessons_match(const char *const *shapes) {
    static const double spreads[] = {0, 1e-4, 1e-3, 0.5};
    for (int index = 0; index < 48; index++)
        check((trial){shapes[index % 3], (size_t)random_between(1, 40),
                      (size_t)random_between(1, index % 3 ? 30 : 15),
                      index % 2 ? 1 : (size_t)random_between(3, 7), (size_t)random_between(1, 12),
                      (size_t)random_between(1, 3), pow(10, random_uniform(-3, 1)),
                      spreads[index / 3 % 4]});
}

static void the_kernels_match(void **state) {
    (void)state;
    random_lessons_match((const char *[3]){NULL});
}

#ifdef GATEMILL_SIM
static void the_engine_matches(void **state) {
    (void)state;
    random_lessons_match((const char *[]){"test-tiny", "test-small", "alveo"});
    // This rate fills the step's bits, and so gives the curve its largest rises.
    check((trial){"test-small", 200, 7, 7, 1, 1, 3.37, 1e-4});
}

static void batches_span_rounds_and_packets(void **state) {
    (void)state;
    check((trial){"test-small", 2000, 2, 1, 1500, 2, 0.001, 0});
    check((trial){"alveo", 700, 3, 3, 600, 1, 0.001, 0});
}

static void wide_rows_and_many_outputs_match(void **state) {
    (void)state;
    check((trial){"alveo", 5, 8191, 1, 2, 1, 0.001, 0});
    check((trial){"alveo", 4, 784, 12, 3, 1, 0.01, 0});
    check((trial){"test-small", 30, 3, 300, 4, 1, 0.1, 0});
}

static void an_overflow_is_reported(void **state) {
    (void)state;
    assert_true(check((trial){"alveo", 20, 9, 3, 2, 1, 1e-6, 1}));
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_kernels_match),
#ifdef GATEMILL_SIM
        cmocka_unit_test(the_engine_matches),
        cmocka_unit_test(batches_span_rounds_and_packets),
        cmocka_unit_test(wide_rows_and_many_outputs_match),
        cmocka_unit_test(an_overflow_is_reported),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

// SPDX-License-Identifier: Apache-2.0
// One call of training: standardises the features, picks number formats, and runs the device.
#include "learn/perceptron.h"

#include "api/device.h"
#include "base/memory.h"
#include "base/rows.h"
#include "base/status.h"
#include "cpu/neurons.h"
#include "model/scaling.h"
#include "runtime/span.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
    DEFAULT_BATCH = 16,
    DEFAULT_EPOCHS = 10,
    LEAST_DEFAULT_UPDATES = 2000,
    COLUMN_ARRAYS = 9,
};
static const double DEFAULT_RATE = 0.5, FIRST_WEIGHT_RANGE = 1024, WIDENING = 256;

typedef struct training {
    const gm_perceptron *start;
    gm_lesson lesson;
    size_t weight_count;
    // One number a column. The first row is the centre, so that no sum loses a large offset.
    double *centre, *sums, *squares, *low, *high;
    double *offset, *scale;        // the model's own
    double *row_offset, *row_gain; // with the options' before them
    double reach;
    double *weights;
    int64_t *codes;
} training;

static gm_status accept_options(const gm_train_options *given, size_t rows,
                                gm_train_options *options) {
    *options = given ? *given : (gm_train_options){0};
    if (!(options->rate >= 0) || !isfinite(options->rate) || !(options->timeout >= 0))
        return GM_FAIL(GM_ERROR_USAGE, "the rate and the timeout must be numbers above 0");
    options->rate = options->rate > 0 ? options->rate : DEFAULT_RATE;
    options->timeout = options->timeout > 0 ? options->timeout : GM_DEFAULT_TIMEOUT;
    options->batch = GM_MIN(options->batch ? options->batch : DEFAULT_BATCH, rows);
    if (!options->epochs)
        options->epochs = GM_MAX(DEFAULT_EPOCHS, gm_divide_up(LEAST_DEFAULT_UPDATES,
                                                              gm_divide_up(rows, options->batch)));
    if ((double)options->epochs * (double)rows > 1e18)
        return GM_FAIL(GM_ERROR_USAGE, "%zu epochs are too many", options->epochs);
    return GM_OK;
}

static gm_status accept(const gm_perceptron *perceptron, const gm_rows *rows, const int32_t *labels,
                        const gm_train_options *options, gm_lesson *lesson) {
    *lesson = (gm_lesson){.labels = labels,
                          .outputs = (uint32_t)perceptron->outputs,
                          .first_class = perceptron->outputs == 1,
                          .one = 1};
    GM_TRY(gm_rows_accept(rows, &lesson->rows));
    if (rows->columns != perceptron->inputs)
        return GM_FAIL(
            GM_ERROR_INPUT,
            "rows have %zu columns, but the perceptron takes %zu; select the right columns",
            rows->columns, perceptron->inputs);
    if (!rows->count || !labels)
        return GM_FAIL(GM_ERROR_USAGE, "training needs rows, and a label for each");
    for (size_t row = 0; row < rows->count; row++)
        if ((size_t)labels[row] >= perceptron->classes)
            return GM_FAIL(GM_ERROR_INPUT, "row %zu has the class index %d; give 0 to %zu", row + 1,
                           labels[row], perceptron->classes - 1);
    GM_TRY(accept_options(options, rows->count, &lesson->options));
    options = &lesson->options;
    GM_TRY(gm_scaling_check("offset", options->offset, options->offset_count, rows->columns));
    return gm_scaling_check("scale", options->scale, options->scale_count, rows->columns);
}

static gm_status survey(training *job) {
    GM_SPAN(GM_STAGE_SCAN);
    const gm_rows *rows = &job->lesson.rows;
    gm_row_read(rows, 0, job->centre);
    gm_neuron_kernels_for(gm_isa_best())
        ->survey(rows, job->centre, job->sums, job->squares, job->low, job->high);
    for (size_t column = 0; column < rows->columns; column++) {
        if (isfinite(job->squares[column]))
            continue;
        for (size_t row = 0; row < rows->count; row++)
            GM_TRY(gm_row_require_finite(rows, row));
        return GM_FAIL(GM_ERROR_INPUT, "column %zu has values too large to train on; scale it down",
                       column + 1);
    }
    return GM_OK;
}

static gm_status scale_column(training *job, size_t column) {
    const gm_train_options *options = &job->lesson.options;
    double offset = gm_scaling_at(options->offset, options->offset_count, column, 0);
    double gain = gm_scaling_at(options->scale, options->scale_count, column, 1);
    double count = (double)job->lesson.rows.count, mean = job->sums[column] / count;
    double spread = sqrt(fmax(job->squares[column] / count - mean * mean, 0)) * fabs(gain);
    job->offset[column] = 0;
    job->scale[column] = 1;
    if (!options->no_standardise && job->start->is_standardised) {
        job->offset[column] = job->start->offset[column];
        job->scale[column] = job->start->scale[column];
    } else if (!options->no_standardise) {
        job->offset[column] = (job->centre[column] + mean - offset) * gain;
        // A spread of a few last places is rounding in a constant column.
        if (spread > 4 * DBL_EPSILON * fabs(job->offset[column]) && spread > FLT_MIN)
            job->scale[column] = 1 / spread;
    }
    GM_TRY(gm_scaling_compose(job->offset[column], job->scale[column], column, &offset, &gain));
    job->row_offset[column] = offset;
    job->row_gain[column] = gain;
    double centre = job->centre[column] - offset;
    job->reach =
        fmax(job->reach,
             fmax(fabs(centre + job->low[column]), fabs(centre + job->high[column])) * fabs(gain));
    return GM_OK;
}

// Gives weights that compute the same sums from the newly scaled inputs.
static void carry_over(training *job) {
    const gm_perceptron *start = job->start;
    memcpy(job->weights, start->weights, job->weight_count * sizeof(double));
    for (double *weights = job->weights; weights < job->weights + job->weight_count;
         weights += start->inputs + 1)
        for (size_t column = 0; column < start->inputs; column++) {
            weights[start->inputs] += weights[column] * start->scale[column] *
                                      (job->offset[column] - start->offset[column]);
            weights[column] *= start->scale[column] / job->scale[column];
        }
}

static gm_status try_integers(training *job, gm_device *device, double range, gm_learnt *learnt,
                              gm_report *report) {
    gm_lesson lesson = job->lesson;
    gm_perceptron_program program;
    GM_TRY(gm_perceptron_program_make(
        job->reach, range, lesson.options.rate / (double)lesson.options.batch, &program));
    double *gain = job->sums; // no longer needed
    for (size_t column = 0; column < lesson.rows.columns; column++)
        gain[column] = ldexp(job->row_gain[column], program.code_bits);
    lesson.gain = gain;
    lesson.one = ldexp(1, program.code_bits);
    for (size_t index = 0; index < job->weight_count; index++)
        job->codes[index] = llrint(ldexp(job->weights[index], program.weight_bits));
    *learnt = (gm_learnt){.weights = job->codes};
    GM_TRY(device->engine ? gm_engine_learn(device->engine, &lesson, &program, learnt, report)
                          : gm_processor_learn(&lesson, &program, learnt));
    for (size_t index = 0; !learnt->overflowed && index < job->weight_count; index++)
        job->weights[index] = ldexp((double)job->codes[index], -program.weight_bits);
    return GM_OK;
}

static gm_status learn(training *job, gm_device *device, gm_learnt *learnt, gm_report *report) {
    if (device->prefers_float) {
        *learnt = (gm_learnt){.weights = job->weights};
        return gm_processor_learn(&job->lesson, NULL, learnt);
    }
    if (job->lesson.rows.columns >= GM_MAX_CODED_INPUTS)
        return GM_FAIL(GM_ERROR_INPUT,
                       "rows have %zu columns, and no engine trains on more than %d; select fewer, "
                       "or train on cpu",
                       job->lesson.rows.columns, GM_MAX_CODED_INPUTS - 1);
    double range = FIRST_WEIGHT_RANGE / 2;
    for (size_t index = 0; index < job->weight_count; index++)
        range = fmax(range, 2 * fabs(job->weights[index]));
    do {
        GM_TRY(try_integers(job, device, range, learnt, report));
        range *= WIDENING;
    } while (learnt->overflowed);
    return GM_OK;
}

static gm_status run(training *job, gm_device *device, gm_train_report *report) {
    const gm_lesson *lesson = &job->lesson;
    size_t rows = lesson->rows.count;
    GM_TRY(survey(job));
    for (size_t column = 0; column < lesson->rows.columns; column++)
        GM_TRY(scale_column(job, column));
    carry_over(job);
    gm_learnt learnt;
    GM_TRY(learn(job, device, &learnt, &report->run));
    for (size_t index = 0; index < job->weight_count; index++)
        if (!isfinite(job->weights[index]))
            return GM_FAIL(GM_ERROR_INPUT, "the weights grew past float64; lower the rate");
    size_t last_batch = (rows - 1) % lesson->options.batch + 1;
    report->loss = learnt.loss / (double)last_batch / lesson->outputs;
    report->epochs = lesson->options.epochs;
    report->run.rows = (uint64_t)rows * report->epochs;
    report->run.bits = device->prefers_float ? 64 : 32;
    return GM_OK;
}

gm_status gm_perceptron_train(gm_perceptron *perceptron, gm_device *device, const gm_rows *rows,
                              const int32_t *labels, const gm_train_options *options,
                              gm_train_report *report) {
    if (!perceptron || !device)
        return GM_FAIL(GM_ERROR_USAGE, "training needs a perceptron and a device");
    GM_TRY(gm_device_check_models(device));
    size_t inputs = perceptron->inputs;
    training job = {perceptron, .weight_count = perceptron->outputs * (inputs + 1), .reach = 1};
    GM_TRY(accept(perceptron, rows, labels, options, &job.lesson));
    double *numbers = gm_alloc(COLUMN_ARRAYS * inputs + 2 * job.weight_count, sizeof(double));
    if (!numbers)
        return GM_OUT_OF_MEMORY();
    double **arrays[COLUMN_ARRAYS] = {&job.centre, &job.sums,       &job.squares,
                                      &job.low,    &job.high,       &job.offset,
                                      &job.scale,  &job.row_offset, &job.row_gain};
    for (size_t index = 0; index < COLUMN_ARRAYS; index++)
        *arrays[index] = numbers + index * inputs;
    job.weights = numbers + COLUMN_ARRAYS * inputs;
    job.codes = (int64_t *)(job.weights + job.weight_count);
    job.lesson.offset = job.row_offset;
    job.lesson.gain = job.row_gain;

    gm_train_report made = {.run.device = device->name};
    gm_span call = gm_span_begin_call("train", GM_STAGE_COMPUTE, made.run.stage_seconds);
    gm_status status = run(&job, device, &made);
    // A forward and a backward product for each weight.
    gm_call_end(&call, &made.run, 4 * (double)job.weight_count * (double)made.run.rows);
    if (status == GM_OK) {
        memcpy(perceptron->weights, job.weights, job.weight_count * sizeof(double));
        memcpy(perceptron->offset, job.offset, inputs * sizeof(double));
        memcpy(perceptron->scale, job.scale, inputs * sizeof(double));
        perceptron->is_standardised = !job.lesson.options.no_standardise;
        if (report)
            *report = made;
    }
    free(numbers);
    return status;
}

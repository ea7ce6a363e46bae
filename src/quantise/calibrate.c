// SPDX-License-Identifier: Apache-2.0
#include "quantise/calibrate.h"

#include "base/memory.h"
#include "base/pool.h"
#include "base/rows.h"
#include "base/status.h"
#include "cpu/kernel.h"
#include "model/evaluate.h"

#include <math.h>
#include <string.h>

enum {
    SAMPLE_BYTES = 24 << 20, // for a copy of the rows, and again for their answers
    MIN_SAMPLE_ROWS = 16,
    TRACE_BYTES = 2 << 20, // of one thread's sums
    TALLY_BYTES = 8 << 20,
    MAX_PARTS = 16,
    ROWS_PER_EXTREME = 4, // at most one sample row in so many is there for holding an extreme
};

// Beyond this, squares and widened ranges would leave float64.
static const double LARGEST_MAGNITUDE = 1e150;

// Running figures, one a feature.
typedef struct tally {
    double *low, *high, *sum, *squares;
} tally;

// One thread's memory.
typedef struct tracer {
    void *scratch;
    float *traced; // a block of rows' sums
    float **sums;  // where each layer's start
    uint8_t *flags;
    int32_t *labels;
    double *features, *tensors; // one row's
} tracer;

// The sample is cut into parts that owe nothing to the threads, so the totals are always the same.
typedef struct trace_job {
    gm_calibration *calibration;
    const uint8_t *left_out;
    gm_kernel *kernel;
    size_t block_rows, part_rows, parts;
    double *tallies;
    tracer *tracers;
} trace_job;

double gm_deviation_unit(double low, double high) {
    return fmax(high - low, fmax(fabs(low), fabs(high)) / 50);
}

// ---- The sample ---------------------------------------------------------------------------------

// Hidden features are often at their farthest where an input is.
static void insert_extreme_rows(gm_calibration *calibration, const gm_rows *rows) {
    const gm_rows *sample = &calibration->sample;
    size_t columns = GM_MIN(rows->columns, sample->count / (2 * ROWS_PER_EXTREME));
    for (size_t index = 0; index < 2 * columns; index++) {
        size_t column = (size_t)((uint64_t)(index / 2) * rows->columns / columns);
        if (calibration->columns[column].low == calibration->columns[column].high)
            continue;
        size_t row = gm_scan_extreme_row(rows, calibration->columns, column, index % 2);
        size_t place = index * (sample->count / (2 * columns));
        memcpy((void *)gm_row_at(sample, place), gm_row_at(rows, row), sample->stride);
    }
}

static gm_status take_sample(gm_calibration *calibration, const gm_rows *rows, size_t count) {
    size_t answer_bytes = (2 * gm_graph_outputs(calibration->graph) + 7) * sizeof(double);
    count = GM_MIN(count, GM_MAX(SAMPLE_BYTES / answer_bytes, MIN_SAMPLE_ROWS));
    calibration->is_whole = count >= rows->count;
    if (calibration->is_whole) {
        calibration->sample = *rows;
        return GM_OK;
    }
    size_t row_bytes = rows->columns * gm_type_size(rows->type);
    count = GM_MIN(count, GM_MAX(SAMPLE_BYTES / row_bytes, MIN_SAMPLE_ROWS));
    GM_TRY(gm_rows_sample(rows, count, &calibration->sample));
    insert_extreme_rows(calibration, rows);
    return GM_OK;
}

// ---- Tracing ------------------------------------------------------------------------------------

static tally tally_of(const trace_job *job, size_t part) {
    size_t features = gm_feature_count(job->calibration);
    double *low = job->tallies + part * 4 * features;
    return (tally){low, low + features, low + 2 * features, low + 3 * features};
}

static void add_row(const double *restrict values, size_t count, double *restrict low,
                    double *restrict high, double *restrict sum, double *restrict squares) {
    for (size_t index = 0; index < count; index++) {
        double value = values[index];
        low[index] = GM_MIN(low[index], value);
        high[index] = GM_MAX(high[index], value);
        sum[index] += value;
        squares[index] += value * value;
    }
}

// Fills in the layers' features, after the raw row. A row that float32 cannot vouch for is
// evaluated in float64.
static void read_sums(const gm_calibration *calibration, const tracer *mine, size_t row) {
    const gm_graph *graph = calibration->graph;
    if (mine->flags[row]) {
        memcpy(mine->tensors, mine->features, graph->inputs * sizeof(double));
        gm_graph_evaluate(graph, mine->tensors);
    }
    for (uint32_t index = 0; index < graph->layer_count; index++) {
        const gm_layer *layer = &graph->layers[index];
        double *sums = mine->features + calibration->starts[index + 1];
        if (mine->flags[row]) {
            gm_layer_sums(graph, layer, mine->tensors, sums);
            continue;
        }
        const float *traced = mine->sums[index] + row * layer->width;
        for (size_t output = 0; output < layer->width; output++)
            sums[output] = traced[output];
    }
}

static void keep_answer(const gm_calibration *calibration, const double *features, size_t row) {
    const gm_graph *graph = calibration->graph;
    size_t outputs = gm_graph_outputs(graph);
    double *values = calibration->values + row * outputs;
    memcpy(values, features + calibration->starts[graph->layer_count], outputs * sizeof *values);
    memcpy(calibration->sums + row * outputs, values, outputs * sizeof *values);
    calibration->labels[row] = gm_graph_finish(graph, values, &calibration->gaps[row]);
}

static void trace_part(void *context, size_t part, unsigned worker) {
    const trace_job *job = context;
    const gm_calibration *calibration = job->calibration;
    const tracer *mine = &job->tracers[worker];
    size_t features = gm_feature_count(calibration);
    tally totals = tally_of(job, part);
    for (size_t feature = 0; feature < features; feature++) {
        totals.low[feature] = INFINITY;
        totals.high[feature] = -INFINITY;
    }
    size_t end = GM_MIN((part + 1) * job->part_rows, calibration->sample.count);
    for (size_t first = part * job->part_rows; first < end; first += job->block_rows) {
        gm_rows block =
            gm_rows_slice(&calibration->sample, first, GM_MIN(job->block_rows, end - first));
        gm_outputs outputs = {.labels = mine->labels, .flags = mine->flags};
        gm_float_network_trace(job->kernel, &block, &outputs, mine->sums, mine->scratch);
        for (size_t row = 0; row < block.count; row++) {
            if (job->left_out && job->left_out[first + row])
                continue;
            gm_row_read(&block, row, mine->features);
            read_sums(calibration, mine, row);
            add_row(mine->features, features, totals.low, totals.high, totals.sum, totals.squares);
            keep_answer(calibration, mine->features, first + row);
        }
    }
}

static gm_status create_tracer(const trace_job *job, tracer *made) {
    const gm_calibration *calibration = job->calibration;
    const gm_graph *graph = calibration->graph;
    size_t features = gm_feature_count(calibration);
    *made = (tracer){
        .scratch = gm_alloc(job->kernel->scratch_bytes, 1),
        .traced = gm_alloc(features - graph->inputs, job->block_rows * sizeof(float)),
        .sums = gm_alloc(graph->layer_count, sizeof(float *)),
        .flags = gm_alloc(job->block_rows, 1),
        .labels = gm_alloc(job->block_rows, sizeof(int32_t)),
        .features = gm_alloc(features, sizeof(double)),
        .tensors = gm_alloc(features, sizeof(double)),
    };
    if (!made->scratch || !made->traced || !made->sums || !made->flags || !made->labels ||
        !made->features || !made->tensors)
        return GM_OUT_OF_MEMORY();
    for (uint32_t index = 0; index < graph->layer_count; index++)
        made->sums[index] =
            made->traced + (calibration->starts[index + 1] - graph->inputs) * job->block_rows;
    return GM_OK;
}

static void release_tracer(tracer *done) {
    free(done->scratch);
    free(done->traced);
    free(done->sums);
    free(done->flags);
    free(done->labels);
    free(done->features);
    free(done->tensors);
}

static gm_spread merge_parts(const trace_job *job, size_t feature) {
    gm_spread spread = {.low = INFINITY, .high = -INFINITY};
    double sum = 0, squares = 0, rows = (double)job->calibration->spread_rows;
    for (size_t part = 0; part < job->parts; part++) {
        tally totals = tally_of(job, part);
        spread.low = GM_MIN(spread.low, totals.low[feature]);
        spread.high = GM_MAX(spread.high, totals.high[feature]);
        sum += totals.sum[feature];
        squares += totals.squares[feature];
    }
    if (isnan(sum))
        spread.high = INFINITY;
    spread.mean = fmin(fmax(sum / rows, spread.low), spread.high);
    double variance = fmax(squares / rows - spread.mean * spread.mean, 0);
    spread.deviation = fmin(sqrt(variance), (spread.high - spread.low) / 2);
    return spread;
}

static gm_status trace_sample(gm_calibration *calibration, const uint8_t *left_out) {
    size_t features = gm_feature_count(calibration), rows = calibration->sample.count;
    trace_job job = {.calibration = calibration, .left_out = left_out};
    GM_TRY(gm_float_network_create(calibration->graph, gm_isa_best(), &job.kernel));
    size_t fitting_rows = GM_MAX(TRACE_BYTES / sizeof(float) / features, 1);
    job.block_rows = GM_MIN(GM_MIN(job.kernel->block_rows, rows), fitting_rows);
    size_t most_parts = GM_MIN(GM_MAX(TALLY_BYTES / sizeof(gm_spread) / features, 2), MAX_PARTS);
    job.part_rows = gm_round_up(gm_divide_up(rows, most_parts), job.block_rows);
    job.parts = gm_divide_up(rows, job.part_rows);

    unsigned workers = job.parts > 1 ? gm_pool_size() : 1;
    job.tallies = gm_alloc(job.parts * features, sizeof(gm_spread));
    job.tracers = gm_alloc(workers, sizeof *job.tracers);
    gm_status status = job.tallies && job.tracers ? GM_OK : GM_OUT_OF_MEMORY();
    for (unsigned worker = 0; status == GM_OK && worker < workers; worker++)
        status = create_tracer(&job, &job.tracers[worker]);
    if (status == GM_OK) {
        gm_pool_run(job.parts, trace_part, &job);
        for (size_t feature = 0; feature < features; feature++)
            calibration->spreads[feature] = merge_parts(&job, feature);
    }
    for (unsigned worker = 0; job.tracers && worker < workers; worker++)
        release_tracer(&job.tracers[worker]);
    free(job.tracers);
    free(job.tallies);
    gm_kernel_free(job.kernel);
    return status;
}

// ---- The whole ----------------------------------------------------------------------------------

static gm_status check_magnitudes(const gm_calibration *calibration) {
    const gm_graph *graph = calibration->graph;
    for (uint32_t tensor = 0; tensor <= graph->layer_count; tensor++)
        for (uint32_t index = 0; index < gm_tensor_width(graph, tensor); index++) {
            const gm_spread *spread = &gm_tensor_spreads(calibration, tensor)[index];
            if (fabs(spread->low) < LARGEST_MAGNITUDE && fabs(spread->high) < LARGEST_MAGNITUDE)
                continue;
            if (!tensor)
                return GM_FAIL(GM_ERROR_INPUT,
                               "column %u holds a value beyond %g, which no integer format can "
                               "take; remove that row",
                               index + 1, LARGEST_MAGNITUDE);
            return GM_FAIL(GM_ERROR_INPUT,
                           "layer '%s' goes beyond %g on these rows, which no integer format can "
                           "take; check the rows' scale",
                           graph->layers[tensor - 1].name, LARGEST_MAGNITUDE);
        }
    return GM_OK;
}

static gm_status find_units(gm_calibration *calibration) {
    size_t outputs = gm_graph_outputs(calibration->graph);
    double *high = calibration->units, *low = gm_alloc(outputs, sizeof *low);
    if (!low)
        return GM_OUT_OF_MEMORY();
    memcpy(low, calibration->values, outputs * sizeof *low);
    memcpy(high, calibration->values, outputs * sizeof *high);
    for (size_t row = 1; row < calibration->sample.count; row++)
        for (size_t output = 0; output < outputs; output++) {
            low[output] = GM_MIN(low[output], calibration->values[row * outputs + output]);
            high[output] = GM_MAX(high[output], calibration->values[row * outputs + output]);
        }
    bool probabilities = gm_graph_gives_probabilities(calibration->graph);
    for (size_t output = 0; output < outputs; output++)
        calibration->units[output] =
            probabilities ? 1 : gm_deviation_unit(low[output], high[output]);
    free(low);
    return GM_OK;
}

gm_status gm_calibrate(const gm_graph *graph, const gm_rows *rows, const gm_column_scan *columns,
                       size_t sample_rows, gm_calibration *calibration) {
    *calibration = (gm_calibration){.graph = graph, .columns = columns};
    GM_TRY(take_sample(calibration, rows, sample_rows));
    size_t count = calibration->sample.count, outputs = gm_graph_outputs(graph);
    calibration->spread_rows = count;
    calibration->starts = gm_alloc(graph->layer_count + 2, sizeof(size_t));
    calibration->spreads = gm_alloc(gm_graph_tensor_values(graph), sizeof(gm_spread));
    calibration->sums = gm_alloc(count, outputs * sizeof(double));
    calibration->values = gm_alloc(count, outputs * sizeof(double));
    calibration->gaps = gm_alloc(count, sizeof(double));
    calibration->labels = gm_alloc(count, sizeof(int32_t));
    calibration->units = gm_alloc(outputs, sizeof(double));
    if (!calibration->starts || !calibration->spreads || !calibration->sums ||
        !calibration->values || !calibration->gaps || !calibration->labels || !calibration->units)
        return GM_OUT_OF_MEMORY();
    for (uint32_t tensor = 0; tensor <= graph->layer_count; tensor++)
        calibration->starts[tensor + 1] =
            calibration->starts[tensor] + gm_tensor_width(graph, tensor);

    GM_TRY(trace_sample(calibration, NULL));
    for (uint32_t column = 0; column < graph->inputs; column++) {
        calibration->spreads[column].low = columns[column].low;
        calibration->spreads[column].high = columns[column].high;
    }
    GM_TRY(check_magnitudes(calibration));
    return find_units(calibration);
}

gm_status gm_calibration_narrow(gm_calibration *calibration, const uint8_t *left_out) {
    calibration->spread_rows = 0;
    for (size_t row = 0; row < calibration->sample.count; row++)
        calibration->spread_rows += !left_out[row];
    return trace_sample(calibration, left_out);
}

void gm_calibration_release(gm_calibration *calibration) {
    if (!calibration->is_whole)
        free((void *)calibration->sample.data);
    free(calibration->starts);
    free(calibration->spreads);
    free(calibration->sums);
    free(calibration->values);
    free(calibration->gaps);
    free(calibration->labels);
    free(calibration->units);
}

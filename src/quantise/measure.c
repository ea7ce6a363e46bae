// SPDX-License-Identifier: Apache-2.0
#include "quantise/measure.h"

#include "base/memory.h"
#include "base/pool.h"
#include "base/rows.h"
#include "base/status.h"
#include "cpu/kernel.h"
#include "model/evaluate.h"
#include "quantise/ranges.h"
#include "quantise/reference.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
    BLOCK_SUMS = 1 << 18,
    // What gm_measure_layers may spend: multiplications, and rows.
    LAYER_BUDGET = 1 << 26,
    MIN_LAYER_ROWS = 4,
    MAX_LAYER_ROWS = 1024,
};

// ---- Rows ---------------------------------------------------------------------------------------

typedef struct row_memory {
    void *scratch;
    double *sums;
    uint8_t *flags;
} row_memory;

typedef struct row_job {
    const gm_calibration *calibration;
    gm_kernel *kernel;
    size_t block_rows;
    double *steepness;  // one an output: the most deviation that an error of 1 in its sum can make
    row_memory *memory; // one a thread
    gm_row_error *errors;
} row_job;

// A saturating function hides the errors of most rows, and a sample may have none on its slope.
static double steepness_of(const gm_calibration *calibration, uint32_t output) {
    const gm_graph *graph = calibration->graph;
    const gm_spread *spread = &gm_tensor_spreads(calibration, graph->layer_count)[output];
    const gm_function *function = &gm_last_layer(graph)->function;
    double places[] = {spread->low, spread->high, fmin(fmax(0, spread->low), spread->high)};
    double slope = 0, nudge = 0x1p-10;
    for (size_t index = 0; index < GM_COUNT_OF(places); index++) {
        gm_range around = {places[index] - nudge, places[index] + nudge};
        gm_range values = gm_function_range(function, around);
        slope = fmax(slope, (values.high - values.low) / (2 * nudge));
    }
    slope *= fabs(graph->output.scale[output]) * (graph->head == GM_HEAD_SOFTMAX ? 0.25 : 1);
    return calibration->units[output] > 0 ? slope / calibration->units[output] : 0;
}

static gm_row_error compare_row(const row_job *job, size_t row, double *sums) {
    const gm_calibration *calibration = job->calibration;
    size_t outputs = gm_graph_outputs(calibration->graph);
    double gap = 0, deviation = 0, exposure = 0;
    for (size_t output = 0; output < outputs; output++) {
        double error = fabs(sums[output] - calibration->sums[row * outputs + output]);
        exposure = GM_MAX(exposure, error * job->steepness[output]);
    }
    bool differs = gm_graph_finish(calibration->graph, sums, &gap) != calibration->labels[row];
    for (size_t output = 0; output < outputs; output++) {
        double error = fabs(sums[output] - calibration->values[row * outputs + output]);
        if (error > deviation * calibration->units[output])
            deviation = GM_MIN(error / calibration->units[output], FLT_MAX);
    }
    double float_gap = differs ? -calibration->gaps[row] : calibration->gaps[row];
    return (gm_row_error){deviation, gap, fabs(gap - float_gap), exposure, false, differs};
}

static void measure_block(void *context, size_t block, unsigned worker) {
    const row_job *job = context;
    const gm_calibration *calibration = job->calibration;
    const row_memory *mine = &job->memory[worker];
    size_t first = block * job->block_rows, outputs = gm_graph_outputs(calibration->graph);
    gm_rows rows = gm_rows_slice(&calibration->sample, first,
                                 GM_MIN(job->block_rows, calibration->sample.count - first));
    job->kernel->run(job->kernel, &rows, &(gm_outputs){.values = mine->sums, .flags = mine->flags},
                     mine->scratch);
    for (size_t row = 0; row < rows.count; row++) {
        job->errors[first + row] = compare_row(job, first + row, mine->sums + row * outputs);
        job->errors[first + row].saturated = mine->flags[row];
    }
}

static gm_status measure_blocks(row_job *job) {
    size_t rows = job->calibration->sample.count;
    size_t outputs = gm_graph_outputs(job->calibration->graph);
    job->block_rows =
        GM_MIN(GM_MIN(job->kernel->block_rows, rows), gm_divide_up(BLOCK_SUMS, outputs));
    size_t blocks = gm_divide_up(rows, job->block_rows);
    unsigned workers = blocks > 1 ? gm_pool_size() : 1;
    job->memory = gm_alloc(workers, sizeof *job->memory);
    if (!job->memory)
        return GM_OUT_OF_MEMORY();
    bool whole = true;
    for (row_memory *mine = job->memory; mine < job->memory + workers; mine++) {
        mine->scratch = gm_alloc(job->kernel->scratch_bytes, 1);
        mine->sums = gm_alloc(job->block_rows * outputs, sizeof(double));
        mine->flags = gm_alloc(job->block_rows, 1);
        whole = whole && mine->scratch && mine->sums && mine->flags;
    }
    if (whole)
        gm_pool_run(blocks, measure_block, job);
    for (row_memory *mine = job->memory; mine < job->memory + workers; mine++) {
        free(mine->scratch);
        free(mine->sums);
        free(mine->flags);
    }
    free(job->memory);
    return whole ? GM_OK : GM_OUT_OF_MEMORY();
}

gm_status gm_measure_rows(const gm_calibration *calibration, const gm_program *program,
                          gm_row_error *errors) {
    // The kernel gets a view of the graph that stops at the last sums, which the gaps need.
    gm_graph bare = *calibration->graph;
    uint32_t outputs = gm_graph_outputs(&bare);
    bare.head = GM_HEAD_NONE;
    bare.ends_in_label = false;
    bare.value_type = GM_FLOAT64;
    GM_TRY(gm_feature_map_create(outputs, &bare.output));
    bare.layers = gm_alloc(bare.layer_count, sizeof *bare.layers);
    row_job job = {.calibration = calibration, .errors = errors};
    job.steepness = gm_alloc(outputs, sizeof *job.steepness);
    gm_status status = bare.layers && job.steepness ? GM_OK : GM_OUT_OF_MEMORY();
    if (status == GM_OK) {
        for (uint32_t output = 0; output < outputs; output++)
            job.steepness[output] = steepness_of(calibration, output);
        memcpy(bare.layers, calibration->graph->layers, bare.layer_count * sizeof *bare.layers);
        bare.layers[bare.layer_count - 1].function = (gm_function){.kind = GM_IDENTITY};
        status = gm_int_network_create(program, &bare, gm_isa_best(), &job.kernel);
    }
    if (status == GM_OK)
        status = measure_blocks(&job);
    gm_kernel_free(job.kernel);
    free(job.steepness);
    free(bare.layers);
    gm_feature_map_release(&bare.output);
    return status;
}

// ---- Layers -------------------------------------------------------------------------------------

typedef struct layer_memory {
    gm_reference *reference;
    double *tensors;
    double *errors; // the largest so far, one a layer
} layer_memory;

typedef struct layer_job {
    const gm_calibration *calibration;
    size_t stride; // between the sample rows that are taken
    layer_memory *memory;
} layer_job;

static void compare_layers(void *context, size_t task, unsigned worker) {
    const layer_job *job = context;
    const gm_calibration *calibration = job->calibration;
    const layer_memory *mine = &job->memory[worker];
    const gm_program *program = mine->reference->program;
    size_t row = task * job->stride;
    gm_row_flag flag =
        gm_reference_run(mine->reference, &calibration->sample, row, &(gm_outputs){0});
    if (flag.cause == GM_FLAGGED_BY_INPUT || flag.cause == GM_FLAGGED_BY_LAYER)
        return;
    gm_row_read(&calibration->sample, row, mine->tensors);
    gm_graph_evaluate(calibration->graph, mine->tensors);
    for (uint32_t index = 0; index + 1 < program->layer_count; index++) {
        const gm_int_layer *layer = &program->layers[index];
        const double *exact = mine->tensors + calibration->starts[index + 1];
        const int16_t *codes = mine->reference->codes[index + 1];
        for (uint32_t output = 0; output < layer->width; output++) {
            double value = layer->offset[output] + layer->step[output] * codes[output];
            mine->errors[index] = fmax(mine->errors[index], fabs(value - exact[output]));
        }
    }
}

static double layer_unit(const gm_calibration *calibration, uint32_t index) {
    const gm_layer *layer = &calibration->graph->layers[index];
    const gm_spread *spreads = gm_tensor_spreads(calibration, index + 1);
    gm_range sums = {INFINITY, -INFINITY};
    for (uint32_t output = 0; output < layer->width; output++)
        sums =
            (gm_range){fmin(sums.low, spreads[output].low), fmax(sums.high, spreads[output].high)};
    gm_range values = gm_function_range(&layer->function, sums);
    return gm_deviation_unit(values.low, values.high);
}

static gm_status create_layer_memory(const gm_calibration *calibration, const gm_program *program,
                                     layer_memory *made) {
    made->tensors = gm_alloc(gm_feature_count(calibration), sizeof(double));
    made->errors = gm_alloc(program->layer_count, sizeof(double));
    if (!made->tensors || !made->errors)
        return GM_OUT_OF_MEMORY();
    return gm_reference_create(program, calibration->graph, &made->reference);
}

gm_status gm_measure_layers(const gm_calibration *calibration, gm_program *program) {
    uint64_t affordable =
        LAYER_BUDGET / (gm_graph_weights(calibration->graph) + gm_feature_count(calibration));
    size_t rows = (size_t)GM_MIN(GM_MAX(affordable, MIN_LAYER_ROWS), MAX_LAYER_ROWS);
    unsigned workers = gm_pool_size();
    layer_job job = {calibration, gm_divide_up(calibration->sample.count, rows),
                     gm_alloc(workers, sizeof(layer_memory))};
    if (!job.memory)
        return GM_OUT_OF_MEMORY();
    gm_status status = GM_OK;
    for (unsigned worker = 0; status == GM_OK && worker < workers; worker++)
        status = create_layer_memory(calibration, program, &job.memory[worker]);
    if (status == GM_OK)
        gm_pool_run(gm_divide_up(calibration->sample.count, job.stride), compare_layers, &job);

    for (uint32_t index = 0; status == GM_OK && index + 1 < program->layer_count; index++) {
        double error = 0, unit = layer_unit(calibration, index);
        for (unsigned worker = 0; worker < workers; worker++)
            error = fmax(error, job.memory[worker].errors[index]);
        program->layers[index].deviation = unit > 0 ? error / unit : 0;
    }
    for (unsigned worker = 0; worker < workers; worker++) {
        gm_reference_free(job.memory[worker].reference);
        free(job.memory[worker].tensors);
        free(job.memory[worker].errors);
    }
    free(job.memory);
    return status;
}

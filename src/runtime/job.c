// SPDX-License-Identifier: Apache-2.0
#include "runtime/job.h"

#include "base/memory.h"
#include "base/pool.h"
#include "base/random.h"
#include "base/rows.h"
#include "base/status.h"
#include "quantise/reference.h"

#include <stdio.h>
#include <string.h>

enum {
    EXAMPLES = 16
};

struct gm_job_worker {
    _Alignas(GM_CACHE_LINE) size_t flagged;
    size_t examples[EXAMPLES]; // a fair sample of its flagged rows
    uint64_t random;
};

gm_status gm_job_create(const gm_graph *graph, bool device_uses_integers, bool redoes,
                        gm_job **job) {
    *job = gm_alloc(1, sizeof **job);
    if (!*job)
        return GM_OUT_OF_MEMORY();
    (*job)->graph = graph;
    (*job)->workers = gm_alloc(gm_pool_size(), sizeof(gm_job_worker));
    gm_status status = (*job)->workers ? GM_OK : GM_OUT_OF_MEMORY();
    if (status == GM_OK && redoes)
        status = gm_redo_create(graph, device_uses_integers, &(*job)->redo);
    if (status != GM_OK) {
        gm_job_free(*job);
        *job = NULL;
    }
    return status;
}

void gm_job_free(gm_job *job) {
    if (!job)
        return;
    free(job->workers);
    gm_redo_free(job->redo);
    free(job);
}

void gm_job_begin(gm_job *job, const gm_rows *rows, const gm_outputs *outputs) {
    job->rows = *rows;
    job->outputs = *outputs;
    atomic_store_explicit(&job->first_bad_row, SIZE_MAX, memory_order_relaxed);
    for (unsigned worker = 0; worker < gm_pool_size(); worker++)
        job->workers[worker].flagged = job->workers[worker].random = 0;
    if (job->redo)
        gm_redo_begin(job->redo, &job->rows, &job->outputs);
    if (outputs->flags)
        memset(outputs->flags, 0, rows->count);
}

static void note_flagged(gm_job_worker *worker, size_t row) {
    size_t place = worker->flagged++;
    if (place >= EXAMPLES)
        place = (size_t)(gm_random_next(&worker->random) % worker->flagged);
    if (place < EXAMPLES)
        worker->examples[place] = row;
}

static void note_bad(gm_job *job, size_t row) {
    size_t known = job->first_bad_row;
    while (row < known && !atomic_compare_exchange_weak(&job->first_bad_row, &known, row))
        continue;
}

void gm_job_settle(gm_job *job, unsigned worker, size_t first, size_t count, const uint8_t *flags) {
    const uint8_t *end = flags + count;
    for (const uint8_t *flag = flags; (flag = memchr(flag, 1, (size_t)(end - flag))); flag++) {
        size_t row = first + (size_t)(flag - flags);
        if (gm_row_require_finite(&job->rows, row) != GM_OK) {
            note_bad(job, row);
            return;
        }
        note_flagged(&job->workers[worker], row);
        if (job->outputs.flags)
            job->outputs.flags[row] = 1;
        if (job->redo)
            gm_redo_add(job->redo, worker, row);
    }
}

gm_status gm_job_end(const gm_job *job, uint64_t *flagged_rows) {
    if (job->first_bad_row != SIZE_MAX) {
        GM_TRY(gm_row_require_finite(&job->rows, job->first_bad_row));
        return GM_FAIL(GM_ERROR_STOPPED, "the call was abandoned");
    }
    if (job->redo)
        gm_redo_finish(job->redo);
    *flagged_rows = 0;
    for (unsigned worker = 0; worker < gm_pool_size(); worker++)
        *flagged_rows += job->workers[worker].flagged;
    return GM_OK;
}

static gm_row_flag commonest(const gm_row_flag *flags, size_t count) {
    gm_row_flag best = {0};
    size_t most = 0;
    for (const gm_row_flag *flag = flags; flag < flags + count; flag++) {
        size_t alike = 0;
        for (const gm_row_flag *other = flags; other < flags + count; other++)
            alike += other->cause == flag->cause && other->where == flag->where;
        if (alike > most) {
            most = alike;
            best = *flag;
        }
    }
    return best;
}

struct gm_examples {
    size_t count;
    bool has_labels, has_values; // the job's outputs
    double rows[];
};

// calloc leaves the pages untouched until a call has flagged rows.
gm_examples *gm_examples_create(const gm_graph *graph) {
    return calloc(1, sizeof(gm_examples) + (size_t)EXAMPLES * graph->inputs * sizeof(double));
}

void gm_job_take_examples(const gm_job *job, gm_examples *examples) {
    const gm_job_worker *busiest = job->workers;
    for (unsigned worker = 1; worker < gm_pool_size(); worker++)
        if (job->workers[worker].flagged > busiest->flagged)
            busiest = &job->workers[worker];
    examples->count = GM_MIN(busiest->flagged, EXAMPLES);
    examples->has_labels = job->outputs.labels;
    examples->has_values = job->outputs.values;
    for (size_t index = 0; index < examples->count; index++)
        gm_row_read(&job->rows, busiest->examples[index],
                    examples->rows + index * job->graph->inputs);
}

static gm_status find_cause(const gm_examples *examples, const gm_graph *graph,
                            const gm_program *program, gm_row_flag *cause) {
    gm_reference *reference = NULL;
    GM_TRY(gm_reference_create(program, graph, &reference));
    int32_t label = 0;
    double *values = gm_alloc(gm_graph_outputs(graph), sizeof *values);
    gm_outputs outputs = {.labels = examples->has_labels ? &label : NULL,
                          .values = examples->has_values ? values : NULL};
    gm_rows rows = {examples->rows, GM_FLOAT64, values ? examples->count : 0, graph->inputs,
                    graph->inputs * sizeof(double)};
    gm_row_flag flags[EXAMPLES];
    for (size_t index = 0; index < rows.count; index++) {
        gm_rows one = gm_rows_slice(&rows, index, 1);
        flags[index] = gm_reference_run(reference, &one, 0, &outputs);
    }
    *cause = commonest(flags, rows.count);
    gm_status status = values ? GM_OK : GM_OUT_OF_MEMORY();
    gm_reference_free(reference);
    free(values);
    return status;
}

void gm_examples_explain(const gm_examples *examples, const gm_graph *graph,
                         const gm_program *program, char *text, size_t size) {
    gm_row_flag flag = {0};
    if (program && find_cause(examples, graph, program, &flag) != GM_OK)
        snprintf(text, size, "there was no memory to find out why");
    else if (flag.cause == GM_FLAGGED_BY_INPUT)
        snprintf(text, size,
                 "column %u holds values that its number format does not; calibrate on rows like "
                 "these, or rescale the column",
                 flag.where + 1);
    else if (flag.cause == GM_FLAGGED_BY_LAYER)
        snprintf(text, size, "layer %u (%s) saturates; calibrate on rows like these",
                 flag.where + 1, graph->layers[flag.where].name);
    else if (graph->is_kmeans)
        snprintf(text, size,
                 "the centroid layer cannot tell the two nearest centroids apart; merge centroids "
                 "that nearly coincide, or rescale the columns");
    else if (flag.cause == GM_FLAGGED_BY_TIE)
        snprintf(text, size, "layer %u (%s) gives near ties between classes", flag.where + 1,
                 graph->layers[flag.where].name);
    else
        snprintf(text, size,
                 "a column or layer overflows float32, or loses too much precision in it; rescale "
                 "the data");
}

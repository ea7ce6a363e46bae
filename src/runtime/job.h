// SPDX-License-Identifier: Apache-2.0
// One call's rows and outputs, and what becomes of the rows that a device flags: each is checked
// for NaN, counted, and computed again in floating point. One gm_job serves call after call.
#pragma once

#include "cpu/kernel.h"
#include "runtime/redo.h"

#include <stdatomic.h>

typedef struct gm_job_worker gm_job_worker;

typedef struct gm_job {
    const gm_graph *graph;
    gm_rows rows;
    gm_outputs outputs;
    double timeout;

    gm_redo *redo; // NULL where flagged rows keep the device's answers
    gm_job_worker *workers;
    atomic_size_t first_bad_row;
} gm_job;

gm_status gm_job_create(const gm_graph *graph, bool device_uses_integers, bool redoes,
                        gm_job **job);
void gm_job_free(gm_job *job);

void gm_job_begin(gm_job *job, const gm_rows *rows, const gm_outputs *outputs);

// A backend calls this once it has written these rows' outputs, unless none is flagged. `worker` is
// the pool's number for the calling thread.
void gm_job_settle(gm_job *job, unsigned worker, size_t first, size_t count, const uint8_t *flags);

// Whether a bad row before this one has doomed the call, so that this one may be skipped.
static inline bool gm_job_fails_before(const gm_job *job, size_t row) {
    return atomic_load_explicit(&job->first_bad_row, memory_order_relaxed) < row;
}

// Redoes the rows that still wait. Fails where a row was not finite, naming the first, or where the
// call was abandoned.
gm_status gm_job_end(const gm_job *job, uint64_t *flagged_rows);

// A copy of a sample of a job's flagged rows. Release it with free.
typedef struct gm_examples gm_examples;

gm_examples *gm_examples_create(const gm_graph *graph);
void gm_job_take_examples(const gm_job *job, gm_examples *examples);
// Says which column or layer flagged most of them. `program` may be NULL.
void gm_examples_explain(const gm_examples *examples, const gm_graph *graph,
                         const gm_program *program, char *text, size_t size);

// SPDX-License-Identifier: Apache-2.0
#include "runtime/host_sums.h"

#include "base/memory.h"
#include "base/rows.h"
#include "base/status.h"
#include "cpu/encode.h"
#include "runtime/backend.h"

#include <string.h>

static gm_status rank(gm_engine *engine, const gm_program *program, gm_job *job,
                      gm_report *report) {
    void *plan = NULL;
    GM_TRY(gm_engine_backend.prepare(engine, job->graph, program, job->timeout, &plan));
    gm_status status = gm_engine_backend.run(plan, job, report);
    gm_engine_backend.release(plan);
    uint64_t flagged = 0;
    return status == GM_OK ? gm_job_end(job, &flagged) : status;
}

static gm_status add(const gm_input_format *input, const gm_job *job,
                     const gm_cluster_sums *result) {
    size_t width = gm_input_width(input);
    gm_encoder *encoder = NULL;
    int16_t *codes = gm_alloc(width, sizeof *codes);
    gm_status status =
        codes ? gm_encoder_create(input, gm_isa_best(), &encoder) : GM_OUT_OF_MEMORY();
    memset(result->flags, 0, gm_divide_up(job->rows.count, 8));
    for (size_t row = 0; status == GM_OK && row < job->rows.count; row++) {
        uint8_t flag = job->outputs.flags[row];
        result->flags[row / 8] |= (uint8_t)(flag << row % 8);
        if (flag)
            continue;
        gm_rows one = gm_rows_slice(&job->rows, row, 1);
        gm_encode(encoder, &one, codes, width, &flag);
        size_t cluster = (size_t)job->outputs.labels[row];
        for (size_t column = 0; column < width; column++)
            result->sums[cluster * width + column] += codes[column];
        result->counts[cluster]++;
    }
    gm_encoder_free(encoder);
    free(codes);
    return status;
}

gm_status gm_host_sums(gm_engine *engine, const gm_graph *graph, const gm_program *program,
                       const gm_rows *rows, double timeout, const gm_cluster_sums *result,
                       gm_report *report) {
    gm_outputs outputs = {.labels = gm_alloc(rows->count, sizeof(int32_t)),
                          .flags = gm_alloc(rows->count, 1)};
    gm_job *job = NULL;
    gm_status status = outputs.labels && outputs.flags ? gm_job_create(graph, true, false, &job)
                                                       : GM_OUT_OF_MEMORY();
    if (status == GM_OK) {
        job->timeout = timeout;
        gm_job_begin(job, rows, &outputs);
        status = rank(engine, program, job, report);
    }
    if (status == GM_OK)
        status = add(&program->input, job, result);
    gm_job_free(job);
    free(outputs.labels);
    free(outputs.flags);
    return status;
}

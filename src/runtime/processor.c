// SPDX-License-Identifier: Apache-2.0
// The backend of cpu and emu: one kernel, on the thread pool.
#include "runtime/backend.h"

#include "base/memory.h"
#include "base/pool.h"
#include "base/rows.h"
#include "base/status.h"
#include "model/evaluate.h"
#include "runtime/span.h"

// In multiplications: less than the first is not worth waking a thread for, and the second makes
// the cost of taking a task vanish.
enum {
    LEAST_TASK_WORK = 200000,
    AMPLE_TASK_WORK = 2000000,
    TASKS_A_THREAD = 8
};

typedef struct processor_plan {
    const gm_graph *graph;
    const gm_program *program;
    gm_kernel *kernel;
    bool is_brief;
    uint64_t rows_run;
    size_t least_rows, ample_rows; // of a task
    size_t flags_at, worker_bytes;
    char *scratch;
} processor_plan;

typedef struct processor_call {
    const processor_plan *plan;
    gm_job *job;
    size_t task_rows;
} processor_call;

static void release(void *opaque) {
    processor_plan *plan = opaque;
    gm_kernel_free(plan->kernel);
    free(plan->scratch);
    free(plan);
}

static size_t rows_for(const gm_graph *graph, uint64_t work) {
    // Reading a value and finishing an output each cost about as much as several multiplications.
    uint64_t ends = (uint64_t)graph->inputs + gm_graph_outputs(graph);
    return (size_t)(work / (gm_graph_weights(graph) + 8 * ends) + 1);
}

// Takes the kernel over, in place of any that the plan had.
static gm_status adopt(processor_plan *plan, gm_kernel *kernel) {
    size_t flags_at = gm_round_up(kernel->scratch_bytes, GM_CACHE_LINE);
    size_t worker_bytes = flags_at + gm_round_up(kernel->block_rows, GM_CACHE_LINE);
    char *scratch = gm_alloc(gm_pool_size(), worker_bytes);
    if (!scratch) {
        gm_kernel_free(kernel);
        return GM_OUT_OF_MEMORY();
    }
    gm_kernel_free(plan->kernel);
    free(plan->scratch);
    plan->kernel = kernel;
    plan->flags_at = flags_at;
    plan->worker_bytes = worker_bytes;
    plan->scratch = scratch;
    return GM_OK;
}

static gm_status equip(processor_plan *plan, bool brief) {
    gm_kernel *kernel = NULL;
    gm_isa isa = gm_isa_best();
    GM_TRY(brief           ? gm_brief_int_kmeans_create(plan->program, isa, &kernel)
           : plan->program ? gm_int_kernel_create(plan->program, plan->graph, isa, &kernel)
                           : gm_float_kernel_create(plan->graph, isa, &kernel));
    GM_TRY(adopt(plan, kernel));
    plan->is_brief = brief;
    return GM_OK;
}

static gm_status prepare(gm_engine *engine, const gm_graph *graph, const gm_program *program,
                         double timeout, void **opaque) {
    (void)engine, (void)timeout;
    GM_SPAN(GM_STAGE_ALLOCATE);
    processor_plan *plan = gm_alloc(1, sizeof *plan);
    if (!plan)
        return GM_OUT_OF_MEMORY();
    *plan = (processor_plan){
        .graph = graph,
        .program = program,
        .least_rows = rows_for(graph, LEAST_TASK_WORK),
        .ample_rows = rows_for(graph, AMPLE_TASK_WORK),
    };
    // A program that was made from a few rows is most often for those rows alone.
    gm_status status =
        equip(plan, program && graph->is_kmeans && program->measured.rows <= GM_BRIEF_ROWS);
    if (status == GM_OK)
        *opaque = plan;
    else
        release(plan);
    return status;
}

static void run_task(void *context, size_t task, unsigned worker) {
    const processor_call *call = context;
    const processor_plan *plan = call->plan;
    const gm_kernel *kernel = plan->kernel;
    gm_job *job = call->job;
    char *scratch = plan->scratch + worker * plan->worker_bytes;
    size_t first = task * call->task_rows;
    size_t end = GM_MIN(first + call->task_rows, job->rows.count);
    for (; first < end && !gm_job_fails_before(job, first); first += kernel->block_rows) {
        gm_rows rows = gm_rows_slice(&job->rows, first, GM_MIN(kernel->block_rows, end - first));
        gm_outputs outputs = gm_outputs_from(plan->graph, &job->outputs, first);
        outputs.flags = (uint8_t *)scratch + plan->flags_at;
        if (kernel->run(kernel, &rows, &outputs, scratch)) {
            GM_SPAN(GM_STAGE_REDO);
            gm_job_settle(job, worker, first, rows.count, outputs.flags);
        }
    }
}

static size_t choose_task_rows(const processor_plan *plan, size_t rows) {
    if (rows <= plan->kernel->shared_rows)
        return rows;
    size_t block = plan->kernel->block_rows, share = gm_divide_up(rows, gm_pool_size());
    // With few blocks a thread, equal shares matter more than whole blocks.
    if (share < TASKS_A_THREAD * block)
        return GM_MAX(gm_divide_up(share, gm_divide_up(share, block)), plan->least_rows);
    return gm_round_up(GM_MIN(plan->ample_rows, share / TASKS_A_THREAD), block);
}

static gm_status run(void *opaque, gm_job *job, gm_report *report) {
    (void)report;
    processor_plan *plan = opaque;
    plan->rows_run += job->rows.count;
    if (plan->is_brief && plan->rows_run > GM_BRIEF_ROWS)
        GM_TRY(equip(plan, false));
    processor_call call = {plan, job, choose_task_rows(plan, job->rows.count)};
    gm_pool_run(gm_divide_up(job->rows.count, call.task_rows), run_task, &call);
    return GM_OK;
}

const gm_backend gm_processor_backend = {prepare, run, release};

// SPDX-License-Identifier: Apache-2.0
// A model on a device: picks the program, runs the backend, and writes the report.
#include "api/session.h"

#include "api/model.h"
#include "base/memory.h"
#include "base/rows.h"
#include "base/status.h"
#include "quantise/quantise.h"
#include "runtime/span.h"

#include <stdio.h>
#include <string.h>

static unsigned compiled_bits(const gm_model *model) {
    return model->graph.is_kmeans ? GM_MIN(model->program->input.bits, 16) : model->program->bits;
}

static gm_status check_options(const gm_model *model, const gm_session_options *options) {
    if (options->bits != 0 && options->bits != 8 && options->bits != 16)
        return GM_FAIL(GM_ERROR_USAGE, "bits must be 8 or 16, not %u", options->bits);
    if (!(options->timeout >= 0))
        return GM_FAIL(GM_ERROR_USAGE, "the timeout must be above 0 seconds");
    if (model->program && options->bits && options->bits != compiled_bits(model))
        return GM_FAIL(
            GM_ERROR_USAGE,
            "the model was compiled for %u bits, not %u; compile it again to change that",
            compiled_bits(model), options->bits);
    return GM_OK;
}

static gm_status equip(gm_session *session, const gm_model *model,
                       const gm_session_options *options) {
    gm_device *device = session->device;
    const gm_graph *graph = session->graph;
    unsigned bits = model->program ? compiled_bits(model) : options->bits;
    bool uses_integers = !device->prefers_float || (bits == 8 && !graph->is_kmeans);
    session->program = uses_integers ? model->program : NULL;
    session->quantises_each_call = uses_integers && !model->program;
    session->bits = options->bits;
    session->operations = (graph->is_kmeans ? 3 : 2) * (double)gm_graph_weights(graph);
    session->has_labels = graph->is_kmeans || gm_graph_outputs(graph) > 1 ||
                          gm_last_layer(graph)->function.kind == GM_SIGMOID;

    GM_TRY(gm_job_create(graph, uses_integers, !options->no_redo, &session->job));
    session->job->timeout = options->timeout > 0 ? options->timeout : GM_DEFAULT_TIMEOUT;
    if (session->quantises_each_call) {
        // Without the redo, a call's answers would depend on the calls before it.
        if (!graph->is_kmeans || options->no_redo)
            return GM_OK;
        session->kept = gm_kept_create(graph);
        return session->kept ? GM_OK : GM_OUT_OF_MEMORY();
    }
    session->examples = gm_examples_create(graph);
    if (!session->examples)
        return GM_OUT_OF_MEMORY();
    return device->backend->prepare(device->engine, graph, session->program, session->job->timeout,
                                    &session->plan);
}

gm_status gm_session_create(gm_device *device, const gm_model *model,
                            const gm_session_options *options, gm_session **session) {
    static const gm_session_options defaults;
    *session = NULL;
    if (!device || !model)
        return GM_FAIL(GM_ERROR_USAGE, "a session needs a device and a model");
    GM_TRY(gm_device_check_models(device));
    options = options ? options : &defaults;
    GM_TRY(check_options(model, options));
    gm_session *made = gm_alloc(1, sizeof *made);
    if (!made)
        return GM_OUT_OF_MEMORY();
    pthread_mutex_init(&made->lock, NULL);
    made->device = device;
    made->graph = &model->graph;
    made->last.report = (gm_report){.device = device->name, .source = "measured"};
    gm_span call =
        gm_span_begin_call("create session", GM_STAGE_ALLOCATE, made->unreported_seconds);
    gm_status status = equip(made, model, options);
    gm_span_end(&call);
    if (status == GM_OK)
        *session = made;
    else
        gm_session_free(made);
    return status;
}

static void drop_plan(gm_session *session) {
    if (session->plan)
        session->device->backend->release(session->plan);
    gm_program_free(session->own_program);
    session->plan = NULL;
    session->program = session->own_program = NULL;
}

void gm_session_free(gm_session *session) {
    if (!session)
        return;
    gm_backlog_free(session->backlog);
    drop_plan(session);
    gm_kept_free(session->kept);
    gm_job_free(session->job);
    free(session->examples);
    pthread_mutex_destroy(&session->lock);
    free(session);
}

gm_status gm_session_accept(const gm_session *session, const gm_rows *rows,
                            const gm_outputs *outputs, gm_rows *accepted) {
    GM_TRY(gm_rows_accept(rows, accepted));
    const gm_graph *graph = session->graph;
    if (rows->columns != graph->inputs)
        return GM_FAIL(GM_ERROR_INPUT,
                       "rows have %zu columns, but the model takes %u; select the right columns",
                       rows->columns, graph->inputs);
    if (!outputs || (!outputs->labels && !outputs->values && rows->count))
        return GM_FAIL(GM_ERROR_USAGE, "give room for labels, values or both");
    if (outputs->values && graph->is_kmeans)
        return GM_FAIL(GM_ERROR_USAGE, "K-means gives labels, not values");
    if (outputs->labels && !session->has_labels)
        return GM_FAIL(GM_ERROR_USAGE,
                       "the model has one output and no sigmoid, so it gives values, not labels");
    return GM_OK;
}

static void explain(const gm_session *session, const gm_examples *examples,
                    const gm_program *program, gm_outcome *outcome) {
    size_t length = strlen(outcome->warning);
    gm_examples_explain(examples, session->graph, program, outcome->warning + length,
                        sizeof outcome->warning - length);
    outcome->lacks_cause = false;
}

// Finding the cause takes far longer than a small call, so gm_run leaves it to gm_session_report.
static gm_status warn_of_flags(gm_session *session, const gm_program *program,
                               gm_outcome *outcome) {
    double share = (double)outcome->report.flagged_rows / (double)outcome->report.rows;
    if (share <= GM_ORDINARY_REDO_SHARE)
        return GM_OK;
    snprintf(outcome->warning, sizeof outcome->warning, "%.1f%% of the rows were %s: ", 100 * share,
             session->job->redo ? "redone on the host" : "flagged");
    if (outcome->lacks_cause) {
        gm_job_take_examples(session->job, session->examples);
        return GM_OK;
    }
    gm_examples *examples = gm_examples_create(session->graph);
    if (!examples)
        return GM_OUT_OF_MEMORY();
    gm_job_take_examples(session->job, examples);
    explain(session, examples, program, outcome);
    free(examples);
    return GM_OK;
}

static gm_status run_plan(gm_session *session, gm_report *report) {
    const gm_program *program = session->program;
    GM_TRY(session->device->backend->run(session->plan, session->job, report));
    GM_TRY(gm_job_end(session->job, &report->flagged_rows));
    report->redone_rows = session->job->redo ? report->flagged_rows : 0;
    report->bits = !program || gm_in_halves(&program->input) ? 32 : program->input.bits;
    report->deviation = program ? program->measured.deviation : 0;
    return GM_OK;
}

static gm_status run_and_warn(gm_session *session, gm_outcome *outcome) {
    GM_TRY(run_plan(session, &outcome->report));
    return warn_of_flags(session, session->program, outcome);
}

static gm_status quantise(gm_session *session, const gm_rows *rows, bool expects_others) {
    gm_device *device = session->device;
    gm_quantise_options options = {session->bits, GM_DEFAULT_TOLERANCE, .for_one_call = true,
                                   .expects_others = expects_others};
    drop_plan(session);
    gm_span scan = gm_span_begin(GM_STAGE_SCAN);
    gm_status status = gm_quantise(session->graph, rows, &options, &session->own_program);
    gm_span_end(&scan);
    GM_TRY(status);
    session->program = session->own_program;
    return device->backend->prepare(device->engine, session->graph, session->program,
                                    session->job->timeout, &session->plan);
}

// Sets *served unless the program flags too many rows, in which case the job is as it was.
static gm_status try_kept_program(gm_session *session, gm_report *report, bool *served) {
    gm_job *job = session->job;
    GM_TRY(run_plan(session, report));
    *served = gm_kept_tolerates(session->kept, job->rows.count, report->flagged_rows);
    if (!*served)
        gm_job_begin(job, &job->rows, &job->outputs);
    return GM_OK;
}

// Tries the last program, then one that also suits earlier rows, then one for these rows alone.
static gm_status run_kmeans(gm_session *session, gm_outcome *outcome) {
    gm_kept_program *kept = session->kept;
    const gm_rows *rows = &session->job->rows;
    bool served = false;
    if (session->plan && gm_kept_suits(kept, rows))
        GM_TRY(try_kept_program(session, &outcome->report, &served));
    if (served)
        return GM_OK;
    gm_rows recalled = gm_kept_recall(kept, rows);
    // A bad row is reported below, under its own number.
    if (recalled.count > rows->count && quantise(session, &recalled, true) == GM_OK) {
        GM_TRY(gm_kept_note(kept, session->program, &recalled));
        GM_TRY(try_kept_program(session, &outcome->report, &served));
    }
    if (served)
        return GM_OK;
    if (recalled.count > rows->count)
        gm_kept_forget_rows(kept);
    GM_TRY(quantise(session, rows, false));
    GM_TRY(run_and_warn(session, outcome));
    return gm_kept_note(kept, outcome->warning[0] ? NULL : session->program, rows);
}

static gm_status quantise_and_run(gm_session *session, gm_outcome *outcome) {
    gm_status status = session->kept ? run_kmeans(session, outcome)
                                     : quantise(session, &session->job->rows, false);
    if (status == GM_OK && !session->kept)
        status = run_and_warn(session, outcome);
    if (status != GM_OK || !session->kept)
        drop_plan(session);
    return status;
}

static gm_status run_locked(gm_session *session, const gm_rows *rows, const gm_outputs *outputs,
                            gm_outcome *outcome) {
    gm_report *report = &outcome->report;
    *report = (gm_report){.device = session->device->name, .rows = rows->count};
    outcome->warning[0] = '\0';
    memcpy(report->stage_seconds, session->unreported_seconds, sizeof report->stage_seconds);
    gm_span call = gm_span_begin_call("run", GM_STAGE_COMPUTE, report->stage_seconds);
    gm_status status = GM_OK;
    if (rows->count) {
        gm_job_begin(session->job, rows, outputs);
        status = (session->quantises_each_call ? quantise_and_run : run_and_warn)(session, outcome);
    }
    gm_call_end(&call, report, session->operations * (double)rows->count);
    GM_TRY(status);
    memset(session->unreported_seconds, 0, sizeof session->unreported_seconds);
    return GM_OK;
}

gm_status gm_session_execute(gm_session *session, const gm_rows *rows, const gm_outputs *outputs,
                             gm_outcome *outcome) {
    gm_outcome made;
    made.lacks_cause = outcome == &session->last && session->examples;
    pthread_mutex_lock(&session->lock);
    gm_status status = run_locked(session, rows, outputs, &made);
    if (status == GM_OK)
        *outcome = made;
    pthread_mutex_unlock(&session->lock);
    return status;
}

gm_status gm_run(gm_session *session, const gm_rows *rows, const gm_outputs *outputs) {
    gm_rows accepted;
    GM_TRY(gm_session_accept(session, rows, outputs, &accepted));
    return gm_session_execute(session, &accepted, outputs, &session->last);
}

void gm_session_report(const gm_session *session, gm_report *report) {
    if (session->last.warning[0] && session->last.lacks_cause) {
        gm_session *changed = (gm_session *)session;
        pthread_mutex_lock(&changed->lock);
        if (session->last.warning[0] && session->last.lacks_cause)
            explain(session, session->examples, session->program, &changed->last);
        pthread_mutex_unlock(&changed->lock);
    }
    *report = session->last.report;
    report->warning = session->last.warning[0] ? session->last.warning : NULL;
}

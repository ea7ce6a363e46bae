// SPDX-License-Identifier: Apache-2.0
// gm_advise: times this processor, models the board, and compares the two.
#include "api/made_up_rows.h"
#include "api/model.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/rows.h"
#include "base/status.h"
#include "model/evaluate.h"
#include "quantise/quantise.h"
#include "runtime/cost.h"

#include <math.h>
#include <string.h>

enum {
    // Of the rows and outputs that are timed.
    LEAST_BYTES = 4 << 20,
    MOST_BYTES = 72 << 20,
    MADE_UP_VALUES = 1 << 18,
    LEAST_ROWS = 64,
    MOST_TIMINGS = 5,
    CPU_STEP = 4, // from one timed number of rows to the next
    SCAN_STEP = 32,
};
static const double MOST_ROWS = 1e15;
// Timing stops repeating, and stops growing, after so long.
static const double REPEAT_SECONDS = 0.02, LONG_CALL_SECONDS = 0.015;
static const double WORTH_A_UNIT = 0.95; // of the time without it

typedef struct study {
    const gm_model *model;
    gm_advise_options options;
    gm_rows rows; // the sample, over and over
    void *own_rows, *own_sample;
    gm_program *own_program;
    gm_board_job job;
    gm_curve cpu, scan, boards[GM_MAX_UNIT_COUNTS];
} study;

// ---- Rows ---------------------------------------------------------------------------------------

static gm_status accept_sample(study *work, gm_rows *sample) {
    const gm_graph *graph = &work->model->graph;
    if (!work->options.sample) {
        size_t count = GM_MAX(MADE_UP_VALUES / graph->inputs, LEAST_ROWS);
        GM_TRY(gm_make_up_rows(graph, work->model->program, count, sample));
        work->own_sample = (void *)sample->data;
        return GM_OK;
    }
    GM_TRY(gm_rows_accept(work->options.sample, sample));
    if (sample->columns != graph->inputs || !sample->count)
        return GM_FAIL(GM_ERROR_INPUT,
                       "the sample is %zu x %zu; give rows of the model's %u columns",
                       sample->count, sample->columns, graph->inputs);
    return GM_OK;
}

static gm_status lay_out_rows(study *work, const gm_rows *sample) {
    const gm_graph *graph = &work->model->graph;
    bool labels = work->options.emit ? work->options.emit == GM_EMIT_LABELS : graph->ends_in_label;
    size_t row_bytes = sample->columns * gm_type_size(sample->type);
    size_t output_bytes =
        labels ? sizeof(int32_t) : gm_graph_outputs(graph) * gm_type_size(graph->value_type);
    size_t both = row_bytes + output_bytes;
    size_t count = (size_t)GM_MIN(work->options.rows, MOST_BYTES / both);
    count = GM_MAX(count, GM_MAX(LEAST_BYTES / both, LEAST_ROWS));
    void *outputs = calloc(count, output_bytes);
    work->job.outputs = (gm_outputs){labels ? outputs : NULL, labels ? NULL : outputs, NULL};
    work->rows = gm_rows_slice(sample, 0, count);
    if (count <= sample->count)
        return outputs ? GM_OK : GM_OUT_OF_MEMORY();
    char *rows = work->own_rows = calloc(count, row_bytes);
    if (!rows || !outputs)
        return GM_OUT_OF_MEMORY();
    for (size_t row = 0; row < sample->count; row++)
        memcpy(rows + row * row_bytes, gm_row_at(sample, row), row_bytes);
    for (size_t done = sample->count; done < count; done *= 2)
        memcpy(rows + done * row_bytes, rows, GM_MIN(done, count - done) * row_bytes);
    work->rows = (gm_rows){rows, sample->type, count, sample->columns, row_bytes};
    return GM_OK;
}

// As many as the job has, as far as there are any.
static size_t timed_rows(const study *work) {
    return (size_t)GM_MIN(work->options.rows, work->rows.count);
}

// ---- This processor -----------------------------------------------------------------------------

typedef gm_status timed_call(study *work, void *context, const gm_rows *rows);

// Adds the best of a few timings to the curve.
static gm_status add_timing(study *work, timed_call *call, void *context, size_t count,
                            gm_curve *curve) {
    gm_rows rows = gm_rows_slice(&work->rows, 0, count);
    double began = gm_now(), best = INFINITY, now = began;
    for (int timing = 0;
         timing < MOST_TIMINGS && now - began < REPEAT_SECONDS * (timing < 2 ? 3 : 1); timing++) {
        double before = now;
        GM_TRY(call(work, context, &rows));
        now = gm_now();
        best = fmin(best, now - before);
    }
    curve->points[curve->count++] = (gm_curve_point){(double)count, {best}};
    return GM_OK;
}

static gm_status run_session(study *work, void *session, const gm_rows *rows) {
    return gm_run(session, rows, &work->job.outputs);
}

static gm_status time_session(study *work, gm_session *session) {
    gm_curve *curve = &work->cpu;
    size_t wanted = timed_rows(work);
    // Every step but the first few lands on the job's own size.
    size_t divisor = 1;
    while (wanted / divisor >= CPU_STEP)
        divisor *= CPU_STEP;
    for (size_t count = wanted / divisor; count <= work->rows.count;) {
        GM_TRY(add_timing(work, run_session, session, count, curve));
        if (curve->count > 1 && *curve->points[curve->count - 1].figures > LONG_CALL_SECONDS)
            break;
        divisor /= CPU_STEP;
        count = divisor ? wanted / divisor : count * CPU_STEP;
    }
    return GM_OK;
}

static gm_status time_cpu(study *work) {
    gm_device *device = NULL;
    gm_session *session = NULL;
    GM_TRY(gm_device_open("cpu", &device));
    gm_status status = gm_session_create(
        device, work->model, &(gm_session_options){.bits = work->options.bits}, &session);
    if (status == GM_OK)
        status = time_session(work, session);
    gm_session_free(session);
    gm_device_close(device);
    return status;
}

static gm_status quantise(study *work, void *context, const gm_rows *rows) {
    (void)context;
    gm_quantise_options options = {work->options.bits, GM_DEFAULT_TOLERANCE, .for_one_call = true};
    gm_program_free(work->own_program);
    work->own_program = NULL;
    return gm_quantise(&work->model->graph, rows, &options, &work->own_program);
}

// A model that is not compiled is quantised in each call. The job's own rows come last, so that
// their program stays.
static gm_status time_scan(study *work) {
    gm_curve *curve = &work->scan, larger = {0};
    size_t wanted = timed_rows(work);
    if (wanted <= work->rows.count / 2)
        GM_TRY(add_timing(work, quantise, NULL, work->rows.count, &larger));
    if (wanted >= SCAN_STEP * SCAN_STEP)
        GM_TRY(add_timing(work, quantise, NULL, wanted / SCAN_STEP / SCAN_STEP, curve));
    if (wanted >= SCAN_STEP)
        GM_TRY(add_timing(work, quantise, NULL, wanted / 2, curve));
    GM_TRY(add_timing(work, quantise, NULL, wanted, curve));
    if (larger.count)
        curve->points[curve->count++] = *larger.points;
    return GM_OK;
}

// emu flags the rows that a board would, and they are redone in the same way.
static gm_status time_redoing(study *work, gm_advice *advice) {
    gm_model compiled = *work->model;
    compiled.program = (gm_program *)work->job.program;
    const gm_curve_point *point = work->cpu.points + work->cpu.count - 1;
    while (point > work->cpu.points &&
           (*point->figures > LONG_CALL_SECONDS / 2 || point->rows > (double)timed_rows(work)))
        point--;
    gm_rows rows = gm_rows_slice(&work->rows, 0, (size_t)point->rows);
    gm_device *device = NULL;
    gm_session *session = NULL;
    GM_TRY(gm_device_open("emu", &device));
    gm_status status = gm_session_create(device, &compiled, NULL, &session);
    double seconds = INFINITY;
    for (int timing = 0; timing < 2 && status == GM_OK; timing++) {
        status = gm_run(session, &rows, &work->job.outputs);
        gm_report report;
        gm_session_report(session, &report);
        seconds = fmin(seconds, report.stage_seconds[GM_STAGE_REDO]);
        advice->bits = report.bits;
        advice->redone_share = (double)report.redone_rows / point->rows;
    }
    work->job.rates.redo = seconds / point->rows / work->job.reply_bytes;
    gm_session_free(session);
    gm_device_close(device);
    return status;
}

// ---- The verdict --------------------------------------------------------------------------------

static double scan_seconds(const study *work, double rows) {
    return work->scan.count ? gm_curve_at(&work->scan, GM_COST_SECONDS, rows) : 0;
}

static gm_board_cost cost_at(const study *work, size_t index, unsigned units, double rows) {
    const gm_curve *curve = &work->boards[index];
    double scan = scan_seconds(work, rows);
    gm_board_cost cost = {
        .units = units,
        .cycles = (uint64_t)fmin(gm_curve_at(curve, GM_COST_CYCLES, rows), 1e19),
        .seconds = scan + gm_curve_at(curve, GM_COST_SECONDS, rows),
        .host_seconds = scan + gm_curve_at(curve, GM_COST_HOST, rows),
        .link_seconds = gm_curve_at(curve, GM_COST_LINK, rows),
        .memory_seconds = gm_curve_at(curve, GM_COST_MEMORY, rows),
        .compute_seconds = gm_curve_at(curve, GM_COST_COMPUTE, rows),
    };
    double most = fmax(fmax(cost.host_seconds, cost.link_seconds),
                       fmax(cost.memory_seconds, cost.compute_seconds));
    cost.limit = most == cost.host_seconds     ? "host"
                 : most == cost.link_seconds   ? "link"
                 : most == cost.memory_seconds ? "memory"
                                               : "compute";
    return cost;
}

// The fewest units that come near the best time.
static gm_board_cost best_at(const study *work, const gm_advice *advice, double rows) {
    gm_board_cost best = cost_at(work, 0, advice->costs[0].units, rows);
    for (size_t index = 1; index < advice->cost_count; index++) {
        gm_board_cost cost = cost_at(work, index, advice->costs[index].units, rows);
        if (cost.seconds < WORTH_A_UNIT * best.seconds)
            best = cost;
    }
    return best;
}

static bool board_wins(const study *work, const gm_advice *advice, double rows) {
    return best_at(work, advice, rows).seconds < gm_curve_at(&work->cpu, GM_COST_SECONDS, rows);
}

// The nearest change of winner: below the job's rows where the board wins them, and otherwise
// above.
static uint64_t find_break_even(const study *work, const gm_advice *advice) {
    double loses = (double)work->options.rows, wins = loses;
    while (!board_wins(work, advice, wins)) {
        loses = wins;
        if (wins > MOST_ROWS)
            return 0;
        wins *= 2;
    }
    while (loses >= 1 && board_wins(work, advice, loses)) {
        wins = loses;
        loses = floor(loses / 2);
    }
    while (wins - loses > 1) {
        double middle = floor((wins + loses) / 2);
        *(board_wins(work, advice, middle) ? &wins : &loses) = middle;
    }
    return (uint64_t)wins;
}

static gm_status model_boards(study *work, gm_advice *advice) {
    unsigned most = work->options.units ? work->options.units : work->job.board->most_units;
    for (unsigned units = GM_MAX(work->options.units, 1);; units = GM_MIN(2 * units, most)) {
        size_t index = advice->cost_count++;
        GM_TRY(gm_board_job_model(&work->job, units, work->options.rows, &work->boards[index]));
        advice->costs[index] = cost_at(work, index, units, (double)work->options.rows);
        if (units == most)
            return GM_OK;
    }
}

static gm_status advise(study *work, gm_advice *advice) {
    gm_board_job *job = &work->job;
    gm_rows sample;
    GM_TRY(accept_sample(work, &sample));
    GM_TRY(lay_out_rows(work, &sample));
    GM_TRY(time_cpu(work));
    if (!work->model->program)
        GM_TRY(time_scan(work));
    job->program = work->model->program ? work->model->program : work->own_program;
    GM_TRY(gm_board_job_time_host(job, &work->rows));
    GM_TRY(time_redoing(work, advice));
    GM_TRY(model_boards(work, advice));

    double rows = (double)work->options.rows;
    advice->board = job->board->name;
    advice->clock_mhz = job->board->engine->clock_khz / 1e3;
    advice->cpu_seconds = gm_curve_at(&work->cpu, GM_COST_SECONDS, rows);
    advice->cpu_timed_rows = (uint64_t)fmin(work->cpu.points[work->cpu.count - 1].rows, rows);
    advice->best = best_at(work, advice, rows);
    advice->faster = board_wins(work, advice, rows) ? "board" : "cpu";
    advice->break_even_rows = find_break_even(work, advice);
    advice->scan_seconds = scan_seconds(work, rows);
    advice->pack_seconds = rows * job->row_bytes * job->rates.pack;
    advice->receive_seconds = rows * job->reply_bytes * job->rates.receive;
    advice->redo_seconds = rows * job->reply_bytes * job->rates.redo;
    return GM_OK;
}

static gm_status accept_options(const gm_model *model, const gm_advise_options *options,
                                const gm_board **board) {
    if (!model || !options || !options->board)
        return GM_FAIL(GM_ERROR_USAGE, "advice needs a model, a board and a number of rows");
    GM_TRY(gm_board_find(options->board, board));
    if (!options->rows || (double)options->rows > MOST_ROWS)
        return GM_FAIL(GM_ERROR_USAGE, "the rows must be from 1 to %g", MOST_ROWS);
    if (options->units > (*board)->most_units)
        return GM_FAIL(GM_ERROR_USAGE, "%s takes at most %u unit%s, not %u", (*board)->name,
                       (*board)->most_units, (*board)->most_units == 1 ? "" : "s", options->units);
    if ((unsigned)options->emit > GM_EMIT_VALUES)
        return GM_FAIL(GM_ERROR_USAGE, "%d is not a gm_emit", (int)options->emit);
    return GM_OK;
}

gm_status gm_advise(const gm_model *model, const gm_advise_options *options, gm_advice *advice) {
    const gm_board *board = NULL;
    GM_TRY(accept_options(model, options, &board));
    study *work = gm_alloc(1, sizeof *work);
    if (!work)
        return GM_OUT_OF_MEMORY();
    work->model = model;
    work->options = *options;
    work->job = (gm_board_job){board, .graph = &model->graph};
    *advice = (gm_advice){0};
    gm_status status = advise(work, advice);
    if (status == GM_ERROR_TOLERANCE && !options->sample)
        gm_prefix_error("on made-up rows, for want of a sample of real ones");
    gm_program_free(work->own_program);
    free(work->job.outputs.labels);
    free(work->job.outputs.values);
    free(work->own_rows);
    free(work->own_sample);
    free(work);
    return status;
}

// SPDX-License-Identifier: Apache-2.0
#include "runtime/cost.h"

#include "base/memory.h"
#include "base/status.h"
#include "runtime/backend.h"
#include "runtime/engine.h"
#include "runtime/modelled_link.h"
#include "runtime/span.h"

#include <math.h>
#include <string.h>

enum {
    TIMINGS = 4, // the first also faults the buffers in
    // A job is steady once it has sent so many bytes of rows and replies, or packets, to each unit.
    STEADY_BYTES = 32 << 20,
    STEADY_PACKETS = 8000,
    MOST_ROWS = 1 << 30,
};
static const double NO_TIMEOUT = 1e9;

typedef struct rehearsal {
    gm_modelled_link *link; // the engine's
    gm_engine *engine;
    gm_job *job;
    void *plan;
} rehearsal;

static gm_status open_rehearsal(const gm_board_job *job, unsigned units, bool is_dry,
                                rehearsal *stage) {
    *stage = (rehearsal){0};
    GM_TRY(gm_modelled_link_open(job->board, units, &stage->link));
    GM_TRY(gm_engine_open(&stage->link->base, &stage->engine));
    stage->engine->is_dry = is_dry;
    stage->link->clears_replies = !is_dry;
    stage->link->load = (gm_link_load){0};
    GM_TRY(gm_job_create(job->graph, true, false, &stage->job));
    return gm_engine_backend.prepare(stage->engine, job->graph, job->program, NO_TIMEOUT,
                                     &stage->plan);
}

static void close_rehearsal(rehearsal *stage) {
    if (stage->plan)
        gm_engine_backend.release(stage->plan);
    gm_job_free(stage->job);
    gm_engine_close(stage->engine);
}

static gm_status rehearse(const gm_board_job *job, const rehearsal *stage, const gm_rows *rows,
                          gm_report *report) {
    *report = (gm_report){0};
    gm_job_begin(stage->job, rows, &job->outputs);
    gm_span call = gm_span_begin_call("model", GM_STAGE_COMPUTE, report->stage_seconds);
    gm_status status = gm_engine_backend.run(stage->plan, stage->job, report);
    gm_span_end(&call);
    return status;
}

static gm_status time_host(gm_board_job *job, const rehearsal *stage, const gm_rows *rows) {
    gm_link_load *load = &stage->link->load;
    job->rates.pack = job->rates.receive = INFINITY;
    for (int timing = 0; timing < TIMINGS; timing++) {
        gm_report report;
        *load = (gm_link_load){0};
        GM_TRY(rehearse(job, stage, rows, &report));
        // Scheduling counts as packing.
        double packing =
            report.stage_seconds[GM_STAGE_PACK] + report.stage_seconds[GM_STAGE_COMPUTE];
        job->rates.pack = fmin(job->rates.pack, packing / (double)load->row_bytes);
        job->rates.receive = fmin(job->rates.receive, report.stage_seconds[GM_STAGE_RECEIVE] /
                                                          (double)load->reply_bytes);
    }
    job->row_bytes = (double)load->row_bytes / (double)rows->count;
    job->reply_bytes = (double)load->reply_bytes / (double)rows->count;
    return GM_OK;
}

gm_status gm_board_job_time_host(gm_board_job *job, const gm_rows *rows) {
    rehearsal stage;
    gm_status status = open_rehearsal(job, 1, false, &stage);
    if (status == GM_OK)
        status = time_host(job, &stage, rows);
    close_rehearsal(&stage);
    return status;
}

double gm_curve_at(const gm_curve *curve, gm_cost figure, double rows) {
    const gm_curve_point *after = curve->points, *last = after + curve->count - 1;
    while (after < last && after->rows < rows)
        after++;
    if (after == curve->points)
        return after->figures[figure];
    const gm_curve_point *before = after - 1;
    double slope =
        (after->figures[figure] - before->figures[figure]) / (after->rows - before->rows);
    return after->figures[figure] +
           (rows > after->rows ? fmax(slope, 0) : slope) * (rows - after->rows);
}

// With no rows, the first run reports the upload alone.
static gm_status model_point(const gm_board_job *job, const rehearsal *stage, size_t rows,
                             const gm_curve_point *upload, gm_curve_point *point) {
    gm_report report;
    const gm_link_load *load = &stage->link->load;
    if (rows)
        stage->link->load = (gm_link_load){0};
    GM_TRY(rehearse(job, stage, &(gm_rows){.count = rows}, &report));
    *point = (gm_curve_point){(double)rows,
                              {report.device_seconds, (double)report.cycles, load->host_seconds,
                               load->link_seconds, load->memory_seconds, load->compute_seconds}};
    for (int figure = 0; figure < GM_COSTS; figure++)
        point->figures[figure] += upload->figures[figure];
    return GM_OK;
}

static gm_status model_curve(const gm_board_job *job, const rehearsal *stage, uint64_t wanted,
                             gm_curve *curve) {
    gm_modelled_link *link = stage->link;
    link->row_byte_seconds = job->rates.pack;
    link->reply_byte_seconds = job->rates.receive + job->rates.redo;
    gm_curve_point upload;
    GM_TRY(model_point(job, stage, 0, &(gm_curve_point){0}, &upload));
    // Halving the wanted number gives every point, so that any two are far enough apart for a
    // slope.
    int power = -ilogb((double)wanted);
    for (curve->count = 0;; power++) {
        size_t rows = (size_t)ldexp((double)wanted, power);
        GM_TRY(model_point(job, stage, rows, &upload, &curve->points[curve->count++]));
        const gm_link_load *load = &link->load;
        bool is_steady = (load->row_bytes + load->reply_bytes) / link->base.units >= STEADY_BYTES ||
                         load->packets / link->base.units >= STEADY_PACKETS;
        // The smallest jobs differ only in how full their one group is.
        if ((is_steady && rows >= 2 * (size_t)GM_TILE * link->base.units) || rows >= MOST_ROWS / 2)
            return GM_OK;
    }
}

gm_status gm_board_job_model(const gm_board_job *job, unsigned units, uint64_t rows,
                             gm_curve *curve) {
    rehearsal stage;
    gm_status status = open_rehearsal(job, units, true, &stage);
    if (status == GM_OK)
        status = model_curve(job, &stage, rows, curve);
    close_rehearsal(&stage);
    return status;
}

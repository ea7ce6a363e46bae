// SPDX-License-Identifier: Apache-2.0
// What a job costs on a board: the real scheduler's run over a modelled link.
#pragma once

#include "board/board.h"
#include "runtime/job.h"

// This processor's seconds for each byte of packed rows, and of replies.
typedef struct gm_host_rates {
    double pack, receive, redo;
} gm_host_rates;

typedef struct gm_board_job {
    const gm_board *board;
    const gm_graph *graph;
    const gm_program *program;
    gm_outputs outputs; // with room for the rows that are timed
    gm_host_rates rates;
    double row_bytes, reply_bytes; // of one row, in what was timed
} gm_board_job;

// Packs these rows and unpacks a reply to them, and sets all but the rate of redoing.
gm_status gm_board_job_time_host(gm_board_job *job, const gm_rows *rows);

// ---- Figures that grow with the rows ------------------------------------------------------------

typedef enum gm_cost {
    GM_COST_SECONDS,
    GM_COST_CYCLES,
    GM_COST_HOST, // these four are seconds, as in gm_link_load
    GM_COST_LINK,
    GM_COST_MEMORY,
    GM_COST_COMPUTE,
    GM_COSTS,
} gm_cost;

#define GM_CURVE_POINTS 40

typedef struct gm_curve_point {
    double rows, figures[GM_COSTS];
} gm_curve_point;

// Straight between its points, level before the first, and never falling after the last.
typedef struct gm_curve {
    size_t count;
    gm_curve_point points[GM_CURVE_POINTS]; // by rows
} gm_curve;

double gm_curve_at(const gm_curve *curve, gm_cost figure, double rows);

// From the upload of the weights to the last result. The curve has a point at `rows`, unless the
// job has long been steady by then.
gm_status gm_board_job_model(const gm_board_job *job, unsigned units, uint64_t rows,
                             gm_curve *curve);

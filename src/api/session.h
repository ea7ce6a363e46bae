// SPDX-License-Identifier: Apache-2.0
// What stands behind the public gm_session.
#pragma once

#include "api/device.h"
#include "api/kept_program.h"

#include <pthread.h>

typedef struct gm_backlog gm_backlog;

// A report with the text of its warning, which is empty where there is none.
typedef struct gm_outcome {
    gm_report report;
    char warning[512];
    bool lacks_cause; // a warning's second half is yet to be found, from the session's examples
} gm_outcome;

struct gm_session {
    pthread_mutex_t lock;
    gm_device *device;
    const gm_graph *graph;
    const gm_program *program; // NULL where the device computes in floating point
    bool quantises_each_call;
    gm_program *own_program; // which a call made
    gm_kept_program *kept;   // NULL unless that may serve later calls
    unsigned bits;
    double operations; // a row, as the report counts them
    bool has_labels;
    gm_job *job;
    gm_examples *examples; // of the last gm_run's flagged rows; NULL where calls quantise
    void *plan;            // of the program
    double unreported_seconds[GM_STAGES]; // of gm_session_create, until a call takes them
    gm_outcome last;
    _Atomic(gm_backlog *) backlog; // NULL until the first gm_submit
};

// The two halves of gm_run.
gm_status gm_session_accept(const gm_session *session, const gm_rows *rows,
                            const gm_outputs *outputs, gm_rows *accepted);
gm_status gm_session_execute(gm_session *session, const gm_rows *rows, const gm_outputs *outputs,
                             gm_outcome *outcome);

// Waits for the call in progress.
void gm_backlog_free(gm_backlog *backlog);

// SPDX-License-Identifier: Apache-2.0
// A backend runs a model on rows: on this processor, or on the engine behind a link.
#pragma once

#include "runtime/job.h"

typedef struct gm_engine gm_engine;

typedef struct gm_backend {
    // Makes a plan: all that running this program needs. A NULL program means the float graph, and
    // there is no engine on this processor. Graph and program must outlive the plan.
    gm_status (*prepare)(gm_engine *engine, const gm_graph *graph, const gm_program *program,
                         double timeout, void **plan);
    // Writes the job's outputs and settles its flagged rows. A device with a clock of its own also
    // fills in its part of the report.
    gm_status (*run)(void *plan, gm_job *job, gm_report *report);
    void (*release)(void *plan);
} gm_backend;

extern const gm_backend gm_processor_backend;
extern const gm_backend gm_engine_backend;

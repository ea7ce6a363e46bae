// SPDX-License-Identifier: Apache-2.0
#include "runtime/span.h"

#include "base/clock.h"
#include "base/memory.h"
#include "runtime/trace.h"

static _Thread_local struct {
    double *split;
    double spent; // wall time in the spans that have ended inside the open one
} thread;

const char *gm_stage_name(gm_stage stage) {
    static const char *const names[GM_STAGES] = {
        [GM_STAGE_ALLOCATE] = "allocate", [GM_STAGE_SCAN] = "scan",
        [GM_STAGE_PACK] = "pack",         [GM_STAGE_SEND] = "send",
        [GM_STAGE_WAIT] = "wait",         [GM_STAGE_RECEIVE] = "receive",
        [GM_STAGE_REDO] = "redo",         [GM_STAGE_COMPUTE] = "compute"};
    return (unsigned)stage < GM_STAGES ? names[stage] : "";
}

gm_span gm_span_begin(gm_stage stage) {
    gm_span span = {stage, .began = gm_now(), .spent_before = thread.spent,
                    .outer_split = thread.split};
    thread.spent = 0;
    return span;
}

gm_span gm_span_begin_on(gm_stage stage, gm_link *link) {
    gm_span span = gm_span_begin(stage);
    if (link->is_simulated) {
        span.simulated = link;
        span.simulated_began = link->ops->now(link);
    }
    return span;
}

gm_span gm_span_begin_call(const char *name, gm_stage stage, double *split) {
    gm_span span = gm_span_begin(stage);
    span.name = name;
    thread.split = split;
    return span;
}

double gm_span_end(const gm_span *span) {
    gm_link *link = span->simulated;
    double simulated = link ? link->ops->now(link) - span->simulated_began : -1;
    double wall = gm_now() - span->began;
    if (thread.split)
        thread.split[span->stage] += link ? simulated : GM_MAX(wall - thread.spent, 0);
    thread.spent = span->spent_before + wall;
    thread.split = span->outer_split;
    if (gm_is_tracing())
        gm_trace_span(span->name ? span->name : gm_stage_name(span->stage), span->began, wall,
                      simulated);
    return wall;
}

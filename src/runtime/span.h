// SPDX-License-Identifier: Apache-2.0
// Where a thread's time goes. A span's time, less that of the spans inside it, is added to the
// report of the call in progress, and the span itself goes into the trace if there is one.
#pragma once

#include "link/link.h"

typedef struct gm_span {
    gm_stage stage;
    const char *name; // a literal; NULL takes the stage's
    gm_link *simulated;
    double began, simulated_began;
    double spent_before;
    double *outer_split;
} gm_span;

gm_span gm_span_begin(gm_stage stage);
// Where the link is simulated, the span lasts what its clock says, not what the simulator took.
gm_span gm_span_begin_on(gm_stage stage, gm_link *link);
// A whole call: until it ends, this thread's spans add to `split`, by stage.
gm_span gm_span_begin_call(const char *name, gm_stage stage, double *split);
// Returns the wall time. Spans end in the reverse of their order.
double gm_span_end(const gm_span *span);

// Ends a call, and sets its report's seconds and gops; on this processor, also device_seconds.
void gm_call_end(const gm_span *call, gm_report *report, double operations);

// A span to the end of the block.
#define GM_SPAN(stage)                                                                             \
    __attribute__((cleanup(gm_span_end), unused)) const gm_span block_span = gm_span_begin(stage)

// Puts a span around each call of `inner`, which the new link takes over, also where this fails.
gm_status gm_link_with_spans(gm_link *inner, gm_link **link);

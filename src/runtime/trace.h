// SPDX-License-Identifier: Apache-2.0
// The process's one trace. Times are gm_now's until the file is written.
#pragma once

#include "link/link.h"

#include <stdatomic.h>

// What the engine counts during a transfer.
typedef struct gm_counters {
    uint64_t cycles, busy, input_stalls, output_stalls;
} gm_counters;

typedef struct gm_trace_event {
    const char *name; // NULL for a transfer
    uint32_t track;   // a thread's id, or a place in gm_trace.tracks
    double began;
    union {
        struct {
            double seconds;
            double simulated_seconds; // below 0 where the span is measured
        };
        gm_counters counters;
    };
} gm_trace_event;

// One unit of one device.
typedef struct gm_trace_track {
    const gm_link *link; // only to tell devices apart: it may be gone
    char name[sizeof((gm_link *)NULL)->name];
    unsigned unit;
    bool is_simulated;
    uint32_t clock_khz;
} gm_trace_track;

#define GM_TRACE_TRACKS 256

typedef struct gm_trace {
    double began;
    size_t count, track_count;
    uint64_t dropped;
    gm_trace_track tracks[GM_TRACE_TRACKS];
    gm_trace_event events[GM_TRACE_EVENTS];
} gm_trace;

extern _Atomic(gm_trace *) gm_open_trace;

static inline bool gm_is_tracing(void) {
    return atomic_load_explicit(&gm_open_trace, memory_order_relaxed);
}

void gm_trace_span(const char *name, double began, double seconds, double simulated_seconds);
// `started` is when the host handed the transfer to the link.
void gm_trace_transfer(const gm_link *link, unsigned unit, uint32_t clock_khz, double started,
                       const gm_counters *counters);

// Sorts the events, and writes them in Chrome's trace format.
gm_status gm_trace_write(gm_trace *trace, const char *path);

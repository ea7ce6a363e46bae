// SPDX-License-Identifier: Apache-2.0
#include "runtime/trace.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/status.h"

#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

_Atomic(gm_trace *) gm_open_trace;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

// A forked child must not wait for a lock that one of its parent's threads held.
static void leave_to_parent(void) {
    pthread_mutex_init(&lock, NULL);
    gm_open_trace = NULL;
}

static void watch_forks(void) {
    pthread_atfork(NULL, NULL, leave_to_parent);
}

gm_status gm_trace_begin(void) {
    static pthread_once_t watching = PTHREAD_ONCE_INIT;
    pthread_once(&watching, watch_forks);
    // calloc leaves the pages untouched until there are events for them.
    gm_trace *trace = calloc(1, sizeof *trace), *none = NULL;
    if (!trace)
        return GM_OUT_OF_MEMORY();
    trace->began = gm_now();
    if (atomic_compare_exchange_strong(&gm_open_trace, &none, trace))
        return GM_OK;
    free(trace);
    return GM_FAIL(GM_ERROR_USAGE, "a trace is being recorded already; end that first");
}

static gm_trace *take_trace(void) {
    pthread_mutex_lock(&lock);
    gm_trace *trace = atomic_exchange(&gm_open_trace, NULL);
    pthread_mutex_unlock(&lock);
    return trace;
}

void gm_trace_discard(void) {
    free(take_trace());
}

gm_status gm_trace_end(const char *path, uint64_t *dropped) {
    gm_trace *trace = take_trace();
    if (!trace)
        return GM_FAIL(GM_ERROR_USAGE, "no trace is being recorded; call gm_trace_begin first");
    if (dropped)
        *dropped = trace->dropped;
    gm_status status = gm_trace_write(trace, path);
    free(trace);
    return status;
}

static void add(gm_trace *trace, const gm_trace_event *event) {
    if (event->began < trace->began)
        return;
    if (trace->count < GM_TRACE_EVENTS && (event->name || event->track < GM_TRACE_TRACKS))
        trace->events[trace->count++] = *event;
    else
        trace->dropped++;
}

void gm_trace_span(const char *name, double began, double seconds, double simulated_seconds) {
    static _Thread_local uint32_t thread;
    if (!thread)
        thread = (uint32_t)syscall(SYS_gettid);
    pthread_mutex_lock(&lock);
    gm_trace *trace = gm_open_trace;
    if (trace)
        add(trace, &(gm_trace_event){name, thread, began, .seconds = seconds,
                                     .simulated_seconds = simulated_seconds});
    pthread_mutex_unlock(&lock);
}

// GM_TRACE_TRACKS where there is no room for another.
static uint32_t find_track(gm_trace *trace, const gm_link *link, unsigned unit,
                           uint32_t clock_khz) {
    uint32_t index = 0;
    for (; index < trace->track_count; index++) {
        const gm_trace_track *track = &trace->tracks[index];
        if (track->link == link && track->unit == unit && !strcmp(track->name, link->name))
            return index;
    }
    if (index < GM_TRACE_TRACKS) {
        gm_trace_track *track = &trace->tracks[trace->track_count++];
        *track = (gm_trace_track){link, "", unit, link->is_simulated, clock_khz};
        memcpy(track->name, link->name, sizeof track->name);
    }
    return index;
}

void gm_trace_transfer(const gm_link *link, unsigned unit, uint32_t clock_khz, double started,
                       const gm_counters *counters) {
    pthread_mutex_lock(&lock);
    gm_trace *trace = gm_open_trace;
    if (trace)
        add(trace, &(gm_trace_event){NULL, find_track(trace, link, unit, clock_khz), started,
                                     .counters = *counters});
    pthread_mutex_unlock(&lock);
}

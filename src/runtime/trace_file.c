// SPDX-License-Identifier: Apache-2.0
// The trace in Chrome's format. The timeline is wall time, except that each stretch in which a
// simulator ran lasts its simulated time instead. It is kept in whole nanoseconds, so that rounding
// cannot push a span out of the one around it.
#include "runtime/trace.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/status.h"

#include <cjson/cJSON.h>
#include <inttypes.h>
#include <math.h>

enum {
    HOST_PROCESS = 1,
    ENGINE_PROCESS = 2,
    // Above any of Linux's thread ids, since viewers take equal ids for one thread.
    FIRST_ENGINE_THREAD = 1 << 23,
};

typedef struct stretch {
    int64_t wall_from, wall_to, from, to;
} stretch;

typedef struct timeline {
    const gm_trace *trace;
    stretch *stretches; // in order; the first is empty, and at 0
    size_t count;
} timeline;

static int64_t nanoseconds(double seconds) {
    return llround(seconds * 1e9);
}

static int64_t wall_from(const gm_trace *trace, const gm_trace_event *event) {
    return nanoseconds(event->began - trace->began);
}

static int64_t wall_to(const gm_trace *trace, const gm_trace_event *event) {
    return nanoseconds(event->began - trace->began + event->seconds);
}

static bool is_simulated_span(const gm_trace_event *event) {
    return event->name && event->simulated_seconds >= 0;
}

// Simulators that run in several threads at once share their wall time out.
static void find_stretches(timeline *line) {
    const gm_trace *trace = line->trace;
    for (const gm_trace_event *event = trace->events; event < trace->events + trace->count;
         event++) {
        const stretch *last = &line->stretches[line->count - 1];
        if (!is_simulated_span(event) || wall_to(trace, event) <= last->wall_to)
            continue;
        int64_t begins = GM_MAX(wall_from(trace, event), last->wall_to);
        int64_t from = last->to + begins - last->wall_to;
        line->stretches[line->count++] = (stretch){begins, wall_to(trace, event), from,
                                                   from + nanoseconds(event->simulated_seconds)};
    }
}

static const stretch *stretch_before(const timeline *line, int64_t wall) {
    size_t low = 0, high = line->count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(line->stretches[middle].wall_from < wall ? &low : &high) = middle;
    }
    return &line->stretches[low];
}

static int64_t place(const timeline *line, int64_t wall) {
    const stretch *near = stretch_before(line, wall);
    if (wall >= near->wall_to)
        return near->to + wall - near->wall_to;
    double share = (double)(wall - near->wall_from) / (double)(near->wall_to - near->wall_from);
    return near->from + llround(share * (double)(near->to - near->from));
}

// Leaves the event's arguments open.
static void open_slice(FILE *stream, const char *name, const char *source, unsigned process,
                       uint32_t thread, int64_t from, int64_t to) {
    fprintf(stream,
            ",\n{\"name\":\"%s\",\"cat\":\"%s\",\"ph\":\"X\",\"pid\":%u,\"tid\":%" PRIu32
            ",\"ts\":%" PRId64 ".%03d,\"dur\":%" PRId64 ".%03d,\"args\":{\"source\":\"%s\"",
            name, source, process, thread, from / 1000, (int)(from % 1000), (to - from) / 1000,
            (int)((to - from) % 1000), source);
}

static void write_span(FILE *stream, const timeline *line, const gm_trace_event *event) {
    int64_t from = wall_from(line->trace, event), to = wall_to(line->trace, event);
    const char *source = is_simulated_span(event)                   ? "simulated"
                         : stretch_before(line, to)->wall_to > from ? "measured and simulated"
                                                                    : "measured";
    open_slice(stream, event->name, source, HOST_PROCESS, event->track, place(line, from),
               place(line, to));
    fputs("}}", stream);
}

static const char *source_of(const gm_trace_track *track) {
    return track->is_simulated ? "simulated" : "measured";
}

// The counters say how long, not when. So a transfer is drawn as early as it can have begun, with
// its kinds of cycle end to end. Returns where it ends.
static int64_t write_transfer(FILE *stream, const timeline *line, const gm_trace_event *event,
                              int64_t free_at) {
    const gm_trace_track *track = &line->trace->tracks[event->track];
    const gm_counters *counters = &event->counters;
    const struct {
        const char *name;
        uint64_t cycles;
    } parts[] = {{"transfer", counters->cycles},
                 {"busy", counters->busy},
                 {"stalled on input", counters->input_stalls},
                 {"stalled on output", counters->output_stalls}};
    int64_t from = GM_MAX(place(line, wall_from(line->trace, event)), free_at);
    double cycle = 1e-3 / track->clock_khz;
    uint64_t done = 0;
    for (size_t index = 0; index < GM_COUNT_OF(parts); index++) {
        uint64_t end = GM_MIN(done + parts[index].cycles, counters->cycles);
        if (end == done)
            continue;
        open_slice(stream, parts[index].name, source_of(track), ENGINE_PROCESS,
                   FIRST_ENGINE_THREAD + event->track, from + nanoseconds((double)done * cycle),
                   from + nanoseconds((double)end * cycle));
        fprintf(stream, ",\"cycles\":%" PRIu64 "}}", parts[index].cycles);
        done = index ? end : 0;
    }
    return from + nanoseconds((double)counters->cycles * cycle);
}

static gm_status write_track_name(FILE *stream, const gm_trace_track *track, size_t index) {
    char name[sizeof track->name + 64];
    snprintf(name, sizeof name, "%s, unit %u (%s)", track->name, track->unit + 1, source_of(track));
    cJSON text = {.type = cJSON_String, .valuestring = name};
    char *quoted = cJSON_PrintUnformatted(&text);
    if (!quoted)
        return GM_OUT_OF_MEMORY();
    fprintf(stream,
            ",\n{\"name\":\"thread_name\",\"ph\":\"M\",\"pid\":%d,\"tid\":%zu,"
            "\"args\":{\"name\":%s}}",
            ENGINE_PROCESS, FIRST_ENGINE_THREAD + index, quoted);
    cJSON_free(quoted);
    return GM_OK;
}

static void write_process_name(FILE *stream, int process, const char *name) {
    fprintf(stream,
            "\n{\"name\":\"process_name\",\"ph\":\"M\",\"pid\":%d,\"args\":{\"name\":\"%s\"}}",
            process, name);
}

static gm_status write_file(FILE *stream, const void *context) {
    const timeline *line = context;
    const gm_trace *trace = line->trace;
    fprintf(stream,
            "{\"displayTimeUnit\":\"ns\",\"otherData\":{\"dropped_events\":%" PRIu64
            "},\"traceEvents\":[",
            trace->dropped);
    write_process_name(stream, HOST_PROCESS,
                       line->count > 1 ? "host (measured; send and wait on sim are simulated)"
                                       : "host (measured)");
    fputc(',', stream);
    write_process_name(stream, ENGINE_PROCESS, "engine");
    for (size_t index = 0; index < trace->track_count; index++)
        GM_TRY(write_track_name(stream, &trace->tracks[index], index));
    int64_t free_at[GM_TRACE_TRACKS] = {0};
    for (const gm_trace_event *event = trace->events; event < trace->events + trace->count; event++)
        if (event->name)
            write_span(stream, line, event);
        else
            free_at[event->track] = write_transfer(stream, line, event, free_at[event->track]);
    fputs("\n]}\n", stream);
    return GM_OK;
}

// Of two spans that begin together, the outer comes first.
static int compare_events(const void *left, const void *right) {
    const gm_trace_event *a = left, *b = right;
    if (a->began != b->began)
        return a->began < b->began ? -1 : 1;
    double a_seconds = a->name ? a->seconds : 0, b_seconds = b->name ? b->seconds : 0;
    return (a_seconds < b_seconds) - (a_seconds > b_seconds);
}

gm_status gm_trace_write(gm_trace *trace, const char *path) {
    qsort(trace->events, trace->count, sizeof *trace->events, compare_events);
    timeline line = {trace, calloc(trace->count + 1, sizeof(stretch)), 1};
    if (!line.stretches)
        return GM_OUT_OF_MEMORY();
    find_stretches(&line);
    gm_status status = gm_file_write(path, write_file, &line);
    free(line.stretches);
    return status;
}

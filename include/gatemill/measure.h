// SPDX-License-Identifier: Apache-2.0
// Part of gatemill.h; include that. Traces, waves, link benchmarks and the cost model.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

// ---- Traces -------------------------------------------------------------------------------------

// A trace keeps so many spans and transfers, in 48 bytes each, and only counts the rest.
#define GM_TRACE_EVENTS 262144

// Records every thread's stages and every engine's counters. A process has one trace at a time, and
// a forked child starts with none. Any thread may call these.
GM_API gm_status gm_trace_begin(void);
// Stops, and writes Chrome's trace format, which Perfetto opens. `dropped` may be NULL.
GM_API gm_status gm_trace_end(const char *path, uint64_t *dropped);
// Stops, if a trace is being recorded, and writes nothing.
GM_API void gm_trace_discard(void);

// Fills in only the source and the stages, of all that the stream has sent and read.
struct gm_stream;
GM_API void gm_stream_report(const struct gm_stream *stream, gm_report *report);

// ---- Waves --------------------------------------------------------------------------------------

#define GM_WAVES_BYTES (256U << 20) // of a file; later cycles are only counted

// Records the ports of the next simulated engine or stream kernel that is opened, of its first
// unit, as a Value Change Dump. A process has one recording at a time.
GM_API gm_status gm_waves_begin(const char *path);
// The file appears with `keep`, which fails where nothing was simulated. `left_out` may be NULL.
GM_API gm_status gm_waves_end(bool keep, uint64_t *left_out);

// ---- Latency and throughput ---------------------------------------------------------------------

typedef struct gm_bench_options {
    const char *board; // whose limits to give; NULL takes the usual one of the device's link
    size_t most_bytes; // for one figure; 0 is about a second's worth, or a millisecond's on sim
    double timeout;
} gm_bench_options;

// So many bytes there and back, in writes of so many.
typedef struct gm_bench_point {
    const char *name; // of a data set, or ""
    size_t bytes, write_bytes;
    double seconds;
    double bytes_a_second, limit; // each way; the limit is modelled, or 0 where there is no board
    double share;                 // of the data set's bytes
} gm_bench_point;

#define GM_BENCH_POINTS 12
#define GM_BENCH_DATA_SETS 6

// Its strings live until the device is closed.
typedef struct gm_bench_result {
    const char *device;
    const char *source; // as in gm_stream_info
    const char *path;   // what the bytes went through, in words
    const char *board;  // of the limits, or NULL
    bool has_link;      // otherwise the bytes were rows that this processor labelled
    size_t round_trips, round_trip_bytes;
    double round_trip_min, round_trip_median, round_trip_p99, round_trip_limit; // seconds
    double one_way;                                                             // half the median
    size_t transfer_count, write_count;
    gm_bench_point transfers[GM_BENCH_POINTS], writes[GM_BENCH_POINTS];
    gm_bench_point data_sets[GM_BENCH_DATA_SETS];
} gm_bench_result;

// The device holds the engine or a loopback kernel, and every reply is checked.
GM_API gm_status gm_bench(gm_device *device, const gm_bench_options *options,
                          gm_bench_result *result);
GM_API gm_status gm_bench_plot(const gm_bench_result *result, const char *path);

// ---- Advice -------------------------------------------------------------------------------------

typedef enum gm_emit {
    GM_EMIT_NATURAL, // labels where the model ends in one
    GM_EMIT_LABELS,
    GM_EMIT_VALUES,
} gm_emit;

typedef struct gm_advise_options {
    const char *board;
    uint64_t rows;         // of one call
    const gm_rows *sample; // rows like those, of any number; NULL makes some up
    unsigned units;        // 0 tries 1, 2, 4... as far as the board goes
    unsigned bits;         // as in gm_session_options
    gm_emit emit;
} gm_advise_options;

// One call on a board, all modelled, with the upload of the weights.
typedef struct gm_board_cost {
    unsigned units;
    const char *limit; // the largest of the four parts: "host", "link", "memory" or "compute"
    uint64_t cycles;   // as in gm_report
    double seconds;
    // Each as if nothing else held it up. They overlap, so `seconds` is less than their sum.
    double host_seconds, link_seconds, memory_seconds, compute_seconds;
} gm_board_cost;

#define GM_MAX_UNIT_COUNTS 8

// Its strings are constants.
typedef struct gm_advice {
    const char *board;
    const char *faster;       // "cpu" or "board"
    uint64_t break_even_rows; // from which the board is faster; 0 where more rows do not help
    double cpu_seconds;       // measured on cpu_timed_rows, and scaled where those are fewer
    uint64_t cpu_timed_rows;
    unsigned bits; // of an input value on the link
    double clock_mhz;
    double redone_share;
    // The parts of host_seconds, from rates measured on this processor.
    double scan_seconds, pack_seconds, receive_seconds, redo_seconds;
    gm_board_cost best; // with the fewest units that come near the least time
    size_t cost_count;
    gm_board_cost costs[GM_MAX_UNIT_COUNTS]; // by units
} gm_advice;

// Compares this processor with a board that it would be the host of. It needs no simulator.
GM_API gm_status gm_advise(const gm_model *model, const gm_advise_options *options,
                           gm_advice *advice);

#ifdef __cplusplus
}
#endif

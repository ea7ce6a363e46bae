// SPDX-License-Identifier: Apache-2.0
// Part of gatemill.h; include that. Traces, the cost model and link benchmarks.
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

#ifdef __cplusplus
}
#endif

// SPDX-License-Identifier: Apache-2.0
// The simulator's side of gm_waves_begin.
#pragma once

#include "gatemill.h"
#include "sim/stream_kernel.h"

// Where a kernel's ports are, in the cycle before a rising edge. A bit takes a byte.
typedef struct gm_sim_ports {
    const void *reset, *in_valid, *in_ready, *in_data, *out_valid, *out_ready, *out_data;
    size_t in_bytes, out_bytes;
} gm_sim_ports;

// Adds a cycle, if there is a recording and this kernel was the first to add one.
void gm_sim_waves_add(const void *kernel, const gm_sim_ports *ports);

// Where a recording waits for a kernel, gives one that does the same and adds its cycles. Otherwise
// gives the kernel itself, so that nothing is slower without waves.
const gm_stream_kernel *gm_sim_watch(const gm_stream_kernel *kernel);

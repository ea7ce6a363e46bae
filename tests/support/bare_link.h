// SPDX-License-Identifier: Apache-2.0
// A link straight to a simulated engine's pins, with no shell, that stalls both streams at random.
#pragma once

#include "link/link.h"
#include "sim/stream_kernel.h"

typedef struct bare_link {
    gm_link link;
    const gm_stream_kernel *kernel;
    void *instance;
    gm_stream_pins pins;
    uint64_t cycle;
    size_t allocated_bytes, allocations, resets;
    // Called on each reply before the host reads it, to inject faults.
    gm_status (*tamper)(uint8_t *reply, size_t bytes);
} bare_link;

// Skips the whole test program where that simulator module is not built.
bare_link *open_bare_link(const char *module, size_t memory_bytes);
// Takes over the link.
gm_device *open_bare_device(bare_link *link);

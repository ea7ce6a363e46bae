// SPDX-License-Identifier: Apache-2.0
// What a simulator module exports for a kernel with one stream in and one out. The kernel's outputs
// come from registers, so whatever drives it can be simulated apart from it, a cycle at a time.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define GM_STREAM_KERNEL_SYMBOL "gm_stream_kernel_1"
#define GM_MAX_STREAM_BYTES 64

typedef struct gm_stream_pins {
    // To the kernel, for the coming clock edge.
    bool reset;
    bool in_valid;
    bool out_ready;
    uint8_t in_data[GM_MAX_STREAM_BYTES];

    // From the kernel, since the last edge.
    bool in_ready;
    bool out_valid;
    bool out_last;
    uint8_t out_data[GM_MAX_STREAM_BYTES];
} gm_stream_pins;

typedef struct gm_stream_kernel {
    unsigned stream_bytes;
    // Registers and memories start with random bits, as they might be left by an earlier job.
    // NULL where memory runs out. Separate instances may run in separate threads.
    void *(*create)(void);
    void (*tick)(void *instance, gm_stream_pins *pins);
    void (*destroy)(void *instance);
    void *instance; // where not NULL, the only one, and there is no `create`
} gm_stream_kernel;

static inline void *gm_stream_kernel_create(const gm_stream_kernel *kernel) {
    return kernel->instance ? kernel->instance : kernel->create();
}

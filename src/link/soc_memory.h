// SPDX-License-Identifier: Apache-2.0
// A u-dma-buf buffer: contiguous memory that the processor caches and the FPGA does not.
#pragma once

#include "link/soc_system.h"

#define GM_SOC_LEAST_BYTES (128U << 10)

// The bits of u-dma-buf's one-write command, beside the offset (63:32) and the size (31:4).
#define GM_SOC_SYNC_NOW 1U
#define GM_SOC_TO_DEVICE 4U
#define GM_SOC_FROM_DEVICE 8U

typedef struct gm_soc_memory {
    gm_soc_system *system;
    char name[64];
    int file, for_device, for_cpu;
    uint8_t *data;
    uint32_t address, size;
} gm_soc_memory;

// With `take` it asks the manager for a buffer that is missing, and maps it. Without, it only
// looks, and the size is 0 where the manager would be asked. Close it also where this fails.
gm_status gm_soc_memory_open(gm_soc_system *system, const char *name, bool take,
                             gm_soc_memory *memory);
void gm_soc_memory_close(gm_soc_memory *memory);

// Each works on whole blocks.
// After the processor wrote there, and before the device reads.
gm_status gm_soc_memory_send(const gm_soc_memory *memory, uint32_t address, size_t bytes);
// Before the device writes there, so that no dirty line is later evicted over what it wrote.
gm_status gm_soc_memory_expect(const gm_soc_memory *memory, uint32_t address, size_t bytes);
// After the device wrote there, as the processor may have fetched lines meanwhile.
gm_status gm_soc_memory_receive(const gm_soc_memory *memory, uint32_t address, size_t bytes);

// SPDX-License-Identifier: Apache-2.0
// A transfer as the list of descriptors that rtl/shell/gm_dma.sv works through.
#pragma once

#include "link/link.h"
#include "rtl/gm_dma_pkg.h"

#define GM_DESCRIPTOR_BYTES ((size_t)GM_DMA_DESCRIPTOR_BITS / 8)
// Of the longest list: the reply's descriptor takes one more block.
#define GM_DESCRIPTOR_LIST_BYTES (GM_MAX_PIECES * GM_DESCRIPTOR_BYTES + GM_PIECE_ALIGN)

// How the buffers of a link with a DMA start.
typedef struct gm_dma_buffer {
    gm_buffer buffer;
    uint64_t address; // as the DMA sees it
} gm_dma_buffer;

// Writes whole blocks, without reading `list`, and returns how many bytes that is.
size_t gm_descriptors_write(const gm_transfer *transfer, uint8_t *list);

// The error for a job that ended with one of GM_DMA_STATUS_*. An aborted job ran out of time.
gm_status gm_dma_outcome(unsigned status, double timeout);

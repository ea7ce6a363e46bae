// SPDX-License-Identifier: Apache-2.0
#include "link/descriptor.h"

#include "base/status.h"

#include <assert.h>
#include <string.h>

// Little-endian, as every host is.
typedef struct descriptor {
    uint64_t address;
    uint32_t bytes;
    uint32_t is_reply;
} descriptor;

static_assert(sizeof(descriptor) == GM_DESCRIPTOR_BYTES &&
                  offsetof(descriptor, bytes) * 8 == GM_DMA_SIZE_BIT &&
                  offsetof(descriptor, is_reply) * 8 == GM_DMA_REPLY_BIT &&
                  GM_PIECE_ALIGN == 1 << GM_DMA_BLOCK_SHIFT,
              "the host and the RTL must agree on descriptors");

static descriptor describe(const gm_piece *piece, bool is_reply) {
    assert((piece->offset | piece->bytes) % GM_PIECE_ALIGN == 0);
    assert(piece->bytes == (uint32_t)piece->bytes);
    const gm_dma_buffer *buffer = (const gm_dma_buffer *)piece->buffer;
    return (descriptor){buffer->address + piece->offset, (uint32_t)piece->bytes, is_reply};
}

size_t gm_descriptors_write(const gm_transfer *transfer, uint8_t *list) {
    assert(transfer->piece_count <= GM_MAX_PIECES);
    // The reply goes first: the kernel may answer before it has taken the last piece.
    descriptor next = describe(&transfer->reply, true);
    size_t bytes = 0;
    for (size_t piece = 0; piece <= transfer->piece_count || bytes % GM_PIECE_ALIGN; piece++) {
        memcpy(list + bytes, &next, sizeof next);
        bytes += sizeof next;
        next = piece < transfer->piece_count ? describe(&transfer->pieces[piece], false)
                                             : (descriptor){0};
    }
    return bytes;
}

gm_status gm_dma_outcome(unsigned status, double timeout) {
    if (status == GM_DMA_STATUS_OK)
        return GM_OK;
    if (status == GM_DMA_STATUS_ABORTED)
        return GM_FAIL(GM_ERROR_TIMEOUT, "no answer within %g seconds; allow a longer timeout",
                       timeout);
    return GM_FAIL(GM_ERROR_DEVICE, "the device's memory refused a %s; load the design again",
                   status == GM_DMA_STATUS_READ_ERROR ? "read" : "write");
}

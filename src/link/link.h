// SPDX-License-Identifier: Apache-2.0
// A link moves bytes to a kernel's input stream and back from its output stream. It knows nothing
// of the engine's protocol. One thread at a time calls it.
#pragma once

#include "base/uri.h"

#define GM_MAX_UNITS 31
#define GM_LINK_DEPTH 2     // transfers that may be in flight on one unit
#define GM_MAX_PIECES 2048U // of one transfer
#define GM_PIECE_ALIGN 64   // of each piece's offset and size

// Memory that the link can send from or receive into. A link extends it as its own first member.
typedef struct gm_buffer {
    uint8_t *data; // starts on a page
    size_t size;
    unsigned unit;
} gm_buffer;

typedef struct gm_piece {
    gm_buffer *buffer;
    size_t offset, bytes;
} gm_piece;

// Sends the pieces in order, and receives exactly reply.bytes meanwhile. Neither is empty, and all
// buffers belong to the unit. It stays untouched from `start` to `finish`.
typedef struct gm_transfer {
    unsigned unit;
    const gm_piece *pieces;
    size_t piece_count;
    gm_piece reply;
} gm_transfer;

typedef struct gm_link gm_link;

// No call but `open` and `allocate` allocates. A timeout is in seconds on the link's own clock.
typedef struct gm_link_kind {
    const char *scheme;
    // Leaves the kernel freshly reset and both streams empty, whatever an earlier process left.
    gm_status (*open)(const gm_uri *uri, gm_link **link);
    // Adds the devices of this kind to a list, as gm_device_list does, and returns how many it has.
    size_t (*list)(gm_device_info *devices, size_t capacity);
} gm_link_kind;

typedef struct gm_link_ops {
    // GM_ERROR_MEMORY where the device's memory is used up.
    gm_status (*allocate)(gm_link *link, unsigned unit, size_t size, gm_buffer **buffer);
    void (*release)(gm_link *link, gm_buffer *buffer);
    // Makes what the host wrote there visible to the device, for any number of later transfers.
    gm_status (*publish)(gm_link *link, const gm_piece *piece);

    // Returns without waiting for the device.
    gm_status (*start)(gm_link *link, const gm_transfer *transfer, double timeout);
    // Waits for the unit's oldest transfer, and makes its reply visible to the host.
    gm_status (*finish)(gm_link *link, const gm_transfer *transfer, double timeout);
    // After any failure: drops every transfer, and leaves the device as `open` does. Buffers keep
    // their contents. Even where it fails, the link no longer uses the dropped transfers.
    gm_status (*reset)(gm_link *link, double timeout);

    double (*now)(gm_link *link); // seconds; simulated ones on a simulated link
    void (*close)(gm_link *link); // its buffers have been released
} gm_link_ops;

// The first member of each link's own struct.
struct gm_link {
    const gm_link_ops *ops;
    char name[128]; // for reports, such as "sim:alveo-u55c"
    bool is_simulated;
    bool is_modelled;    // its kernel is C, taken to need one cycle a record
    bool is_used;        // by a raw stream, since the kernel was last reset
    unsigned units;      // each an engine of its own
    size_t memory_bytes; // that a unit can allocate; 0 where buffers are ordinary host memory
};

extern const gm_link_kind gm_sim_link, gm_xillybus_link, gm_xdma_link, gm_xrt_link, gm_soc_link;
extern const gm_link_kind gm_serial_link;

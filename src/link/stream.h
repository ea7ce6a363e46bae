// SPDX-License-Identifier: Apache-2.0
// A stream of bytes to a kernel and one back, over a pair of device files or pipes. It knows no
// protocol. One thread at a time calls it, and timeouts are in seconds on its system's clock.
// After a timeout or a fault it uses none of the caller's memory, and refuses all but a reset.
#pragma once

#include "link/carrier.h"
#include "link/stream_system.h"

#include <limits.h>
#include <sys/uio.h>

#define GM_STREAM_PAGE_BYTES 4096

typedef struct gm_duplex gm_duplex;

// Each takes over the system, also where it fails. `target` is what follows the colon in the URI.
typedef gm_status gm_duplex_opener(gm_system *system, const char *target, gm_duplex **stream);
gm_duplex_opener gm_xillybus_open, gm_xdma_open;
void gm_duplex_close(gm_duplex *stream);

// Drops all that is under way, and resets the kernel.
gm_status gm_duplex_reset(gm_duplex *stream, double timeout);
double gm_duplex_now(gm_duplex *stream);

// Sends, flushes and reads, with both directions running together. A read of its own may stay under
// way for the next call.
gm_status gm_duplex_pass(gm_duplex *stream, const gm_passage *passage);

typedef struct gm_exchange {
    const struct iovec *parts; // whole words in all
    size_t part_count;
    bool flushes;
    struct iovec reply;
    size_t *reply_bytes; // where not NULL, the first read ends the reply, and this is its size
} gm_exchange;

// An exchange in two steps, between which data keeps moving. GM_LINK_DEPTH of them may be under
// way, but not beside a passage; `finish` waits for the oldest, whose parts must live until then.
gm_status gm_duplex_start(gm_duplex *stream, const gm_exchange *exchange);
gm_status gm_duplex_finish(gm_duplex *stream, double timeout);

// Takes over the stream, also where it fails.
gm_status gm_duplex_link(gm_duplex *stream, const char *name, bool is_simulated, gm_link **link);
// NULL for a link of another kind.
gm_duplex *gm_duplex_of(gm_link *link);

// ---- For drivers --------------------------------------------------------------------------------

typedef struct gm_duplex_file {
    char path[PATH_MAX];
    int number;  // -1 while it is closed
    bool sleeps; // a call may wait for the card, so only a thread that can be cancelled makes it
} gm_duplex_file;

typedef struct gm_duplex_device gm_duplex_device;
struct gm_duplex_device {
    gm_system *system;
    gm_duplex_file reader, writer, registers;
    size_t word_bytes;      // 1 where it is not known
    size_t read_unit;       // a read's size and address are multiples of this
    size_t even_read_bytes; // where not 0, the size of each read of a reply but the first
    bool needs_flush;       // a write of no bytes
    bool loses_data;        // a short call is an aborted one, and cannot be taken up again
    bool takes_any_design;  // with no shell of ours in it
    bool has_no_reset;      // so its files stay open, as closing them would end the other side
    const char *check;      // what to look at when it does not answer

    // Opens the files and leaves both directions empty. It may use the stream for that.
    gm_status (*connect)(gm_duplex_device *device, gm_duplex *stream, double timeout);
};

// Takes over the device's system, also where it fails, and connects.
gm_status gm_duplex_create(const gm_duplex_device *device, gm_duplex **stream);
const gm_duplex_device *gm_duplex_device_of(const gm_duplex *stream);
// Leaves errno as `open` did.
gm_status gm_duplex_open_file(gm_system *system, gm_duplex_file *file, int flags);
// The message for a system call on `path` that failed with `error`.
gm_status gm_duplex_fault(const char *path, int error);

// What a gm_link_kind does, for one target on Linux.
gm_status gm_duplex_link_open(gm_duplex_opener *opener, const char *scheme, const gm_uri *uri,
                              gm_link **link);
void gm_duplex_describe(gm_duplex_opener *opener, const char *scheme, const char *target,
                        gm_device_info *info);

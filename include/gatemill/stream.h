// SPDX-License-Identifier: Apache-2.0
// Part of gatemill.h; include that. Raw bytes to a stream kernel and back.
//
// | The device                                            | The bytes go through             |
// |-------------------------------------------------------|----------------------------------|
// | sim:BOARD?kernel=PATH                                 | that kernel                      |
// | from gm_device_open_own, or with ?kernel=own          | the kernel that the board holds  |
// | the same on xillybus, with any design or named pipes  | that design, with nothing added  |
// | one that holds the engine                             | the engine's own loopback        |
//
// Threads: one at a time may call a stream. gm_stream_transfer runs both directions together.
// Timeouts: a call fails once nothing has moved for that many seconds (simulated ones, on sim); 0
// is 10. After GM_ERROR_TIMEOUT or GM_ERROR_DEVICE, only a reset or a close is accepted.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gm_stream gm_stream;

typedef struct gm_stream_info {
    const char *device; // lives until the device is closed
    const char *source; // of its times: "measured", "simulated", or "modelled" for C on sim
    bool is_engine;     // so the reply is what was written
    bool has_ended;     // a Xillybus design has sent the end of its file, or a pipe was closed
    // Of the records that the kernel takes and gives; 1 where they are not known. Writes and reads
    // may have any size, but the kernel gets only whole records.
    size_t in_bytes, out_bytes;
    uint64_t bytes_written, bytes_read; // since the stream was opened or reset
} gm_stream_info;

// The kernel starts from its reset. A device with a kernel of your own has one stream at a time.
// Close it before the device; bytes that have not been flushed or read are dropped.
GM_API gm_status gm_stream_open(gm_device *device, gm_stream **stream);
GM_API void gm_stream_close(gm_stream *stream);
// Drops all that is under way, and resets the kernel.
GM_API gm_status gm_stream_reset(gm_stream *stream, double timeout);

GM_API void gm_stream_describe(const gm_stream *stream, gm_stream_info *info);
// The device's clock, for timing calls: simulated seconds on sim.
GM_API double gm_stream_seconds(gm_stream *stream);

// Small writes collect until a flush or a read. A write never waits for a read: replies that come
// meanwhile are kept for later, up to 1 GiB.
GM_API gm_status gm_stream_write(gm_stream *stream, const void *data, size_t bytes, double timeout);
// Sends the whole records that have collected. Nothing is padded: a part of one waits for the rest.
GM_API gm_status gm_stream_flush(gm_stream *stream, double timeout);
// Flushes, and reads exactly `bytes`.
GM_API gm_status gm_stream_read(gm_stream *stream, void *data, size_t bytes, double timeout);
// For a reply of unknown size. Flushes, and reads from 1 to `capacity` bytes, or none where the
// kernel stays silent for `wait` seconds, which is no error. With a wait of 0, it gives only what
// has arrived already, and does not flush.
GM_API gm_status gm_stream_read_some(gm_stream *stream, void *data, size_t capacity, size_t *bytes,
                                     double wait, double timeout);
// A write and a read at once, which is the fastest way. The two arrays must not overlap.
GM_API gm_status gm_stream_transfer(gm_stream *stream, const void *data, size_t bytes, void *reply,
                                    size_t reply_bytes, double timeout);

// ---- Whole files --------------------------------------------------------------------------------

typedef struct gm_stream_file_options {
    // Without a size, the reply ends when the kernel has been silent for `wait` seconds. With 0,
    // that follows the device and the kernel's pace; see docs/kernels.md.
    bool has_reply_bytes;
    uint64_t reply_bytes;
    double wait, timeout;
} gm_stream_file_options;

typedef struct gm_stream_file_report {
    uint64_t bytes_written, bytes_read;
    double seconds, device_seconds; // wall time, and the device's; both end with the last byte
    double waited;                  // the silence that ended the reply, or 0
} gm_stream_file_report;

// Sends one file and writes the reply to another, whole or not at all, in constant memory. "-" is
// standard input or output. `options` and `report` may be NULL.
GM_API gm_status gm_stream_file(gm_stream *stream, const char *input, const char *output,
                                const gm_stream_file_options *options,
                                gm_stream_file_report *report);

#ifdef __cplusplus
}
#endif

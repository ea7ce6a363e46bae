// SPDX-License-Identifier: Apache-2.0
// Whole files in, and files out that appear whole or not at all.
#pragma once

#include "gatemill.h"

#include <stdio.h>

typedef struct gm_bytes {
    uint8_t *data; // release with free
    size_t size;
} gm_bytes;

// Refuses a file of more than `limit` bytes before reading it. Messages name the path. A zero byte
// follows the content.
gm_status gm_file_read(const char *path, size_t limit, gm_bytes *bytes);

// Writes the content to `stream`. It need not check each write: a failed one is found afterwards.
typedef gm_status gm_file_writer(FILE *stream, const void *context);

// Replaces `path` only once the writer has succeeded. NULL or "-" is standard output.
gm_status gm_file_write(const char *path, gm_file_writer *writer, const void *context);

// Runs the writer into memory, and puts a zero byte after the content. A failure leaves no bytes.
gm_status gm_memory_write(gm_file_writer *writer, const void *context, gm_bytes *bytes);
// The writer of a gm_bytes.
gm_file_writer gm_write_bytes;

// As gm_file_write, for content that comes over time.
typedef struct gm_output {
    FILE *stream;
    const char *path;       // which must outlive it
    struct gm_draft *draft; // NULL where the stream is the target itself
} gm_output;

gm_status gm_output_open(const char *path, gm_output *output);
// Fails if any write so far has.
gm_status gm_output_flush(const gm_output *output);
// Keeps the file if `status` is GM_OK. Returns that, or the first failure.
gm_status gm_output_close(gm_output *output, gm_status status);

// Fails with "<path>: cannot <action>: <errno's text>".
gm_status gm_file_refused(const char *path, const char *action);

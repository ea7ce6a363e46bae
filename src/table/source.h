// SPDX-License-Identifier: Apache-2.0
// The bytes of a file or of standard input, plain or gzipped, from start to end.
#pragma once

#include "gatemill.h"

#include <zlib.h>

#define GM_MAGIC_BYTES 8

typedef struct gm_source {
    gzFile file;
    uint64_t size; // UINT64_MAX where only reading tells: gzip and pipes
    uint64_t position;
    uint8_t magic[GM_MAGIC_BYTES]; // the first bytes, which reading hands out again
    size_t magic_size;

    // Only for a part of another source.
    struct gm_source *outer;
    uint64_t outer_end;
    struct gm_inflater *inflater; // where the part is a zlib stream
} gm_source;

// Messages of src/table leave out the file's name; the public functions add it.
gm_status gm_source_open(const char *path, gm_source *source);
// Copies the bytes.
gm_status gm_source_open_memory(const void *bytes, size_t size, gm_source *source);
// The next `size` bytes of `outer`, or what they inflate to. It has no magic.
gm_status gm_source_open_part(gm_source *outer, uint64_t size, bool inflates, gm_source *part);
// Also after a failure to open.
void gm_source_close(gm_source *source);

bool gm_source_starts_with(const gm_source *source, const char *magic);

// Gets fewer than `size` bytes only at the end.
gm_status gm_source_read(gm_source *source, void *buffer, size_t size, size_t *got);
// These two fail where the file ends too soon.
gm_status gm_source_require(gm_source *source, void *buffer, size_t size);
gm_status gm_source_skip(gm_source *source, uint64_t size);
// Reads to the end, which has zlib compare its checksum.
gm_status gm_source_drain(gm_source *source);

// SPDX-License-Identifier: Apache-2.0
#include "table/source.h"

#include "base/memory.h"
#include "base/status.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ZLIB_BUFFER_BYTES = 1 << 15, // zlib passes reads of twice this straight to the caller's memory
    SKIP_BYTES = 1 << 16,
};

struct gm_inflater {
    z_stream stream;
    bool is_done;
    uint8_t input[ZLIB_BUFFER_BYTES];
};

static gm_status refused(void) {
    return GM_FAIL(GM_ERROR_IO, "cannot read: %s", strerror(errno));
}

static gm_status cut_short(void) {
    return GM_FAIL(GM_ERROR_INPUT, "the file is cut short; copy or save it again");
}

static gm_status read_file(gm_source *source, void *buffer, size_t size, size_t *got) {
    *got = gzfread(buffer, 1, size, source->file);
    int error = Z_OK;
    gzerror(source->file, &error);
    switch (error) {
    case Z_OK:
        return GM_OK;
    case Z_BUF_ERROR:
        return cut_short();
    case Z_ERRNO:
        return refused();
    case Z_MEM_ERROR:
        return GM_OUT_OF_MEMORY();
    default:
        return GM_FAIL(GM_ERROR_INPUT, "the gzip data is damaged; copy or save the file again");
    }
}

static gm_status open_descriptor(int descriptor, gm_source *source) {
    *source = (gm_source){.size = UINT64_MAX};
    if (descriptor < 0)
        return refused();
    struct stat file;
    bool has_size = fstat(descriptor, &file) == 0 && S_ISREG(file.st_mode);
    source->file = gzdopen(descriptor, "rb");
    if (!source->file) {
        close(descriptor);
        return GM_OUT_OF_MEMORY();
    }
    gzbuffer(source->file, ZLIB_BUFFER_BYTES);
    GM_TRY(read_file(source, source->magic, sizeof source->magic, &source->magic_size));
    if (has_size && gzdirect(source->file))
        source->size = (uint64_t)file.st_size;
    return GM_OK;
}

gm_status gm_source_open(const char *path, gm_source *source) {
    return open_descriptor(strcmp(path, "-") != 0 ? open(path, O_RDONLY | O_CLOEXEC)
                                                  : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0),
                           source);
}

// zlib's reader of plain and gzipped bytes takes only a file.
gm_status gm_source_open_memory(const void *bytes, size_t size, gm_source *source) {
    *source = (gm_source){0};
    int descriptor = memfd_create("table", MFD_CLOEXEC);
    for (size_t done = 0; descriptor >= 0 && done < size;) {
        ssize_t written = pwrite(descriptor, (const char *)bytes + done, size - done, (off_t)done);
        if (written <= 0) {
            close(descriptor);
            return GM_OUT_OF_MEMORY();
        }
        done += (size_t)written;
    }
    return open_descriptor(descriptor, source);
}

gm_status gm_source_open_part(gm_source *outer, uint64_t size, bool inflates, gm_source *part) {
    *part = (gm_source){.size = UINT64_MAX, .outer = outer, .outer_end = outer->position + size};
    if (part->outer_end > outer->size)
        return cut_short();
    if (!inflates)
        return GM_OK;
    part->inflater = calloc(1, sizeof *part->inflater);
    return part->inflater && inflateInit(&part->inflater->stream) == Z_OK ? GM_OK
                                                                          : GM_OUT_OF_MEMORY();
}

// NOLINTBEGIN(misc-no-recursion): a part reads its outer source

static gm_status read_outer(gm_source *part, void *buffer, size_t size, size_t *got) {
    *got = (size_t)GM_MIN(size, part->outer_end - part->outer->position);
    return gm_source_require(part->outer, buffer, *got);
}

static gm_status read_inflated(gm_source *part, void *buffer, size_t size, size_t *got) {
    struct gm_inflater *inflater = part->inflater;
    z_stream *stream = &inflater->stream;
    stream->next_out = buffer;
    for (*got = 0; *got < size && !inflater->is_done;
         *got = (size_t)(stream->next_out - (uint8_t *)buffer)) {
        if (!stream->avail_in) {
            size_t count = 0;
            GM_TRY(read_outer(part, inflater->input, sizeof inflater->input, &count));
            stream->next_in = inflater->input;
            stream->avail_in = (uInt)count;
        }
        stream->avail_out = (uInt)GM_MIN(size - *got, INT32_MAX);
        int result = inflate(stream, Z_NO_FLUSH);
        inflater->is_done = result == Z_STREAM_END;
        if (result != Z_OK && !inflater->is_done)
            return GM_FAIL(GM_ERROR_INPUT,
                           "the compressed data is damaged; copy or save the file again");
    }
    return GM_OK;
}

void gm_source_close(gm_source *source) {
    if (source->inflater)
        inflateEnd(&source->inflater->stream);
    free(source->inflater);
    source->inflater = NULL;
    if (source->file)
        gzclose(source->file);
    source->file = NULL;
}

bool gm_source_starts_with(const gm_source *source, const char *magic) {
    return strlen(magic) <= source->magic_size && !memcmp(source->magic, magic, strlen(magic));
}

gm_status gm_source_read(gm_source *source, void *buffer, size_t size, size_t *got) {
    size_t again = 0;
    if (source->position < source->magic_size) {
        again = GM_MIN(size, source->magic_size - (size_t)source->position);
        memcpy(buffer, source->magic + source->position, again);
    }
    if (source->outer)
        GM_TRY((source->inflater ? read_inflated : read_outer)(source, buffer, size, got));
    else
        GM_TRY(read_file(source, (char *)buffer + again, size - again, got));
    *got += again;
    source->position += *got;
    return GM_OK;
}

gm_status gm_source_require(gm_source *source, void *buffer, size_t size) {
    size_t got = 0;
    GM_TRY(gm_source_read(source, buffer, size, &got));
    return got == size ? GM_OK : cut_short();
}

// NOLINTEND(misc-no-recursion)

gm_status gm_source_skip(gm_source *source, uint64_t size) {
    char ignored[SKIP_BYTES];
    for (size_t step = 0; size; size -= step) {
        step = (size_t)GM_MIN(size, sizeof ignored);
        GM_TRY(gm_source_require(source, ignored, step));
    }
    return GM_OK;
}

gm_status gm_source_drain(gm_source *source) {
    char ignored[SKIP_BYTES];
    for (size_t got = sizeof ignored; got == sizeof ignored;)
        GM_TRY(gm_source_read(source, ignored, sizeof ignored, &got));
    return GM_OK;
}

// SPDX-License-Identifier: Apache-2.0
#include "table/source.h"

#include "base/memory.h"
#include "base/status.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ZLIB_BUFFER_BYTES = 1 << 15, // zlib passes reads of twice this straight to the caller's memory
    SKIP_BYTES = 1 << 16,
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

gm_status gm_source_open(const char *path, gm_source *source) {
    *source = (gm_source){.size = UINT64_MAX};
    int descriptor = strcmp(path, "-") != 0 ? open(path, O_RDONLY | O_CLOEXEC)
                                            : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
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

void gm_source_close(gm_source *source) {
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

gm_status gm_source_skip(gm_source *source, uint64_t size) {
    char ignored[SKIP_BYTES];
    for (size_t step = 0; size; size -= step) {
        step = (size_t)GM_MIN(size, sizeof ignored);
        GM_TRY(gm_source_require(source, ignored, step));
    }
    return GM_OK;
}

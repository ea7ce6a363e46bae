// SPDX-License-Identifier: Apache-2.0
// open_memstream will not do here: where it cannot grow, it drops bytes and reports nothing.
#include "base/file.h"

#include "base/status.h"

#include <stdlib.h>
#include <string.h>

typedef struct growing {
    gm_bytes *bytes;
    size_t room;
} growing;

static ssize_t append(void *cookie, const char *data, size_t size) {
    growing *text = cookie;
    gm_bytes *bytes = text->bytes;
    if (size >= text->room - bytes->size) {
        size_t room = bytes->size + bytes->size / 2 + size + 1;
        uint8_t *larger = realloc(bytes->data, room);
        if (!larger)
            return 0;
        bytes->data = larger;
        text->room = room;
    }
    memcpy(bytes->data + bytes->size, data, size);
    bytes->size += size;
    bytes->data[bytes->size] = 0;
    return (ssize_t)size;
}

gm_status gm_memory_write(gm_file_writer *writer, const void *context, gm_bytes *bytes) {
    *bytes = (gm_bytes){calloc(1, 1), 0};
    growing text = {bytes, 1};
    FILE *stream =
        bytes->data ? fopencookie(&text, "w", (cookie_io_functions_t){.write = append}) : NULL;
    gm_status status = stream ? writer(stream, context) : GM_OUT_OF_MEMORY();
    bool is_short = stream && ferror(stream);
    if (stream && (fclose(stream) != 0 || is_short) && status == GM_OK)
        status = GM_OUT_OF_MEMORY();
    if (status != GM_OK) {
        free(bytes->data);
        *bytes = (gm_bytes){0};
    }
    return status;
}

gm_status gm_write_bytes(FILE *stream, const void *context) {
    const gm_bytes *bytes = context;
    fwrite(bytes->data, 1, bytes->size, stream);
    return GM_OK;
}

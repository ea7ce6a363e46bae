// SPDX-License-Identifier: Apache-2.0
#include "link/host_buffer.h"

#include "base/memory.h"
#include "base/status.h"

#include <unistd.h>

gm_status gm_host_allocate(gm_link *link, unsigned unit, size_t size, gm_buffer **buffer) {
    (void)link;
    gm_buffer *made = malloc(sizeof *made);
    void *data = NULL;
    if (!made || posix_memalign(&data, (size_t)getpagesize(), size) != 0) {
        free(made);
        return GM_OUT_OF_MEMORY();
    }
    *made = (gm_buffer){data, size, unit};
    *buffer = made;
    return GM_OK;
}

void gm_host_release(gm_link *link, gm_buffer *buffer) {
    (void)link;
    free(buffer->data);
    free(buffer);
}

gm_status gm_host_publish(gm_link *link, const gm_piece *piece) {
    (void)link, (void)piece;
    return GM_OK;
}

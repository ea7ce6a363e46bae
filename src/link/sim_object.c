// SPDX-License-Identifier: Apache-2.0
#include "link/sim_object.h"

#include "link/xrt.h"

#include <string.h>

int gm_sim_host_fail(gm_sim_host *host, const char *why) {
    host->why = why;
    return -1;
}

double gm_sim_host_now(void *device) {
    return ((gm_sim_host *)device)->seconds;
}

const char *gm_sim_host_why(void *device) {
    return ((gm_sim_host *)device)->why;
}

void *gm_sim_object_map(void *object) {
    return ((gm_sim_object *)object)->host_copy;
}

uint64_t gm_sim_object_address(void *object) {
    return ((gm_sim_object *)object)->region.address;
}

int gm_sim_object_sync(void *object, int direction, size_t size, size_t offset) {
    gm_sim_object *synced = object;
    gm_sim_host *host = synced->host;
    if (offset > synced->region.size || size > synced->region.size - offset)
        return gm_sim_host_fail(host, "the range is outside the buffer");
    uint8_t *here = synced->host_copy + offset, *there = synced->region.data + offset;
    if (direction == GM_XRT_TO_DEVICE)
        memcpy(there, here, size);
    else
        memcpy(here, there, size);
    host->seconds += host->board->link_seconds + (double)size / host->board->link_bytes_a_second;
    return 0;
}

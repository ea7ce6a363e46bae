// SPDX-License-Identifier: Apache-2.0
#include "base/status.h"
#include "link/link.h"

static gm_status open_link(const gm_uri *uri, gm_link **link) {
    (void)uri, (void)link;
    return GM_FAIL(GM_ERROR_DEVICE, "this link is not built yet");
}

static size_t list(gm_device_info *devices, size_t capacity) {
    (void)devices, (void)capacity;
    return 0;
}

const gm_link_kind gm_xillybus_link = {"xillybus", open_link, list};

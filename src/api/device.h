// SPDX-License-Identifier: Apache-2.0
// What stands behind the public gm_device.
#pragma once

#include "link/card.h"
#include "runtime/backend.h"

#include <stdatomic.h>

#define GM_DEFAULT_TIMEOUT 10.0

struct gm_device {
    char *name;
    const gm_backend *backend;
    bool prefers_float; // integers only where the user asks for 8 bits
    gm_engine *engine;  // NULL on this processor, and where a kernel of the user's own is there

    gm_link *raw_link; // to a stream kernel of the user's own, or NULL
    atomic_bool is_streaming;
    gm_card *card; // with buffer kernels, or NULL
};

// Fails where a kernel of the user's own stands in place of the engine.
gm_status gm_device_check_models(const gm_device *device);

// Lends the link of a device that holds a stream kernel, to one user at a time. On any other
// device, the message says what that one is for.
gm_status gm_device_take_link(gm_device *device, gm_link **link);
void gm_device_return_link(gm_device *device);

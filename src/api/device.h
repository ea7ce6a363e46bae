// SPDX-License-Identifier: Apache-2.0
// What stands behind the public gm_device.
#pragma once

#include "runtime/backend.h"

struct gm_device {
    char *name;
    const gm_backend *backend;
    bool prefers_float; // integers only where the user asks for 8 bits
    gm_engine *engine;  // NULL on this processor
};

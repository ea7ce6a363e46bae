// SPDX-License-Identifier: Apache-2.0
// From a URI to a backend and a link.
#include "api/device.h"

#include "base/memory.h"
#include "base/pool.h"
#include "base/status.h"
#include "base/uri.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

static gm_status open_processor(const gm_uri *uri, gm_device *device) {
    GM_TRY(gm_uri_allow(uri, (const char *const[]){NULL}));
    if (*uri->target)
        return GM_FAIL(GM_ERROR_USAGE, "%s takes nothing after its name", uri->scheme);
    device->backend = &gm_processor_backend;
    device->prefers_float = strcasecmp(uri->scheme, "cpu") == 0;
    device->name = strdup(device->prefers_float ? "cpu" : "emu");
    return device->name ? GM_OK : GM_OUT_OF_MEMORY();
}

static gm_status open_named(const char *text, gm_device *device) {
    gm_uri uri;
    GM_TRY(gm_uri_parse(text, &uri));
    if (strcasecmp(uri.scheme, "cpu") == 0 || strcasecmp(uri.scheme, "emu") == 0)
        return open_processor(&uri, device);
    return GM_FAIL(GM_ERROR_USAGE, "there is no such kind of device; see `gatemill devices`");
}

gm_status gm_device_open(const char *uri, gm_device **device) {
    if (!uri)
        uri = getenv("GATEMILL_DEVICE");
    if (!uri || !*uri)
        uri = "cpu";
    *device = gm_alloc(1, sizeof **device);
    gm_status status = *device ? open_named(uri, *device) : GM_OUT_OF_MEMORY();
    if (status != GM_OK) {
        gm_prefix_error("device '%.200s'", uri);
        gm_device_close(*device);
        *device = NULL;
    }
    return status;
}

void gm_device_close(gm_device *device) {
    if (!device)
        return;
    free(device->name);
    free(device);
}

size_t gm_device_list(gm_device_info *devices, size_t capacity) {
    static const char *const kinds[][2] = {
        {"cpu", "this processor, as fast as the promises allow"},
        {"emu", "the hardware's answer, bit for bit, on this processor"},
    };
    for (size_t index = 0; index < GM_MIN(capacity, GM_COUNT_OF(kinds)); index++) {
        gm_device_info *info = &devices[index];
        info->usable = true;
        snprintf(info->uri, sizeof info->uri, "%s", kinds[index][0]);
        snprintf(info->detail, sizeof info->detail, "%s (%s, %u threads)", kinds[index][1],
                 gm_isa_name(gm_isa_best()), gm_pool_size());
    }
    return GM_COUNT_OF(kinds);
}

// SPDX-License-Identifier: Apache-2.0
#include "report.h"

#include <stdio.h>

enum {
    MAX_DEVICES = 64
};

static cli_status list_devices(char *const *operands) {
    (void)operands;
    gm_device_info devices[MAX_DEVICES];
    size_t count = gm_device_list(devices, MAX_DEVICES);
    cJSON *entries = cJSON_AddArrayToObject(cli_report(), "devices");
    for (size_t index = 0; index < count && index < MAX_DEVICES; index++) {
        const gm_device_info *device = &devices[index];
        printf("%-16s %-12s %s\n", device->uri, device->usable ? "ready" : "unavailable",
               device->detail);
        cJSON *entry = cJSON_CreateObject();
        cJSON_AddItemToArray(entries, entry);
        cJSON_AddStringToObject(entry, "uri", device->uri);
        cJSON_AddBoolToObject(entry, "usable", device->usable);
        cJSON_AddStringToObject(entry, "detail", device->detail);
    }
    return CLI_DONE;
}

const cli_command cli_devices = {
    .name = "devices",
    .usage = "[OPTION...]",
    .purpose = "List the devices, and whether each can be used here.",
    .run = list_devices,
};

// SPDX-License-Identifier: Apache-2.0
#include "gatemill/binding.h"

#include "api/session.h"

const char *gm_device_uri(const gm_device *device) {
    return device->name;
}

void gm_session_abandon(gm_session *session) {
    // Every backend skips what follows a bad row.
    session->job->first_bad_row = 0;
}

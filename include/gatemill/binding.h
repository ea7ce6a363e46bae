// SPDX-License-Identifier: Apache-2.0
// What a binding to another language needs beyond gatemill.h.
#pragma once

#include "../gatemill.h"

#ifdef __cplusplus
extern "C" {
#endif

// The URI in full, as reports give it. It lives until the device is closed.
GM_API const char *gm_device_uri(const gm_device *device);

// From another thread, has the session's call in progress end after the rows that are under way.
// It returns GM_ERROR_STOPPED, unless it was complete. The device stays usable.
GM_API void gm_session_abandon(gm_session *session);

// Any model, compiled or not, as bytes that later versions can restore. For a compiled one they are
// its .gm file. Release them with gm_bytes_free.
GM_API gm_status gm_model_snapshot(const gm_model *model, void **bytes, size_t *size);
GM_API gm_status gm_model_restore(const void *bytes, size_t size, gm_model **model);

#ifdef __cplusplus
}
#endif

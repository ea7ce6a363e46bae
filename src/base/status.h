// SPDX-License-Identifier: Apache-2.0
// The message behind gm_last_error.
#pragma once

#include "gatemill.h"

#define GM_MESSAGE_BYTES 1024

void gm_set_error(const char *format, ...) __attribute__((format(printf, 1, 2)));
// Puts "<context>: " before the current message.
void gm_prefix_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

// Macros, so that static analysis sees which status comes back.
#define GM_FAIL(status, ...) (gm_set_error(__VA_ARGS__), (status))
#define GM_OUT_OF_MEMORY() GM_FAIL(GM_ERROR_MEMORY, "out of memory")

#define GM_TRY(call)                                                                               \
    do {                                                                                           \
        gm_status tried = (call);                                                                  \
        if (tried != GM_OK)                                                                        \
            return tried;                                                                          \
    } while (0)

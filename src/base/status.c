// SPDX-License-Identifier: Apache-2.0
#include "base/status.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local char message[GM_MESSAGE_BYTES];

// Messages quote users' files, whose control characters must not reach a terminal.
static void keep_as_one_line(const char *text) {
    size_t length = 0;
    for (; text[length]; length++) {
        unsigned char byte = (unsigned char)text[length];
        message[length] = (char)(byte < ' ' || byte == 0x7f ? '?' : byte);
    }
    message[length] = '\0';
}

void gm_set_error(const char *format, ...) {
    char text[GM_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    keep_as_one_line(text);
}

void gm_prefix_error(const char *format, ...) {
    char context[GM_MESSAGE_BYTES / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    gm_set_error("%s: %s", context, message);
}

const char *gm_last_error(void) {
    return message;
}

const char *gm_version(void) {
    return GM_VERSION;
}

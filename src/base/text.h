// SPDX-License-Identifier: Apache-2.0
// Text in buffers of a fixed size.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

// Adds to the string in `text`, as much as fits.
__attribute__((format(printf, 3, 4))) static inline void gm_append(char *text, size_t size,
                                                                   const char *format, ...) {
    size_t length = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + length, size - length, format, arguments);
    va_end(arguments);
}

static inline bool gm_starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

// SPDX-License-Identifier: Apache-2.0
// Small jobs on text.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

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

// In any letter case. The path may be NULL.
static inline bool gm_has_suffix(const char *path, const char *suffix) {
    const char *dot = path ? strrchr(path, '.') : NULL;
    return dot && !strcasecmp(dot, suffix);
}

// The bytes of the UTF-8 character here, or 0 if there is none.
static inline size_t gm_utf8_bytes(const unsigned char *text) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t count = text[0] < 0x80 ? 1 : text[0] < 0xe0 ? 2 : text[0] < 0xf0 ? 3 : 4;
    if (count > 1 && (text[0] < 0xc0 || text[0] > 0xf7))
        return 0;
    uint32_t code = count == 1 ? text[0] : text[0] & (0x7fU >> count);
    for (size_t index = 1; index < count; index++) {
        if ((text[index] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[index] & 0x3f);
    }
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= least[count] && code <= 0x10ffff && !is_surrogate ? count : 0;
}

static inline bool gm_is_utf8(const char *text) {
    const unsigned char *at = (const unsigned char *)text;
    while (*at && gm_utf8_bytes(at))
        at += gm_utf8_bytes(at);
    return !*at;
}

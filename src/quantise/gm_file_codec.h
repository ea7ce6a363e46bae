// SPDX-License-Identifier: Apache-2.0
// The fields of a .gm file. Each call writes its field or reads it, as the codec is set, so that
// one description of a section serves both ways. Writing never stores through the pointers.
//
// After a failure every call does nothing, and pointers that were to be read stay NULL.
#pragma once

#include "quantise/gm_file.h"

typedef struct gm_codec {
    bool reading;
    gm_status status;

    const uint8_t *next; // reading
    size_t left;

    FILE *stream; // writing; NULL only counts the bytes
    uint64_t written;
    uint32_t checksum;
} gm_codec;

static inline bool gm_codec_ok(const gm_codec *codec) {
    return codec->status == GM_OK;
}

// Fails the codec unless the condition holds, and returns whether it is still good.
bool gm_codec_require(gm_codec *codec, bool condition, const char *complaint);

void gm_codec_bytes(gm_codec *codec, void *bytes, size_t size);
// For a fixed-width integer or a double.
#define GM_CODEC_FIELD(codec, field) gm_codec_bytes((codec), &(field), sizeof(field))

// For a flag or an enumeration: one byte, below `limit`.
unsigned gm_codec_byte(gm_codec *codec, unsigned value, unsigned limit);
#define GM_CODEC_CHOICE(codec, field, limit)                                                       \
    do {                                                                                           \
        unsigned chosen = gm_codec_byte((codec), (field), (limit));                                \
        if ((codec)->reading)                                                                      \
            (field) = chosen;                                                                      \
    } while (0)

// Whether an optional part follows.
static inline bool gm_codec_present(gm_codec *codec, const void *part) {
    return gm_codec_byte(codec, part != NULL, 2);
}

// Room for `count` things of `size` bytes, each of which takes at least `stored` bytes of the file.
void *gm_codec_allocate(gm_codec *codec, uint64_t count, size_t size, size_t stored);

// `array` is the address of a pointer to fixed-width integers.
void gm_codec_array(gm_codec *codec, void *array, uint64_t count, size_t size);
#define GM_CODEC_INTEGERS(codec, array, count)                                                     \
    gm_codec_array((codec), &(array), (count), sizeof *(array))

void gm_codec_reals(gm_codec *codec, double **reals, uint64_t count);
void gm_codec_text(gm_codec *codec, char **text);

// ---- gm_file_sections.c

typedef struct gm_section {
    char tag[4];
    void (*code)(gm_codec *codec, const gm_file_content *content);
} gm_section;

#define GM_SECTION_COUNT 5
// In the file's order. Each may use those before it.
extern const gm_section GM_SECTIONS[GM_SECTION_COUNT];

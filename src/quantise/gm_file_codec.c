// SPDX-License-Identifier: Apache-2.0
#include "quantise/gm_file_codec.h"

#include "base/memory.h"
#include "base/status.h"

#include <float.h>
#include <math.h>
#include <string.h>
#include <zlib.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are copied as they are");

enum {
    RUN = 1024 // float32 numbers that are converted at a time
};

bool gm_codec_require(gm_codec *codec, bool condition, const char *complaint) {
    if (gm_codec_ok(codec) && !condition)
        codec->status = GM_FAIL(GM_ERROR_INPUT, "%s", complaint);
    return gm_codec_ok(codec);
}

static bool holds(gm_codec *codec, uint64_t count, size_t size) {
    return gm_codec_require(codec, count <= codec->left / size,
                            "the file is damaged: a part runs past its end; compile it again");
}

void gm_codec_bytes(gm_codec *codec, void *bytes, size_t size) {
    if (!gm_codec_ok(codec) || !size)
        return;
    if (!codec->reading) {
        codec->written += size;
        if (codec->stream) {
            codec->checksum = (uint32_t)crc32_z(codec->checksum, bytes, size);
            fwrite(bytes, 1, size, codec->stream);
        }
    } else if (holds(codec, size, 1)) {
        memcpy(bytes, codec->next, size);
        codec->next += size;
        codec->left -= size;
    }
}

unsigned gm_codec_byte(gm_codec *codec, unsigned value, unsigned limit) {
    uint8_t byte = (uint8_t)value;
    GM_CODEC_FIELD(codec, byte);
    bool known = gm_codec_require(codec, byte < limit,
                                  "the file uses a feature of a newer Gatemill; upgrade, or "
                                  "compile the model again with this one");
    return known ? byte : 0;
}

void *gm_codec_allocate(gm_codec *codec, uint64_t count, size_t size, size_t stored) {
    if (!holds(codec, count, stored))
        return NULL;
    void *memory = gm_alloc((size_t)count, size);
    if (!memory)
        codec->status = GM_OUT_OF_MEMORY();
    return memory;
}

void gm_codec_array(gm_codec *codec, void *array, uint64_t count, size_t size) {
    void *integers = NULL;
    if (codec->reading) {
        integers = gm_codec_allocate(codec, count, size, size);
        memcpy(array, &integers, sizeof integers);
    } else {
        memcpy(&integers, array, sizeof integers);
    }
    if (integers)
        gm_codec_bytes(codec, integers, (size_t)count * size);
}

static bool fit_float32(const double *reals, uint64_t count) {
    for (size_t index = 0; index < count; index++)
        if (!(fabs(reals[index]) <= FLT_MAX) || (float)reals[index] != reals[index])
            return false;
    return true;
}

void gm_codec_reals(gm_codec *codec, double **reals, uint64_t count) {
    bool narrow = gm_codec_byte(codec, !codec->reading && fit_float32(*reals, count), 2);
    if (codec->reading)
        *reals = gm_codec_allocate(codec, count, sizeof(double),
                                   narrow ? sizeof(float) : sizeof(double));
    if (!*reals || !gm_codec_ok(codec))
        return;
    if (!narrow) {
        gm_codec_bytes(codec, *reals, (size_t)count * sizeof(double));
        return;
    }
    for (size_t first = 0; first < count; first += RUN) {
        float run[RUN] = {0};
        size_t length = GM_MIN((size_t)count - first, RUN);
        for (size_t index = 0; !codec->reading && index < length; index++)
            run[index] = (float)(*reals)[first + index];
        gm_codec_bytes(codec, run, length * sizeof(float));
        for (size_t index = 0; codec->reading && index < length; index++)
            (*reals)[first + index] = run[index];
    }
}

void gm_codec_text(gm_codec *codec, char **text) {
    uint32_t length = *text ? (uint32_t)strlen(*text) : 0;
    GM_CODEC_FIELD(codec, length);
    if (codec->reading && holds(codec, length, 1)) {
        *text = calloc((size_t)length + 1, 1);
        if (!*text)
            codec->status = GM_OUT_OF_MEMORY();
    }
    if (*text)
        gm_codec_bytes(codec, *text, length);
}

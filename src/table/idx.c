// SPDX-License-Identifier: Apache-2.0
// The header of IDX, MNIST's format: two zeros, a type, a count of axes, then each axis's length.
#include "table/array.h"

#include "base/memory.h"
#include "base/status.h"

#include <endian.h>

static const struct {
    uint8_t code;
    gm_type type;
} TYPES[] = {{0x08, GM_UINT8}, {0x09, GM_INT8},    {0x0b, GM_INT16},
             {0x0c, GM_INT32}, {0x0d, GM_FLOAT32}, {0x0e, GM_FLOAT64}};

static const gm_type *find_type(uint8_t code) {
    for (size_t index = 0; index < GM_COUNT_OF(TYPES); index++)
        if (TYPES[index].code == code)
            return &TYPES[index].type;
    return NULL;
}

bool gm_is_idx(const gm_source *source) {
    return source->magic_size > 2 && !source->magic[0] && !source->magic[1] &&
           find_type(source->magic[2]);
}

gm_status gm_idx_read_header(gm_source *source, gm_array *array) {
    uint8_t magic[4];
    GM_TRY(gm_source_require(source, magic, sizeof magic));
    *array = (gm_array){.type = *find_type(magic[2]), .is_big_endian = true, .axes = magic[3]};
    if (array->axes > GM_MAX_AXES)
        return GM_FAIL(GM_ERROR_INPUT, "its IDX header gives %zu axes, and the limit is %d",
                       array->axes, GM_MAX_AXES);
    for (size_t axis = 0; axis < array->axes; axis++) {
        uint32_t length = 0;
        GM_TRY(gm_source_require(source, &length, sizeof length));
        array->shape[axis] = be32toh(length);
    }
    return GM_OK;
}

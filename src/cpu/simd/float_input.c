// SPDX-License-Identifier: Apache-2.0
#include "cpu/simd/float_input.h"

#include "base/status.h"
#include "cpu/simd/convert.h"

#include <math.h>

static bool is_moderate(double value) {
    return value == 0 || (fabs(value) > 1e-20 && fabs(value) < 1e20);
}

gm_status gm_float_input_create(const gm_graph *graph, gm_float_input *input) {
    size_t width = graph->inputs;
    float *floats = gm_alloc(3 * width, sizeof *floats);
    if (!floats)
        return GM_OUT_OF_MEMORY();
    *input = (gm_float_input){
        .map = &graph->input,
        .is_identity = gm_feature_map_is_identity(&graph->input, graph->inputs),
        .fits_floats = true,
        .offset_high = floats,
        .offset_low = floats + width,
        .scale = floats + 2 * width,
    };
    for (size_t column = 0; column < width; column++) {
        double offset = graph->input.offset[column], scale = graph->input.scale[column];
        input->fits_floats &= is_moderate(offset) && is_moderate(scale);
        input->offset_high[column] = (float)offset;
        input->offset_low[column] = (float)(offset - input->offset_high[column]);
        input->scale[column] = (float)scale;
    }
    return GM_OK;
}

// Loads `lanes` values, and reads nothing after them.
INLINE vfloat load_raw(gm_type type, const char *at, unsigned lanes) {
    if (type == GM_FLOAT32)
        return lanes == LANES ? vf_load(at) : (vfloat)vi_load_first(at, lanes);
    uint8_t bytes[16] = {0};
    memcpy(bytes, at, lanes);
#if defined(X86)
    return vf_from_int((vint)X86(cvtepu8_epi32)(_mm_loadu_si128((const void *)bytes)));
#else
    return vf_from_int((vint){bytes[0], bytes[1], bytes[2], bytes[3]});
#endif
}

// Where a value is near its offset, taking away the high part is exact, so nothing is lost.
INLINE void map_lanes(gm_type type, const gm_float_input *input, gm_rows chunk, size_t first,
                      size_t next, unsigned lanes, float *to) {
    vfloat high = (vfloat)vi_load_first(input->offset_high + first + next, lanes);
    vfloat low = (vfloat)vi_load_first(input->offset_low + first + next, lanes);
    vfloat scale = (vfloat)vi_load_first(input->scale + first + next, lanes);
    const char *at = (const char *)chunk.data + next * (type == GM_FLOAT32 ? sizeof(float) : 1);
    for (size_t row = 0; row < chunk.count; row++) {
        vfloat raw = load_raw(type, at + row * chunk.stride, lanes);
        // Adding 0 turns -0 into the 0 that products skip.
        vf_store(to + row * gm_round_up(chunk.columns, LANES) + next,
                 vf_fma(vf_sub(vf_sub(raw, high), low), scale, vf_splat(0)));
    }
}

// For float32 and uint8.
INLINE gm_words map_chunk(gm_type type, const gm_float_input *input, gm_rows chunk, size_t first,
                          float *to) {
    size_t next = 0;
    for (; next + LANES <= chunk.columns; next += LANES)
        map_lanes(type, input, chunk, first, next, LANES, to);
    if (next < chunk.columns)
        map_lanes(type, input, chunk, first, next, (unsigned)(chunk.columns - next), to);
    return (gm_words){(const int32_t *)to, gm_round_up(chunk.columns, LANES)};
}

static void map_in_doubles(const gm_feature_map *map, const gm_rows *chunk, size_t first,
                           float *restrict to) {
    const double *offset = map->offset + first, *scale = map->scale + first;
    size_t count = chunk->columns;
    switch (chunk->type) {
#define MAP(name, type)                                                                            \
    case name:                                                                                     \
        for (size_t row = 0; row < chunk->count; row++, to += count) {                             \
            const type *raw = gm_row_at(chunk, row);                                               \
            for (size_t column = 0; column < count; column++)                                      \
                to[column] = (float)(((double)raw[column] - offset[column]) * scale[column]);      \
        }                                                                                          \
        break;
        GM_TYPES(MAP)
#undef MAP
    }
}

gm_words gm_float_input_read(const gm_float_input *input, const gm_rows *rows, size_t first,
                             size_t count, float *buffer) {
    gm_rows chunk = *rows;
    chunk.data = (const char *)rows->data + first * gm_type_size(rows->type);
    chunk.columns = count;
    if (!input->is_identity && !(input->fits_floats && gm_type_fits_float(rows->type))) {
        map_in_doubles(input->map, &chunk, first, buffer);
        return (gm_words){(const int32_t *)buffer, count};
    }
    if (rows->type == GM_UINT8 && count % LANES == 0)
        return map_chunk(GM_UINT8, input, chunk, first, buffer);
    if (rows->type != GM_FLOAT32) {
        gm_rows_to_floats(&chunk, buffer);
        chunk = (gm_rows){buffer, GM_FLOAT32, rows->count, count, count * sizeof(float)};
        buffer += gm_round_up(rows->count * count, LANES);
    }
    if (input->is_identity)
        return (gm_words){chunk.data, chunk.stride / sizeof(float)};
    return map_chunk(GM_FLOAT32, input, chunk, first, buffer);
}

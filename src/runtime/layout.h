// SPDX-License-Identifier: Apache-2.0
// Where a program goes in an engine of a given shape, and the image of its weights, parameters and
// tables, in the form that load packets carry.
#pragma once

#include "quantise/program.h"
#include "runtime/engine.h"

#define GM_TILE_PARAM_BYTES ((size_t)GM_TILE * GM_WIRE_PARAM_SLOT_BITS / 8)
#define GM_TABLE_BYTES ((size_t)GM_WIRE_TABLE_ENTRIES * 4)

// Offsets are in the image. Addresses are in the engine, where the program is resident.
typedef struct gm_layer_layout {
    uint32_t tiles;
    uint32_t words; // of each tile
    size_t weights_offset;
    uint32_t weights_address;
    // The last layer may have two sets: [0] with shifts, and [1] with margins for ranking.
    size_t params_offset[2];
    uint32_t params_address[2];
    const int16_t *table; // the first of the program's tables that equals its own
    size_t table_offset;
    uint32_t table_slot;

    uint32_t source_address; // of the tensor with this layer's number, for a block of one group
} gm_layer_layout;

typedef struct gm_layout {
    const gm_program *program;
    bool gives_scores;
    bool is_dry; // as the engine is
    bool pairs_rows;
    uint32_t group_rows;
    size_t word_bytes; // of weights, in the image
    // Weights stay in the engine between runs. Otherwise they pass through it for each block.
    bool is_resident;
    // Not even one group's tensors fit, so each layer's outputs come back to the host.
    bool spills;
    uint32_t group_words;                          // of row memory
    uint64_t group_steps;                          // cycles that the array needs for a group
    size_t weight_bytes, param_bytes, image_bytes; // the image has its parts in this order
    gm_layer_layout *layers;
} gm_layout;

gm_status gm_layout_create(const gm_program *program, bool gives_scores, const gm_engine *engine,
                           gm_layout *layout);
void gm_layout_release(gm_layout *layout);

void gm_layout_write_image(const gm_layout *layout, uint8_t *image);

static inline uint32_t gm_words_for(uint32_t columns) {
    return (columns + GM_TILE - 1) / GM_TILE;
}

static inline uint32_t gm_term_words(const gm_int_term *term) {
    return term->kind == GM_TERM_DENSE ? gm_words_for(term->columns) : 1;
}

// Multiplications a cycle, of all units.
static inline uint64_t gm_layout_peak(const gm_layout *layout, const gm_engine *engine) {
    return (uint64_t)engine->link->units * layout->group_rows * GM_TILE * GM_TILE;
}

// Of each code of this tensor, on the link. A column of a group is at least a byte a lane.
static inline uint32_t gm_wire_bits(const gm_layout *layout, uint32_t tensor) {
    const gm_program *program = layout->program;
    uint32_t bits = tensor || gm_in_halves(&program->input) ? program->bits : program->input.bits;
    return bits == 4 && !layout->pairs_rows ? 8 : bits;
}

// Whether two of its rows fit one multiplier.
static inline bool gm_is_narrow(const gm_program *program) {
    return program->bits == 8 || program->input.bits == 4;
}

// A layout with only what it takes to pack rows.
static inline gm_layout gm_layout_of_rows(const gm_program *program, const gm_shape *shape) {
    bool pairs = shape->pairs_rows && gm_is_narrow(program);
    return (gm_layout){program, .pairs_rows = pairs, .group_rows = shape->lanes << pairs};
}

static inline size_t gm_column_bytes(const gm_layout *layout, uint32_t tensor) {
    return layout->group_rows * gm_wire_bits(layout, tensor) / 8;
}

// A label and its flag take 1, 2 or 4 bytes.
static inline uint32_t gm_label_bytes_log2(const gm_program *program) {
    uint32_t classes = gm_last_int_layer(program)->width;
    return (classes > 1U << 7) + (classes > 1U << 15);
}

// SPDX-License-Identifier: Apache-2.0
// The integer program: what emu and the engine compute, bit for bit. reference.c is its definition.
//
// Layers and tensors are numbered as in the graph. Every tensor holds signed codes, and each
// feature has its own offset and step, which the next layer's weights and bias take up.
#pragma once

#include "model/graph.h"

#define GM_HALF_SHIFT 15      // a code in halves is high * 2^15 + low
#define GM_HALF_ALIGN 8       // each half is padded to a multiple of this many columns
#define GM_MAX_HALVES_BITS 30 // of a whole code that goes in halves
#define GM_TABLE_SEGMENTS 512 // a table has one more knot than this
#define GM_TABLE_FRACTION_BITS 7
#define GM_MIN_SHIFT_8_BIT 4 // of a hidden layer: the engine shifts left by 4 bits at most
#define GM_MAX_SHIFT 47
#define GM_SCORE_BITS 31 // a last layer's shifted sum, sign included
#define GM_MAX_RANKED 65536U
#define GM_NORM_BITS 44 // of the engine's norm, which has no sign

// code = round to even((raw value - offset) * gain), held to the signed range of `bits`.
// The row is flagged where a code had to be held, or where the value is NaN, which gives the lowest
// code.
//
// Above 16 bits, tensor 0 is two halves of gm_half_width columns: the high parts, then the low
// parts (-2^14 to 2^14 - 1). Columns past the data are 0, but for a 1 straight after the low parts,
// whose weights carry the low bits of the bias. The layer has two terms, or one that reads the high
// parts alone.
typedef struct gm_input_format {
    uint32_t columns;
    uint32_t bits;   // 4, 8, 16, or 17 to GM_MAX_HALVES_BITS
    bool lossless;   // also flag a row where any rounding was needed
    bool in_float32; // the value is rounded to float32, and so is each step; otherwise float64
    double *offset;  // with in_float32, these and the gains are float32 numbers
    double *gain;
} gm_input_format;

typedef struct gm_int_term {
    gm_term_kind kind;
    uint32_t source;
    uint32_t columns;  // the first so many of the source; all of it, except with halves
    uint32_t shift_at; // halves only: the sum and the norm go up by 2^15 before this column; or 0
    bool in_norm;      // K-means only: the norm adds up the magnitudes of these codes
    int16_t *weights;  // as in gm_term; never the most negative number of their width
} gm_int_term;

// sum = bias, then each term in turn. In a hidden layer of a program of B bits:
//
//   wide = (sum * 2^(16 - B)) >> shift, held to 16 bits, which may flag the row
//   code = (table ? gm_table_lookup(table, wide) : wide) >> (16 - B)
//
// Shifts round down; the bias holds the half that makes them round to nearest. A ReLU needs nothing
// more: its 0 is the lowest code, and flag_low is off.
//
// In the last layer, score = sum >> shift, and offset + step * score stands for the float layer's
// sum. The host applies the last function, the head and the output map.
typedef struct gm_int_layer {
    uint32_t width;
    uint32_t term_count;
    gm_int_term terms[GM_MAX_TERMS];
    int64_t *bias;
    uint8_t *shift;
    bool flag_low, flag_high;
    int16_t *table; // NULL, or knots that differ from their neighbours by at most 32767

    double *offset, *step; // what a code or a score means; the device never sees these
    double deviation;      // for gm_layer_info
} gm_int_layer;

// What was measured on the calibration rows; see gm_model_info.
typedef struct gm_calibration_result {
    uint64_t rows;
    double tolerance, deviation, label_agreement, redone_share;
} gm_calibration_result;

// It owns all that it points to, from malloc or gm_alloc.
//
// Where there are margins and only labels are wanted, the device ranks the last layer's sums: the
// largest wins, the lowest index on a tie, and the row is flagged where
//
//   winner's sum - runner-up's sum < margins[winner] + norm.
//
// Otherwise it returns scores, and the host flags a row whose gap (gm_graph_finish) is below
// tie_gap, if labels are wanted or the model gives probabilities or ends in a label.
typedef struct gm_program {
    gm_input_format input;
    uint32_t bits; // of weights and hidden codes: 16, or 8 with 8-bit input
    uint32_t layer_count;
    gm_int_layer *layers;
    uint32_t *margins; // NULL, or one an output; K-means always has them, and has no use for scores
    double tie_gap;
    gm_calibration_result measured;
} gm_program;

static inline bool gm_in_halves(const gm_input_format *input) {
    return input->bits > 16;
}

static inline uint32_t gm_half_width(const gm_input_format *input) {
    return (input->columns / GM_HALF_ALIGN + 1) * GM_HALF_ALIGN;
}

static inline uint32_t gm_input_width(const gm_input_format *input) {
    return gm_in_halves(input) ? 2 * gm_half_width(input) : input->columns;
}

static inline uint32_t gm_code_width(const gm_program *program, uint32_t tensor) {
    return tensor ? program->layers[tensor - 1].width : gm_input_width(&program->input);
}

static inline const gm_int_layer *gm_last_int_layer(const gm_program *program) {
    return &program->layers[program->layer_count - 1];
}

static inline size_t gm_int_term_size(const gm_int_layer *layer, const gm_int_term *term) {
    return (size_t)layer->width * (term->kind == GM_TERM_DENSE ? term->columns : 1);
}

static inline bool gm_program_ranks(const gm_program *program, const gm_outputs *outputs) {
    return program->margins && !outputs->values;
}

// No sum may reach this magnitude, whatever the codes. It is half of what the accumulator holds, so
// that the engine's unused outputs can stay far below every real one.
static inline int64_t gm_sum_limit(const gm_program *program) {
    return (int64_t)1 << (program->bits == 8 ? 30 : program->input.bits == 4 ? 34 : 46);
}

// Margins stay below this.
static inline uint32_t gm_margin_limit(const gm_program *program) {
    return program->bits == 8 ? 1U << 27 : UINT32_MAX;
}

static inline int32_t gm_table_lookup(const int16_t *table, int32_t wide) {
    int32_t position = wide - INT16_MIN;
    int32_t fraction = position & ((1 << GM_TABLE_FRACTION_BITS) - 1);
    const int16_t *knot = table + (position >> GM_TABLE_FRACTION_BITS);
    int32_t rise = (knot[1] - knot[0]) * fraction + (1 << (GM_TABLE_FRACTION_BITS - 1));
    return knot[0] + (rise >> GM_TABLE_FRACTION_BITS);
}

// The largest magnitude that this output's sum can take on its way.
double gm_worst_sum(const gm_program *program, const gm_int_layer *layer, uint32_t output);

// Checks every rule above, and that the program has the graph's shape.
gm_status gm_program_check(const gm_program *program, const gm_graph *graph);

// Also takes a program that is half built.
void gm_program_free(gm_program *program);

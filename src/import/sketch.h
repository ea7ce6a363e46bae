// SPDX-License-Identifier: Apache-2.0
// A network as an importer finds it, one step an operation, before it is folded into a float graph.
//
// Tensors are numbered by the step that makes them. Step 0 has no terms and stands for the input.
#pragma once

#include "base/arena.h"
#include "model/graph.h"

#define GM_MAX_OPERATIONS 64
// x^alpha, which only a sketch may hold: it is a part of an activation that is spelt out.
#define GM_POWER GM_FUNCTION_KINDS

typedef struct gm_step {
    gm_layer layer;
    gm_head head;     // applied after the layer's function
    uint32_t readers; // counted while folding
    uint64_t origins; // a bit for each of the sketch's operations that it does
} gm_step;

typedef struct gm_sketch {
    gm_step *steps;
    uint32_t count, capacity;
    uint64_t allowance; // numbers that may still be allocated, so that a small file stays small
    gm_arena scratch;   // for what lives as long as the import

    const char *name;                          // for the steps that features.h appends
    const char *operations[GM_MAX_OPERATIONS]; // the kinds of operation in the file
    uint64_t origin;                           // the bit of the present one
} gm_sketch;

// Adds to the allowance, and to the scratch memory, what so many bytes of a file may unfold into.
void gm_sketch_allow(gm_sketch *sketch, uint64_t bytes);
// A sketch with the first allowance for a file of this size, and no steps yet.
gm_sketch gm_sketch_for_file(uint64_t bytes);
gm_status gm_sketch_start(gm_sketch *sketch, uint64_t inputs);
void gm_sketch_release(gm_sketch *sketch);

// Says which of the file's operations the next steps come from. The text must outlive the sketch.
void gm_sketch_begin(gm_sketch *sketch, const char *operation);
// Lists the operations with these bits, in memory from malloc; NULL where there is none.
gm_status gm_sketch_list(const gm_sketch *sketch, uint64_t origins, char **list);

// Zeroed numbers, charged to the allowance. Release with free.
gm_status gm_sketch_allocate(gm_sketch *sketch, uint64_t count, double **numbers);

// Each appends a step with no bias and no function, for the caller to fill in through
// gm_sketch_last. Dense weights start as 0 and diagonal ones as 1.
gm_status gm_sketch_dense(gm_sketch *sketch, const char *name, uint32_t source, uint64_t width);
gm_status gm_sketch_diagonal(gm_sketch *sketch, const char *name, uint32_t source);
// left + factor * right
gm_status gm_sketch_add(gm_sketch *sketch, const char *name, uint32_t left, uint32_t right,
                        double factor);

// Has a new diagonal step compute x OP number for one feature. OP is + - * or /, or 'r' for
// number - x.
gm_status gm_layer_set_operation(gm_layer *layer, uint32_t feature, char op, double number);

// Valid until the next step is appended.
static inline gm_step *gm_sketch_last(const gm_sketch *sketch) {
    return &sketch->steps[sketch->count - 1];
}

static inline uint32_t gm_sketch_width(const gm_sketch *sketch, uint32_t tensor) {
    return sketch->steps[tensor].layer.width;
}

static inline bool gm_step_is_linear(const gm_step *step) {
    return step->layer.term_count && step->layer.function.kind == GM_IDENTITY &&
           step->head == GM_HEAD_NONE;
}

// Whether each output depends on the same feature of one source alone.
static inline bool gm_step_is_per_feature(const gm_step *step) {
    return step->layer.term_count == 1 && step->layer.terms[0].kind == GM_TERM_DIAGONAL;
}

// Whether it is per feature, and its sums are weight * x + bias with these two for every feature.
bool gm_step_is_uniform(const gm_step *step, double weight, double bias);

// Whether the tensor is the input after a few steps that keep its features apart.
bool gm_sketch_follows_input(const gm_sketch *sketch, uint32_t tensor);

// Moves what `output` depends on into the smallest graph that computes it. The sketch is then good
// only for release.
gm_status gm_sketch_fold(gm_sketch *sketch, uint32_t output, gm_graph *graph);
// The same for a graph that holds centroids already: the steps up to `points` become its input map.
gm_status gm_sketch_fold_kmeans(gm_sketch *sketch, uint32_t points, gm_graph *graph);

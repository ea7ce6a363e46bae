// SPDX-License-Identifier: Apache-2.0
// A network as an importer finds it, one step an operation, before it is folded into a float graph.
//
// Tensors are numbered by the step that makes them. Step 0 has no terms and stands for the input.
#pragma once

#include "model/graph.h"

typedef struct gm_step {
    gm_layer layer;
    gm_head head;     // applied after the layer's function
    uint32_t readers; // counted while folding
} gm_step;

typedef struct gm_sketch {
    gm_step *steps;
    uint32_t count, capacity;
    uint64_t allowance; // numbers that may still be allocated, so that a small file stays small
} gm_sketch;

// Keeps the allowance that is already there.
gm_status gm_sketch_start(gm_sketch *sketch, uint64_t inputs);
void gm_sketch_release(gm_sketch *sketch);

// Zeroed numbers, charged to the allowance. Release with free.
gm_status gm_sketch_allocate(gm_sketch *sketch, uint64_t count, double **numbers);

// Each appends a step with no bias and no function, for the caller to fill in through
// gm_sketch_last. Dense weights start as 0 and diagonal ones as 1.
gm_status gm_sketch_dense(gm_sketch *sketch, const char *name, uint32_t source, uint64_t width);
gm_status gm_sketch_diagonal(gm_sketch *sketch, const char *name, uint32_t source);
gm_status gm_sketch_add(gm_sketch *sketch, const char *name, uint32_t left, uint32_t right);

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

// Moves what `output` depends on into the smallest graph that computes it. The sketch is then good
// only for release.
gm_status gm_sketch_fold(gm_sketch *sketch, uint32_t output, gm_graph *graph);

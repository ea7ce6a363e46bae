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

typedef struct gm_draft {
    gm_step *steps;
    uint32_t count, capacity;
    uint64_t allowance; // numbers that may still be allocated, so that a small file stays small
} gm_draft;

// Keeps the allowance that is already there.
gm_status gm_draft_start(gm_draft *draft, uint64_t inputs);
void gm_draft_release(gm_draft *draft);

// Zeroed numbers, charged to the allowance. Release with free.
gm_status gm_draft_allocate(gm_draft *draft, uint64_t count, double **numbers);

// Each appends a step with no bias and no function, for the caller to fill in through
// gm_draft_last. Dense weights start as 0 and diagonal ones as 1.
gm_status gm_draft_dense(gm_draft *draft, const char *name, uint32_t source, uint64_t width);
gm_status gm_draft_diagonal(gm_draft *draft, const char *name, uint32_t source);
gm_status gm_draft_add(gm_draft *draft, const char *name, uint32_t left, uint32_t right);

// Valid until the next step is appended.
static inline gm_step *gm_draft_last(const gm_draft *draft) {
    return &draft->steps[draft->count - 1];
}

static inline uint32_t gm_draft_width(const gm_draft *draft, uint32_t tensor) {
    return draft->steps[tensor].layer.width;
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

// Moves what `output` depends on into the smallest graph that computes it. The draft is then good
// only for release.
gm_status gm_draft_fold(gm_draft *draft, uint32_t output, gm_graph *graph);

// SPDX-License-Identifier: Apache-2.0
#include "import/draft.h"

#include "base/memory.h"
#include "base/status.h"

#include <string.h>

static gm_status append_step(gm_draft *draft, uint64_t width) {
    if (width < 1 || width > GM_MAX_WIDTH)
        return GM_FAIL(GM_ERROR_INPUT, "a width of %llu is outside the limits of 1 to %u",
                       (unsigned long long)width, GM_MAX_WIDTH);
    if (draft->count == draft->capacity) {
        uint32_t capacity = 2 * draft->capacity + 16;
        gm_step *steps = reallocarray(draft->steps, capacity, sizeof *steps);
        if (!steps)
            return GM_OUT_OF_MEMORY();
        draft->steps = steps;
        draft->capacity = capacity;
    }
    draft->steps[draft->count++] = (gm_step){.layer.width = (uint32_t)width};
    return GM_OK;
}

gm_status gm_draft_start(gm_draft *draft, uint64_t inputs) {
    return append_step(draft, inputs);
}

void gm_draft_release(gm_draft *draft) {
    for (uint32_t index = 0; index < draft->count; index++)
        gm_layer_release(&draft->steps[index].layer);
    free(draft->steps);
    *draft = (gm_draft){0};
}

gm_status gm_draft_allocate(gm_draft *draft, uint64_t count, double **numbers) {
    if (count > draft->allowance || count > SIZE_MAX / sizeof(double))
        return GM_FAIL(GM_ERROR_INPUT, "the model unfolds into far more numbers than its file "
                                       "holds; export it with its constants folded");
    draft->allowance -= count;
    *numbers = gm_alloc((size_t)count, sizeof(double));
    return *numbers ? GM_OK : GM_OUT_OF_MEMORY();
}

static gm_status append_layer(gm_draft *draft, const char *name, uint64_t width) {
    GM_TRY(append_step(draft, width));
    gm_layer *layer = &gm_draft_last(draft)->layer;
    layer->name = strdup(name);
    if (!layer->name)
        return GM_OUT_OF_MEMORY();
    return gm_draft_allocate(draft, width, &layer->bias);
}

static gm_status append_term(gm_draft *draft, gm_term_kind kind, uint32_t source) {
    gm_layer *layer = &gm_draft_last(draft)->layer;
    gm_term *term = &layer->terms[layer->term_count++];
    *term = (gm_term){.kind = kind, .source = source};
    uint64_t columns = kind == GM_TERM_DENSE ? gm_draft_width(draft, source) : 1;
    GM_TRY(gm_draft_allocate(draft, layer->width * columns, &term->weights));
    for (uint32_t output = 0; kind == GM_TERM_DIAGONAL && output < layer->width; output++)
        term->weights[output] = 1;
    return GM_OK;
}

gm_status gm_draft_dense(gm_draft *draft, const char *name, uint32_t source, uint64_t width) {
    GM_TRY(append_layer(draft, name, width));
    return append_term(draft, GM_TERM_DENSE, source);
}

gm_status gm_draft_diagonal(gm_draft *draft, const char *name, uint32_t source) {
    GM_TRY(append_layer(draft, name, gm_draft_width(draft, source)));
    return append_term(draft, GM_TERM_DIAGONAL, source);
}

gm_status gm_draft_add(gm_draft *draft, const char *name, uint32_t left, uint32_t right) {
    GM_TRY(gm_draft_diagonal(draft, name, left));
    return append_term(draft, GM_TERM_DIAGONAL, right);
}

bool gm_step_is_uniform(const gm_step *step, double weight, double bias) {
    const gm_layer *layer = &step->layer;
    bool uniform = gm_step_is_per_feature(step);
    for (uint32_t output = 0; uniform && output < layer->width; output++)
        uniform = layer->terms[0].weights[output] == weight && layer->bias[output] == bias;
    return uniform;
}

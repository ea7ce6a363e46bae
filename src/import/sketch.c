// SPDX-License-Identifier: Apache-2.0
#include "import/sketch.h"

#include "base/memory.h"
#include "base/status.h"

#include <string.h>

static gm_status append_step(gm_sketch *sketch, uint64_t width) {
    if (width < 1 || width > GM_MAX_WIDTH)
        return GM_FAIL(GM_ERROR_INPUT, "a width of %llu is outside the limits of 1 to %u",
                       (unsigned long long)width, GM_MAX_WIDTH);
    if (sketch->count == sketch->capacity) {
        uint32_t capacity = 2 * sketch->capacity + 16;
        gm_step *steps = reallocarray(sketch->steps, capacity, sizeof *steps);
        if (!steps)
            return GM_OUT_OF_MEMORY();
        sketch->steps = steps;
        sketch->capacity = capacity;
    }
    sketch->steps[sketch->count++] = (gm_step){.layer.width = (uint32_t)width};
    return GM_OK;
}

gm_status gm_sketch_start(gm_sketch *sketch, uint64_t inputs) {
    return append_step(sketch, inputs);
}

void gm_sketch_release(gm_sketch *sketch) {
    for (uint32_t index = 0; index < sketch->count; index++)
        gm_layer_release(&sketch->steps[index].layer);
    free(sketch->steps);
    *sketch = (gm_sketch){0};
}

gm_status gm_sketch_allocate(gm_sketch *sketch, uint64_t count, double **numbers) {
    if (count > sketch->allowance || count > SIZE_MAX / sizeof(double))
        return GM_FAIL(GM_ERROR_INPUT, "the model unfolds into far more numbers than its file "
                                       "holds; export it with its constants folded");
    sketch->allowance -= count;
    *numbers = gm_alloc((size_t)count, sizeof(double));
    return *numbers ? GM_OK : GM_OUT_OF_MEMORY();
}

static gm_status append_layer(gm_sketch *sketch, const char *name, uint64_t width) {
    GM_TRY(append_step(sketch, width));
    gm_layer *layer = &gm_sketch_last(sketch)->layer;
    layer->name = strdup(name);
    if (!layer->name)
        return GM_OUT_OF_MEMORY();
    return gm_sketch_allocate(sketch, width, &layer->bias);
}

static gm_status append_term(gm_sketch *sketch, gm_term_kind kind, uint32_t source) {
    gm_layer *layer = &gm_sketch_last(sketch)->layer;
    gm_term *term = &layer->terms[layer->term_count++];
    *term = (gm_term){.kind = kind, .source = source};
    uint64_t columns = kind == GM_TERM_DENSE ? gm_sketch_width(sketch, source) : 1;
    GM_TRY(gm_sketch_allocate(sketch, layer->width * columns, &term->weights));
    for (uint32_t output = 0; kind == GM_TERM_DIAGONAL && output < layer->width; output++)
        term->weights[output] = 1;
    return GM_OK;
}

gm_status gm_sketch_dense(gm_sketch *sketch, const char *name, uint32_t source, uint64_t width) {
    GM_TRY(append_layer(sketch, name, width));
    return append_term(sketch, GM_TERM_DENSE, source);
}

gm_status gm_sketch_diagonal(gm_sketch *sketch, const char *name, uint32_t source) {
    GM_TRY(append_layer(sketch, name, gm_sketch_width(sketch, source)));
    return append_term(sketch, GM_TERM_DIAGONAL, source);
}

gm_status gm_sketch_add(gm_sketch *sketch, const char *name, uint32_t left, uint32_t right) {
    GM_TRY(gm_sketch_diagonal(sketch, name, left));
    return append_term(sketch, GM_TERM_DIAGONAL, right);
}

bool gm_step_is_uniform(const gm_step *step, double weight, double bias) {
    const gm_layer *layer = &step->layer;
    bool uniform = gm_step_is_per_feature(step);
    for (uint32_t output = 0; uniform && output < layer->width; output++)
        uniform = layer->terms[0].weights[output] == weight && layer->bias[output] == bias;
    return uniform;
}

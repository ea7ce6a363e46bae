// SPDX-License-Identifier: Apache-2.0
#include "import/sketch.h"

#include "base/memory.h"
#include "base/status.h"

#include <stdio.h>
#include <string.h>

enum {
    SPARE_NUMBERS = 1 << 25,
    MAX_STEPS = 1 << 19,
    MAX_SCALINGS = 32,
};

void gm_sketch_allow(gm_sketch *sketch, uint64_t bytes) {
    sketch->allowance += 2 * bytes;
    sketch->scratch.left += 2 * bytes * sizeof(double);
}

gm_sketch gm_sketch_for_file(uint64_t bytes) {
    gm_sketch sketch = {.name = ""};
    gm_sketch_allow(&sketch, SPARE_NUMBERS / 2 + bytes);
    return sketch;
}

void gm_sketch_begin(gm_sketch *sketch, const char *operation) {
    size_t index = 0;
    const char **known = sketch->operations;
    while (index < GM_MAX_OPERATIONS && known[index] && strcmp(known[index], operation) != 0)
        index++;
    sketch->origin = index < GM_MAX_OPERATIONS ? (uint64_t)1 << index : 0;
    if (sketch->origin)
        known[index] = operation;
}

gm_status gm_sketch_list(const gm_sketch *sketch, uint64_t origins, char **list) {
    char text[GM_MESSAGE_BYTES];
    size_t length = 0;
    for (size_t index = 0; index < GM_MAX_OPERATIONS && length < sizeof text; index++)
        if (origins >> index & 1 && sketch->operations[index])
            length += (size_t)snprintf(text + length, sizeof text - length, "%s%s",
                                       length ? ", " : "", sketch->operations[index]);
    *list = length ? strdup(text) : NULL;
    return *list || !length ? GM_OK : GM_OUT_OF_MEMORY();
}

static gm_status append_step(gm_sketch *sketch, uint64_t width) {
    if (sketch->count == MAX_STEPS)
        return GM_FAIL(GM_ERROR_INPUT, "its steps are past the limit of %d; simplify the model",
                       MAX_STEPS);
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
    gm_arena_release(&sketch->scratch);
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
    gm_sketch_last(sketch)->origins = sketch->origin;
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

gm_status gm_sketch_add(gm_sketch *sketch, const char *name, uint32_t left, uint32_t right,
                        double factor) {
    GM_TRY(gm_sketch_diagonal(sketch, name, left));
    GM_TRY(append_term(sketch, GM_TERM_DIAGONAL, right));
    gm_layer *layer = &gm_sketch_last(sketch)->layer;
    for (uint32_t feature = 0; feature < layer->width; feature++)
        layer->terms[1].weights[feature] = factor;
    return GM_OK;
}

gm_status gm_layer_set_operation(gm_layer *layer, uint32_t feature, char op, double number) {
    if (op == '/' && number == 0)
        return GM_FAIL(GM_ERROR_INPUT,
                       "it divides feature %u by 0; give that feature a divisor of 1", feature + 1);
    if (op == '*' || op == '/')
        layer->terms[0].weights[feature] = op == '*' ? number : 1 / number;
    else
        layer->bias[feature] = op == '-' ? -number : number;
    if (op == 'r')
        layer->terms[0].weights[feature] = -1;
    return GM_OK;
}

bool gm_sketch_follows_input(const gm_sketch *sketch, uint32_t tensor) {
    for (int depth = 0; depth < MAX_SCALINGS && gm_step_is_per_feature(&sketch->steps[tensor]);
         depth++)
        tensor = sketch->steps[tensor].layer.terms[0].source;
    return !tensor;
}

bool gm_step_is_uniform(const gm_step *step, double weight, double bias) {
    const gm_layer *layer = &step->layer;
    bool uniform = gm_step_is_per_feature(step);
    for (uint32_t output = 0; uniform && output < layer->width; output++)
        uniform = layer->terms[0].weights[output] == weight && layer->bias[output] == bias;
    return uniform;
}

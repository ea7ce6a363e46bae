// SPDX-License-Identifier: Apache-2.0
// Folds a sketch's affine steps into their neighbours and into the feature maps, in float64.
#include "import/sketch.h"

#include "base/memory.h"
#include "base/status.h"

#include <math.h>

enum {
    LARGE_BIAS = 64,
    NARROWEST_USEFUL_LAYER = 8, // a narrower one leaves SIMD lanes and the engine's outputs idle
};

// Multiplications for one product of two layers: about a second's worth.
#define MOST_FOLDING_WORK ((uint64_t)1 << 31)

static void count_readers(gm_sketch *sketch, uint32_t output) {
    sketch->steps[output].readers = 1;
    for (uint32_t index = output; index > 0; index--) {
        const gm_step *step = &sketch->steps[index];
        for (uint32_t term = 0; step->readers && term < step->layer.term_count; term++)
            sketch->steps[step->layer.terms[term].source].readers++;
    }
}

static void absorb_into_input(gm_layer *layer, gm_feature_map *map, bool *stuck) {
    for (uint32_t feature = 0; feature < layer->width; feature++) {
        double scale = map->scale[feature] * layer->terms[0].weights[feature];
        double offset = map->offset[feature] - layer->bias[feature] / scale;
        // No (x - offset) * scale gives a constant, so such a feature stays in its steps.
        stuck[feature] = stuck[feature] || !isnormal(scale) || !isfinite(offset);
        if (stuck[feature])
            continue;
        map->scale[feature] = scale;
        map->offset[feature] = offset;
        layer->terms[0].weights[feature] = 1;
        layer->bias[feature] = 0;
    }
}

// Takes the per-feature steps through which all of the input passes first.
static gm_status fold_input(gm_sketch *sketch, uint32_t output, gm_feature_map *map) {
    GM_TRY(gm_feature_map_create(gm_sketch_width(sketch, 0), map));
    bool *stuck = gm_alloc(gm_sketch_width(sketch, 0), sizeof *stuck);
    if (!stuck)
        return GM_OUT_OF_MEMORY();
    const gm_step *previous = sketch->steps;
    for (uint32_t index = 1; index <= output && previous->readers == 1; index++) {
        gm_step *step = &sketch->steps[index];
        if (!step->readers)
            continue;
        if (!gm_step_is_per_feature(step))
            break;
        absorb_into_input(&step->layer, map, stuck);
        if (!gm_step_is_linear(step))
            break;
        sketch->steps->origins |= step->origins;
        step->origins = 0;
        previous = step;
    }
    free(stuck);
    return GM_OK;
}

// Adds to the layer's bias what this term makes of its source's bias.
static void take_bias(gm_layer *layer, const gm_term *term, const gm_layer *source) {
    for (uint32_t output = 0; output < layer->width; output++) {
        if (term->kind == GM_TERM_DIAGONAL) {
            layer->bias[output] += term->weights[output] * source->bias[output];
            continue;
        }
        const double *weights = term->weights + (size_t)output * source->width;
        for (uint32_t input = 0; input < source->width; input++)
            layer->bias[output] += weights[input] * source->bias[input];
    }
}

static void read_through_scaling(gm_sketch *sketch, gm_layer *layer, gm_term *term) {
    gm_step *source = &sketch->steps[term->source];
    const gm_term *scaling = source->layer.terms;
    take_bias(layer, term, &source->layer);
    size_t rows = term->kind == GM_TERM_DENSE ? layer->width : 1, columns = source->layer.width;
    for (size_t row = 0; row < rows; row++)
        for (size_t column = 0; column < columns; column++)
            term->weights[row * columns + column] *= scaling->weights[column];
    term->source = scaling->source;
    if (--source->readers)
        sketch->steps[term->source].readers++;
}

// The source's layer is gone, and gives its name to the one that now does its work.
static void retire(gm_step *source, gm_layer *heir) {
    char *name = heir->name;
    heir->name = source->layer.name;
    source->layer.name = name;
    source->readers = 0;
    gm_layer_release(&source->layer);
}

static bool can_take_terms(const gm_layer *layer, const gm_layer *source) {
    return layer->term_count + source->term_count - 1 <= GM_MAX_TERMS &&
           (layer->terms[0].kind != GM_TERM_DENSE || source->terms[0].kind != GM_TERM_DENSE);
}

// Replaces a diagonal term by its source's terms.
static void take_terms(gm_sketch *sketch, gm_layer *layer, gm_term *term) {
    gm_step *source = &sketch->steps[term->source];
    take_bias(layer, term, &source->layer);
    double *factors = term->weights;
    *term = layer->terms[--layer->term_count];
    layer->terms[layer->term_count].weights = NULL;
    for (uint32_t position = 0; position < source->layer.term_count; position++) {
        gm_term *taken = &source->layer.terms[position];
        size_t columns = taken->kind == GM_TERM_DENSE ? gm_sketch_width(sketch, taken->source) : 1;
        for (size_t row = 0; row < layer->width; row++)
            for (size_t column = 0; factors[row] != 1 && column < columns; column++)
                taken->weights[row * columns + column] *= factors[row];
        layer->terms[layer->term_count++] = *taken;
        taken->weights = NULL;
    }
    free(factors);
    retire(source, layer);
    if (layer->term_count == 2 && layer->terms[1].kind == GM_TERM_DENSE) {
        gm_term dense = layer->terms[1];
        layer->terms[1] = layer->terms[0];
        layer->terms[0] = dense;
    }
}

// A bottleneck without a function stays: the product of its two sides would be more work.
static bool is_worth_multiplying(const gm_sketch *sketch, const gm_layer *layer,
                                 const gm_layer *source) {
    uint64_t inputs = gm_sketch_width(sketch, source->terms[0].source);
    uint64_t middle = GM_MAX(source->width, NARROWEST_USEFUL_LAYER);
    return source->term_count == 1 && inputs * middle * layer->width <= MOST_FOLDING_WORK &&
           inputs * layer->width <= middle * (inputs + layer->width);
}

static gm_status multiply(gm_sketch *sketch, gm_layer *layer, gm_term *term) {
    gm_step *source = &sketch->steps[term->source];
    const gm_term *inner = source->layer.terms;
    size_t middle = source->layer.width, inputs = gm_sketch_width(sketch, inner->source);
    double *product = NULL;
    sketch->allowance += (uint64_t)middle * (inputs + layer->width); // both factors are freed
    GM_TRY(gm_sketch_allocate(sketch, (uint64_t)layer->width * inputs, &product));
    for (size_t output = 0; output < layer->width; output++)
        for (size_t via = 0; via < middle; via++) {
            double weight = term->weights[output * middle + via];
            for (size_t input = 0; input < inputs; input++)
                product[output * inputs + input] += weight * inner->weights[via * inputs + input];
        }
    take_bias(layer, term, &source->layer);
    free(term->weights);
    *term = (gm_term){GM_TERM_DENSE, inner->source, product};
    retire(source, layer);
    return GM_OK;
}

static bool merge_terms_of_one_source(gm_sketch *sketch, gm_layer *layer) {
    gm_term *first = layer->terms, *second = first + 1;
    if (layer->term_count < 2 || first->source != second->source)
        return false;
    size_t stride = first->kind == GM_TERM_DENSE ? (size_t)layer->width + 1 : 1;
    for (size_t output = 0; output < layer->width; output++)
        first->weights[output * stride] += second->weights[output];
    sketch->steps[second->source].readers--;
    free(second->weights);
    *second = (gm_term){0};
    layer->term_count = 1;
    return true;
}

// Comes first, so that a chain of per-feature steps costs one pass over a dense layer's weights.
static void join_scalings(gm_sketch *sketch, uint32_t output) {
    for (gm_step *step = sketch->steps + 1; step <= sketch->steps + output; step++) {
        const gm_step *source = &sketch->steps[step->layer.terms[0].source];
        if (step->readers && gm_step_is_per_feature(step) && source->readers == 1 &&
            gm_step_is_per_feature(source) && gm_step_is_linear(source)) {
            step->origins |= source->origins;
            read_through_scaling(sketch, &step->layer, step->layer.terms);
        }
    }
}

static gm_status fold_once(gm_sketch *sketch, gm_step *step, bool *changed) {
    gm_layer *layer = &step->layer;
    *changed = merge_terms_of_one_source(sketch, layer);
    for (uint32_t position = 0; !*changed && position < layer->term_count; position++) {
        gm_term *term = &layer->terms[position];
        const gm_step *source = &sketch->steps[term->source];
        if (!gm_step_is_linear(source))
            continue;
        bool sole_reader = source->readers == 1, dense = term->kind == GM_TERM_DENSE;
        *changed = true;
        if (gm_step_is_per_feature(source))
            read_through_scaling(sketch, layer, term);
        else if (sole_reader && !dense && can_take_terms(layer, &source->layer))
            take_terms(sketch, layer, term);
        else if (sole_reader && dense && is_worth_multiplying(sketch, layer, &source->layer))
            GM_TRY(multiply(sketch, layer, term));
        else
            *changed = false;
        step->origins |= *changed ? source->origins : 0;
    }
    return GM_OK;
}

static gm_status fold_step(gm_sketch *sketch, gm_step *step) {
    for (bool changed = true; changed;)
        GM_TRY(fold_once(sketch, step, &changed));

    // A softmax straight after a function needs no layer of its own.
    uint32_t tensor = step->layer.terms[0].source;
    gm_step *source = &sketch->steps[tensor];
    if (step->head != GM_HEAD_NONE && tensor && source->readers == 1 &&
        source->head == GM_HEAD_NONE && gm_step_is_uniform(step, 1, 0)) {
        source->head = step->head;
        step->head = GM_HEAD_NONE;
    }
    return GM_OK;
}

// Takes a last per-feature step, and moves `output` to its source.
static gm_status fold_output(gm_sketch *sketch, uint32_t *output, gm_feature_map *map) {
    gm_step *last = &sketch->steps[*output];
    gm_term *term = last->layer.terms;
    if (!gm_step_is_linear(last) || !gm_step_is_per_feature(last) || !term->source)
        return gm_feature_map_create(last->layer.width, map);
    *map = (gm_feature_map){.offset = last->layer.bias, .scale = term->weights};
    last->layer.bias = term->weights = NULL;
    *output = term->source;
    return GM_OK;
}

// A last bias that dwarfs its weights, such as the offset of a scaled target, would leave float32
// no digits for the rest of the sum.
static void move_large_biases(gm_graph *graph) {
    gm_layer *layer = &graph->layers[graph->layer_count - 1];
    if (layer->function.kind != GM_IDENTITY || graph->head != GM_HEAD_NONE ||
        layer->terms[0].kind != GM_TERM_DENSE)
        return;
    size_t inputs = gm_tensor_width(graph, layer->terms[0].source);
    for (size_t output = 0; output < layer->width; output++) {
        double reach = 0;
        for (size_t input = 0; input < inputs; input++)
            reach += fabs(layer->terms[0].weights[output * inputs + input]);
        if (fabs(layer->bias[output]) <= LARGE_BIAS * reach)
            continue;
        graph->output.offset[output] += layer->bias[output] * graph->output.scale[output];
        layer->bias[output] = 0;
    }
}

static gm_status move_layers(gm_sketch *sketch, uint32_t output, gm_graph *graph) {
    uint32_t count = 0;
    for (uint32_t index = 1; index <= output; index++) {
        const gm_step *step = &sketch->steps[index];
        count += step->readers > 0;
        if (step->readers && step->layer.function.kind == GM_POWER)
            return GM_FAIL(GM_ERROR_INPUT,
                           "the power in node '%s' is supported only inside GELU; export the "
                           "model without this step",
                           step->layer.name);
        if (step->readers && step->head != GM_HEAD_NONE && index != output)
            return GM_FAIL(GM_ERROR_INPUT,
                           "the softmax of layer '%s' feeds further layers, and only a last one is "
                           "supported; export the model up to it",
                           step->layer.name);
    }
    graph->layers = gm_alloc(count, sizeof(gm_layer));
    uint32_t *tensor_of = gm_alloc(sketch->count, sizeof *tensor_of);
    for (uint32_t index = 1; graph->layers && tensor_of && index <= output; index++) {
        gm_step *step = &sketch->steps[index];
        if (!step->readers)
            continue;
        for (uint32_t term = 0; term < step->layer.term_count; term++)
            step->layer.terms[term].source = tensor_of[step->layer.terms[term].source];
        graph->layers[graph->layer_count++] = step->layer;
        step->layer = (gm_layer){0};
        tensor_of[index] = graph->layer_count;
    }
    free(tensor_of);
    graph->head = sketch->steps[output].head;
    return graph->layer_count ? GM_OK : GM_OUT_OF_MEMORY();
}

// The input's step has gathered the origins of the input map. `last` is before the output map.
static gm_status list_origins(gm_sketch *sketch, uint32_t last, uint32_t output, gm_graph *graph) {
    uint64_t in_output = last != output ? sketch->steps[output].origins : 0;
    uint64_t used = sketch->steps->origins | in_output;
    for (gm_step *step = sketch->steps + 1; step <= sketch->steps + last; step++)
        if (step->readers) {
            used |= step->origins;
            GM_TRY(gm_sketch_list(sketch, step->origins, &step->layer.folded));
        }
    GM_TRY(gm_sketch_list(sketch, sketch->steps->origins, &graph->input_folded));
    GM_TRY(gm_sketch_list(sketch, in_output, &graph->output_folded));
    return gm_sketch_list(sketch, ~used, &graph->dropped);
}

gm_status gm_sketch_fold(gm_sketch *sketch, uint32_t output, gm_graph *graph) {
    if (!output) {
        GM_TRY(gm_sketch_diagonal(sketch, "input", 0));
        output = sketch->count - 1;
    }
    *graph = (gm_graph){.inputs = gm_sketch_width(sketch, 0), .value_type = GM_FLOAT32};
    count_readers(sketch, output);
    GM_TRY(fold_input(sketch, output, &graph->input));
    join_scalings(sketch, output);
    for (uint32_t index = 1; index <= output; index++)
        if (sketch->steps[index].readers)
            GM_TRY(fold_step(sketch, &sketch->steps[index]));
    uint32_t last = output;
    GM_TRY(fold_output(sketch, &last, &graph->output));
    GM_TRY(list_origins(sketch, last, output, graph));
    GM_TRY(move_layers(sketch, last, graph));
    move_large_biases(graph);
    return gm_graph_check(graph);
}

// Whether all that comes before the distances has gone into the input map.
static bool is_only_scaling(const gm_graph *graph) {
    return graph->layer_count == 1 && graph->head == GM_HEAD_NONE &&
           graph->layers->function.kind == GM_IDENTITY &&
           gm_step_is_uniform(&(gm_step){.layer = *graph->layers}, 1, 0);
}

gm_status gm_sketch_fold_kmeans(gm_sketch *sketch, uint32_t points, gm_graph *graph) {
    gm_graph before = {0};
    gm_status status = gm_sketch_fold(sketch, points, &before);
    if (status == GM_OK && !is_only_scaling(&before))
        status = GM_FAIL(GM_ERROR_INPUT,
                         "only an offset and a scale for each column may come before K-means; "
                         "apply the other steps to the data first");
    if (status == GM_OK) {
        gm_feature_map unscaled = graph->input;
        graph->input = before.input;
        before.input = unscaled;
        graph->input_folded = before.input_folded;
        before.input_folded = NULL;
    }
    gm_graph_release(&before);
    return status;
}

// SPDX-License-Identifier: Apache-2.0
// One layer: formats, integer weights, shared adders, trees, a measured bias, and the function.
#include "hdl/format.h"

#include "base/memory.h"
#include "base/pool.h"
#include "base/status.h"
#include "hdl/matrix.h"

#include <math.h>

// Of a digit's adder that sharing leaves.
static const double UNSHARED = 0.7;

typedef struct layer_work {
    gm_design *design;
    const gm_study *study;
    const gm_layer *layer;
    size_t first_feature, first_weight;
    uint32_t fan_in;
    gm_function function; // that is built
    bool is_last;
    unsigned cut;
    gm_stash stash;

    gm_format *formats;
    int64_t *weights; // [neuron][fan_in], in units of 2^-cut of its sum's lowest bit
    gm_addends *sums;
    gm_feed *feeds; // [thread][fan_in]
} layer_work;

static gm_synapse synapse_of(const layer_work *work, uint32_t neuron, uint32_t input) {
    return gm_synapse_at(work->study, work->layer, neuron, input);
}

static const gm_signal *signal_of(const layer_work *work, uint32_t neuron, uint32_t input) {
    return &work->design->signals[synapse_of(work, neuron, input).feature];
}

static unsigned live_bits(const layer_work *work, gm_wire wire) {
    return gm_wire_is_constant(&work->design->net, wire) ? 0 : wire.bits;
}

// ---- Exact weights ------------------------------------------------------------------------------

// The neuron's sum where all its wires are 0.
static double constant_of(const layer_work *work, uint32_t neuron) {
    double constant = work->layer->bias[neuron];
    for (uint32_t input = 0; input < work->fan_in; input++)
        constant += synapse_of(work, neuron, input).weight * signal_of(work, neuron, input)->offset;
    return constant;
}

static double wire_weight(const layer_work *work, uint32_t neuron, uint32_t input) {
    const gm_signal *signal = signal_of(work, neuron, input);
    return signal->wire.bits ? synapse_of(work, neuron, input).weight * signal->step : 0;
}

static gm_status take_exact_weights(layer_work *work) {
    const gm_function *function = &work->function;
    if (!gm_function_is_scale_free(function) && function->kind != GM_CLIP)
        return GM_FAIL(GM_ERROR_TOLERANCE, "its %s needs a table", gm_function_name(function));
    // Where nothing is compared, the offset of the result takes any constant.
    bool adds_constants =
        function->kind != GM_IDENTITY || (work->is_last && work->study->ending != GM_END_IN_VALUES);
    double unit = INFINITY;
    if (function->kind == GM_CLIP)
        unit = fmin(gm_lowest_power(function->alpha), gm_lowest_power(function->beta));
    for (uint32_t neuron = 0; neuron < work->layer->width; neuron++) {
        if (adds_constants)
            unit = fmin(unit, gm_lowest_power(constant_of(work, neuron)));
        for (uint32_t input = 0; input < work->fan_in; input++)
            unit = fmin(unit, gm_lowest_power(wire_weight(work, neuron, input)));
    }
    unit = isinf(unit) ? 1 : unit;
    for (uint32_t neuron = 0; neuron < work->layer->width; neuron++) {
        work->formats[neuron].unit = unit;
        work->sums[neuron].offset = constant_of(work, neuron) / unit;
        for (uint32_t input = 0; input < work->fan_in; input++) {
            double weight = wire_weight(work, neuron, input) / unit;
            if (!(fabs(weight) < ldexp(1, GM_NODE_MAX_BITS)))
                return GM_FAIL(GM_ERROR_TOLERANCE, "its weights and biases span more than %d bits",
                               GM_NODE_MAX_BITS);
            work->weights[(size_t)neuron * work->fan_in + input] = (int64_t)weight;
        }
    }
    return GM_OK;
}

// ---- Rounded weights ----------------------------------------------------------------------------

// Outputs that are compared or go into a softmax share one format.
static void choose_formats(layer_work *work) {
    const gm_feature *features = work->study->features + work->first_feature;
    bool is_common = work->is_last && work->study->ending != GM_END_IN_VALUES;
    gm_feature all = features[0];
    for (const gm_feature *feature = features; feature < features + work->layer->width; feature++) {
        all.low = fmin(all.low, feature->low);
        all.high = fmax(all.high, feature->high);
        all.sum_importance = fmax(all.sum_importance, feature->sum_importance);
        all.value_importance = fmax(all.value_importance, feature->value_importance);
        all.is_dead &= feature->is_dead;
        all.is_watched &= feature->is_watched;
    }
    for (uint32_t neuron = 0; neuron < work->layer->width; neuron++)
        work->formats[neuron] =
            gm_format_choose(work->design, &work->function, is_common ? &all : &features[neuron],
                             work->is_last && work->study->stops_at_sums);
}

static void round_neuron(void *context, size_t neuron, unsigned worker) {
    const layer_work *work = context;
    const gm_brief *brief = work->design->brief;
    const gm_neuron_form *form = &brief->forms[work->first_feature + neuron];
    double unit = ldexp(work->formats[neuron].unit, -(int)work->cut);
    if (!unit || !form->order)
        return;
    gm_feed *feeds = work->feeds + (size_t)worker * work->fan_in;
    for (uint32_t input = 0; input < work->fan_in; input++) {
        gm_synapse synapse = synapse_of(work, neuron, input);
        const gm_signal *signal = &work->design->signals[synapse.feature];
        unsigned bits = live_bits(work, signal->wire);
        feeds[input] =
            (gm_feed){synapse.weight, unit / signal->step, bits,
                      brief->has_multiplier[work->first_weight + neuron * work->fan_in + input] &&
                          bits <= GM_MULTIPLIER_BITS};
    }
    gm_rounding task = {
        .form = form,
        .feeds = feeds,
        .fan_in = work->fan_in,
        .cut = work->cut,
        .noise = work->design->noise,
        .bit_luts = gm_design_bit_luts(work->design) * UNSHARED,
    };
    gm_round_neuron(&task, work->weights + neuron * work->fan_in);
}

static gm_status round_weights(layer_work *work) {
    if (!GM_TAKE(&work->stash, work->feeds, (size_t)work->fan_in * gm_pool_size()))
        return GM_OUT_OF_MEMORY();
    choose_formats(work);
    work->cut = 1;
    for (uint32_t neuron = 0; neuron < work->layer->width; neuron++)
        for (uint32_t input = 0; input < work->fan_in; input++)
            work->cut = GM_MAX(work->cut, signal_of(work, neuron, input)->wire.bits);
    gm_pool_run(work->layer->width, round_neuron, work);
    return GM_OK;
}

// ---- Sums ---------------------------------------------------------------------------------------

// The bits that the weight's digits add to the sum, beyond those of its highest digit.
static unsigned bits_saved_by_multiplier(const layer_work *work, gm_wire wire, int64_t weight) {
    gm_digits digits = gm_signed_digits(weight);
    unsigned bits = 0;
    for (uint64_t left = digits.plus | digits.minus; left & (left - 1); left &= left - 1)
        bits += GM_MAX(gm_digit_bits(live_bits(work, wire), gm_lowest_bit(left), work->cut), 0);
    return wire.bits <= GM_MULTIPLIER_BITS ? bits : 0;
}

// Returns whether the weight has been pushed to its sum, and so is no part of the matrix.
static bool push_apart(layer_work *work, uint32_t neuron, uint32_t input, int64_t weight) {
    gm_design *design = work->design;
    size_t index = work->first_weight + (size_t)neuron * work->fan_in + input;
    gm_wire wire = signal_of(work, neuron, input)->wire;
    unsigned zeros = gm_lowest_bit(gm_magnitude(weight));
    uint64_t odd = gm_magnitude(weight) >> zeros;
    if (gm_bit_length(odd) <= GM_MULTIPLIER_BITS)
        design->multiplier_savings[index] = (float)bits_saved_by_multiplier(work, wire, weight);
    if (design->brief->has_multiplier[index] && design->multiplier_savings[index] > 0) {
        gm_addend product = {gm_net_multiply(&design->net, wire, odd), (int)zeros - (int)work->cut,
                             weight < 0, 0};
        gm_addends_push(&design->net, &work->sums[neuron], product);
        return true;
    }
    if (input < gm_dense_inputs(&work->study->graph, work->layer))
        return false;
    gm_addends_push_digits(&design->net, &work->sums[neuron], wire, weight, -(int)work->cut);
    return true;
}

// The addends that a sum is reduced to: an adder of three inputs can take two and the constant.
static unsigned addends_kept(const layer_work *work) {
    bool is_bare = work->function.kind == GM_IDENTITY && (work->is_last || work->study->is_exact);
    return is_bare ? 1 : work->design->net.fabric->adder_inputs - 1;
}

static gm_status build_sums(layer_work *work, gm_circuit_layer_info *info) {
    gm_design *design = work->design;
    gm_netlist *net = &design->net;
    uint32_t width = work->layer->width, dense = gm_dense_inputs(&work->study->graph, work->layer);
    gm_wire *wires = GM_TAKE(&work->stash, wires, dense);
    if (!wires)
        return GM_OUT_OF_MEMORY();
    for (size_t index = 0; index < (size_t)width * work->fan_in; index++) {
        int64_t *weight = &work->weights[index];
        info->kept_weights += *weight != 0;
        if (*weight && push_apart(work, index / work->fan_in, index % work->fan_in, *weight))
            *weight = 0;
    }
    for (uint32_t input = 0; input < dense; input++)
        wires[input] = signal_of(work, 0, input)->wire;
    // A depth is counted from the layer's inputs, and its last adder takes the constant.
    for (size_t index = 0; index < net->count; index++)
        net->nodes[index].depth = 0;
    unsigned asked = design->brief->depth, least = 0;
    gm_constant_matrix matrix = {dense,        width,     wires, work->weights,
                                 work->fan_in, work->cut, asked};
    gm_net_multiply_matrix(net, &matrix, work->sums, &design->search_seconds);
    for (uint32_t neuron = 0; neuron < width; neuron++)
        least = GM_MAX(least, gm_addends_least_depth(net, &work->sums[neuron], addends_kept(work)));
    for (uint32_t neuron = 0; neuron < width; neuron++) {
        gm_addends *sum = &work->sums[neuron];
        gm_addends_reduce(net, sum, addends_kept(work), asked ? asked : least + 1);
        for (size_t index = 0; index < sum->count; index++)
            info->depth = GM_MAX(info->depth, net->nodes[sum->items[index].wire.node].depth);
    }
    return net->status;
}

// Sets the bias to what leaves no error on average. Gives the largest error that is left.
static double settle_bias(layer_work *work, uint32_t neuron, double *errors) {
    const gm_study *study = work->study;
    const gm_feature *feature = &study->features[work->first_feature + neuron];
    gm_addends *sum = &work->sums[neuron];
    double unit = work->formats[neuron].unit, mean = 0, total = 0, largest = 0;
    for (size_t row = 0; row < study->rows; row++)
        errors[row] = sum->offset * unit - feature->sums[row];
    for (size_t index = 0; index < sum->count; index++) {
        const gm_addend *addend = &sum->items[index];
        double factor = ldexp(addend->negative ? -unit : unit, addend->exponent);
        for (size_t row = 0; row < study->rows; row++)
            errors[row] += factor * (double)gm_waves_at(&work->design->waves, addend->wire, row);
    }
    for (size_t row = 0; row < study->fit_rows && !study->is_exact; row++) {
        double weight = feature->importance[row] + 1e-200;
        total += weight;
        mean += (errors[row] - mean) * weight / total;
    }
    sum->offset -= mean / unit;
    for (size_t row = 0; row < study->rows; row++) {
        errors[row] -= mean;
        if (work->is_last)
            work->design->last_errors[row * work->layer->width + neuron] = errors[row];
        double moved = gm_function_apply(&work->function, feature->sums[row] + errors[row]) -
                       gm_function_apply(&work->function, feature->sums[row]);
        largest = GM_MAX(largest, fabs(moved));
    }
    return largest;
}

static gm_status settle_biases(layer_work *work, gm_circuit_layer_info *info) {
    gm_wire *wires = GM_TAKE(&work->stash, wires, 2 * (size_t)work->layer->width);
    double *errors = GM_TAKE(&work->stash, errors, work->study->rows);
    if (!wires || !errors)
        return GM_OUT_OF_MEMORY();
    size_t count = 0;
    for (const gm_addends *sum = work->sums; sum < work->sums + work->layer->width; sum++)
        for (size_t index = 0; index < sum->count; index++)
            wires[count++] = sum->items[index].wire;
    GM_TRY(gm_waves_fill(&work->design->waves, wires, count));
    double low = INFINITY, high = -INFINITY, largest = 0;
    for (uint32_t neuron = 0; neuron < work->layer->width; neuron++) {
        const gm_feature *feature = &work->study->features[work->first_feature + neuron];
        if (work->formats[neuron].unit)
            largest = fmax(largest, settle_bias(work, neuron, errors));
        low = fmin(low, gm_function_apply(&work->function, feature->seen_low));
        high = fmax(high, gm_function_apply(&work->function, feature->seen_high));
    }
    info->deviation = high > low ? largest / (high - low) : 0;
    return GM_OK;
}

static gm_status apply_function(layer_work *work) {
    gm_design *design = work->design;
    for (uint32_t neuron = 0; neuron < work->layer->width; neuron++) {
        const gm_addends *sum = &work->sums[neuron];
        size_t index = work->first_feature + neuron;
        gm_format format = work->formats[neuron];
        if (work->study->is_exact)
            format = gm_format_exact(&design->net, &work->function, sum, format.unit);
        if (format.unit)
            design->signals[index] =
                gm_format_apply(design, &format, &work->function, sum, &design->flags[index]);
        else
            design->signals[index] =
                (gm_signal){.step = 1, .offset = work->study->features[index].values[0]};
    }
    return design->net.status;
}

static gm_status build_layer(layer_work *work, gm_circuit_layer_info *info) {
    uint32_t width = work->layer->width;
    *info = (gm_circuit_layer_info){.outputs = width, .weights = (uint64_t)width * work->fan_in};
    GM_TAKE(&work->stash, work->formats, width);
    GM_TAKE(&work->stash, work->weights, (size_t)width * work->fan_in);
    GM_TAKE(&work->stash, work->sums, width);
    if (work->stash.failed)
        return GM_OUT_OF_MEMORY();
    GM_TRY(work->study->is_exact ? take_exact_weights(work) : round_weights(work));
    GM_TRY(build_sums(work, info));
    GM_TRY(settle_biases(work, info));
    return apply_function(work);
}

gm_status gm_design_layer(gm_design *design, uint32_t index) {
    const gm_study *study = design->brief->study;
    const gm_layer *layer = &study->graph.layers[index];
    layer_work work = {
        .design = design,
        .study = study,
        .layer = layer,
        .first_feature = study->starts[index + 1],
        .first_weight = design->brief->weight_starts[index],
        .fan_in = gm_fan_in(&study->graph, layer),
        .is_last = layer == gm_last_layer(&study->graph),
    };
    if (!work.is_last || !study->stops_at_sums)
        work.function = layer->function;
    design->net.part = index + 1;
    gm_status status = build_layer(&work, &design->layers[index]);
    for (uint32_t neuron = 0; work.sums && neuron < layer->width; neuron++)
        free(work.sums[neuron].items);
    gm_stash_release(&work.stash);
    if (status == GM_ERROR_TOLERANCE)
        gm_prefix_error("layer %u (%.60s)", index + 1, layer->name ? layer->name : "");
    return status;
}

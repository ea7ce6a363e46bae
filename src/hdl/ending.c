// SPDX-License-Identifier: Apache-2.0
// After the last layer: its values, the arg-max or a softmax; and tuser.
#include "hdl/design.h"

#include "base/memory.h"
#include "base/status.h"
#include "hdl/curve.h"
#include "hdl/pipeline.h"

#include <math.h>

// For one more bit of a softmax's tables, in each class.
static const double SOFTMAX_LUTS = 15;

typedef struct contender {
    gm_wire value, label;
} contender;

static void set_output(gm_design *design, size_t output, gm_signal signal, bool is_final) {
    const gm_feature_map *map = &design->brief->study->graph.output;
    double scale = is_final ? map->scale[output] : 1, offset = is_final ? map->offset[output] : 0;
    design->results[output] = signal.wire;
    design->outputs[output] = (gm_field){GM_MAX(signal.wire.bits, 1), .scale = signal.step * scale,
                                         .offset = signal.offset * scale + offset};
}

// Gives the signals one offset and returns their one step. Constants have any step.
static double align(gm_netlist *net, const gm_signal *signals, uint32_t count, contender *aligned) {
    double step = signals->step, lowest = INFINITY;
    for (const gm_signal *signal = signals; signal < signals + count; signal++) {
        step = signal->wire.bits ? signal->step : step;
        lowest = fmin(lowest, signal->offset);
    }
    for (uint32_t index = 0; index < count; index++) {
        gm_addends sum = {&(gm_addend){.wire = signals[index].wire}, signals[index].wire.bits > 0,
                          1, 0};
        double constant = fmin(round((signals[index].offset - lowest) / step), 0x1p60);
        aligned[index] = (contender){gm_addends_total(net, &sum, (uint64_t)constant), {0}};
    }
    return step;
}

// A tree in which the later contender must be greater to win, so that a tie goes to the first.
// Each level puts one more bit above the label.
static contender find_greatest(gm_netlist *net, contender *contenders, uint32_t count) {
    for (unsigned level = 0; count > 1; level++, count = (count + 1) / 2) {
        for (uint32_t index = 0; index < count; index += 2) {
            contender first = contenders[index], second = contenders[GM_MIN(index + 1, count - 1)];
            gm_wire wins =
                index + 1 < count ? gm_net_less(net, first.value, second.value) : (gm_wire){0};
            gm_addend parts[] = {{gm_net_select(net, wins, second.label, first.label), 0, false, 0},
                                 {wins, (int)level, false, 0}};
            gm_addends label = {parts + !parts[0].wire.bits, !!parts[0].wire.bits + !!wins.bits, 2,
                                0};
            contenders[index / 2] = (contender){gm_net_select(net, wins, second.value, first.value),
                                                gm_addends_total(net, &label, 0)};
        }
    }
    return contenders[0];
}

// One output stands for two classes.
static gm_wire pass_threshold(gm_design *design, gm_signal signal) {
    const gm_graph *graph = &design->brief->study->graph;
    gm_netlist *net = &design->net;
    if (graph->head != GM_HEAD_NONE)
        return gm_net_constant(net, design->brief->study->labels[0]);
    bool is_mapped = !gm_graph_ranks_by_sums(graph);
    double scale = is_mapped ? graph->output.scale[0] : 1;
    double needed = gm_graph_threshold(graph) - signal.offset * scale -
                    (is_mapped ? graph->output.offset[0] : 0);
    double code = needed / (signal.step * scale), most = (double)gm_low_mask(signal.wire.bits) + 1;
    if (signal.step * scale < 0)
        return gm_net_less(net, signal.wire,
                           gm_net_constant(net, (uint64_t)fmin(fmax(ceil(code), 0), most)));
    if (code < 0)
        return gm_net_constant(net, 1);
    return gm_net_less(net, gm_net_constant(net, (uint64_t)fmin(code, most)), signal.wire);
}

// ---- Softmax ------------------------------------------------------------------------------------
// With d = greatest - value and L = log(sum of e^-d), a probability is e^-(d + L). That needs no
// division and no multiplier.

static double falling_exponential(double x, const void *context) {
    (void)context;
    return exp(-x);
}

static double logarithm(double x, const void *context) {
    (void)context;
    return log(x);
}

// Tabulates curve->at of the sum, in which 1 stands for curve->step, from curve->origin over
// `span`. Beyond that, the ends hold. Takes the sum's memory.
static void push_curve(gm_netlist *net, gm_addends *sum, gm_curve curve, double span, double step,
                       gm_addends *result) {
    unsigned guard = (unsigned)fmin(fmax(floor(log2(step / curve.step)), 0), GM_NODE_MAX_BITS);
    double origin = curve.origin / curve.step;
    curve.step = ldexp(curve.step, (int)guard);
    unsigned bits = gm_bit_length((uint64_t)fmin(span / curve.step + 1, 0x1p60));
    gm_addends_reduce(net, sum, net->fabric->adder_inputs - 1, 0);
    gm_net_tabulate(net, gm_addends_clamp(net, sum, origin, guard, gm_low_mask(bits)).code, &curve,
                    result);
    free(sum->items);
}

static gm_addends distance_sum(gm_netlist *net, gm_addend distance) {
    gm_addends sum = {0};
    gm_addends_push(net, &sum, distance);
    return sum;
}

static void build_softmax(gm_design *design, contender *values, double step, gm_addend *distances) {
    const gm_study *study = design->brief->study;
    gm_netlist *net = &design->net;
    uint32_t count = gm_graph_outputs(&study->graph);
    double finest = INFINITY;
    for (uint32_t index = 0; index < count; index++) {
        distances[index] = (gm_addend){.wire = values[index].value, .negative = true};
        finest = fmin(finest, study->units[index] / fabs(study->graph.output.scale[index]));
    }
    double unit = gm_design_step(design, pow(finest * study->tolerance, -2), SOFTMAX_LUTS);
    unit = fmin(fmax(unit, 0x1p-26), 0x1p-5);
    double term_unit = unit / sqrt(count);
    int finer = (int)fmax(ceil(log2(step / unit)), 0); // so that L is fine enough beside d
    step = ldexp(step, -finer);

    gm_addend greatest = {.wire = find_greatest(net, values, count).value};
    gm_addends total = {0}, log_total = {0};
    for (uint32_t index = 0; index < count; index++) {
        gm_addend pair[] = {greatest, distances[index]};
        distances[index] = gm_addend_times(gm_addends_combine(net, pair, 2, 0), finer, false);
        gm_addends sum = distance_sum(net, distances[index]);
        push_curve(net, &sum, (gm_curve){falling_exponential, NULL, 0, step, term_unit},
                   -log(term_unit / 2), 2 * unit, &total);
    }
    int coarser = (int)fmax(floor(log2(unit / step)), 0);
    push_curve(net, &total, (gm_curve){logarithm, NULL, 0.75, term_unit, ldexp(step, coarser)},
               count - 0.5, unit, &log_total);
    gm_addends_reduce(net, &log_total, 1, 0);
    gm_signal shift = gm_signal_of(net, &log_total, 1);
    free(log_total.items);

    for (uint32_t index = 0; index < count; index++) {
        gm_addends sum = distance_sum(net, distances[index]), result = {0};
        gm_addends_push(
            net, &sum,
            gm_addend_times((gm_addend){shift.wire, .offset = shift.offset}, coarser, false));
        bool is_log = study->graph.head == GM_HEAD_LOG_SOFTMAX;
        if (is_log)
            result = sum;
        else
            push_curve(net, &sum, (gm_curve){falling_exponential, NULL, 0, step, unit},
                       -log(unit / 2), 2 * unit, &result);
        gm_addends_reduce(net, &result, 1, 0);
        set_output(design, index, gm_signal_of(net, &result, is_log ? -step : unit), true);
        free(result.items);
    }
}

// ---- Outputs ------------------------------------------------------------------------------------

// Only the features that reach an output can spoil it.
static gm_status gather_flags(gm_design *design) {
    const gm_study *study = design->brief->study;
    size_t features = study->starts[study->graph.layer_count + 1];
    gm_wire *watched = GM_TAKE(&design->stash, watched, features);
    if (!watched)
        return GM_OUT_OF_MEMORY();
    // A watched neuron has no reader but the flag.
    gm_wire *flag = &design->results[design->output_count];
    for (uint32_t tensor = 1; tensor <= study->graph.layer_count; tensor++) {
        size_t count = 0;
        for (size_t index = study->starts[tensor]; index < study->starts[tensor + 1]; index++)
            if (study->features[index].is_watched) {
                watched[count++] = design->flags[index];
                design->flags[index] = (gm_wire){0};
            }
        design->net.part = tensor;
        *flag = gm_net_either(&design->net, *flag, gm_net_any(&design->net, watched, count));
    }
    uint64_t *read = GM_TAKE(&design->stash, read, design->net.count);
    if (!read)
        return GM_OUT_OF_MEMORY();
    gm_net_find_read_bits(&design->net, design->results, design->output_count + 1, read);
    for (uint32_t tensor = 0, index = 0; index < features; tensor++) {
        gm_circuit_layer_info *info = tensor ? &design->layers[tensor - 1] : NULL;
        for (; index < study->starts[tensor + 1]; index++) {
            gm_wire wire = design->signals[index].wire;
            bool is_live = read[wire.node] && !gm_wire_is_constant(&design->net, wire);
            if (info && is_live) {
                info->live_outputs++;
                info->output_bits = GM_MAX(info->output_bits, wire.bits);
            } else if (info) {
                design->flags[index] = (gm_wire){0};
            }
        }
        design->net.part = tensor;
        *flag = gm_net_either(&design->net, *flag,
                              gm_net_any(&design->net, design->flags + study->starts[tensor],
                                         gm_tensor_width(&study->graph, tensor)));
    }
    return design->net.status;
}

gm_status gm_design_ending(gm_design *design) {
    const gm_study *study = design->brief->study;
    const gm_signal *signals = design->signals + study->starts[study->graph.layer_count];
    gm_netlist *net = &design->net;
    uint32_t count = gm_graph_outputs(&study->graph);
    design->output_count = study->ending == GM_END_IN_LABEL ? 1 : count;
    contender *contenders = GM_TAKE(&design->stash, contenders, count);
    gm_addend *distances = GM_TAKE(&design->stash, distances, count);
    GM_TAKE(&design->stash, design->outputs, design->output_count);
    GM_TAKE(&design->stash, design->results, design->output_count + 1);
    if (design->stash.failed)
        return GM_OUT_OF_MEMORY();

    net->part = study->graph.layer_count + 1;
    if (study->ending == GM_END_IN_VALUES) {
        for (uint32_t index = 0; index < count; index++)
            set_output(design, index, signals[index], study->graph.head == GM_HEAD_NONE);
    } else if (study->ending == GM_END_IN_SOFTMAX) {
        build_softmax(design, contenders, align(net, signals, count, contenders), distances);
    } else {
        align(net, signals, count, contenders);
        gm_wire label = count > 1 ? find_greatest(net, contenders, count).label
                                  : pass_threshold(design, *signals);
        set_output(design, 0, (gm_signal){label, 1, 0}, false);
        design->outputs->bits = GM_MAX(gm_bit_length(count - 1), 1);
    }
    size_t bits = 0;
    for (size_t output = 0; output < design->output_count; output++)
        bits += design->outputs[output].bits;
    design->outputs[design->output_count - 1].bits += gm_round_up(bits, 8) - bits;
    GM_TRY(net->status);
    return gather_flags(design);
}

// SPDX-License-Identifier: Apache-2.0
// One attempt at a circuit, before its registers: inputs, layers and ending at one price of error.
#pragma once

#include "hdl/addends.h"
#include "hdl/interpreter.h"
#include "hdl/rounding.h"

// A field of tdata: value = integer * scale + offset.
typedef struct gm_field {
    unsigned bits;
    bool is_signed;
    bool is_whole; // an input that takes integers only
    double scale, offset;
} gm_field;

// A feature in the circuit: value = wire * step + offset.
typedef struct gm_signal {
    gm_wire wire;
    double step, offset;
} gm_signal;

// What all attempts share.
typedef struct gm_brief {
    const gm_study *study;
    const gm_fabric *fabric;
    const gm_neuron_form *forms; // one a feature
    unsigned depth;              // as in gm_circuit_options
    size_t *weight_starts;       // each layer's first, counted by gm_fan_in, then their number
    bool *has_multiplier;        // one a weight
} gm_brief;

typedef struct gm_design {
    const gm_brief *brief;
    double noise; // the squared error, in tolerances, that is worth one LUT
    gm_netlist net;
    gm_waves waves; // on the study's rows
    gm_stash stash;

    gm_field *inputs, *outputs;
    size_t output_count;
    gm_wire *results;   // the outputs, then tuser
    gm_signal *signals; // one a feature
    gm_wire *flags;     // likewise: it saturated

    double *last_errors;           // [row][output], of the last sums
    float *multiplier_savings;     // LUTs, one a weight
    gm_circuit_layer_info *layers; // but for their names and sizes
    double search_seconds;
} gm_design;

// These build the design in turn.
gm_status gm_design_inputs(gm_design *design);
gm_status gm_design_layer(gm_design *design, uint32_t index);
gm_status gm_design_ending(gm_design *design);

// Rounds to the nearest code that the field has, counted from its lowest. False where it had none.
bool gm_field_encode(const gm_field *field, double value, uint64_t *code);

// Every wire is as fine as pays: one more bit would cost more LUTs than the error that it saves.
double gm_design_step(const gm_design *design, double importance, double luts_per_bit);
// That cost, for one bit of an addend and for one bit of a feature.
double gm_design_bit_luts(const gm_design *design);
double gm_design_feature_luts(const gm_design *design, const gm_feature *feature);
// The bits that cover a span in about such steps.
unsigned gm_bits_for(double span, double step);

// The sum's one addend or two, with no constant. 1 in the sum stands for `unit`.
gm_signal gm_signal_of(gm_netlist *net, const gm_addends *sum, double unit);

// Applies a softmax and the output map that follows it.
void gm_finish_on_host(gm_head head, const gm_feature_map *map, uint32_t outputs, double *values);

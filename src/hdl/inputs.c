// SPDX-License-Identifier: Apache-2.0
// The fields of an input row, and their wires.
#include "hdl/design.h"

#include "base/memory.h"
#include "base/status.h"

#include <math.h>

enum {
    // A field is taken to have saturated where so many top bits are all 0 or all 1.
    EDGE_BITS = 5,
    MAX_WHOLE_BITS = 32,
};

typedef struct input_plan {
    gm_field field;
    bool flags_edges; // false where every code is a value that the column may have
} input_plan;

static double lowest_integer(const gm_field *field) {
    return field->is_signed ? -ldexp(1, (int)field->bits - 1) : 0;
}

bool gm_field_encode(const gm_field *field, double value, uint64_t *code) {
    double nearest = floor((value - field->offset) / field->scale + 0.5) - lowest_integer(field);
    double held = fmin(fmax(nearest, 0), (double)gm_low_mask(field->bits));
    *code = (uint64_t)held;
    return held == nearest && (!field->is_whole || value == floor(value));
}

// The narrowest plain or two's complement integer that holds the range.
static gm_field integer_field(double low, double high) {
    uint64_t reach = (uint64_t)fmin(fmax(high, -low - 1), 0x1p60);
    return (gm_field){GM_MAX(gm_bit_length(reach) + (low < 0), 1), low < 0, true, 1, 0};
}

static input_plan plan_range(const gm_feature *feature, bool is_whole, double step) {
    double middle = (feature->low + feature->high) / 2;
    double span = (feature->high - feature->low) / (1 - 4.0 / (1 << EDGE_BITS));
    if (is_whole && step < 2) { // a code for every integer
        unsigned bits = GM_MAX(gm_bit_length((uint64_t)fmin(span + 4, 0x1p60)), EDGE_BITS);
        if (bits <= MAX_WHOLE_BITS)
            return (input_plan){{bits, false, true, 1, round(middle - ldexp(0.5, (int)bits))},
                                true};
    }
    unsigned bits = GM_MAX(gm_bits_for(span, step), EDGE_BITS);
    return (input_plan){{bits, false, false, span / (double)gm_low_mask(bits), middle - span / 2},
                        true};
}

static gm_status plan_input(const gm_design *design, uint32_t input, input_plan *plan) {
    const gm_study *study = design->brief->study;
    const gm_column_scan *column = &study->columns[input];
    const gm_feature *feature = &study->features[input];
    *plan =
        (input_plan){.field = study->takes_bytes ? integer_field(study->byte_low, study->byte_high)
                                                 : integer_field(column->low, column->high)};
    if (study->is_exact && (!column->whole || plan->field.bits > MAX_WHOLE_BITS))
        return GM_FAIL(GM_ERROR_TOLERANCE, "column %u of the rows is not all integers of %d bits",
                       input + 1, MAX_WHOLE_BITS);
    if (study->is_exact)
        return GM_OK;
    double step =
        gm_design_step(design, feature->sum_importance, gm_design_feature_luts(design, feature));
    if (!study->takes_bytes && !(column->whole && column->low == 0 && column->high == 1)) {
        *plan = plan_range(feature, column->whole && column->low < column->high, step);
        return GM_OK;
    }
    double span = (double)gm_low_mask(plan->field.bits);
    unsigned bits = gm_bits_for(span, step);
    if (bits < plan->field.bits - 1)
        plan->field = (gm_field){bits, false, false, span / (double)gm_low_mask(bits),
                                 lowest_integer(&plan->field)};
    return GM_OK;
}

// `spare` more bits fill the row's last byte. A value that needs them saturates.
static gm_wire build_input(gm_design *design, uint32_t input, input_plan plan, unsigned spare) {
    gm_netlist *net = &design->net;
    const gm_feature_map *map = &design->brief->study->graph.input;
    gm_field *port = &design->inputs[input];
    *port = plan.field;
    port->bits += spare;
    gm_wire wire = gm_net_input(net, input, port->bits), flags[4] = {0};
    if (spare) {
        gm_addends sum = {&(gm_addend){.wire = wire}, 1, 1, lowest_integer(port)};
        gm_clamped cut = gm_addends_clamp(net, &sum, lowest_integer(&plan.field), 0,
                                          gm_low_mask(plan.field.bits));
        wire = cut.code;
        flags[0] = cut.under;
        flags[1] = cut.over;
    }
    if (plan.flags_edges) {
        gm_wire top = gm_wire_slice(wire, plan.field.bits - EDGE_BITS, EDGE_BITS);
        flags[2] = gm_net_less(net, top, gm_net_constant(net, 1));
        flags[3] = gm_net_less(net, gm_net_constant(net, gm_low_mask(EDGE_BITS) - 1), top);
    }
    double lowest = lowest_integer(&plan.field) * port->scale + port->offset;
    design->signals[input] = (gm_signal){wire, port->scale * map->scale[input],
                                         (lowest - map->offset[input]) * map->scale[input]};
    return gm_net_any(net, flags, GM_COUNT_OF(flags));
}

gm_status gm_design_inputs(gm_design *design) {
    const gm_study *study = design->brief->study;
    uint32_t inputs = study->graph.inputs;
    uint64_t *codes = GM_TAKE(&design->stash, codes, inputs * study->rows);
    if (!GM_TAKE(&design->stash, design->inputs, inputs) || design->stash.failed)
        return GM_OUT_OF_MEMORY();
    size_t total = 0;
    for (uint32_t input = 0; input < inputs; input++) {
        input_plan plan;
        GM_TRY(plan_input(design, input, &plan));
        total += plan.field.bits;
        design->flags[input] = build_input(design, input, plan,
                                           input + 1 < inputs ? 0 : gm_round_up(total, 8) - total);
        for (size_t row = 0; row < study->rows; row++)
            gm_field_encode(&design->inputs[input], study->features[input].sums[row],
                            &codes[input * study->rows + row]);
    }
    design->waves = (gm_waves){&design->net, codes, study->rows, .rows = study->rows};
    return design->net.status;
}

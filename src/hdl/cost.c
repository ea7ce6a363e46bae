// SPDX-License-Identifier: Apache-2.0
#include "hdl/cost.h"

#include "base/memory.h"

#include <math.h>

// Two ORs fit one LUT.
static const double ANY_SHARE = 0.5;

double gm_adder_luts(const gm_netlist *net, const gm_operand *operands, unsigned count) {
    gm_chain chain = gm_adder_chain(operands, count);
    if (count == 3)
        return chain.end - chain.start + 1;
    // Beside a constant, only its ones need an inverter.
    for (unsigned index = 0; index < count && !operands[count - 1].negated; index++)
        if (gm_wire_is_constant(net, operands[index].wire))
            return __builtin_popcountll(gm_wire_low(net, operands[index].wire));
    return chain.end - chain.start;
}

double gm_table_luts(const gm_fabric *fabric, unsigned address_bits) {
    int beyond = (int)address_bits - (int)fabric->lut_inputs;
    return beyond <= 0 ? 1 : ldexp(beyond <= 2 ? 1 : 1.1, beyond);
}

static bool needs_chain(const gm_netlist *net, const gm_node *less) {
    bool one_sided = gm_wire_is_constant(net, less->operands[0].wire) ||
                     gm_wire_is_constant(net, less->operands[1].wire);
    return gm_node_span(less) * (one_sided ? 1 : 2) > net->fabric->lut_inputs;
}

double gm_node_delay(const gm_netlist *net, const gm_node *node) {
    const gm_fabric *fabric = net->fabric;
    double chain = fabric->lut + fabric->carry;
    switch (node->kind) {
    case GM_NODE_ADD: {
        unsigned start = gm_adder_chain(node->operands, node->operand_count).start;
        if (start >= node->bits)
            return 0;
        return chain + fabric->carry_bit * (node->bits - start) +
               (node->operand_count == 3 ? fabric->third : 0);
    }
    case GM_NODE_MULTIPLY:
        return fabric->multiplier;
    case GM_NODE_LESS:
        return needs_chain(net, node) ? chain + fabric->carry_bit * gm_node_span(node)
                                      : fabric->lut;
    case GM_NODE_ANY:
        return fabric->lut * ANY_SHARE;
    case GM_NODE_INVERT:
    case GM_NODE_SELECT:
    case GM_NODE_CLAMP:
        return fabric->lut;
    case GM_NODE_TABLE: // each further LUT level picks one of four
        return fabric->lut * (1 + log2(gm_table_luts(fabric, gm_node_span(node))) / 2);
    default:
        return 0;
    }
}

static double node_luts(const gm_netlist *net, const gm_node *node) {
    switch (node->kind) {
    case GM_NODE_ADD:
        return gm_adder_luts(net, node->operands, node->operand_count);
    case GM_NODE_LESS:
        return needs_chain(net, node) ? gm_node_span(node) * 2 / 3.0 : 1;
    case GM_NODE_ANY:
        return node->operand_count == 3;
    case GM_NODE_INVERT:
    case GM_NODE_SELECT:
    case GM_NODE_CLAMP:
        return node->bits;
    case GM_NODE_TABLE:
        return node->bits * gm_table_luts(net->fabric, gm_node_span(node));
    default:
        return 0;
    }
}

void gm_size_count(const gm_netlist *net, const gm_node *node, gm_circuit_size *size) {
    if (node->kind == GM_NODE_ADD)
        size->adders += GM_MAX(node->operand_count - 1, node->operands[0].negated);
    size->multipliers += node->kind == GM_NODE_MULTIPLY;
    size->tables += node->kind == GM_NODE_TABLE;
    size->luts += (uint64_t)lround(node_luts(net, node));
    size->flip_flops += node->kind == GM_NODE_REGISTER ? node->bits : 0;
}

// SPDX-License-Identifier: Apache-2.0
#include "hdl/netlist.h"

#include "base/memory.h"
#include "base/status.h"
#include "hdl/stash.h"

#include <string.h>

gm_status gm_net_create(const gm_fabric *fabric, gm_netlist *net) {
    *net = (gm_netlist){.fabric = fabric};
    gm_net_append(net, &(gm_node){.kind = GM_NODE_CONSTANT});
    return net->status;
}

void gm_net_release(gm_netlist *net) {
    free(net->nodes);
    free(net->entries);
    *net = (gm_netlist){0};
}

void gm_net_fail_memory(gm_netlist *net) {
    net->status = GM_OUT_OF_MEMORY();
}

void gm_net_fail_width(gm_netlist *net) {
    if (net->status == GM_OK)
        net->status =
            GM_FAIL(GM_ERROR_TOLERANCE, "a sum would need more than %d bits", GM_NODE_MAX_BITS);
}

// Whether the bits above the wire are the same for every value of its node.
static bool keeps_order(const gm_netlist *net, gm_wire wire) {
    const gm_node *node = &net->nodes[wire.node];
    return (node->low ^ node->high) >> wire.drop >> wire.bits == 0;
}

uint64_t gm_wire_low(const gm_netlist *net, gm_wire wire) {
    uint64_t low = keeps_order(net, wire) ? net->nodes[wire.node].low >> wire.drop : 0;
    return low & gm_low_mask(wire.bits);
}

uint64_t gm_wire_high(const gm_netlist *net, gm_wire wire) {
    uint64_t high = keeps_order(net, wire) ? net->nodes[wire.node].high >> wire.drop : UINT64_MAX;
    return high & gm_low_mask(wire.bits);
}

gm_wire gm_wire_slice(gm_wire wire, unsigned drop, unsigned bits) {
    if (drop >= wire.bits || !bits)
        return (gm_wire){0};
    return (gm_wire){wire.node, wire.drop + drop, GM_MIN(bits, wire.bits - drop)};
}

gm_wire gm_net_append(gm_netlist *net, const gm_node *node) {
    if (node->bits > GM_NODE_MAX_BITS)
        gm_net_fail_width(net);
    if (!GM_RESERVE(net->nodes, net->capacity, net->count + 1))
        gm_net_fail_memory(net);
    if (net->status != GM_OK)
        return (gm_wire){0};
    net->nodes[net->count] = *node;
    return (gm_wire){(uint32_t)net->count++, 0, gm_bit_length(node->high)};
}

static gm_wire make(gm_netlist *net, gm_node node) {
    if (!node.high)
        return (gm_wire){0};
    if (node.low == node.high)
        node = (gm_node){GM_NODE_CONSTANT, .number = node.low, .low = node.low, .high = node.low};
    node.bits = GM_MAX(node.bits, gm_bit_length(node.high));
    node.part = net->part;
    return gm_net_append(net, &node);
}

gm_wire gm_net_constant(gm_netlist *net, uint64_t value) {
    return make(net, (gm_node){.low = value, .high = value});
}

gm_wire gm_net_input(gm_netlist *net, uint32_t field, unsigned bits) {
    return make(net, (gm_node){GM_NODE_INPUT, .number = field, .high = gm_low_mask(bits)});
}

gm_wire gm_net_add(gm_netlist *net, const gm_operand *operands, unsigned count) {
    if (count == 1 && !operands->shift && !operands->negated)
        return operands->wire;
    gm_node node = {.kind = GM_NODE_ADD, .operand_count = count};
    memcpy(node.operands, operands, count * sizeof *operands);
    for (unsigned index = 0; index < count; index++) {
        gm_operand operand = operands[index];
        if (gm_operand_top(&operand) > GM_NODE_MAX_BITS) {
            gm_net_fail_width(net);
            return (gm_wire){0};
        }
        uint64_t low = gm_wire_low(net, operand.wire), high = gm_wire_high(net, operand.wire);
        uint64_t whole = (uint64_t)1 << operand.wire.bits;
        node.low += (operand.negated ? whole - high : low) << operand.shift;
        node.high += (operand.negated ? whole - low : high) << operand.shift;
        node.bits = GM_MAX(node.bits, gm_operand_top(&operand));
        node.depth = GM_MAX(node.depth, net->nodes[operand.wire.node].depth + (count > 1));
    }
    return make(net, node);
}

// With a spare top bit: the netlists of GHDL 2.0 take a product as signed.
gm_wire gm_net_multiply(gm_netlist *net, gm_wire wire, uint64_t factor) {
    return make(net, (gm_node){GM_NODE_MULTIPLY, 1, .bits = wire.bits + gm_bit_length(factor) + 1,
                               .operands = {{.wire = wire}}, .number = factor,
                               .low = gm_wire_low(net, wire) * factor,
                               .high = gm_wire_high(net, wire) * factor});
}

gm_wire gm_net_invert(gm_netlist *net, gm_wire wire) {
    uint64_t ones = gm_low_mask(wire.bits);
    return make(net, (gm_node){GM_NODE_INVERT, 1, wire.bits, .operands = {{.wire = wire}},
                               .low = ones - gm_wire_high(net, wire),
                               .high = ones - gm_wire_low(net, wire)});
}

gm_wire gm_net_less(gm_netlist *net, gm_wire left, gm_wire right) {
    return make(net, (gm_node){GM_NODE_LESS, 2, .operands = {{.wire = left}, {.wire = right}},
                               .low = gm_wire_high(net, left) < gm_wire_low(net, right),
                               .high = gm_wire_low(net, left) < gm_wire_high(net, right)});
}

gm_wire gm_net_either(gm_netlist *net, gm_wire left, gm_wire right) {
    return gm_net_any(net, (gm_wire[]){left, right}, 2);
}

gm_wire gm_net_any(gm_netlist *net, gm_wire *bits, size_t count) {
    size_t kept = 0;
    for (size_t index = 0; index < count; index++) {
        if (gm_wire_low(net, bits[index]))
            return bits[index];
        if (gm_wire_high(net, bits[index]))
            bits[kept++] = bits[index];
    }
    while (kept > 1) {
        size_t merged = 0;
        for (size_t first = 0; first < kept; first += GM_NODE_OPERANDS) {
            gm_node node = {GM_NODE_ANY, GM_MIN(kept - first, GM_NODE_OPERANDS), .high = 1};
            for (unsigned index = 0; index < node.operand_count; index++)
                node.operands[index].wire = bits[first + index];
            bits[merged++] = node.operand_count > 1 ? make(net, node) : bits[first];
        }
        kept = merged;
    }
    return kept ? bits[0] : (gm_wire){0};
}

gm_wire gm_net_select(gm_netlist *net, gm_wire condition, gm_wire chosen, gm_wire otherwise) {
    if (gm_wire_low(net, condition) == gm_wire_high(net, condition))
        return gm_wire_low(net, condition) ? chosen : otherwise;
    return make(net,
                (gm_node){GM_NODE_SELECT, 3,
                          .operands = {{.wire = condition}, {.wire = chosen}, {.wire = otherwise}},
                          .low = GM_MIN(gm_wire_low(net, chosen), gm_wire_low(net, otherwise)),
                          .high = GM_MAX(gm_wire_high(net, chosen), gm_wire_high(net, otherwise))});
}

gm_wire gm_net_clamp(gm_netlist *net, gm_wire under, gm_wire over, gm_wire wire, uint64_t top) {
    if (gm_wire_low(net, under))
        return (gm_wire){0};
    if (!gm_wire_high(net, over))
        return gm_net_select(net, under, (gm_wire){0}, wire);
    if (!gm_wire_high(net, under))
        return gm_net_select(net, over, gm_net_constant(net, top), wire);
    return make(net, (gm_node){GM_NODE_CLAMP, 3,
                               .operands = {{.wire = under}, {.wire = over}, {.wire = wire}},
                               .number = top, .high = top});
}

gm_wire gm_net_table(gm_netlist *net, gm_wire upper, gm_wire lower, const uint64_t *entries) {
    size_t count = (size_t)1 << (upper.bits + lower.bits);
    if (!GM_RESERVE(net->entries, net->entry_capacity, net->entry_count + count)) {
        gm_net_fail_memory(net);
        return (gm_wire){0};
    }
    gm_node node = {GM_NODE_TABLE, .number = net->entry_count, .low = UINT64_MAX};
    if (upper.bits)
        node.operands[node.operand_count++] = (gm_operand){.wire = upper, .shift = lower.bits};
    if (lower.bits)
        node.operands[node.operand_count++].wire = lower;
    for (size_t index = 0; index < count; index++) {
        node.low = GM_MIN(node.low, entries[index]);
        node.high = GM_MAX(node.high, entries[index]);
    }
    memcpy(net->entries + net->entry_count, entries, count * sizeof *entries);
    net->entry_count += count;
    return make(net, node);
}

unsigned gm_node_span(const gm_node *node) {
    return GM_MAX(gm_operand_top(&node->operands[0]), gm_operand_top(&node->operands[1]));
}

gm_chain gm_adder_chain(const gm_operand *operands, unsigned count) {
    unsigned lowest = UINT8_MAX, highest = 0;
    gm_chain chain = {UINT8_MAX, 0};
    for (const gm_operand *operand = operands; operand < operands + count; operand++) {
        chain.start = GM_MIN(chain.start, GM_MAX(lowest, operand->shift));
        lowest = GM_MIN(lowest, operand->shift);
        chain.end = GM_MAX(chain.end, GM_MIN(highest, gm_operand_top(operand)));
        highest = GM_MAX(highest, gm_operand_top(operand));
    }
    if (operands[count - 1].negated) { // each of its bits takes a LUT
        chain.start = GM_MIN(chain.start, operands[count - 1].shift);
        chain.end = GM_MAX(chain.end, gm_operand_top(&operands[count - 1]));
    }
    chain.end = GM_MAX(chain.end, chain.start);
    return chain;
}

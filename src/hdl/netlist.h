// SPDX-License-Identifier: Apache-2.0
// The one form of a circuit. Every node is an unsigned integer with a known range, so nothing needs
// sign extension and nothing wraps. Signs and offsets live in what the integers stand for.
#pragma once

#include "hdl/digits.h"
#include "hdl/fabric.h"

#define GM_NODE_MAX_BITS 52 // so that a double holds any value
#define GM_NODE_OPERANDS 3

// Some bits of a node. With none, it is 0.
typedef struct gm_wire {
    uint32_t node;
    uint8_t drop, bits;
} gm_wire;

// wire << shift, or where negated (2^bits - wire) << shift.
typedef struct gm_operand {
    gm_wire wire;
    uint8_t shift;
    bool negated;
} gm_operand;

typedef enum gm_node_kind {
    GM_NODE_CONSTANT, // `number`
    GM_NODE_INPUT,    // field `number`, counted from its lowest code
    GM_NODE_ADD,      // of one to three operands; only the last may be negated
    GM_NODE_MULTIPLY, // the operand times `number`
    GM_NODE_INVERT,   // each bit
    GM_NODE_LESS,     // first < second
    GM_NODE_ANY,      // the OR of single bits
    GM_NODE_SELECT,   // first ? second : third
    GM_NODE_CLAMP,    // first ? 0 : second ? `number` : third
    GM_NODE_TABLE,    // entries[number + its operands side by side]
    GM_NODE_REGISTER, // the operand, a cycle later
} gm_node_kind;

typedef struct gm_node {
    gm_node_kind kind;
    uint8_t operand_count;
    uint8_t bits;
    uint16_t depth; // adders in a row that end here
    uint32_t part;  // 0 for the inputs, then each layer, then the ending
    gm_operand operands[GM_NODE_OPERANDS];
    uint64_t number;
    uint64_t low, high;
} gm_node;

// Operands come before their nodes, and node 0 is the constant 0. After a failure the builders
// return 0 and `status` tells.
typedef struct gm_netlist {
    const gm_fabric *fabric;
    gm_status status;
    uint32_t part; // of the nodes to come
    gm_node *nodes;
    size_t count, capacity;
    uint64_t *entries;
    size_t entry_count, entry_capacity;
} gm_netlist;

gm_status gm_net_create(const gm_fabric *fabric, gm_netlist *net);
void gm_net_release(gm_netlist *net);
void gm_net_fail_memory(gm_netlist *net);
void gm_net_fail_width(gm_netlist *net);

uint64_t gm_wire_low(const gm_netlist *net, gm_wire wire);
uint64_t gm_wire_high(const gm_netlist *net, gm_wire wire);
// At most `bits` of the wire, from bit `drop`.
gm_wire gm_wire_slice(gm_wire wire, unsigned drop, unsigned bits);

static inline bool gm_wire_is_constant(const gm_netlist *net, gm_wire wire) {
    return !wire.bits || net->nodes[wire.node].kind == GM_NODE_CONSTANT;
}

static inline unsigned gm_operand_top(const gm_operand *operand) {
    return (unsigned)operand->shift + operand->wire.bits;
}

// Takes the node as it is.
gm_wire gm_net_append(gm_netlist *net, const gm_node *node);

// These work out the range, and make no node where that settles the answer.
gm_wire gm_net_constant(gm_netlist *net, uint64_t value);
gm_wire gm_net_input(gm_netlist *net, uint32_t field, unsigned bits);
gm_wire gm_net_add(gm_netlist *net, const gm_operand *operands, unsigned count);
gm_wire gm_net_multiply(gm_netlist *net, gm_wire wire, uint64_t factor);
gm_wire gm_net_invert(gm_netlist *net, gm_wire wire);
gm_wire gm_net_less(gm_netlist *net, gm_wire left, gm_wire right);
gm_wire gm_net_either(gm_netlist *net, gm_wire left, gm_wire right);
// Overwrites `bits`.
gm_wire gm_net_any(gm_netlist *net, gm_wire *bits, size_t count);
gm_wire gm_net_select(gm_netlist *net, gm_wire condition, gm_wire chosen, gm_wire otherwise);
gm_wire gm_net_clamp(gm_netlist *net, gm_wire under, gm_wire over, gm_wire wire, uint64_t top);
// Copies 2^(both wires' bits) entries.
gm_wire gm_net_table(gm_netlist *net, gm_wire upper, gm_wire lower, const uint64_t *entries);

// The width of a comparison, or of a table's address.
unsigned gm_node_span(const gm_node *node);

// The bits of an adder in which its carry chain starts, and from which one operand at most is left.
typedef struct gm_chain {
    unsigned start, end;
} gm_chain;

gm_chain gm_adder_chain(const gm_operand *operands, unsigned count);

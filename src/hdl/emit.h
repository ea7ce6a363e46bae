// SPDX-License-Identifier: Apache-2.0
// What the emitters of all languages share.
#pragma once

#include "hdl/circuit.h"

typedef struct gm_node_name {
    char text[16];
} gm_node_name;

// x for an input, by its field; q for a register and n for the rest, by their nodes.
gm_node_name gm_name_of(const gm_circuit *circuit, uint32_t node);

// A comment before a node that starts another layer. *part is the last one that was named.
void gm_write_heading(FILE *stream, const gm_circuit *circuit, const gm_node *node, int indent,
                      uint32_t *part);

// How an HDL joins bits.
typedef struct gm_syntax {
    const char *open, *join, *close;
    void (*literal)(FILE *stream, uint64_t value, unsigned bits, bool is_alone);
    const char *slice; // a format for the high and the low bit
} gm_syntax;

// Writes bits `from` up to `to` of the operand, shifted and padded. The padding above a negated one
// is ones, so that subtracting it adds 2^bits too.
void gm_write_bits(FILE *stream, const gm_circuit *circuit, const gm_syntax *syntax,
                   gm_operand operand, unsigned from, unsigned to);
// Writes an adder or a multiplier's operands with their operators.
void gm_write_sum(FILE *stream, const gm_circuit *circuit, const gm_syntax *syntax,
                  const gm_node *node);
// Writes a table's operands side by side.
void gm_write_address(FILE *stream, const gm_circuit *circuit, const gm_syntax *syntax,
                      const gm_node *node);

// Whether the node is built from the family's primitives, and whether any node is.
bool gm_uses_primitives(const gm_circuit *circuit, const gm_node *node);
bool gm_has_primitives(const gm_circuit *circuit);
// The operand that is alone in an adder's lowest bits, where its chain starts above them.
gm_operand gm_lowest_operand(const gm_node *node);

// Writes each stage's nodes under their headings, then its registers, from `first` up to `end`.
typedef void gm_node_writer(FILE *stream, const gm_circuit *circuit, uint32_t node);
typedef void gm_registers_writer(FILE *stream, const gm_circuit *circuit, uint32_t first,
                                 uint32_t end);
void gm_write_stages(FILE *stream, const gm_circuit *circuit, gm_node_writer *write_node,
                     gm_registers_writer *write_registers);

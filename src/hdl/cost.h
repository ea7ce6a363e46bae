// SPDX-License-Identifier: Apache-2.0
// Models of what a node takes in LUTs and in time.
#pragma once

#include "hdl/netlist.h"

double gm_adder_luts(const gm_netlist *net, const gm_operand *operands, unsigned count);
// For each bit of a table's entries.
double gm_table_luts(const gm_fabric *fabric, unsigned address_bits);
// Nanoseconds from its operands to its value.
double gm_node_delay(const gm_netlist *net, const gm_node *node);

// Adds the node to a size.
void gm_size_count(const gm_netlist *net, const gm_node *node, gm_circuit_size *size);

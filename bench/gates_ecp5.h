// SPDX-License-Identifier: Apache-2.0
// Simulates Yosys's JSON netlist for an ECP5, cell by cell, on one clock and without delays.
// Only cells whose inputs have changed are looked at, so a design that waits costs little.
// A cell or a setting that it does not know ends the program.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct netlist netlist;

netlist *netlist_read(const char *path, const char *top);
size_t netlist_cell_count(const netlist *design);
// The net of a one-bit port of the top module.
size_t netlist_port(const netlist *design, const char *name);

void netlist_set(netlist *design, size_t net, bool value);
bool netlist_get(const netlist *design, size_t net);
// One rising edge at every clocked cell.
void netlist_tick(netlist *design);

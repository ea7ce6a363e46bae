// SPDX-License-Identifier: Apache-2.0
// A step: one word of a group of rows against one tile's weights. It has gm_timing_pkg::STEP_BITS.
typedef struct packed {
  logic first;  // of a tile: its sums start from the bias
  logic shift;
  logic in_norm;
  logic last;  // the tile's sums are whole after it
  logic group_end;
  logic first_tile;
  logic last_tile;
  logic [15:0] row_address;
  logic [15:0] weight_address;
  logic [15:0] param_address;
  logic [15:0] store_address;
  logic [12:0] tile;
  logic [7:0] group;
} step_t;

// SPDX-License-Identifier: Apache-2.0
// Packs a run's entries into the blocks of its reply, one entry a cycle.
// It puts out exactly `blocks_i` blocks, whatever the run produces: entries past them are dropped,
// and once the run is over the rest is filled with zeros.
`default_nettype none

module gm_packer #(
    parameter int LANES = 4
) (
    input wire clk,
    input wire rst,
    input wire start_i,
    input wire [23:0] blocks_i,
    input wire [1:0] entry_units_log2_i,  // a unit is a byte a lane
    input wire run_over_i,
    input wire room_i,

    input wire entry_valid_i,
    input wire [2*LANES*32-1:0] entry_i,

    output logic busy_o,
    output logic valid_o,
    output logic last_o,
    output logic [gm_protocol_pkg::BLOCK_BITS-1:0] block_o
);
  localparam int UNIT = 8 * LANES;
  localparam int UNITS = gm_protocol_pkg::BLOCK_BITS / UNIT;

  // The entry is repeated to its widest, so each unit of the block has one place to copy from.
  logic [8*UNIT-1:0] repeated_q;
  logic [UNITS-1:0] place_q, first_place, next_place;
  logic [23:0] blocks_left_q;
  logic filling_q, last_block_q;

  always_comb begin
    case (entry_units_log2_i)
      2'd0: {first_place, next_place} = {UNITS'(1), place_q << 1};
      2'd1: {first_place, next_place} = {UNITS'(3), place_q << 2};
      2'd2: {first_place, next_place} = {UNITS'(15), place_q << 4};
      default: {first_place, next_place} = {UNITS'(255), place_q << 8};
    endcase
  end

  wire fill = filling_q && busy_o;
  wire full = fill && place_q[UNITS-1];
  always_ff @(posedge clk) begin
    if (!entry_valid_i) repeated_q <= '0;
    else
      case (entry_units_log2_i)
        2'd0: repeated_q <= {8{entry_i[UNIT-1:0]}};
        2'd1: repeated_q <= {4{entry_i[2*UNIT-1:0]}};
        2'd2: repeated_q <= {2{entry_i[4*UNIT-1:0]}};
        default: repeated_q <= entry_i;
      endcase
    filling_q <= entry_valid_i || (run_over_i && room_i);
    valid_o <= full;
    last_o <= last_block_q;
    if (fill) place_q <= next_place;
    if (full || start_i) begin
      place_q <= first_place;
      blocks_left_q <= start_i ? blocks_i : blocks_left_q - 1'b1;
      last_block_q <= start_i ? blocks_i == 24'd1 : blocks_left_q == 24'd2;
      busy_o <= start_i ? blocks_i != '0 : !last_block_q;
    end
    if (rst) begin
      busy_o  <= 1'b0;
      valid_o <= 1'b0;
    end
  end

  genvar unit;
  generate
    for (unit = 0; unit < UNITS; unit = unit + 1) begin : g_unit
      always_ff @(posedge clk)
        if (filling_q && place_q[unit]) block_o[unit*UNIT+:UNIT] <= repeated_q[unit%8*UNIT+:UNIT];
    end
  endgenerate
endmodule

`default_nettype wire

// SPDX-License-Identifier: Apache-2.0
// Drains a tile through the requantisers, one output of every row a cycle, at CODES. The results go
// back to row memory, or out as entries of 32 bits a row: {value, flag}, the lanes' low rows first.
// It also remembers, for each group of a block, which rows have saturated in any layer so far.
`default_nettype none

module gm_activation_unit #(
    parameter int LANES = 4,
    parameter int PAIRS_ROWS = 1,
    parameter int ROW_ADDRESS_BITS = 13,
    parameter int TABLE_ADDRESS_BITS = 11,
    parameter int ECP5_MULTIPLIERS = 0
) (
    input wire clk,
    input wire rst,
    input wire [gm_protocol_pkg::RUN_BITS-1:0] run_i,
    input wire paired_i,

    input wire table_write_i,
    input wire [TABLE_ADDRESS_BITS-1:0] table_address_i,
    input wire [31:0] table_entry_i,

    input wire [7:0] flags_group_i,  // SUMS - 3

    // SUMS
    output logic [2*LANES-1:0] flags_o,
    input wire valid_i,
    input wire first_tile_i,
    input wire last_tile_i,
    input wire [ROW_ADDRESS_BITS-1:0] address_i,
    input wire [LANES*gm_protocol_pkg::TILE*gm_protocol_pkg::SUM_BITS-1:0] low_sums_i,
    input wire [LANES*gm_protocol_pkg::TILE*gm_protocol_pkg::PAIRED_SUM_BITS-1:0] high_sums_i,
    input wire [gm_protocol_pkg::TILE*gm_protocol_pkg::AUX_BITS-1:0] shifts_i,

    output logic store_soon_o,  // three cycles before store_o
    output logic store_o,
    output logic [ROW_ADDRESS_BITS-1:0] store_address_o,
    output logic [2:0] store_column_o,
    output logic [LANES*16-1:0] store_slots_o,

    output logic entry_valid_o,
    output logic [2*LANES*32-1:0] entry_o
);
  `include "gm_headers.svh"

  localparam int TILE = gm_protocol_pkg::TILE;
  localparam int ROWS = PAIRS_ROWS != 0 ? 2 * LANES : LANES;
  localparam int TO_CODES = gm_timing_pkg::CODES - gm_timing_pkg::SUMS - 1;

  run_t run;
  assign run = run_i;
  wire unused = ^{run, shifts_i};

  logic stores_q, gives_scores_q;
  always_ff @(posedge clk) begin
    stores_q <= run.result == 2'(gm_protocol_pkg::RESULT_STORE);
    gives_scores_q <= run.result == 2'(gm_protocol_pkg::RESULT_SCORES);
  end

  logic [7:0] group;
  gm_delay #(
      .WIDTH (8),
      .CYCLES(3)
  ) u_group (
      .clk(clk),
      .rst(rst),
      .data_i(flags_group_i),
      .data_o(group)
  );

  // A stored tile is written whole, but a reply leaves out the outputs past the layer's end.
  logic [TILE-1:0] pending_q;
  logic [2:0] output_q;
  logic [TILE*6-1:0] shifts_q;
  logic [5:0] shift_q;
  logic [ROW_ADDRESS_BITS-1:0] address_q;
  logic [2*LANES-1:0] earlier_flags_q;
  logic [7:0] group_q;
  logic clears_q;
  integer out;
  always_ff @(posedge clk) begin
    pending_q <= pending_q >> 1;
    output_q <= output_q + 1'b1;
    clears_q <= valid_i && first_tile_i && run.clears_flags;
    shift_q <= shifts_q[5:0];
    shifts_q <= shifts_q >> 6;
    if (valid_i) begin
      pending_q <= last_tile_i && !stores_q ? {TILE{1'b1}} >> ~run.last_outputs_less_1 : '1;
      output_q  <= '0;
      for (out = 0; out < TILE; out = out + 1)
        shifts_q[out*6+:6] <= shifts_i[out*gm_protocol_pkg::AUX_BITS+:6];
      address_q <= address_i;
      earlier_flags_q <= flags_o;
      group_q <= group;
    end
    if (rst) pending_q <= '0;
  end

  logic [2*LANES-1:0] earlier_flags;
  logic [7:0] store_group;
  logic clears;
  gm_delay #(
      .WIDTH (ROW_ADDRESS_BITS + 3 + 2 * LANES + 8 + 1),
      .CYCLES(TO_CODES)
  ) u_tags (
      .clk(clk),
      .rst(rst),
      .data_i({address_q, output_q, earlier_flags_q, group_q, clears_q}),
      .data_o({store_address_o, store_column_o, earlier_flags, store_group, clears})
  );
  logic reply_soon;
  gm_delay #(
      .WIDTH (2),
      .CYCLES(TO_CODES - 3),
      .RESETS(1)
  ) u_soon (
      .clk(clk),
      .rst(rst),
      .data_i({pending_q[0] && stores_q, pending_q[0] && !stores_q}),
      .data_o({store_soon_o, reply_soon})
  );
  gm_delay #(
      .WIDTH (2),
      .CYCLES(3),
      .RESETS(1)
  ) u_now (
      .clk(clk),
      .rst(rst),
      .data_i({store_soon_o, reply_soon}),
      .data_o({store_o, entry_valid_o})
  );

  genvar row;
  generate
    for (row = 0; row < ROWS; row = row + 1) begin : g_row
      localparam int SUM_BITS = row < LANES ? gm_protocol_pkg::SUM_BITS : gm_protocol_pkg::PAIRED_SUM_BITS;
      logic [TILE*SUM_BITS-1:0] sums;
      logic [30:0] value;
      logic saturated, remembered;
      if (row < LANES) begin : g_low
        assign sums = low_sums_i[row*TILE*SUM_BITS+:TILE*SUM_BITS];
      end else begin : g_high
        assign sums = high_sums_i[(row-LANES)*TILE*SUM_BITS+:TILE*SUM_BITS];
      end
      gm_requantiser #(
          .SUM_BITS(SUM_BITS),
          .TABLE_ADDRESS_BITS(TABLE_ADDRESS_BITS),
          .ECP5_MULTIPLIERS(ECP5_MULTIPLIERS)
      ) u_requantiser (
          .clk(clk),
          .gives_scores_i(gives_scores_q),
          .uses_table_i(run.uses_table),
          .table_slot_i(run.table_slot),
          .flag_low_i(run.flag_low),
          .flag_high_i(run.flag_high),
          .table_write_i(table_write_i),
          .table_address_i(table_address_i),
          .table_entry_i(table_entry_i),
          .capture_i(valid_i),
          .sums_i(sums),
          .output_i(output_q),
          .shift_i(shift_q),
          .value_o(value),
          .saturated_o(saturated)
      );
      // Only a saturation or a block's first output writes, so nothing has to be read first.
      gm_ram #(
          .WIDTH(1),
          .ADDRESS_BITS(8)
      ) u_flags (
          .clk(clk),
          .write_i(store_o && (saturated || clears)),
          .write_address_i(store_group),
          .write_data_i(saturated),
          .read_address_i(flags_group_i),
          .read_data_o(remembered)
      );
      always_ff @(posedge clk) flags_o[row] <= run.reads_flags && remembered;
      assign entry_o[row*32+:32] = {value, saturated || earlier_flags[row]};
    end

    for (row = 0; row < LANES; row = row + 1) begin : g_slot
      wire [15:0] low_code = entry_o[row*32+1+:16];
      wire [ 7:0] high_byte = entry_o[(LANES+row)*32+9+:8];
      assign store_slots_o[row*16+:16] = paired_i ? {high_byte, low_code[15:8]} : low_code;
    end

    if (PAIRS_ROWS == 0) begin : g_one_row
      wire unused_high = ^{high_sums_i, earlier_flags};
      assign entry_o[2*LANES*32-1:LANES*32] = '0;
      always_ff @(posedge clk) flags_o[2*LANES-1:LANES] <= '0;
    end
  endgenerate
endmodule

`default_nettype wire

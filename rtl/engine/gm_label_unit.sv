// SPDX-License-Identifier: Apache-2.0
// Ranks every row of a group, and puts out one entry of labels a group, at LABELS + 1.
// A row's label is 1, 2 or 4 bytes of {index, flag}; the lanes' low rows come first.
`default_nettype none

module gm_label_unit #(
    parameter int LANES = 4,
    parameter int PAIRS_ROWS = 1,
    parameter int LOW_NORM_BITS = 44,
    parameter int HIGH_NORM_BITS = 24
) (
    input wire clk,
    input wire rst,
    input wire [1:0] label_bytes_log2_i,

    // SUMS
    input wire valid_i,
    input wire first_tile_i,
    input wire last_tile_i,
    input wire [12:0] tile_i,
    input wire [2*LANES-1:0] flags_i,
    input wire [LANES*gm_protocol_pkg::TILE*gm_protocol_pkg::SUM_BITS-1:0] low_sums_i,
    input wire [LANES*gm_protocol_pkg::TILE*gm_protocol_pkg::PAIRED_SUM_BITS-1:0] high_sums_i,
    input wire [LANES*LOW_NORM_BITS-1:0] low_norms_i,
    input wire [LANES*HIGH_NORM_BITS-1:0] high_norms_i,

    input wire [gm_protocol_pkg::TILE*gm_protocol_pkg::AUX_BITS-1:0] margins_i,  // TILE_RANKED

    output logic entry_valid_o,
    output logic [2*LANES*32-1:0] entry_o
);
  localparam int TILE = gm_protocol_pkg::TILE;
  localparam int ROWS = PAIRS_ROWS != 0 ? 2 * LANES : LANES;
  localparam int TO_LABELS = gm_timing_pkg::LABELS - gm_timing_pkg::SUMS;

  logic [5:1] valid_q;
  always_ff @(posedge clk) valid_q <= rst ? '0 : {valid_q[4:1], valid_i};

  logic first_tile, group_done;
  logic [12:0] tile;
  logic [2*LANES-1:0] flags;
  gm_delay #(
      .WIDTH (14),
      .CYCLES(TO_LABELS - 1)
  ) u_tile (
      .clk(clk),
      .rst(rst),
      .data_i({first_tile_i, tile_i}),
      .data_o({first_tile, tile})
  );
  gm_delay #(
      .WIDTH (2 * LANES),
      .CYCLES(TO_LABELS)
  ) u_flags (
      .clk(clk),
      .rst(rst),
      .data_i(flags_i),
      .data_o(flags)
  );
  gm_delay #(
      .CYCLES(TO_LABELS),
      .RESETS(1)
  ) u_group_done (
      .clk(clk),
      .rst(rst),
      .data_i(valid_i && last_tile_i),
      .data_o(group_done)
  );

  logic [ROWS*8-1:0] as_bytes;
  logic [ROWS*16-1:0] as_shorts;
  logic [ROWS*32-1:0] as_words;
  wire unused = ^{flags, high_sums_i, high_norms_i};
  genvar row;
  generate
    for (row = 0; row < ROWS; row = row + 1) begin : g_row
      localparam int SUM_BITS = row < LANES ? gm_protocol_pkg::SUM_BITS : gm_protocol_pkg::PAIRED_SUM_BITS;
      localparam int NORM_BITS = row < LANES ? LOW_NORM_BITS : HIGH_NORM_BITS;
      logic [TILE*SUM_BITS-1:0] sums;
      logic [NORM_BITS-1:0] norm;
      logic [15:0] label;
      logic near_tie;
      if (row < LANES) begin : g_low
        assign sums = low_sums_i[row*TILE*SUM_BITS+:TILE*SUM_BITS];
        assign norm = low_norms_i[row*NORM_BITS+:NORM_BITS];
      end else begin : g_high
        assign sums = high_sums_i[(row-LANES)*TILE*SUM_BITS+:TILE*SUM_BITS];
        assign norm = high_norms_i[(row-LANES)*NORM_BITS+:NORM_BITS];
      end
      gm_ranker #(
          .SUM_BITS (SUM_BITS),
          .NORM_BITS(NORM_BITS)
      ) u_ranker (
          .clk(clk),
          .valid_i({valid_q, valid_i}),
          .sums_i(sums),
          .norm_i(norm),
          .first_tile_i(first_tile),
          .tile_i(tile),
          .margins_i(margins_i),
          .label_o(label),
          .near_tie_o(near_tie)
      );
      wire flag = near_tie || flags[row];
      assign as_bytes[row*8+:8] = {label[6:0], flag};
      assign as_shorts[row*16+:16] = {label[14:0], flag};
      assign as_words[row*32+:32] = {15'b0, label, flag};
    end
  endgenerate

  always_ff @(posedge clk) begin
    entry_valid_o <= group_done && !rst;
    if (group_done)
      entry_o <= label_bytes_log2_i[1] ? (2 * LANES * 32)'(as_words) :
                 label_bytes_log2_i[0] ? (2 * LANES * 32)'(as_shorts) : (2 * LANES * 32)'(as_bytes);
  end
endmodule

`default_nettype wire

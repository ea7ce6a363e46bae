// SPDX-License-Identifier: Apache-2.0
// The two optional training units, and the choice of whose entries go to the packer, a cycle later.
`default_nettype none

module gm_trainers #(
    parameter int LANES = 4,
    parameter int PAIRS_ROWS = 1,
    parameter int SUM_WORDS = 512,
    parameter int PERCEPTRON_INPUTS = 8192,
    parameter int ECP5_MULTIPLIERS = 0
) (
    input wire clk,
    input wire rst,
    input wire start_i,
    input wire starts_sums_i,  // these three are steady from the cycle before start_i
    input wire starts_perceptron_i,
    input wire [gm_protocol_pkg::RUN_BITS-1:0] run_i,
    input wire room_i,
    input wire packing_i,
    output logic busy_o,

    input wire feed_i,
    input wire [gm_protocol_pkg::TILE*LANES*16-1:0] feed_word_i,

    input wire payload_i,
    input wire block_valid_i,
    output logic block_ready_o,
    input wire [gm_protocol_pkg::BLOCK_BITS-1:0] block_i,

    input wire array_entry_valid_i,
    input wire [2*LANES*32-1:0] array_entry_i,
    output logic entry_valid_o,
    output logic [2*LANES*32-1:0] entry_o,
    output logic [1:0] entry_units_log2_o  // a unit is a byte a lane
);
  `include "gm_headers.svh"

  localparam int ENTRY_BITS = 2 * LANES * 32;

  run_t run;
  assign run = run_i;
  wire unused = ^run;
  wire adds = SUM_WORDS != 0 && run.adds && !starts_sums_i && !starts_perceptron_i;
  wire pairs = PAIRS_ROWS != 0 && run.format[1];
  wire ranks = run.result == 2'(gm_protocol_pkg::RESULT_LABELS);

  logic adds_q, from_sums_q, from_perceptron_q;
  logic summing, sums_valid, learning, perceptron_valid;
  logic [ENTRY_BITS-1:0] sums_entry;
  logic [63:0] perceptron_entry;
  always_ff @(posedge clk) begin
    adds_q <= adds;
    from_sums_q <= adds || starts_sums_i;
    from_perceptron_q <= starts_perceptron_i;
    entry_units_log2_o <=
        starts_perceptron_i ? 2'(3 - $clog2(LANES)) : starts_sums_i ? 2'd3 : adds ? 2'd0 :
        2'(pairs) + (ranks && !run.label_bytes_log2[1] ? run.label_bytes_log2 : 2'd2);
    entry_valid_o <= !rst && (sums_valid || perceptron_valid || (array_entry_valid_i && !adds_q));
    entry_o <= SUM_WORDS != 0 && from_sums_q ? sums_entry : array_entry_i;
    if (PERCEPTRON_INPUTS != 0 && from_perceptron_q) entry_o[63:0] <= perceptron_entry;
    busy_o <= !rst && (summing || learning || payload_i);
  end

  generate
    if (SUM_WORDS != 0) begin : g_sums
      gm_cluster_sums #(
          .LANES(LANES),
          .ADDRESS_BITS($clog2(SUM_WORDS))
      ) u_sums (
          .clk(clk),
          .rst(rst),
          .start_i(start_i),
          .reads_i(starts_sums_i),
          .run_i(run_i),
          .room_i(room_i),
          .busy_o(summing),
          .feed_i(feed_i && adds_q),
          .feed_word_i(feed_word_i),
          .labels_valid_i(array_entry_valid_i && adds_q),
          .labels_i(array_entry_i),
          .entry_valid_o(sums_valid),
          .entry_o(sums_entry)
      );
    end else begin : g_no_sums
      wire unused_sums = ^{start_i, room_i, feed_i, feed_word_i};
      assign {summing, sums_valid, sums_entry} = '0;
    end

    if (PERCEPTRON_INPUTS != 0) begin : g_perceptron
      gm_perceptron #(
          .ADDRESS_BITS($clog2(PERCEPTRON_INPUTS / gm_protocol_pkg::PERCEPTRON_COLUMNS)),
          .ECP5_MULTIPLIERS(ECP5_MULTIPLIERS)
      ) u_perceptron (
          .clk(clk),
          .rst(rst),
          .start_i(start_i && starts_perceptron_i),
          .packet_i(run_i[gm_protocol_pkg::PERCEPTRON_BITS-1:0]),
          .busy_o(learning),
          .payload_i(payload_i),
          .block_valid_i(block_valid_i),
          .block_ready_o(block_ready_o),
          .block_i(block_i),
          .replying_i(packing_i && from_perceptron_q),
          .room_i(room_i),
          .entry_valid_o(perceptron_valid),
          .entry_o(perceptron_entry)
      );
    end else begin : g_no_perceptron
      wire unused_perceptron = ^{packing_i, block_valid_i, block_i};
      assign {learning, block_ready_o, perceptron_valid, perceptron_entry} = '0;
    end
  endgenerate
endmodule

`default_nettype wire

// SPDX-License-Identifier: Apache-2.0
// For proofs: words come out once, unchanged and in order, at most MOST are inside, and one that is
// inside is offered within WAIT cycles. The prover picks the word to follow.
`default_nettype none

module gm_formal_order #(
    parameter int WIDTH = 1,
    parameter int MOST  = 4,
    parameter int WAIT  = 2
) (
    input wire clk,
    input wire rst,
    input wire in_i,
    input wire [WIDTH-1:0] in_data_i,
    input wire out_i,
    input wire [WIDTH-1:0] out_data_i,
    input wire offered_i
);
  (* anyseq *) wire picks;
  logic started_q = 1'b0, follows_q;
  logic [WIDTH-1:0] word_q;
  logic [$clog2(MOST+2)-1:0] inside_q, ahead_q;
  logic [$clog2(WAIT+2)-1:0] waited_q;
  wire arrives = follows_q && out_i && ahead_q == 0;

  always_ff @(posedge clk) begin
    inside_q <= inside_q + in_i - out_i;
    waited_q <= inside_q == 0 || offered_i || out_i ? '0 : waited_q + 1'b1;
    if (follows_q) begin
      ahead_q   <= ahead_q - out_i;
      follows_q <= !arrives;
    end else begin
      ahead_q   <= inside_q - out_i;
      follows_q <= in_i && picks;
      word_q    <= in_data_i;
    end
    if (rst) begin
      started_q <= 1'b1;
      follows_q <= 1'b0;
      inside_q  <= '0;
      waited_q  <= '0;
    end
  end

  always_comb
    if (started_q && !rst) begin
      if (out_i) none_made_up : assert (inside_q != 0);
      if (arrives) in_order : assert (out_data_i == word_q);
      none_overflow : assert (inside_q <= MOST);
      none_lost : assert (waited_q <= WAIT);
      flows : cover (arrives);
    end
endmodule

`default_nettype wire

// SPDX-License-Identifier: Apache-2.0
// Merges two (best, runner-up) pairs of signed sums into one, in one cycle. A tie goes to `a`, and
// the winner's tag goes along.
`default_nettype none

module gm_merge #(
    parameter int WIDTH = 48,
    parameter int TAG_BITS = 3
) (
    input  wire                        clk,
    input  wire                        enable_i,
    input  wire                        ignore_a_i,
    input  wire  signed [   WIDTH-1:0] a_best_i,
    input  wire  signed [   WIDTH-1:0] a_second_i,
    input  wire         [TAG_BITS-1:0] a_tag_i,
    input  wire  signed [   WIDTH-1:0] b_best_i,
    input  wire  signed [   WIDTH-1:0] b_second_i,
    input  wire         [TAG_BITS-1:0] b_tag_i,
    output logic        [   WIDTH-1:0] best_o,
    output logic        [   WIDTH-1:0] second_o,
    output logic        [TAG_BITS-1:0] tag_o
);
  always_ff @(posedge clk) begin
    if (enable_i) begin
      if (ignore_a_i || b_best_i > a_best_i) begin
        best_o   <= b_best_i;
        second_o <= ignore_a_i || b_second_i > a_best_i ? b_second_i : a_best_i;
        tag_o    <= b_tag_i;
      end else begin
        best_o   <= a_best_i;
        second_o <= a_second_i > b_best_i ? a_second_i : b_best_i;
        tag_o    <= a_tag_i;
      end
    end
  end
endmodule

`default_nettype wire

// SPDX-License-Identifier: Apache-2.0
// Counts up and down, with "any left" straight from a register. Take only while any_o is high.
`default_nettype none

module gm_credits #(
    parameter int WIDTH = 8
) (
    input  wire              clk,
    input  wire              load_i,
    input  wire  [WIDTH-1:0] load_count_i,
    input  wire              give_i,
    input  wire              take_i,
    output logic [WIDTH-1:0] count_o,
    output logic             any_o
);
  // Both are ready before take_i is known, which arrives late in the cycle.
  wire [WIDTH-1:0] neighbour = count_o + {{(WIDTH - 1) {!give_i}}, 1'b1};
  wire             several = count_o[WIDTH-1:1] != '0;

  always_ff @(posedge clk) begin
    if (load_i) begin
      count_o <= load_count_i;
      any_o   <= load_count_i != '0;
    end else if (give_i != take_i) begin
      count_o <= neighbour;
      any_o   <= give_i || several;
    end
  end
endmodule

`default_nettype wire

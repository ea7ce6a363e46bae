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

`ifdef FORMAL
  logic f_loaded_q = 1'b0;
  logic [WIDTH-1:0] f_count_q;
  always_ff @(posedge clk) begin
    f_loaded_q <= f_loaded_q || load_i;
    f_count_q  <= load_i ? load_count_i : f_count_q + give_i - take_i;
  end
  always_comb
    if (f_loaded_q) begin
      if (!load_i && take_i) takes_what_is_there : assume (any_o);
      if (!load_i && give_i && !take_i) never_wraps : assume (!(&count_o));
      counts : assert (count_o == f_count_q);
      knows_any : assert (any_o == (f_count_q != 0));
      takes_the_last : cover (!load_i && take_i && !give_i && count_o == 1);
    end
`endif
endmodule

`default_nettype wire

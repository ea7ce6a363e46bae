// SPDX-License-Identifier: Apache-2.0
// Feeds gm_dot's two forms the same random and extreme operands, and compares them every cycle.
`timescale 1ns / 1ps
module dot_twins;
  logic clk = 0;
  logic [8*27-1:0] codes = '0;
  logic [8*16-1:0] weights = '0;
  wire [43:0] plain, cascade;
  gm_dot u_plain (.clk(clk), .codes_i(codes), .weights_i(weights), .sum_o(plain));
  gm_dot_dsp48e2 u_cascade (.clk(clk), .codes_i(codes), .weights_i(weights), .sum_o(cascade));

  // The most negative number, the most positive, or any.
  function automatic logic [31:0] operand(input int bits);
    case ($urandom % 4)
      0: operand = 32'b1 << (bits - 1);
      1: operand = ~(32'b1 << (bits - 1));
      default: operand = $urandom;
    endcase
  endfunction

  int agreed = 0;
  initial begin
    // AMD's model is held in reset for the first 100 ns.
    for (int cycle = -30; cycle < 1000; cycle++) begin
      for (int column = 0; column < 8; column++) begin
        codes[column*27+:27]   = 27'(operand(27));
        weights[column*16+:16] = 16'(operand(16));
      end
      #5 clk = 1;
      #5 clk = 0;
      if (cycle >= 0 && plain == cascade) agreed++;
    end
    $display("%0d cycles agree", agreed);
    $finish;
  end
endmodule

// SPDX-License-Identifier: Apache-2.0
// The dot product of one word with one output's weights, every cycle.
// Operand pair c arrives c cycles after pair 0, and the sum comes 2 + TILE cycles after pair 0.
// The registers are those of a DSP cascade: operands, product, and the sum passed along.
`default_nettype none

module gm_dot #(
    parameter int CODE_BITS = 27,
    parameter int SUM_BITS = 44,
    // These two hold in synthesis; simulators run the plain twin.
    parameter int DSP48E2_CASCADE = 0,  // for the widths above
    parameter int ECP5_MULTIPLIERS = 0  // for codes of up to 18 bits, and sums of up to 36
) (
    input wire clk,
    input wire [gm_protocol_pkg::TILE*CODE_BITS-1:0] codes_i,
    input wire [gm_protocol_pkg::TILE*16-1:0] weights_i,
    output logic [SUM_BITS-1:0] sum_o
);
  localparam int TILE = gm_protocol_pkg::TILE;

`ifdef SYNTHESIS
  localparam logic SYNTHESISING = 1'b1;
`else
  localparam logic SYNTHESISING = 1'b0;
`endif

  genvar column;
  generate
    if (SYNTHESISING && DSP48E2_CASCADE != 0) begin : g_primitive
      gm_dot_dsp48e2 u_cascade (
          .clk(clk),
          .codes_i(codes_i),
          .weights_i(weights_i),
          .sum_o(sum_o)
      );
    end else begin : g_plain
      wire [SUM_BITS-1:0] cascade[0:TILE];
      assign cascade[0] = '0;
      assign sum_o = cascade[TILE];
      for (column = 0; column < TILE; column = column + 1) begin : g_column
        logic [SUM_BITS-1:0] product, sum_q;
        gm_multiplier #(
            .A_BITS(CODE_BITS),
            .PRODUCT_BITS(SUM_BITS),
            .ECP5_MULTIPLIERS(ECP5_MULTIPLIERS)
        ) u_multiplier (
            .clk(clk),
            .a_i(codes_i[column*CODE_BITS+:CODE_BITS]),
            .b_i(weights_i[column*16+:16]),
            .product_o(product)
        );
        always_ff @(posedge clk) sum_q <= cascade[column] + product;
        assign cascade[column+1] = sum_q;
      end
    end
  endgenerate
endmodule

`default_nettype wire

// SPDX-License-Identifier: Apache-2.0
// The dot product of one word with one output's weights, every cycle.
// Operand pair c arrives c cycles after pair 0, and the sum comes 2 + TILE cycles after pair 0.
// The registers are those of a DSP cascade: operands, product, and the sum passed along.
`default_nettype none

module gm_dot #(
    parameter int DSP48E2_CASCADE = 0  // in synthesis; simulators run the plain twin
) (
    input  wire                                 clk,
    input  wire  [gm_protocol_pkg::TILE*27-1:0] codes_i,
    input  wire  [gm_protocol_pkg::TILE*16-1:0] weights_i,
    output logic [                        43:0] sum_o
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
      wire signed [43:0] cascade[0:TILE];
      assign cascade[0] = '0;
      assign sum_o = cascade[TILE];
      for (column = 0; column < TILE; column = column + 1) begin : g_column
        logic signed [26:0] code_q;
        logic signed [15:0] weight_q;
        logic signed [43:0] product_q, sum_q;
        always_ff @(posedge clk) begin
          code_q    <= codes_i[column*27+:27];
          weight_q  <= weights_i[column*16+:16];
          product_q <= code_q * weight_q;
          sum_q     <= cascade[column] + product_q;
        end
        assign cascade[column+1] = sum_q;
      end
    end
  endgenerate
endmodule

`default_nettype wire

// SPDX-License-Identifier: Apache-2.0
// Delays data by CYCLES. With RESETS, reset empties it, as valid bits need.
`default_nettype none

module gm_delay #(
    parameter int WIDTH  = 1,
    parameter int CYCLES = 1,
    parameter int RESETS = 0
) (
    input  wire              clk,
    input  wire              rst,
    input  wire  [WIDTH-1:0] data_i,
    output logic [WIDTH-1:0] data_o
);
  wire [WIDTH-1:0] taps[0:CYCLES];
  assign taps[0] = data_i;
  assign data_o  = taps[CYCLES];

  genvar stage;
  generate
    for (stage = 0; stage < CYCLES; stage = stage + 1) begin : g_stage
      logic [WIDTH-1:0] data_q;
      always_ff @(posedge clk) data_q <= RESETS != 0 && rst ? '0 : taps[stage];
      assign taps[stage+1] = data_q;
    end
  endgenerate
endmodule

`default_nettype wire

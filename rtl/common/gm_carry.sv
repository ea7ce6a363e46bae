// SPDX-License-Identifier: Apache-2.0
// Carries data down a pipeline beside a valid bit that is already delayed: stage n takes it when
// valid_i[n] is high. Unlike gm_delay it stays in flip-flops, and costs a simulator nothing when idle.
`default_nettype none

module gm_carry #(
    parameter int WIDTH  = 1,
    parameter int CYCLES = 1
) (
    input  wire               clk,
    input  wire  [CYCLES-1:0] valid_i,
    input  wire  [ WIDTH-1:0] data_i,
    output logic [ WIDTH-1:0] data_o
);
  wire [WIDTH-1:0] taps[0:CYCLES];
  assign taps[0] = data_i;
  assign data_o  = taps[CYCLES];

  genvar stage;
  generate
    for (stage = 0; stage < CYCLES; stage = stage + 1) begin : g_stage
      logic [WIDTH-1:0] data_q;
      always_ff @(posedge clk) if (valid_i[stage]) data_q <= taps[stage];
      assign taps[stage+1] = data_q;
    end
  endgenerate
endmodule

`default_nettype wire

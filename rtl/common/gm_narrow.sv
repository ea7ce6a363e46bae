// SPDX-License-Identifier: Apache-2.0
// Hands out a wide word, which its source holds still, in narrow beats from the lowest bits up.
// There is no latency. The source's word is used up by a beat taken while last_o is high.
`default_nettype none

module gm_narrow #(
    parameter int IN_BITS  = 512,
    parameter int OUT_BITS = 32
) (
    input  wire                 clk,
    input  wire                 restart_i,
    input  wire                 take_i,
    input  wire  [ IN_BITS-1:0] data_i,
    output logic [OUT_BITS-1:0] data_o,
    output logic                last_o
);
  generate
    if (IN_BITS == OUT_BITS) begin : g_same
      wire unused = clk ^ restart_i ^ take_i;
      assign data_o = data_i;
      assign last_o = 1'b1;
    end else begin : g_split
      localparam int BEATS = IN_BITS / OUT_BITS;
      logic [$clog2(BEATS)-1:0] beat_q;
      always_ff @(posedge clk) begin
        if (take_i) begin
          beat_q <= beat_q + 1'b1;
          last_o <= beat_q == $clog2(BEATS)'(BEATS - 2);
        end
        if (restart_i) begin
          beat_q <= '0;
          last_o <= 1'b0;
        end
      end
      assign data_o = data_i[beat_q*OUT_BITS+:OUT_BITS];
    end
  endgenerate

`ifdef FORMAL
  localparam int F_BEATS = IN_BITS / OUT_BITS;
  logic f_started_q = 1'b0;
  logic [$clog2(F_BEATS):0] f_beat_q;
  always_ff @(posedge clk) begin
    f_started_q <= f_started_q || restart_i;
    f_beat_q <= restart_i ? '0 : (f_beat_q + take_i) % F_BEATS;
  end
  always_comb
    if (f_started_q) begin
      lowest_first : assert (data_o == OUT_BITS'(data_i >> f_beat_q * OUT_BITS));
      marks_the_last : assert (last_o == (f_beat_q == F_BEATS - 1));
      flows : cover (take_i && last_o);
    end
`endif
endmodule

`default_nettype wire

// SPDX-License-Identifier: Apache-2.0
// Gathers narrow beats into wide words, the first in the lowest bits. It never stalls, and a word
// comes out at most one cycle after its last beat.
`default_nettype none

module gm_widen #(
    parameter int IN_BITS  = 32,
    parameter int OUT_BITS = 512
) (
    input  wire                 clk,
    input  wire                 rst,
    input  wire                 valid_i,
    input  wire  [ IN_BITS-1:0] data_i,
    output logic                valid_o,
    output logic [OUT_BITS-1:0] data_o
);
  generate
    if (IN_BITS == OUT_BITS) begin : g_same
      wire unused = clk ^ rst;
      assign valid_o = valid_i;
      assign data_o  = data_i;
    end else begin : g_gather
      logic [$clog2(OUT_BITS/IN_BITS)-1:0] beat_q;
      always_ff @(posedge clk) begin
        if (valid_i) begin
          data_o <= {data_i, data_o[OUT_BITS-1:IN_BITS]};
          beat_q <= beat_q + 1'b1;
        end
        valid_o <= valid_i && &beat_q && !rst;
        if (rst) beat_q <= '0;
      end
    end
  endgenerate

`ifdef FORMAL
  localparam int F_BEATS = OUT_BITS / IN_BITS;
  logic f_started_q = 1'b0, f_whole_q;
  logic [$clog2(F_BEATS):0] f_beat_q;
  logic [OUT_BITS-1:0] f_word_q;
  always_ff @(posedge clk) begin
    f_started_q <= f_started_q || rst;
    f_whole_q <= !rst && valid_i && f_beat_q == F_BEATS - 1;
    f_beat_q <= rst ? '0 : (f_beat_q + valid_i) % F_BEATS;
    if (valid_i) f_word_q[f_beat_q*IN_BITS+:IN_BITS] <= data_i;
  end
  always_comb
    if (f_started_q) begin
      once_a_word : assert (valid_o == (F_BEATS == 1 ? valid_i : f_whole_q));
      if (valid_o) lowest_first : assert (data_o == (F_BEATS == 1 ? data_i : f_word_q));
      flows : cover (valid_o && valid_i);
    end
`endif
endmodule

`default_nettype wire

// The compute stage: 16 sums a cycle, one cycle after both words have come.
`default_nettype none

module @NAME@_compute (
    input  wire         clk,
    input  wire         rst,
    input  wire         a_valid_i,
    output wire         a_ready_o,
    input  wire [511:0] a_i,
    input  wire         b_valid_i,
    output wire         b_ready_o,
    input  wire [511:0] b_i,
    output reg          out_valid_o,
    input  wire         out_ready_i,
    output reg  [511:0] out_o
);
  wire take = a_valid_i && b_valid_i && (out_ready_i || !out_valid_o);
  assign a_ready_o = take;
  assign b_ready_o = take;

  integer lane;
  always @(posedge clk) begin
    out_valid_o <= !rst && (take || (out_valid_o && !out_ready_i));
    if (take)
      for (lane = 0; lane < 16; lane = lane + 1)
        out_o[32*lane+:32] <= a_i[32*lane+:32] + b_i[32*lane+:32];
  end
endmodule

`default_nettype wire

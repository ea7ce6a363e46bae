// A queue of 256 words in block RAM: a word a cycle, two cycles from in to out.
`default_nettype none

module @NAME@_fifo (
    input  wire         clk,
    input  wire         rst,
    input  wire         in_valid_i,
    output wire         in_ready_o,
    input  wire [511:0] in_i,
    output reg          out_valid_o,
    input  wire         out_ready_i,
    output reg  [511:0] out_o
);
  reg [511:0] words[0:255];
  reg [8:0] pushed_q, popped_q;
  assign in_ready_o = pushed_q != (popped_q ^ 9'd256);
  wire push = in_valid_i && in_ready_o;
  wire pop = pushed_q != popped_q && (out_ready_i || !out_valid_o);

  always @(posedge clk) begin
    if (push) words[pushed_q[7:0]] <= in_i;
    if (pop) out_o <= words[popped_q[7:0]];
    pushed_q <= rst ? 9'd0 : pushed_q + {8'd0, push};
    popped_q <= rst ? 9'd0 : popped_q + {8'd0, pop};
    out_valid_o <= !rst && (pop || (out_valid_o && !out_ready_i));
  end
endmodule

`default_nettype wire

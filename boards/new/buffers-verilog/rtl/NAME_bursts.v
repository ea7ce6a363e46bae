// Cuts an array into AXI requests of up to 16 words. An array starts on a page, so none crosses a
// 4 KiB line. Each word needs a credit first, so that a burst never holds up the memory.
`default_nettype none

module @NAME@_bursts #(
    parameter [8:0] CREDITS = 0  // at the start
) (
    input  wire        clk,
    input  wire        rst,
    input  wire        start_i,
    input  wire [63:0] address_i,
    input  wire [28:0] words_i,
    input  wire        credit_i,
    output reg         valid_o,
    input  wire        ready_i,
    output reg  [63:0] address_o,
    output reg  [ 7:0] length_o
);
  reg [28:0] left_q;
  reg [8:0] credits_q;
  wire [8:0] size = left_q[28:4] != 25'd0 ? 9'd16 : {5'd0, left_q[3:0]};
  wire ask = !valid_o && size != 9'd0 && credits_q >= size;

  always @(posedge clk) begin
    valid_o <= !rst && (ask || (valid_o && !ready_i));
    credits_q <= credits_q + {8'd0, credit_i} - (ask ? size : 9'd0);
    if (ask) begin
      length_o <= size[7:0] - 8'd1;
      left_q <= left_q - {20'd0, size};
    end
    if (valid_o && ready_i) address_o <= address_o + 64'd1024;
    if (start_i) begin
      address_o <= address_i;
      left_q <= words_i;
      credits_q <= CREDITS;
    end
    if (rst) left_q <= 29'd0;
  end
endmodule

`default_nettype wire

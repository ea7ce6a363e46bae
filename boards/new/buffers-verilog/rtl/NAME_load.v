// The load stage: an array as a stream of words. It reads 256 ahead, which hides memory's latency.
`default_nettype none

module @NAME@_load (
    input  wire         clk,
    input  wire         rst,
    input  wire         start_i,
    input  wire  [63:0] address_i,
    input  wire  [28:0] words_i,
    output wire         valid_o,
    input  wire         ready_i,
    output wire [511:0] word_o,

    output wire         arvalid,
    input  wire         arready,
    output wire  [63:0] araddr,
    output wire   [7:0] arlen,
    input  wire         rvalid,
    output wire         rready,
    input  wire [511:0] rdata,
    input  wire         rlast
);
  wire unused_last = rlast;

  @NAME@_bursts #(
      .CREDITS(256)
  ) u_bursts (
      .clk(clk),
      .rst(rst),
      .start_i(start_i),
      .address_i(address_i),
      .words_i(words_i),
      .credit_i(valid_o && ready_i),
      .valid_o(arvalid),
      .ready_i(arready),
      .address_o(araddr),
      .length_o(arlen)
  );

  @NAME@_fifo u_fifo (
      .clk(clk),
      .rst(rst),
      .in_valid_i(rvalid),
      .in_ready_o(rready),
      .in_i(rdata),
      .out_valid_o(valid_o),
      .out_ready_i(ready_i),
      .out_o(word_o)
  );
endmodule

`default_nettype wire

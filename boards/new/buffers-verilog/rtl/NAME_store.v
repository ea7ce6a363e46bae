// The store stage: a stream of words to an array. It is done once memory has answered every burst.
`default_nettype none

module @NAME@_store (
    input  wire         clk,
    input  wire         rst,
    input  wire         start_i,
    input  wire  [63:0] address_i,
    input  wire  [28:0] words_i,
    input  wire   [5:0] last_bytes_i,  // to write of the last word; 0 for all
    output wire         done_o,        // from the cycle after the start
    input  wire         valid_i,
    output wire         ready_o,
    input  wire [511:0] word_i,

    output wire         awvalid,
    input  wire         awready,
    output wire  [63:0] awaddr,
    output wire   [7:0] awlen,
    output wire         wvalid,
    input  wire         wready,
    output wire [511:0] wdata,
    output wire  [63:0] wstrb,
    output wire         wlast,
    input  wire         bvalid,
    output wire         bready
);
  @NAME@_bursts #(
      .CREDITS(0)
  ) u_bursts (
      .clk(clk),
      .rst(rst),
      .start_i(start_i),
      .address_i(address_i),
      .words_i(words_i),
      .credit_i(valid_i && ready_o),
      .valid_o(awvalid),
      .ready_i(awready),
      .address_o(awaddr),
      .length_o(awlen)
  );

  @NAME@_fifo u_fifo (
      .clk(clk),
      .rst(rst),
      .in_valid_i(valid_i),
      .in_ready_o(ready_o),
      .in_i(word_i),
      .out_valid_o(wvalid),
      .out_ready_i(wready),
      .out_o(wdata)
  );

  reg [28:0] left_q;
  reg [24:0] unanswered_q;
  reg [3:0] beat_q;
  wire is_last = left_q == 29'd1;
  assign wlast = is_last || beat_q == 4'd15;
  assign wstrb = is_last && last_bytes_i != 6'd0 ? ~(~64'd0 << last_bytes_i) : ~64'd0;
  assign bready = 1'b1;
  assign done_o = unanswered_q == 25'd0;

  always @(posedge clk) begin
    if (wvalid && wready) begin
      left_q <= left_q - 29'd1;
      beat_q <= beat_q + 4'd1;
    end
    if (bvalid) unanswered_q <= unanswered_q - 25'd1;
    if (start_i) begin
      left_q <= words_i;
      beat_q <= 4'd0;
      unanswered_q <= words_i[28:4] + {24'd0, words_i[3:0] != 4'd0};
    end
  end
endmodule

`default_nettype wire

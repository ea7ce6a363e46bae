// The registers of a Vitis kernel with ap_ctrl_hs.
//   0x00  start (bit 0), done (1) and ready (3), which clear when read, and idle (2)
//   0x04  global interrupt enable
//   0x08  interrupt enable
//   0x0c  interrupt status; writing 1 toggles it
//   0x10  the arguments, which can only be written
`default_nettype none

module @NAME@_control #(
    parameter WORDS = 1  // of arguments
) (
    input  wire                clk,
    input  wire                rst,
    output reg  [32*WORDS-1:0] arguments_o,
    output reg                 start_o,  // for one cycle
    input  wire                done_i,
    output wire                interrupt_o,

    input  wire         awvalid,
    output reg          awready,
    input  wire  [11:0] awaddr,
    input  wire         wvalid,
    output wire         wready,
    input  wire  [31:0] wdata,
    input  wire   [3:0] wstrb,
    output reg          bvalid,
    input  wire         bready,
    output wire   [1:0] bresp,
    input  wire         arvalid,
    output wire         arready,
    input  wire  [11:0] araddr,
    output reg          rvalid,
    input  wire         rready,
    output reg   [31:0] rdata,
    output wire   [1:0] rresp
);
  assign wready = awready;
  assign arready = !rvalid;
  assign bresp = 2'd0;
  assign rresp = 2'd0;
  wire reads = arvalid && arready;
  wire writes_bit = awready && wstrb[0];
  wire unused_address = ^awaddr[1:0];

  reg busy_q, done_q, global_enable_q, enable_q, pending_q;
  wire begins = writes_bit && awaddr == 12'h00 && wdata[0] && !busy_q;
  wire ends = busy_q && !start_o && done_i;
  assign interrupt_o = global_enable_q && pending_q;

  integer index;
  always @(posedge clk) begin
    awready <= awvalid && wvalid && !awready && !bvalid;
    bvalid <= awready || (bvalid && !bready);
    for (index = 0; index < 4 * WORDS; index = index + 1)
      if (awready && {22'd0, awaddr[11:2]} == 4 + index / 4 && wstrb[index%4])
        arguments_o[8*index+:8] <= wdata[8*(index%4)+:8];

    rvalid <= reads || (rvalid && !rready);
    if (reads)
      case (araddr)
        12'h00:  rdata <= {28'd0, done_q, !busy_q, done_q, busy_q};
        12'h04:  rdata <= {31'd0, global_enable_q};
        12'h08:  rdata <= {31'd0, enable_q};
        12'h0c:  rdata <= {31'd0, pending_q};
        default: rdata <= 32'd0;
      endcase

    start_o <= begins;
    busy_q <= begins || (busy_q && !ends);
    done_q <= ends || (done_q && !begins && !(reads && araddr == 12'h00));
    if (writes_bit && awaddr == 12'h04) global_enable_q <= wdata[0];
    if (writes_bit && awaddr == 12'h08) enable_q <= wdata[0];
    pending_q <= (ends && enable_q) || (pending_q ^ (writes_bit && awaddr == 12'h0c && wdata[0]));
    if (rst)
      {awready, bvalid, rvalid, start_o, busy_q, done_q, global_enable_q, enable_q, pending_q} <= 9'd0;
  end
endmodule

`default_nettype wire

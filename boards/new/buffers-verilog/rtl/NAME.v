// out = a + b, for n values of 32 bits. Two loads feed the compute stage, which feeds the store.
// Each passes a word of 16 values a cycle. Vivado infers the buses from the names of the ports, and
// takes their bursts to be INCR in whole words.
`default_nettype none

module @NAME@ (
    input  wire         ap_clk,
    input  wire         ap_rst_n,
    /* verilator lint_off SYMRSVDWORD */
    output wire         interrupt,
    /* verilator lint_on SYMRSVDWORD */

    input  wire         s_axi_control_awvalid,
    output wire         s_axi_control_awready,
    input  wire  [11:0] s_axi_control_awaddr,
    input  wire         s_axi_control_wvalid,
    output wire         s_axi_control_wready,
    input  wire  [31:0] s_axi_control_wdata,
    input  wire   [3:0] s_axi_control_wstrb,
    output wire         s_axi_control_bvalid,
    input  wire         s_axi_control_bready,
    output wire   [1:0] s_axi_control_bresp,
    input  wire         s_axi_control_arvalid,
    output wire         s_axi_control_arready,
    input  wire  [11:0] s_axi_control_araddr,
    output wire         s_axi_control_rvalid,
    input  wire         s_axi_control_rready,
    output wire  [31:0] s_axi_control_rdata,
    output wire   [1:0] s_axi_control_rresp,

    output wire         m_axi_a_arvalid,
    input  wire         m_axi_a_arready,
    output wire  [63:0] m_axi_a_araddr,
    output wire   [7:0] m_axi_a_arlen,
    input  wire         m_axi_a_rvalid,
    output wire         m_axi_a_rready,
    input  wire [511:0] m_axi_a_rdata,
    input  wire         m_axi_a_rlast,

    output wire         m_axi_b_arvalid,
    input  wire         m_axi_b_arready,
    output wire  [63:0] m_axi_b_araddr,
    output wire   [7:0] m_axi_b_arlen,
    input  wire         m_axi_b_rvalid,
    output wire         m_axi_b_rready,
    input  wire [511:0] m_axi_b_rdata,
    input  wire         m_axi_b_rlast,

    output wire         m_axi_out_awvalid,
    input  wire         m_axi_out_awready,
    output wire  [63:0] m_axi_out_awaddr,
    output wire   [7:0] m_axi_out_awlen,
    output wire         m_axi_out_wvalid,
    input  wire         m_axi_out_wready,
    output wire [511:0] m_axi_out_wdata,
    output wire  [63:0] m_axi_out_wstrb,
    output wire         m_axi_out_wlast,
    input  wire         m_axi_out_bvalid,
    output wire         m_axi_out_bready
);
  reg rst;
  always @(posedge ap_clk) rst <= !ap_rst_n;

  wire start, done;
  wire [63:0] a, b, out;
  wire [31:0] n;
  reg [28:0] words;  // settled long before the start, which takes a write of its own
  always @(posedge ap_clk) words <= {1'b0, n[31:4]} + {28'd0, n[3:0] != 4'd0};

  // From offset 0x10 up, as in kernel.xml.
  @NAME@_control #(
      .WORDS(7)
  ) u_control (
      .clk(ap_clk),
      .rst(rst),
      .arguments_o({n, out, b, a}),
      .start_o(start),
      .done_i(done),
      .interrupt_o(interrupt),
      .awvalid(s_axi_control_awvalid),
      .awready(s_axi_control_awready),
      .awaddr(s_axi_control_awaddr),
      .wvalid(s_axi_control_wvalid),
      .wready(s_axi_control_wready),
      .wdata(s_axi_control_wdata),
      .wstrb(s_axi_control_wstrb),
      .bvalid(s_axi_control_bvalid),
      .bready(s_axi_control_bready),
      .bresp(s_axi_control_bresp),
      .arvalid(s_axi_control_arvalid),
      .arready(s_axi_control_arready),
      .araddr(s_axi_control_araddr),
      .rvalid(s_axi_control_rvalid),
      .rready(s_axi_control_rready),
      .rdata(s_axi_control_rdata),
      .rresp(s_axi_control_rresp)
  );

  wire a_valid, a_ready;
  wire [511:0] a_word;
  @NAME@_load u_load_a (
      .clk(ap_clk),
      .rst(rst),
      .start_i(start),
      .address_i(a),
      .words_i(words),
      .valid_o(a_valid),
      .ready_i(a_ready),
      .word_o(a_word),
      .arvalid(m_axi_a_arvalid),
      .arready(m_axi_a_arready),
      .araddr(m_axi_a_araddr),
      .arlen(m_axi_a_arlen),
      .rvalid(m_axi_a_rvalid),
      .rready(m_axi_a_rready),
      .rdata(m_axi_a_rdata),
      .rlast(m_axi_a_rlast)
  );

  wire b_valid, b_ready;
  wire [511:0] b_word;
  @NAME@_load u_load_b (
      .clk(ap_clk),
      .rst(rst),
      .start_i(start),
      .address_i(b),
      .words_i(words),
      .valid_o(b_valid),
      .ready_i(b_ready),
      .word_o(b_word),
      .arvalid(m_axi_b_arvalid),
      .arready(m_axi_b_arready),
      .araddr(m_axi_b_araddr),
      .arlen(m_axi_b_arlen),
      .rvalid(m_axi_b_rvalid),
      .rready(m_axi_b_rready),
      .rdata(m_axi_b_rdata),
      .rlast(m_axi_b_rlast)
  );

  wire out_valid, out_ready;
  wire [511:0] out_word;
  @NAME@_compute u_compute (
      .clk(ap_clk),
      .rst(rst),
      .a_valid_i(a_valid),
      .a_ready_o(a_ready),
      .a_i(a_word),
      .b_valid_i(b_valid),
      .b_ready_o(b_ready),
      .b_i(b_word),
      .out_valid_o(out_valid),
      .out_ready_i(out_ready),
      .out_o(out_word)
  );

  @NAME@_store u_store (
      .clk(ap_clk),
      .rst(rst),
      .start_i(start),
      .address_i(out),
      .words_i(words),
      .last_bytes_i({n[3:0], 2'd0}),
      .done_o(done),
      .valid_i(out_valid),
      .ready_o(out_ready),
      .word_i(out_word),
      .awvalid(m_axi_out_awvalid),
      .awready(m_axi_out_awready),
      .awaddr(m_axi_out_awaddr),
      .awlen(m_axi_out_awlen),
      .wvalid(m_axi_out_wvalid),
      .wready(m_axi_out_wready),
      .wdata(m_axi_out_wdata),
      .wstrb(m_axi_out_wstrb),
      .wlast(m_axi_out_wlast),
      .bvalid(m_axi_out_bvalid),
      .bready(m_axi_out_bready)
  );
endmodule

`default_nettype wire

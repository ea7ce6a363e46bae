// SPDX-License-Identifier: Apache-2.0
// Joins XDMA's AXI4-Stream channels to a kernel: a word a cycle each way, two cycles through.
//
// Writing a nonce to the reset register holds the kernel in reset and drops all that the host has
// sent, until h2c has been quiet for 2^QUIET_BITS cycles. Then a marker word goes out on c2h, with
// tlast. What comes before it is stale, wherever it was waiting, and the host discards it.
//
//   marker:  ... | ~nonce [63:32] | nonce [31:0], repeated to fill the word
`default_nettype none

module gm_xdma_shell #(
    parameter int STREAM_BITS = 128,
    // Whether the kernel's tlast ends a read. The driver stops only some time after a tlast and
    // leaves gaps in its buffer if more follows, so this suits one reply at a time.
    parameter int PASSES_LAST = 0,
    parameter int FIFO_ADDRESS_BITS = 5,
    parameter int QUIET_BITS = 8
) (
    input wire axi_aclk,
    input wire axi_aresetn,

    input wire [STREAM_BITS-1:0] s_axis_h2c_tdata,
    input wire [STREAM_BITS/8-1:0] s_axis_h2c_tkeep,
    input wire s_axis_h2c_tlast,
    input wire s_axis_h2c_tvalid,
    output logic s_axis_h2c_tready,

    output logic [STREAM_BITS-1:0] m_axis_c2h_tdata,
    output logic [STREAM_BITS/8-1:0] m_axis_c2h_tkeep,
    output logic m_axis_c2h_tlast,
    output logic m_axis_c2h_tvalid,
    input wire m_axis_c2h_tready,

    input wire [11:0] s_axil_awaddr,
    input wire s_axil_awvalid,
    output logic s_axil_awready,
    input wire [31:0] s_axil_wdata,
    input wire s_axil_wvalid,
    output logic s_axil_wready,
    output logic [1:0] s_axil_bresp,
    output logic s_axil_bvalid,
    input wire s_axil_bready,
    input wire [11:0] s_axil_araddr,
    input wire s_axil_arvalid,
    output logic s_axil_arready,
    output logic [31:0] s_axil_rdata,
    output logic [1:0] s_axil_rresp,
    output logic s_axil_rvalid,
    input wire s_axil_rready,

    output logic kernel_rst_o,

    output logic [STREAM_BITS-1:0] m_axis_tdata,
    output logic m_axis_tvalid,
    input wire m_axis_tready,

    input wire [STREAM_BITS-1:0] s_axis_tdata,
    input wire s_axis_tlast,
    input wire s_axis_tvalid,
    output logic s_axis_tready
);
  localparam int BYTES = STREAM_BITS / 8;
  generate
    if (STREAM_BITS != 64 && STREAM_BITS != 128 && STREAM_BITS != 256 && STREAM_BITS != 512)
    begin : g_bad_stream
      gm_error_STREAM_BITS_must_be_64_128_256_or_512 u_error ();
    end
  endgenerate

  wire rst = !axi_aresetn;
  // A write may end anywhere in a packet, so its tlast means nothing.
  wire unused = s_axis_h2c_tlast;

  logic restart_q;
  logic [31:0] nonce_q;
  wire restarts = s_axil_awready && s_axil_awaddr == 12'(gm_xdma_pkg::RESET_ADDRESS);
  assign s_axil_wready  = s_axil_awready;
  assign s_axil_arready = !s_axil_rvalid;
  assign s_axil_bresp   = 2'b00;
  assign s_axil_rresp   = 2'b00;
  always_ff @(posedge axi_aclk) begin
    s_axil_awready <= !rst && s_axil_awvalid && s_axil_wvalid && !s_axil_awready && !s_axil_bvalid;
    s_axil_bvalid <= !rst && (s_axil_awready || (s_axil_bvalid && !s_axil_bready));
    s_axil_rvalid <= !rst && (s_axil_rvalid ? !s_axil_rready : s_axil_arvalid);
    if (s_axil_arready)
      s_axil_rdata <= s_axil_araddr == 12'(gm_xdma_pkg::IDENTITY_ADDRESS) ?
          32'(gm_xdma_pkg::IDENTITY + BYTES) : '0;
    restart_q <= restarts && !rst;
    if (restarts) nonce_q <= s_axil_wdata;
  end

  logic draining_q;
  logic [QUIET_BITS:0] quiet_q;
  wire marks = draining_q && quiet_q[QUIET_BITS] && s_axis_tready && !restart_q;
  always_ff @(posedge axi_aclk) begin
    draining_q   <= !rst && (restart_q || (draining_q && !marks));
    kernel_rst_o <= rst || restart_q || (draining_q && !marks);
    if (restart_q || s_axis_h2c_tvalid) quiet_q <= '0;
    else if (!quiet_q[QUIET_BITS]) quiet_q <= quiet_q + 1'b1;
  end

  wire [STREAM_BITS-1:0] kept;
  genvar lane;
  generate
    for (lane = 0; lane < BYTES; lane = lane + 1) begin : g_keep
      assign kept[8*lane+:8] = s_axis_h2c_tkeep[lane] ? s_axis_h2c_tdata[8*lane+:8] : 8'h00;
    end
  endgenerate

  logic room;
  assign s_axis_h2c_tready = room || draining_q;
  gm_fifo #(
      .WIDTH(STREAM_BITS),
      .ADDRESS_BITS(FIFO_ADDRESS_BITS)
  ) u_to_kernel (
      .clk(axi_aclk),
      .rst(rst || kernel_rst_o),
      .push_i(s_axis_h2c_tvalid && room),
      .data_i(kept),
      .room_o(room),
      .out_valid_o(m_axis_tvalid),
      .out_ready_i(m_axis_tready),
      .out_data_o(m_axis_tdata)
  );

  // The register does not clear this one: a word offered on c2h must stay until it is taken.
  wire replies = s_axis_tvalid && s_axis_tready && !kernel_rst_o;
  wire [STREAM_BITS:0] reply = draining_q ? {1'b1, {(STREAM_BITS / 64) {~nonce_q, nonce_q}}} :
      {PASSES_LAST != 0 && s_axis_tlast, s_axis_tdata};
  gm_fifo #(
      .WIDTH(STREAM_BITS + 1),
      .ADDRESS_BITS(FIFO_ADDRESS_BITS)
  ) u_to_host (
      .clk(axi_aclk),
      .rst(rst),
      .push_i(replies || marks),
      .data_i(reply),
      .room_o(s_axis_tready),
      .out_valid_o(m_axis_c2h_tvalid),
      .out_ready_i(m_axis_c2h_tready),
      .out_data_o({m_axis_c2h_tlast, m_axis_c2h_tdata})
  );
  assign m_axis_c2h_tkeep = '1;

`ifdef FORMAL
  // The data's bits all take the same path, so the proofs follow the lowest.
  logic f_started_q = 1'b0, f_owes_marker_q;
  always_ff @(posedge axi_aclk) begin
    f_started_q <= f_started_q || rst;
    f_owes_marker_q <= !rst && (restart_q || (f_owes_marker_q && !marks));
  end
  always_comb assume (f_started_q || rst);

  gm_formal_order #(
      .MOST((1 << FIFO_ADDRESS_BITS) + 1)
  ) f_to_kernel (
      .clk(axi_aclk),
      .rst(rst || kernel_rst_o),
      .in_i(s_axis_h2c_tvalid && s_axis_h2c_tready),
      .in_data_i(s_axis_h2c_tdata[0] && s_axis_h2c_tkeep[0]),
      .out_i(m_axis_tvalid && m_axis_tready),
      .out_data_i(m_axis_tdata[0]),
      .offered_i(m_axis_tvalid)
  );
  gm_formal_order #(
      .WIDTH(2),
      .MOST ((1 << FIFO_ADDRESS_BITS) + 1)
  ) f_to_host (
      .clk(axi_aclk),
      .rst(rst),
      .in_i(marks || (s_axis_tvalid && s_axis_tready && !kernel_rst_o)),
      .in_data_i(marks ? {1'b1, nonce_q[0]} : {PASSES_LAST != 0 && s_axis_tlast, s_axis_tdata[0]}),
      .out_i(m_axis_c2h_tvalid && m_axis_c2h_tready),
      .out_data_i({m_axis_c2h_tlast, m_axis_c2h_tdata[0]}),
      .offered_i(m_axis_c2h_tvalid)
  );

  always_ff @(posedge axi_aclk)
    if (f_started_q && !$past(rst)) begin
      if ($past(s_axil_awvalid && !s_axil_awready))
        assume (s_axil_awvalid && $stable(s_axil_awaddr));
      if ($past(s_axil_wvalid && !s_axil_wready)) assume (s_axil_wvalid);

      if (s_axil_awready) takes_only_offers : assert (s_axil_awvalid && s_axil_wvalid);
      if ($past(s_axil_awready)) answers_a_write : assert (s_axil_bvalid && !$past(s_axil_bvalid));
      if ($past(s_axil_bvalid && !s_axil_bready)) answer_stays : assert (s_axil_bvalid);
      if ($past(s_axil_arvalid && s_axil_arready)) answers_a_read : assert (s_axil_rvalid);
      if ($past(s_axil_rvalid && !s_axil_rready))
        value_stays : assert (s_axil_rvalid && $stable(s_axil_rdata));

      if (f_owes_marker_q) drains_until_marked : assert (kernel_rst_o && s_axis_h2c_tready);
      if (marks) marks_when_quiet : assert (f_owes_marker_q && !$past(s_axis_h2c_tvalid));
      marker_leaves : cover (m_axis_c2h_tvalid && m_axis_c2h_tlast && $past(marks, 2));
      both_ways_at_once :
      cover (m_axis_tvalid && m_axis_tready && m_axis_c2h_tvalid && m_axis_c2h_tready);
    end
`endif
endmodule

`default_nettype wire

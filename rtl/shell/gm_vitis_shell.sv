// SPDX-License-Identifier: Apache-2.0
// The descriptor DMA as a Vitis RTL kernel with ap_ctrl_chain; docs/alveo.md explains it. A plain
// Verilog top level passes the ap_, s_axi_ and m_axi_ ports and `interrupt` on by name, and wires
// the rest to a stream kernel. No output depends on an input of the same cycle.
`default_nettype none

module gm_vitis_shell (
    input  wire  ap_clk,
    input  wire  ap_rst_n,
    /* verilator lint_off SYMRSVDWORD */
    output logic interrupt,
    /* verilator lint_on SYMRSVDWORD */

    input  wire         s_axi_control_awvalid,
    output logic        s_axi_control_awready,
    input  wire  [11:0] s_axi_control_awaddr,
    input  wire         s_axi_control_wvalid,
    output logic        s_axi_control_wready,
    input  wire  [31:0] s_axi_control_wdata,
    input  wire  [ 3:0] s_axi_control_wstrb,
    output logic        s_axi_control_bvalid,
    input  wire         s_axi_control_bready,
    output logic [ 1:0] s_axi_control_bresp,
    input  wire         s_axi_control_arvalid,
    output logic        s_axi_control_arready,
    input  wire  [11:0] s_axi_control_araddr,
    output logic        s_axi_control_rvalid,
    input  wire         s_axi_control_rready,
    output logic [31:0] s_axi_control_rdata,
    output logic [ 1:0] s_axi_control_rresp,

    output logic         m_axi_gmem_awvalid,
    input  wire          m_axi_gmem_awready,
    output logic         m_axi_gmem_awid,
    output logic [ 63:0] m_axi_gmem_awaddr,
    output logic [  7:0] m_axi_gmem_awlen,
    output logic [  2:0] m_axi_gmem_awsize,
    output logic [  1:0] m_axi_gmem_awburst,
    output logic         m_axi_gmem_wvalid,
    input  wire          m_axi_gmem_wready,
    output logic [511:0] m_axi_gmem_wdata,
    output logic [ 63:0] m_axi_gmem_wstrb,
    output logic         m_axi_gmem_wlast,
    input  wire          m_axi_gmem_bvalid,
    output logic         m_axi_gmem_bready,
    input  wire          m_axi_gmem_bid,
    input  wire  [  1:0] m_axi_gmem_bresp,
    output logic         m_axi_gmem_arvalid,
    input  wire          m_axi_gmem_arready,
    output logic         m_axi_gmem_arid,
    output logic [ 63:0] m_axi_gmem_araddr,
    output logic [  7:0] m_axi_gmem_arlen,
    output logic [  2:0] m_axi_gmem_arsize,
    output logic [  1:0] m_axi_gmem_arburst,
    input  wire          m_axi_gmem_rvalid,
    output logic         m_axi_gmem_rready,
    input  wire          m_axi_gmem_rid,
    input  wire  [511:0] m_axi_gmem_rdata,
    input  wire  [  1:0] m_axi_gmem_rresp,
    input  wire          m_axi_gmem_rlast,

    output logic         kernel_rst_o,
    output logic [511:0] m_axis_tdata,
    output logic         m_axis_tvalid,
    input  wire          m_axis_tready,
    input  wire  [511:0] s_axis_tdata,
    input  wire          s_axis_tvalid,
    output logic         s_axis_tready
);
  localparam int DATA_BITS = 512;
  localparam int BURST_BEATS = 16;
  localparam logic [1:0] OKAY = 2'd0;
  localparam logic [1:0] INCR = 2'd1;

  wire  clk = ap_clk;
  logic rst;
  always_ff @(posedge clk) rst <= !ap_rst_n;

  logic start, taken, reset, abort_asked, idle, finish, done;
  logic [63:0] job;
  logic [31:0] list_bytes, watchdog;
  gm_vitis_control u_control (
      .clk(clk),
      .rst(rst),
      .s_axi_awvalid(s_axi_control_awvalid),
      .s_axi_awready(s_axi_control_awready),
      .s_axi_awaddr(s_axi_control_awaddr),
      .s_axi_wvalid(s_axi_control_wvalid),
      .s_axi_wready(s_axi_control_wready),
      .s_axi_wdata(s_axi_control_wdata),
      .s_axi_wstrb(s_axi_control_wstrb),
      .s_axi_bvalid(s_axi_control_bvalid),
      .s_axi_bready(s_axi_control_bready),
      .s_axi_arvalid(s_axi_control_arvalid),
      .s_axi_arready(s_axi_control_arready),
      .s_axi_araddr(s_axi_control_araddr),
      .s_axi_rvalid(s_axi_control_rvalid),
      .s_axi_rready(s_axi_control_rready),
      .s_axi_rdata(s_axi_control_rdata),
      .interrupt_o(interrupt),
      .start_o(start),
      .taken_i(taken),
      .job_o(job),
      .list_bytes_o(list_bytes),
      .watchdog_o(watchdog),
      .reset_o(reset),
      .abort_o(abort_asked),
      .idle_i(idle),
      .finish_i(finish),
      .done_o(done)
  );
  assign s_axi_control_bresp = OKAY;
  assign s_axi_control_rresp = OKAY;

  logic dma_start, dma_abort, dma_busy, receipt, receipt_valid, receipt_data_valid;
  logic [63:0] dma_list_address, receipt_address;
  logic [31:0] dma_list_bytes;
  logic [gm_dma_pkg::STATUS_BITS-1:0] status;
  gm_vitis_job u_job (
      .clk(clk),
      .rst(rst),
      .start_i(start),
      .taken_o(taken),
      .job_i(job),
      .list_bytes_i(list_bytes),
      .watchdog_i(watchdog),
      .reset_i(reset),
      .abort_i(abort_asked),
      .idle_o(idle),
      .finish_o(finish),
      .done_i(done),
      .dma_start_o(dma_start),
      .dma_list_address_o(dma_list_address),
      .dma_list_bytes_o(dma_list_bytes),
      .dma_abort_o(dma_abort),
      .dma_busy_i(dma_busy),
      .dma_failed_i(32'(status) != gm_dma_pkg::STATUS_OK),
      .receipt_o(receipt),
      .receipt_address_o(receipt_address),
      .receipt_valid_o(receipt_valid),
      .receipt_ready_i(m_axi_gmem_awready),
      .receipt_data_valid_o(receipt_data_valid),
      .receipt_data_ready_i(m_axi_gmem_wready),
      .receipt_done_i(m_axi_gmem_bvalid)
  );

  logic write_valid, write_data_valid, write_last;
  logic [63:0] write_address;
  logic [$clog2(BURST_BEATS):0] read_beats, write_beats;
  logic [DATA_BITS-1:0] write_data;
  gm_dma #(
      .DATA_BITS  (DATA_BITS),
      .BURST_BEATS(BURST_BEATS)
  ) u_dma (
      .clk(clk),
      .rst(rst),
      .start_i(dma_start),
      .list_address_i(dma_list_address),
      .list_bytes_i(dma_list_bytes),
      .abort_i(dma_abort),
      .busy_o(dma_busy),
      .status_o(status),
      .read_valid_o(m_axi_gmem_arvalid),
      .read_ready_i(m_axi_gmem_arready),
      .read_address_o(m_axi_gmem_araddr),
      .read_beats_o(read_beats),
      .read_data_valid_i(m_axi_gmem_rvalid),
      .read_data_i(m_axi_gmem_rdata),
      .read_error_i(m_axi_gmem_rresp != OKAY),
      .write_valid_o(write_valid),
      .write_ready_i(m_axi_gmem_awready),
      .write_address_o(write_address),
      .write_beats_o(write_beats),
      .write_data_valid_o(write_data_valid),
      .write_data_ready_i(m_axi_gmem_wready),
      .write_data_o(write_data),
      .write_last_o(write_last),
      .write_done_i(m_axi_gmem_bvalid && !receipt),
      .write_error_i(m_axi_gmem_bresp != OKAY),
      .kernel_rst_o(kernel_rst_o),
      .m_axis_tdata(m_axis_tdata),
      .m_axis_tvalid(m_axis_tvalid),
      .m_axis_tready(m_axis_tready),
      .s_axis_tdata(s_axis_tdata),
      .s_axis_tvalid(s_axis_tvalid),
      .s_axis_tready(s_axis_tready)
  );

  // One ID keeps the answers in order, and the DMA counts their beats itself.
  wire unused_tags = ^{m_axi_gmem_bid, m_axi_gmem_rid, m_axi_gmem_rlast};
  assign m_axi_gmem_arid = 1'b0;
  assign m_axi_gmem_arlen = 8'(read_beats) - 8'd1;
  assign m_axi_gmem_arsize = 3'($clog2(DATA_BITS / 8));
  assign m_axi_gmem_arburst = INCR;
  assign m_axi_gmem_rready = 1'b1;

  wire [31:0] receipt_word = 32'(gm_vitis_pkg::RECEIPT) | 32'(status);
  assign m_axi_gmem_awvalid = write_valid || receipt_valid;
  assign m_axi_gmem_awid = 1'b0;
  assign m_axi_gmem_awaddr = receipt ? receipt_address : write_address;
  assign m_axi_gmem_awlen = receipt ? 8'd0 : 8'(write_beats) - 8'd1;
  assign m_axi_gmem_awsize = m_axi_gmem_arsize;
  assign m_axi_gmem_awburst = INCR;
  assign m_axi_gmem_wvalid = write_data_valid || receipt_data_valid;
  assign m_axi_gmem_wdata = receipt ? DATA_BITS'(receipt_word) : write_data;
  assign m_axi_gmem_wstrb = '1;
  assign m_axi_gmem_wlast = write_last || receipt;
  assign m_axi_gmem_bready = 1'b1;
endmodule

`default_nettype wire

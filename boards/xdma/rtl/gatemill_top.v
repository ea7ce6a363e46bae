// SPDX-License-Identifier: Apache-2.0
// The AC701 with XDMA: PCIe Gen2 x4, and 128 bits at 125 MHz.
`default_nettype none

module gatemill_top (
@parts/pcie_pins.v@
);
  wire refclk;
  IBUFDS_GTE2 u_refclk (
      .I(PCIE_REFCLK_P),
      .IB(PCIE_REFCLK_N),
      .CEB(1'b0),
      .O(refclk),
      .ODIV2()
  );

  wire clk, rst_n, link_up;
  wire [127:0] h2c_tdata, c2h_tdata;
  wire [15:0] h2c_tkeep, c2h_tkeep;
  wire h2c_tlast, h2c_tvalid, h2c_tready, c2h_tlast, c2h_tvalid, c2h_tready;
  wire [31:0] awaddr, wdata, araddr, rdata;
  wire [1:0] bresp, rresp;
  wire awvalid, awready, wvalid, wready, bvalid, bready, arvalid, arready, rvalid, rready;
  wire unused_address_bits = ^{awaddr[31:12], araddr[31:12]};
  xdma_0 u_xdma (
      .sys_clk(refclk),
      .sys_rst_n(PCIE_PERST_B_LS),
      .pci_exp_rxp(PCIE_RX_P),
      .pci_exp_rxn(PCIE_RX_N),
      .pci_exp_txp(PCIE_TX_P),
      .pci_exp_txn(PCIE_TX_N),
      .user_lnk_up(link_up),
      .axi_aclk(clk),
      .axi_aresetn(rst_n),
      .usr_irq_req(1'b0),
      .m_axis_h2c_tdata_0(h2c_tdata),
      .m_axis_h2c_tkeep_0(h2c_tkeep),
      .m_axis_h2c_tlast_0(h2c_tlast),
      .m_axis_h2c_tvalid_0(h2c_tvalid),
      .m_axis_h2c_tready_0(h2c_tready),
      .s_axis_c2h_tdata_0(c2h_tdata),
      .s_axis_c2h_tkeep_0(c2h_tkeep),
      .s_axis_c2h_tlast_0(c2h_tlast),
      .s_axis_c2h_tvalid_0(c2h_tvalid),
      .s_axis_c2h_tready_0(c2h_tready),
      .m_axil_awaddr(awaddr),
      .m_axil_awvalid(awvalid),
      .m_axil_awready(awready),
      .m_axil_wdata(wdata),
      .m_axil_wvalid(wvalid),
      .m_axil_wready(wready),
      .m_axil_bresp(bresp),
      .m_axil_bvalid(bvalid),
      .m_axil_bready(bready),
      .m_axil_araddr(araddr),
      .m_axil_arvalid(arvalid),
      .m_axil_arready(arready),
      .m_axil_rdata(rdata),
      .m_axil_rresp(rresp),
      .m_axil_rvalid(rvalid),
      .m_axil_rready(rready)
  );
  assign GPIO_LED = {c2h_tvalid, h2c_tvalid, rst_n, link_up};

@parts/kernel.v@

  gm_xdma_shell u_shell (
      .axi_aclk(clk),
      .axi_aresetn(rst_n),
      .s_axis_h2c_tdata(h2c_tdata),
      .s_axis_h2c_tkeep(h2c_tkeep),
      .s_axis_h2c_tlast(h2c_tlast),
      .s_axis_h2c_tvalid(h2c_tvalid),
      .s_axis_h2c_tready(h2c_tready),
      .m_axis_c2h_tdata(c2h_tdata),
      .m_axis_c2h_tkeep(c2h_tkeep),
      .m_axis_c2h_tlast(c2h_tlast),
      .m_axis_c2h_tvalid(c2h_tvalid),
      .m_axis_c2h_tready(c2h_tready),
      .s_axil_awaddr(awaddr[11:0]),
      .s_axil_awvalid(awvalid),
      .s_axil_awready(awready),
      .s_axil_wdata(wdata),
      .s_axil_wvalid(wvalid),
      .s_axil_wready(wready),
      .s_axil_bresp(bresp),
      .s_axil_bvalid(bvalid),
      .s_axil_bready(bready),
      .s_axil_araddr(araddr[11:0]),
      .s_axil_arvalid(arvalid),
      .s_axil_arready(arready),
      .s_axil_rdata(rdata),
      .s_axil_rresp(rresp),
      .s_axil_rvalid(rvalid),
      .s_axil_rready(rready),
      .s_axis_tlast(1'b0),
@parts/kernel_ports.v@
  );
endmodule

`default_nettype wire

// SPDX-License-Identifier: Apache-2.0
// The ports of the vendors' cores, as public instantiation templates show them. Xillybus's core is
// written by the test, since its ports are named after their width.

module IBUFDS_GTE2 (
    input wire I, IB, CEB,
    output wire O, ODIV2
);
endmodule

module xdma_0 (
    input wire sys_clk, sys_rst_n, usr_irq_req,
    output wire user_lnk_up, axi_aclk, axi_aresetn,
    input wire [3:0] pci_exp_rxp, pci_exp_rxn,
    output wire [3:0] pci_exp_txp, pci_exp_txn,
    output wire [31:0] m_axil_awaddr, m_axil_wdata, m_axil_araddr,
    output wire m_axil_awvalid, m_axil_wvalid, m_axil_bready, m_axil_arvalid, m_axil_rready,
    input wire m_axil_awready, m_axil_wready, m_axil_bvalid, m_axil_arready, m_axil_rvalid,
    input wire [1:0] m_axil_bresp, m_axil_rresp,
    input wire [31:0] m_axil_rdata,
    input wire [127:0] s_axis_c2h_tdata_0,
    input wire [15:0] s_axis_c2h_tkeep_0,
    input wire s_axis_c2h_tlast_0, s_axis_c2h_tvalid_0, m_axis_h2c_tready_0,
    output wire [127:0] m_axis_h2c_tdata_0,
    output wire [15:0] m_axis_h2c_tkeep_0,
    output wire m_axis_h2c_tlast_0, m_axis_h2c_tvalid_0, s_axis_c2h_tready_0
);
endmodule

module altera_pll #(
    parameter reference_clock_frequency = "",
    parameter operation_mode = "",
    parameter number_of_clocks = 1,
    parameter output_clock_frequency0 = ""
) (
    input wire refclk, rst, fbclk,
    output wire outclk, locked
);
endmodule

module gatemill_system (
    input wire clk_clk, reset_reset_n, memory_oct_rzqin,
    output wire [14:0] memory_mem_a,
    output wire [2:0] memory_mem_ba,
    output wire memory_mem_ck, memory_mem_ck_n, memory_mem_cke, memory_mem_cs_n, memory_mem_odt,
    output wire memory_mem_ras_n, memory_mem_cas_n, memory_mem_we_n, memory_mem_reset_n,
    output wire [3:0] memory_mem_dm,
    inout wire [31:0] memory_mem_dq,
    inout wire [3:0] memory_mem_dqs, memory_mem_dqs_n
);
endmodule

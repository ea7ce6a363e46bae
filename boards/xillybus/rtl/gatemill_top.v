// SPDX-License-Identifier: Apache-2.0
// The AC701 with Xillybus. The pins have the names that the demo bundle's constraints use.
`default_nettype none

module gatemill_top (
@parts/pcie_pins.v@
);
  wire clk, quiesce;
  wire w_wren, w_full, w_open, r_rden, r_empty, r_eof, r_open;
  wire [@STREAM_BITS@-1:0] w_data, r_data;
  xillybus xillybus_ins (
      .PCIE_PERST_B_LS(PCIE_PERST_B_LS),
      .PCIE_REFCLK_P(PCIE_REFCLK_P),
      .PCIE_REFCLK_N(PCIE_REFCLK_N),
      .PCIE_RX_P(PCIE_RX_P),
      .PCIE_RX_N(PCIE_RX_N),
      .PCIE_TX_P(PCIE_TX_P),
      .PCIE_TX_N(PCIE_TX_N),
      .GPIO_LED(GPIO_LED),
      .bus_clk(clk),
      .quiesce(quiesce),
      .user_w_write_@STREAM_BITS@_data(w_data),
      .user_w_write_@STREAM_BITS@_wren(w_wren),
      .user_w_write_@STREAM_BITS@_full(w_full),
      .user_w_write_@STREAM_BITS@_open(w_open),
      .user_r_read_@STREAM_BITS@_data(r_data),
      .user_r_read_@STREAM_BITS@_rden(r_rden),
      .user_r_read_@STREAM_BITS@_empty(r_empty),
      .user_r_read_@STREAM_BITS@_eof(r_eof),
      .user_r_read_@STREAM_BITS@_open(r_open)
  );

@parts/kernel.v@

  gm_xillybus_shell u_shell (
      .bus_clk(clk),
      .quiesce(quiesce),
      .user_w_data(w_data),
      .user_w_wren(w_wren),
      .user_w_full(w_full),
      .user_w_open(w_open),
      .user_r_data(r_data),
      .user_r_rden(r_rden),
      .user_r_empty(r_empty),
      .user_r_eof(r_eof),
      .user_r_open(r_open),
@parts/kernel_ports.v@
  );
endmodule

`default_nettype wire

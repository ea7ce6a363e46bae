// SPDX-License-Identifier: Apache-2.0
// A kernel's two 32-bit streams over a serial line, in checksummed frames that are sent again until
// they arrive. docs/ulx3s.md describes them.
`default_nettype none

module gm_uart_shell #(
    parameter int CLOCK_KHZ = 100000,
    parameter int BAUD = gm_uart_pkg::BAUD
) (
    input wire clk,
    input wire rst,  // for at least 4 cycles

    input  wire  rx_i,
    output logic tx_o,

    output logic kernel_rst_o,
    output logic [31:0] m_axis_tdata,
    output logic m_axis_tvalid,
    input wire m_axis_tready,
    input wire [31:0] s_axis_tdata,
    input wire s_axis_tvalid,
    output logic s_axis_tready
);
  localparam int HERTZ = CLOCK_KHZ * 1000;
  localparam int BIT_CYCLES = (HERTZ + BAUD / 2) / BAUD;
  localparam int EXCESS = BIT_CYCLES * BAUD - HERTZ;

  generate
    if (BIT_CYCLES < 8 || EXCESS > HERTZ / 50 || -EXCESS > HERTZ / 50) begin : g_bad_baud
      gm_error_a_bit_must_be_within_2_percent_of_8_or_more_whole_cycles u_error ();
    end
  endgenerate

  logic received, send_valid, send_ready;
  logic [7:0] received_byte, send_byte;
  gm_uart_line #(
      .BIT_CYCLES(BIT_CYCLES)
  ) u_line (
      .clk(clk),
      .rst(rst),
      .rx_i(rx_i),
      .tx_o(tx_o),
      .received_o(received),
      .received_byte_o(received_byte),
      .send_valid_i(send_valid),
      .send_ready_o(send_ready),
      .send_byte_i(send_byte)
  );
  gm_uart_session u_session (
      .clk(clk),
      .rst(rst),
      .received_i(received),
      .received_byte_i(received_byte),
      .send_valid_o(send_valid),
      .send_ready_i(send_ready),
      .send_byte_o(send_byte),
      .kernel_rst_o(kernel_rst_o),
      .m_axis_tdata(m_axis_tdata),
      .m_axis_tvalid(m_axis_tvalid),
      .m_axis_tready(m_axis_tready),
      .s_axis_tdata(s_axis_tdata),
      .s_axis_tvalid(s_axis_tvalid),
      .s_axis_tready(s_axis_tready)
  );
endmodule

`default_nettype wire

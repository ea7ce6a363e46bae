// SPDX-License-Identifier: Apache-2.0
`default_nettype none

module gatemill_top (
    input  wire clk_25mhz,
    input  wire ftdi_txd,
    output wire ftdi_rxd
);
  localparam CLOCK_KHZ = @CLOCK_KHZ@;

  // A multiple of 25 MHz, from an oscillator at 600 MHz.
  localparam DIVISOR = 600000 / CLOCK_KHZ;
  wire clk, locked;
  (* ICP_CURRENT = "12", LPF_RESISTOR = "8", MFG_ENABLE_FILTEROPAMP = "1", MFG_GMCREF_SEL = "2" *)
  EHXPLLL #(
      .CLKI_DIV(1), .CLKFB_DIV(CLOCK_KHZ / 25000), .CLKOP_DIV(DIVISOR),
      .CLKOP_CPHASE(DIVISOR / 2 - 1), .CLKOP_ENABLE("ENABLED"), .FEEDBK_PATH("CLKOP")
  ) u_pll (
      .CLKI(clk_25mhz), .CLKFB(clk), .CLKOP(clk), .LOCK(locked),
      .RST(1'b0), .STDBY(1'b0), .PLLWAKESYNC(1'b0), .ENCLKOP(1'b0),
      .PHASESEL0(1'b0), .PHASESEL1(1'b0), .PHASEDIR(1'b1), .PHASESTEP(1'b1), .PHASELOADREG(1'b1)
  );

  reg [7:0] unlocked_q = 8'hff;
  always @(posedge clk) unlocked_q <= {unlocked_q[6:0], !locked};

@parts/kernel.v@

  gm_uart_shell u_shell (
      .clk(clk),
      .rst(unlocked_q[7]),
      .rx_i(ftdi_txd),
      .tx_o(ftdi_rxd),
@parts/kernel_ports.v@
  );
endmodule

`default_nettype wire

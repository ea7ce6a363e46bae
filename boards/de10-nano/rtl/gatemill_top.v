// SPDX-License-Identifier: Apache-2.0
// The DE10-Nano: a clock, and the system that system.tcl describes.
`default_nettype none

module gatemill_top (
    input  wire         clk_50,
    output wire  [14:0] memory_mem_a,
    output wire   [2:0] memory_mem_ba,
    output wire         memory_mem_ck,
    output wire         memory_mem_ck_n,
    output wire         memory_mem_cke,
    output wire         memory_mem_cs_n,
    output wire         memory_mem_ras_n,
    output wire         memory_mem_cas_n,
    output wire         memory_mem_we_n,
    output wire         memory_mem_reset_n,
    output wire         memory_mem_odt,
    output wire   [3:0] memory_mem_dm,
    inout  wire  [31:0] memory_mem_dq,
    inout  wire   [3:0] memory_mem_dqs,
    inout  wire   [3:0] memory_mem_dqs_n,
    input  wire         memory_oct_rzqin
);
  // The processor's own clock outputs would depend on how the SD card's U-Boot was built.
  wire clk, locked;
  altera_pll #(
      .reference_clock_frequency("50.0 MHz"),
      .operation_mode("direct"),
      .number_of_clocks(1),
      .output_clock_frequency0("@CLOCK_MHZ@.0 MHz")
  ) u_pll (
      .refclk(clk_50),
      .rst(1'b0),
      .fbclk(1'b0),
      .outclk(clk),
      .locked(locked)
  );

  gatemill_system u_system (
      .clk_clk(clk),
      .reset_reset_n(locked),
      .memory_mem_a(memory_mem_a),
      .memory_mem_ba(memory_mem_ba),
      .memory_mem_ck(memory_mem_ck),
      .memory_mem_ck_n(memory_mem_ck_n),
      .memory_mem_cke(memory_mem_cke),
      .memory_mem_cs_n(memory_mem_cs_n),
      .memory_mem_ras_n(memory_mem_ras_n),
      .memory_mem_cas_n(memory_mem_cas_n),
      .memory_mem_we_n(memory_mem_we_n),
      .memory_mem_reset_n(memory_mem_reset_n),
      .memory_mem_odt(memory_mem_odt),
      .memory_mem_dm(memory_mem_dm),
      .memory_mem_dq(memory_mem_dq),
      .memory_mem_dqs(memory_mem_dqs),
      .memory_mem_dqs_n(memory_mem_dqs_n),
      .memory_oct_rzqin(memory_oct_rzqin)
  );
endmodule

`default_nettype wire

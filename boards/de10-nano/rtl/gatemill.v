// SPDX-License-Identifier: Apache-2.0
// The Platform Designer component that gatemill_hw.tcl describes.
`default_nettype none

module gatemill (
    input  wire         clk,
    input  wire         rst,
    input  wire   [9:0] avs_address,
    input  wire         avs_read,
    output wire  [31:0] avs_readdata,
    input  wire         avs_write,
    input  wire  [31:0] avs_writedata,
    output wire         irq_o,
    output wire  [31:0] avm_address,
    output wire   [7:0] avm_burstcount,
    output wire  [15:0] avm_byteenable,
    output wire         avm_read,
    input  wire [127:0] avm_readdata,
    input  wire         avm_readdatavalid,
    output wire         avm_write,
    output wire [127:0] avm_writedata,
    input  wire         avm_waitrequest
);
@parts/kernel.v@

  gm_avalon_shell u_shell (
      .clk(clk),
      .rst(rst),
      .avs_address(avs_address),
      .avs_read(avs_read),
      .avs_readdata(avs_readdata),
      .avs_write(avs_write),
      .avs_writedata(avs_writedata),
      .irq_o(irq_o),
      .avm_address(avm_address),
      .avm_burstcount(avm_burstcount),
      .avm_byteenable(avm_byteenable),
      .avm_read(avm_read),
      .avm_readdata(avm_readdata),
      .avm_readdatavalid(avm_readdatavalid),
      .avm_write(avm_write),
      .avm_writedata(avm_writedata),
      .avm_waitrequest(avm_waitrequest),
@parts/kernel_ports.v@
  );
endmodule

`default_nettype wire

// SPDX-License-Identifier: Apache-2.0
// The descriptor DMA on the Cyclone V's FPGA-to-SDRAM port, with registers for the lightweight
// bridge; docs/soc.md explains it. A top level passes the avs_ and avm_ ports and irq_o on by name,
// and wires the rest to a stream kernel. All outputs come from registers.
`default_nettype none

module gm_avalon_shell (
    input wire clk,
    input wire rst,

    input  wire  [ 9:0] avs_address,    // in words
    input  wire         avs_read,
    output logic [31:0] avs_readdata,
    input  wire         avs_write,
    input  wire  [31:0] avs_writedata,
    output logic        irq_o,

    output logic [ 31:0] avm_address,        // in bytes
    output logic [  7:0] avm_burstcount,
    output logic [ 15:0] avm_byteenable,
    output logic         avm_read,
    input  wire  [127:0] avm_readdata,
    input  wire          avm_readdatavalid,
    output logic         avm_write,
    output logic [127:0] avm_writedata,
    input  wire          avm_waitrequest,

    output logic         kernel_rst_o,
    output logic [127:0] m_axis_tdata,
    output logic         m_axis_tvalid,
    input  wire          m_axis_tready,
    input  wire  [127:0] s_axis_tdata,
    input  wire          s_axis_tvalid,
    output logic         s_axis_tready
);
  localparam int BURST_BEATS = 16;
  localparam int COUNT_BITS = $clog2(BURST_BEATS) + 1;

  logic start, abort_asked, dma_busy, unconfirmed;
  logic [31:0] list_address, list_bytes;
  gm_avalon_control u_control (
      .clk(clk),
      .rst(rst),
      .avs_address(avs_address),
      .avs_read(avs_read),
      .avs_readdata(avs_readdata),
      .avs_write(avs_write),
      .avs_writedata(avs_writedata),
      .irq_o(irq_o),
      .start_o(start),
      .list_address_o(list_address),
      .list_bytes_o(list_bytes),
      .abort_o(abort_asked),
      .busy_i(dma_busy || unconfirmed)
  );

  logic read_valid, read_ready, read_data_valid;
  logic write_data_valid, write_data_ready, write_last, write_done, unused_write_valid;
  logic [31:0] read_address, write_address;
  logic [COUNT_BITS-1:0] read_beats, write_beats, burstcount;
  // The port reports no errors, so a job fails only when the host aborts it.
  logic [gm_dma_pkg::STATUS_BITS-1:0] unused_status;
  gm_dma #(
      .DATA_BITS(128),
      .ADDRESS_BITS(32),
      .BURST_BEATS(BURST_BEATS),
      .READS(16)
  ) u_dma (
      .clk(clk),
      .rst(rst),
      .start_i(start),
      .list_address_i(list_address),
      .list_bytes_i(list_bytes),
      .abort_i(abort_asked),
      .busy_o(dma_busy),
      .status_o(unused_status),
      .read_valid_o(read_valid),
      .read_ready_i(read_ready),
      .read_address_o(read_address),
      .read_beats_o(read_beats),
      .read_data_valid_i(read_data_valid),
      .read_data_i(avm_readdata),
      .read_error_i(1'b0),
      .write_valid_o(unused_write_valid),
      .write_ready_i(1'b1),
      .write_address_o(write_address),
      .write_beats_o(write_beats),
      .write_data_valid_o(write_data_valid),
      .write_data_ready_i(write_data_ready),
      .write_data_o(avm_writedata),
      .write_last_o(write_last),
      .write_done_i(write_done),
      .write_error_i(1'b0),
      .kernel_rst_o(kernel_rst_o),
      .m_axis_tdata(m_axis_tdata),
      .m_axis_tvalid(m_axis_tvalid),
      .m_axis_tready(m_axis_tready),
      .s_axis_tdata(s_axis_tdata),
      .s_axis_tvalid(s_axis_tvalid),
      .s_axis_tready(s_axis_tready)
  );

  gm_avalon_port #(
      .COUNT_BITS(COUNT_BITS)
  ) u_port (
      .clk(clk),
      .rst(rst),
      .dma_busy_i(dma_busy),
      .unconfirmed_o(unconfirmed),
      .read_valid_i(read_valid),
      .read_ready_o(read_ready),
      .read_address_i(read_address),
      .read_beats_i(read_beats),
      .read_data_valid_o(read_data_valid),
      .write_address_i(write_address),
      .write_beats_i(write_beats),
      .write_data_valid_i(write_data_valid),
      .write_data_ready_o(write_data_ready),
      .write_last_i(write_last),
      .write_done_o(write_done),
      .avm_address(avm_address),
      .avm_burstcount(burstcount),
      .avm_read(avm_read),
      .avm_write(avm_write),
      .avm_waitrequest(avm_waitrequest),
      .avm_readdatavalid(avm_readdatavalid)
  );
  assign avm_burstcount = 8'(burstcount);
  assign avm_byteenable = '1;
endmodule

`default_nettype wire

// SPDX-License-Identifier: Apache-2.0
// The Avalon shell, with a wire for its kernel, fitted to cocotb-bus's memory. That model has no
// pipeline, so it is shown one burst at a time. Stopping its clock stalls it anywhere in a burst.
`default_nettype none

module avalon_bench (
    input wire clk,
    input wire rst,
    input wire memory_runs,  // these two change while clk is low
    input wire kernel_runs,

    input  wire [ 9:0] avs_address,
    input  wire        avs_read,
    output wire [31:0] avs_readdata,
    input  wire        avs_write,
    input  wire [31:0] avs_writedata,
    output wire        irq,

    output wire         memory_clk,
    output wire [ 31:0] memory_address,
    output wire [  7:0] memory_burstcount,
    output wire [ 15:0] memory_byteenable,
    output wire         memory_read,
    input  wire [127:0] memory_readdata,
    input  wire         memory_readdatavalid,
    output wire         memory_write,
    output wire [127:0] memory_writedata,
    input  wire         memory_waitrequest
);
  wire read, write, valid, ready;
  wire [127:0] data;
  logic shown_q;
  logic [7:0] beats_left_q;
  wire takes = shown_q && memory_runs && !memory_waitrequest;
  wire answers = memory_runs && memory_readdatavalid;
  assign memory_clk   = clk && memory_runs;
  assign memory_read  = shown_q && read;
  assign memory_write = shown_q && write;

  always_ff @(posedge clk) begin
    if (memory_runs && beats_left_q == 0 && (read || write)) begin
      shown_q <= 1'b1;
      beats_left_q <= memory_burstcount;
    end
    if (answers || (takes && write)) beats_left_q <= beats_left_q - 1'b1;
    if (takes && (read || beats_left_q == 1)) shown_q <= 1'b0;
    if (rst) begin
      shown_q <= 1'b0;
      beats_left_q <= '0;
    end
  end

  gm_avalon_shell u_shell (
      .clk(clk),
      .rst(rst),
      .avs_address(avs_address),
      .avs_read(avs_read),
      .avs_readdata(avs_readdata),
      .avs_write(avs_write),
      .avs_writedata(avs_writedata),
      .irq_o(irq),
      .avm_address(memory_address),
      .avm_burstcount(memory_burstcount),
      .avm_byteenable(memory_byteenable),
      .avm_read(read),
      .avm_readdata(memory_readdata),
      .avm_readdatavalid(answers),
      .avm_write(write),
      .avm_writedata(memory_writedata),
      .avm_waitrequest(!takes),
      .kernel_rst_o(),
      .m_axis_tdata(data),
      .m_axis_tvalid(valid),
      .m_axis_tready(ready && kernel_runs),
      .s_axis_tdata(data),
      .s_axis_tvalid(valid && kernel_runs),
      .s_axis_tready(ready)
  );
endmodule

`default_nettype wire

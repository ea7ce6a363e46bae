// SPDX-License-Identifier: Apache-2.0
// Puts the DMA's reads and writes on one Avalon-MM master, a burst at a time. Avalon does not confirm
// a write, and the SDRAM controller queues it. So once the DMA is idle, the last burst's first beat
// is read back: the port keeps its order, and that answer shows that every write has arrived.
`default_nettype none

module gm_avalon_port #(
    parameter int ADDRESS_BITS = 32,
    parameter int COUNT_BITS   = 5
) (
    input wire clk,
    input wire rst,

    input  wire  dma_busy_i,
    output logic unconfirmed_o,  // the DMA may not start while this is high

    // As in gm_dma. The data passes this module by.
    input  wire                     read_valid_i,
    output logic                    read_ready_o,
    input  wire  [ADDRESS_BITS-1:0] read_address_i,
    input  wire  [  COUNT_BITS-1:0] read_beats_i,
    output logic                    read_data_valid_o,
    input  wire  [ADDRESS_BITS-1:0] write_address_i,
    input  wire  [  COUNT_BITS-1:0] write_beats_i,
    input  wire                     write_data_valid_i,
    output logic                    write_data_ready_o,
    input  wire                     write_last_i,
    output logic                    write_done_o,

    output logic [ADDRESS_BITS-1:0] avm_address,
    output logic [  COUNT_BITS-1:0] avm_burstcount,
    output logic                    avm_read,
    output logic                    avm_write,
    input  wire                     avm_waitrequest,
    input  wire                     avm_readdatavalid
);
  logic checking_q;  // the read back is offered or unanswered
  logic [ADDRESS_BITS-1:0] written_q;

  // The address and count hold for a whole write burst, though only its first beat needs them.
  wire free = !avm_write && !(avm_read && avm_waitrequest);
  wire ends_write = avm_write && !avm_waitrequest && write_last_i;
  wire checks = unconfirmed_o && !checking_q && !dma_busy_i;

  // Reads go first: they take a cycle each and cannot come back to back, so no write waits long.
  assign read_ready_o = free;
  assign write_data_ready_o = avm_write && !avm_waitrequest;
  assign read_data_valid_o = avm_readdatavalid && !checking_q;

  always_ff @(posedge clk) begin
    if (free) begin
      avm_read <= read_valid_i || checks;
      avm_write <= write_data_valid_i && !read_valid_i;
      avm_address <= read_valid_i ? read_address_i : checks ? written_q : write_address_i;
      avm_burstcount <= read_valid_i ? read_beats_i : checks ? COUNT_BITS'(1) : write_beats_i;
      if (checks) checking_q <= 1'b1;
    end
    write_done_o <= ends_write;
    if (ends_write) begin
      avm_write <= 1'b0;
      written_q <= avm_address;
      unconfirmed_o <= 1'b1;
    end
    if (checking_q && avm_readdatavalid) begin
      checking_q <= 1'b0;
      unconfirmed_o <= 1'b0;
    end
    if (rst) begin
      avm_read <= 1'b0;
      avm_write <= 1'b0;
      write_done_o <= 1'b0;
      checking_q <= 1'b0;
      unconfirmed_o <= 1'b0;
    end
  end
endmodule

`default_nettype wire

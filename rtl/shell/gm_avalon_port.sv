// SPDX-License-Identifier: Apache-2.0
// Puts the DMA's reads and writes on one Avalon-MM master, a burst at a time. Avalon confirms no
// write, and the SDRAM controller queues it. So once the DMA is idle, the last burst's first beat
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

  // They take turns, or reads at the memory's full rate would hold every reply back.
  wire write_has_turn = avm_read && write_data_valid_i;
  wire reads = read_valid_i && !write_has_turn;
  assign read_ready_o = free && !write_has_turn;
  assign write_data_ready_o = avm_write && !avm_waitrequest;
  assign read_data_valid_o = avm_readdatavalid && !checking_q;

  always_ff @(posedge clk) begin
    if (free) begin
      avm_read <= reads || checks;
      avm_write <= write_data_valid_i && !reads;
      avm_address <= reads ? read_address_i : checks ? written_q : write_address_i;
      avm_burstcount <= reads ? read_beats_i : checks ? COUNT_BITS'(1) : write_beats_i;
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

`ifdef FORMAL
  // The DMA and the memory, as far as this module relies on them.
  logic f_started_q = 1'b0, f_unread_q, f_checked_q, f_held_q, f_ended_q;
  logic [COUNT_BITS-1:0] f_beats_q;  // of the write burst so far
  logic [COUNT_BITS+1:0] f_owed_q, f_asked_q;  // read beats, by the memory and to the DMA
  logic [ADDRESS_BITS-1:0] f_written_q;
  wire [ADDRESS_BITS+COUNT_BITS-1:0] f_read = {read_address_i, read_beats_i};
  wire [ADDRESS_BITS+COUNT_BITS-1:0] f_write = {write_address_i, write_beats_i};
  wire [ADDRESS_BITS+COUNT_BITS-1:0] f_burst = {avm_address, avm_burstcount};
  wire f_is_last = f_beats_q + 1 == write_beats_i;
  wire f_reads = avm_read && !avm_waitrequest;
  wire f_writes = avm_write && !avm_waitrequest;
  wire f_asks = read_valid_i && read_ready_o;
  wire f_dma_works = read_valid_i || write_data_valid_i || write_done_o || f_asked_q != 0;
  always_ff @(posedge clk) begin
    f_owed_q  <= f_owed_q + (f_reads ? avm_burstcount : '0) - avm_readdatavalid;
    f_asked_q <= f_asked_q + (f_asks ? read_beats_i : '0) - read_data_valid_o;
    f_held_q  <= write_data_valid_i && !(write_data_ready_o && write_last_i);
    f_ended_q <= unconfirmed_o && (f_ended_q || !dma_busy_i);
    if (f_reads && avm_address == f_written_q) f_checked_q <= 1'b1;
    if (f_checked_q && avm_readdatavalid && f_owed_q == 1) f_unread_q <= 1'b0;
    if (f_writes) begin
      f_beats_q <= write_last_i ? '0 : f_beats_q + 1'b1;
      f_written_q <= avm_address;
      f_unread_q <= 1'b1;
      f_checked_q <= 1'b0;
    end
    if (rst) begin
      f_started_q <= 1'b1;
      {f_owed_q, f_asked_q, f_beats_q, f_held_q, f_unread_q, f_checked_q} <= '0;
    end
  end

  always_ff @(posedge clk)
    if (f_started_q && !rst) begin
      if (read_valid_i) reads_a_few : assume (read_beats_i != 0 && f_asked_q < 4);
      if (write_data_valid_i)
        marks_the_last : assume (write_beats_i != 0 && write_last_i == f_is_last);
      if (f_held_q) has_no_gaps : assume (write_data_valid_i && $stable(f_write));
      if (f_dma_works) works_while_busy : assume (dma_busy_i);
      if (unconfirmed_o && f_ended_q) starts_after_the_check : assume (!f_dma_works);
      if (avm_readdatavalid) answers_what_was_asked : assume (f_owed_q != 0);

      one_way : assert (!(avm_read && avm_write));
      if (avm_read || avm_write) never_empty : assert (avm_burstcount != 0);
      if ($past(!rst && (avm_read || avm_write) && avm_waitrequest))
        holds_still : assert ($stable({avm_read, avm_write, f_burst}));
      if ($past(!rst && f_reads && write_data_valid_i)) takes_turns : assert (avm_write);
      if (f_beats_q != 0) finishes_its_burst : assert (avm_write);
      if (avm_write) writes_as_asked : assert (write_data_valid_i && f_burst == f_write);
      if ($past(!rst && f_asks)) reads_as_asked : assert (avm_read && f_burst == $past(f_read));
      if (read_data_valid_o) keeps_the_check_to_itself : assert (f_asked_q != 0);
      if (!dma_busy_i && !unconfirmed_o)
        all_has_arrived : assert (!f_unread_q && f_owed_q == 0 && !avm_read);
      confirms : cover ($past(!rst && f_started_q && unconfirmed_o) && !unconfirmed_o);
      reads_between_writes : cover (unconfirmed_o && avm_write && read_data_valid_o);
    end
`endif
endmodule

`default_nettype wire

// SPDX-License-Identifier: Apache-2.0
// Keeps up to 32 beats of the descriptor list on hand, and gives out a descriptor every second
// cycle. Empty descriptors are dropped. Addresses and sizes count blocks.
`default_nettype none

module gm_dma_list #(
    parameter int DATA_BITS = 512,
    parameter int ADDRESS_BITS = 58,
    parameter int SIZE_BITS = 26,
    parameter int BEAT_BITS = 0,  // a block is 2^BEAT_BITS beats
    parameter int BURST_BITS = 4  // the width of burst_size_o, less one
) (
    input wire clk,
    input wire rst,

    input  wire                     start_i,
    input  wire  [ADDRESS_BITS-1:0] list_address_i,
    input  wire  [   SIZE_BITS-1:0] list_size_i,
    output logic                    busy_o,

    output logic                    burst_valid_o,
    input  wire                     burst_take_i,
    output logic [ADDRESS_BITS-1:0] burst_address_o,
    output logic [    BURST_BITS:0] burst_size_o,
    input  wire                     push_i,
    input  wire  [   DATA_BITS-1:0] data_i,

    output logic                    valid_o,
    input  wire                     ready_i,
    output logic                    reply_o,
    output logic [ADDRESS_BITS-1:0] address_o,
    output logic [   SIZE_BITS-1:0] size_o
);
  localparam int DESCRIPTOR_BITS = gm_dma_pkg::DESCRIPTOR_BITS;
  localparam int BLOCK_SHIFT = gm_dma_pkg::BLOCK_SHIFT;
  localparam int FETCH_BITS = 3 - BEAT_BITS;  // eight beats at a time

  logic splitting, wanted, room, empty, unused_ready;
  logic [FETCH_BITS:0] fetch_size;
  gm_dma_splitter #(
      .ADDRESS_BITS(ADDRESS_BITS),
      .SIZE_BITS(SIZE_BITS),
      .BURST_BITS(FETCH_BITS)
  ) u_splitter (
      .clk(clk),
      .rst(rst),
      .span_valid_i(start_i && list_size_i != '0),
      .span_ready_o(unused_ready),
      .span_address_i(list_address_i),
      .span_size_i(list_size_i),
      .valid_o(wanted),
      .take_i(burst_take_i),
      .address_o(burst_address_o),
      .size_o(fetch_size),
      .busy_o(splitting)
  );
  assign burst_valid_o = wanted && room;
  assign burst_size_o  = (BURST_BITS + 1)'(fetch_size);

  logic beat_valid, beat_ends;
  logic [DATA_BITS-1:0] beat;
  logic [DESCRIPTOR_BITS-1:0] descriptor;
  wire advance = !valid_o;  // not ready_i, which comes late in the cycle
  gm_dma_buffer #(
      .WIDTH(DATA_BITS),
      .DEPTH_BITS(5),
      .BURST_BITS(3)
  ) u_beats (
      .clk(clk),
      .rst(rst),
      .reserve_i(burst_take_i),
      .reserve_words_i(4'(fetch_size) << BEAT_BITS),
      .room_o(room),
      .empty_o(empty),
      .push_i(push_i),
      .data_i(data_i),
      .valid_o(beat_valid),
      .ready_i(advance && beat_ends),
      .data_o(beat)
  );
  gm_narrow #(
      .IN_BITS (DATA_BITS),
      .OUT_BITS(DESCRIPTOR_BITS)
  ) u_descriptors (
      .clk(clk),
      .restart_i(rst),
      .take_i(advance && beat_valid),
      .data_i(beat),
      .data_o(descriptor),
      .last_o(beat_ends)
  );

  wire [SIZE_BITS-1:0] size = descriptor[gm_dma_pkg::SIZE_BIT+BLOCK_SHIFT+:SIZE_BITS];
  wire unused_bits = ^descriptor;
  always_ff @(posedge clk) begin
    if (ready_i) valid_o <= 1'b0;
    if (advance) begin
      valid_o <= beat_valid && size != '0;
      reply_o <= descriptor[gm_dma_pkg::REPLY_BIT];
      address_o <= descriptor[BLOCK_SHIFT+:ADDRESS_BITS];
      size_o <= size;
    end
    if (rst) valid_o <= 1'b0;
  end
  assign busy_o = splitting || !empty || valid_o;
endmodule

`default_nettype wire

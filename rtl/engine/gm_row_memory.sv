// SPDX-License-Identifier: Apache-2.0
// The codes of a block of rows: inputs from the feeder, and each hidden layer's outputs.
// There is a bank for each column of a word, so that the requantisers can write one column at a time
// and column c can be read c cycles late. The two writers never meet. A write takes two cycles.
`default_nettype none

module gm_row_memory #(
    parameter int LANES = 4,
    parameter int ADDRESS_BITS = 13,
    parameter int ULTRA_RAM = 0
) (
    input wire clk,

    input wire feed_i,
    input wire [ADDRESS_BITS-1:0] feed_address_i,
    input wire [gm_protocol_pkg::TILE*LANES*16-1:0] feed_word_i,  // [column][lane]

    input wire store_i,
    input wire [ADDRESS_BITS-1:0] store_address_i,
    input wire [2:0] store_column_i,
    input wire [LANES*16-1:0] store_slots_i,

    input wire [ADDRESS_BITS-1:0] read_address_i,
    output logic [LANES*gm_protocol_pkg::TILE*16-1:0] slots_o  // [lane][column], at CODES_READ
);
  localparam int TILE = gm_protocol_pkg::TILE;
  localparam int BANK_BITS = LANES * 16;

  logic [ADDRESS_BITS-1:0] write_address_q;
  always_ff @(posedge clk) write_address_q <= store_i ? store_address_i : feed_address_i;

  wire [ADDRESS_BITS-1:0] read_addresses[0:TILE];
  assign read_addresses[0] = read_address_i;

  genvar column, lane;
  generate
    for (column = 0; column < TILE; column = column + 1) begin : g_bank
      logic write_q;
      logic [BANK_BITS-1:0] data_q, slots;
      logic [ADDRESS_BITS-1:0] read_address_q;
      always_ff @(posedge clk) begin
        read_address_q <= read_addresses[column];
        write_q <= feed_i || (store_i && store_column_i == 3'(column));
        data_q  <= store_i ? store_slots_i : feed_word_i[column*BANK_BITS+:BANK_BITS];
      end
      assign read_addresses[column+1] = read_address_q;
      gm_ram #(
          .WIDTH(BANK_BITS),
          .ADDRESS_BITS(ADDRESS_BITS),
          .ULTRA_RAM(ULTRA_RAM)
      ) u_ram (
          .clk(clk),
          .write_i(write_q),
          .write_address_i(write_address_q),
          .write_data_i(data_q),
          .read_address_i(read_addresses[column]),
          .read_data_o(slots)
      );
      for (lane = 0; lane < LANES; lane = lane + 1) begin : g_lane
        assign slots_o[(lane*TILE+column)*16+:16] = slots[lane*16+:16];
      end
    end
  endgenerate
endmodule

`default_nettype wire

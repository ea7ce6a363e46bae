// SPDX-License-Identifier: Apache-2.0
// As gm_block_loader, but 32 bits a cycle, two cycles later. That keeps up with a narrow stream, and
// takes a tenth of the wires across the chip.
`default_nettype none

module gm_word_loader (
    input wire clk,

    // A cycle before the word.
    input wire load_weights_i,
    input wire load_params_i,
    input wire bytes_i,
    input wire [16:0] address_i,

    input wire valid_i,
    input wire [3:0] place_i,  // in its block
    input wire [31:0] word_i,

    // [column][output] of weights, and [output] of the rest
    output logic [gm_protocol_pkg::TILE*gm_protocol_pkg::TILE-1:0] write_weights_o,
    output logic [gm_protocol_pkg::TILE*gm_protocol_pkg::TILE*16-1:0] weights_o,
    output logic [gm_protocol_pkg::TILE*3-1:0] write_params_o,  // aux, high bias, low bias
    output logic [gm_protocol_pkg::TILE*gm_protocol_pkg::SUM_BITS-1:0] biases_o,
    output logic [gm_protocol_pkg::TILE*gm_protocol_pkg::AUX_BITS-1:0] aux_o,
    output logic [15:0] address_o
);
  localparam int TILE = gm_protocol_pkg::TILE;
  localparam int HALF = TILE / 2;
  localparam int SUM_BITS = gm_protocol_pkg::SUM_BITS;
  localparam int AUX_BITS = gm_protocol_pkg::AUX_BITS;

  logic to_weights_q, to_params_q;
  logic [16:0] address_q;
  logic [15:0] late_address_q;
  logic [TILE-1:0] columns_q, outputs_q;  // a slot of parameters counts as a column
  logic [2:0] fields_q;
  logic [HALF*16-1:0] early_weights_q, weights_q;
  logic [31:0] early_word_q, word_q;
  wire [2:0] column = bytes_i ? place_i[3:1] : {address_q[0], place_i[3:2]};
  integer out, bank;
  always_ff @(posedge clk) begin
    {to_weights_q, to_params_q, address_q} <= {load_weights_i, load_params_i, address_i};

    columns_q <= valid_i ? TILE'(1) << column : '0;
    outputs_q <= !to_weights_q ? '0 :
                 bytes_i ? TILE'(15) << {place_i[0], 2'b0} : TILE'(3) << {place_i[1:0], 1'b0};
    fields_q <= to_params_q ? 3'd1 << place_i[1:0] : '0;
    for (out = 0; out < HALF; out = out + 1)
      early_weights_q[out*16+:16] <= bytes_i ? {{8{word_i[out*8+7]}}, word_i[out*8+:8]} :
                                               word_i[out%2*16+:16];
    {early_word_q, late_address_q} <= {word_i, address_q[16:1]};

    for (bank = 0; bank < TILE; bank = bank + 1) begin
      write_weights_o[bank*TILE+:TILE] <= outputs_q & {TILE{columns_q[bank]}};
      write_params_o[bank*3+:3] <= fields_q & {3{columns_q[bank]}};
    end
    {weights_q, word_q, address_o} <= {early_weights_q, early_word_q, late_address_q};
  end
  assign weights_o = {(2 * TILE) {weights_q}};
  assign biases_o = {TILE{word_q[SUM_BITS-33:0], word_q}};
  assign aux_o = {TILE{word_q[AUX_BITS-1:0]}};
endmodule

`default_nettype wire

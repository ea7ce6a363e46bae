// SPDX-License-Identifier: Apache-2.0
// Weights and each output's parameters, loaded while a run reads other addresses. Read times are
// gm_timing_pkg's.
`default_nettype none

module gm_model_memory #(
    parameter int WEIGHT_ADDRESS_BITS = 13,
    parameter int PARAM_ADDRESS_BITS = 11,
    parameter int LOADS_WORDS = 0,
    parameter int ULTRA_RAM = 0
) (
    input wire clk,

    input wire load_weights_i,
    input wire load_params_i,
    input wire bytes_i,
    input wire [16:0] load_address_i,
    input wire [gm_protocol_pkg::BLOCK_BITS-1:0] block_i,
    input wire word_valid_i,
    input wire [3:0] word_place_i,
    input wire [31:0] word_i,

    input wire ranks_i,
    input wire [WEIGHT_ADDRESS_BITS-1:0] weight_address_i,
    input wire [PARAM_ADDRESS_BITS-1:0] param_address_i,
    // [output][column], at OPERANDS
    output logic [gm_protocol_pkg::TILE*gm_protocol_pkg::TILE*16-1:0] weights_o,
    output logic [gm_protocol_pkg::TILE*gm_protocol_pkg::SUM_BITS-1:0] biases_o,  // TERMS
    // Margins at TILE_RANKED where the run ranks, otherwise shifts at SUMS.
    output logic [gm_protocol_pkg::TILE*gm_protocol_pkg::AUX_BITS-1:0] aux_o
);
  localparam int TILE = gm_protocol_pkg::TILE;
  localparam int SUM_BITS = gm_protocol_pkg::SUM_BITS;
  localparam int AUX_BITS = gm_protocol_pkg::AUX_BITS;
  // A RAM holds what is written together.
  localparam int RAM_OUTPUTS = LOADS_WORDS != 0 ? 1 : TILE;
  localparam int BIAS_RAM_BITS = LOADS_WORDS != 0 ? 32 : SUM_BITS;

  logic [TILE*TILE-1:0] write_weights;
  logic [TILE*TILE*16-1:0] new_weights;
  logic [TILE*3-1:0] write_params;
  logic [TILE*SUM_BITS-1:0] new_biases;
  logic [TILE*AUX_BITS-1:0] new_aux;
  logic [15:0] write_address;
  wire unused = ^{write_address, write_weights, write_params};
  generate
    if (LOADS_WORDS != 0) begin : g_words
      wire unused_block = ^block_i;
      gm_word_loader u_loader (
          .clk(clk),
          .load_weights_i(load_weights_i),
          .load_params_i(load_params_i),
          .bytes_i(bytes_i),
          .address_i(load_address_i),
          .valid_i(word_valid_i),
          .place_i(word_place_i),
          .word_i(word_i),
          .write_weights_o(write_weights),
          .weights_o(new_weights),
          .write_params_o(write_params),
          .biases_o(new_biases),
          .aux_o(new_aux),
          .address_o(write_address)
      );
    end else begin : g_blocks
      wire unused_word = ^{word_valid_i, word_place_i, word_i};
      gm_block_loader u_loader (
          .clk(clk),
          .load_weights_i(load_weights_i),
          .load_params_i(load_params_i),
          .bytes_i(bytes_i),
          .address_i(load_address_i),
          .block_i(block_i),
          .write_weights_o(write_weights),
          .weights_o(new_weights),
          .write_params_o(write_params),
          .biases_o(new_biases),
          .aux_o(new_aux),
          .address_o(write_address)
      );
    end
  endgenerate

  logic [PARAM_ADDRESS_BITS-1:0] bias_address, margin_address, aux_address_q;
  gm_delay #(
      .WIDTH (PARAM_ADDRESS_BITS),
      .CYCLES(gm_timing_pkg::TERMS - 2)
  ) u_bias_address (
      .clk(clk),
      .rst(1'b0),
      .data_i(param_address_i),
      .data_o(bias_address)
  );
  gm_delay #(
      .WIDTH (PARAM_ADDRESS_BITS),
      .CYCLES(gm_timing_pkg::TILE_RANKED - gm_timing_pkg::SUMS)
  ) u_margin_address (
      .clk(clk),
      .rst(1'b0),
      .data_i(bias_address),
      .data_o(margin_address)
  );
  always_ff @(posedge clk) aux_address_q <= ranks_i ? margin_address : bias_address;

  wire [WEIGHT_ADDRESS_BITS-1:0] read_addresses[0:TILE];
  assign read_addresses[0] = weight_address_i;

  genvar column, out, low;
  generate
    for (column = 0; column < TILE; column = column + 1) begin : g_bank
      logic [TILE*16-1:0] weights;
      logic [WEIGHT_ADDRESS_BITS-1:0] read_address_q;
      always_ff @(posedge clk) read_address_q <= read_addresses[column];
      assign read_addresses[column+1] = read_address_q;

      for (out = 0; out < TILE; out = out + RAM_OUTPUTS) begin : g_part
        gm_ram #(
            .WIDTH(RAM_OUTPUTS * 16),
            .ADDRESS_BITS(WEIGHT_ADDRESS_BITS),
            .ULTRA_RAM(ULTRA_RAM)
        ) u_ram (
            .clk(clk),
            .write_i(write_weights[column*TILE+out]),
            .write_address_i(write_address[WEIGHT_ADDRESS_BITS-1:0]),
            .write_data_i(new_weights[(column*TILE+out)*16+:RAM_OUTPUTS*16]),
            .read_address_i(read_address_q),
            .read_data_o(weights[out*16+:RAM_OUTPUTS*16])
        );
      end
      for (out = 0; out < TILE; out = out + 1) begin : g_output
        assign weights_o[(out*TILE+column)*16+:16] = weights[out*16+:16];
      end
    end

    for (out = 0; out < TILE; out = out + 1) begin : g_params
      for (low = 0; low < SUM_BITS; low = low + BIAS_RAM_BITS) begin : g_part
        localparam int BITS = low == 0 ? BIAS_RAM_BITS : SUM_BITS - low;
        gm_ram #(
            .WIDTH(BITS),
            .ADDRESS_BITS(PARAM_ADDRESS_BITS)
        ) u_bias (
            .clk(clk),
            .write_i(write_params[out*3+low/32]),
            .write_address_i(write_address[PARAM_ADDRESS_BITS-1:0]),
            .write_data_i(new_biases[out*SUM_BITS+low+:BITS]),
            .read_address_i(bias_address),
            .read_data_o(biases_o[out*SUM_BITS+low+:BITS])
        );
      end
      gm_ram #(
          .WIDTH(AUX_BITS),
          .ADDRESS_BITS(PARAM_ADDRESS_BITS)
      ) u_aux (
          .clk(clk),
          .write_i(write_params[out*3+2]),
          .write_address_i(write_address[PARAM_ADDRESS_BITS-1:0]),
          .write_data_i(new_aux[out*AUX_BITS+:AUX_BITS]),
          .read_address_i(aux_address_q),
          .read_data_o(aux_o[out*AUX_BITS+:AUX_BITS])
      );
    end
  endgenerate
endmodule

`default_nettype wire

// SPDX-License-Identifier: Apache-2.0
// Weights and each output's parameters, loaded a block a cycle while a run reads other addresses.
// A word of weights is [column][output]: two blocks of 16-bit weights, or one of bytes. A tile's
// parameters are two blocks. Load addresses count half words. Read times are gm_timing_pkg's.
`default_nettype none

module gm_model_memory #(
    parameter int WEIGHT_ADDRESS_BITS = 13,
    parameter int PARAM_ADDRESS_BITS = 11,
    parameter int ULTRA_RAM = 0
) (
    input wire clk,

    input wire load_weights_i,
    input wire load_params_i,
    input wire bytes_i,
    input wire [16:0] load_address_i,
    input wire [gm_protocol_pkg::BLOCK_BITS-1:0] block_i,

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
  localparam int HALF = TILE / 2;
  localparam int SUM_BITS = gm_protocol_pkg::SUM_BITS;
  localparam int AUX_BITS = gm_protocol_pkg::AUX_BITS;
  localparam int SLOT_BITS = gm_protocol_pkg::PARAM_SLOT_BITS;

  logic [1:0] write_weights_q, write_params_q;
  logic [15:0] write_address_q;
  wire [1:0] half = {load_address_i[0], !load_address_i[0]};
  wire unused = ^write_address_q;
  always_ff @(posedge clk) begin
    write_weights_q <= load_weights_i ? half | {2{bytes_i}} : 2'b00;
    write_params_q  <= load_params_i ? half : 2'b00;
    write_address_q <= load_address_i[16:1];
  end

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

  genvar column, out;
  generate
    for (column = 0; column < TILE; column = column + 1) begin : g_bank
      logic [TILE*16-1:0] data_q, weights;
      logic [WEIGHT_ADDRESS_BITS-1:0] read_address_q;
      always_ff @(posedge clk) read_address_q <= read_addresses[column];
      assign read_addresses[column+1] = read_address_q;
      for (out = 0; out < TILE; out = out + 1) begin : g_output
        wire [7:0] small_weight = block_i[(column*TILE+out)*8+:8];
        always_ff @(posedge clk)
          if (load_weights_i)
            data_q[out*16+:16] <= bytes_i ? {{8{small_weight[7]}}, small_weight} :
                                            block_i[(column%HALF*TILE+out)*16+:16];
        assign weights_o[(out*TILE+column)*16+:16] = weights[out*16+:16];
      end
      gm_ram #(
          .WIDTH(TILE * 16),
          .ADDRESS_BITS(WEIGHT_ADDRESS_BITS),
          .ULTRA_RAM(ULTRA_RAM)
      ) u_ram (
          .clk(clk),
          .write_i(write_weights_q[column/HALF]),
          .write_address_i(write_address_q[WEIGHT_ADDRESS_BITS-1:0]),
          .write_data_i(data_q),
          .read_address_i(read_address_q),
          .read_data_o(weights)
      );
    end

    for (out = 0; out < TILE; out = out + 1) begin : g_params
      logic [SUM_BITS-1:0] bias_q;
      logic [AUX_BITS-1:0] aux_q;
      always_ff @(posedge clk) begin
        bias_q <= block_i[out%HALF*SLOT_BITS+:SUM_BITS];
        aux_q  <= block_i[out%HALF*SLOT_BITS+SLOT_BITS/2+:AUX_BITS];
      end
      gm_ram #(
          .WIDTH(SUM_BITS),
          .ADDRESS_BITS(PARAM_ADDRESS_BITS)
      ) u_bias (
          .clk(clk),
          .write_i(write_params_q[out/HALF]),
          .write_address_i(write_address_q[PARAM_ADDRESS_BITS-1:0]),
          .write_data_i(bias_q),
          .read_address_i(bias_address),
          .read_data_o(biases_o[out*SUM_BITS+:SUM_BITS])
      );
      gm_ram #(
          .WIDTH(AUX_BITS),
          .ADDRESS_BITS(PARAM_ADDRESS_BITS)
      ) u_aux (
          .clk(clk),
          .write_i(write_params_q[out/HALF]),
          .write_address_i(write_address_q[PARAM_ADDRESS_BITS-1:0]),
          .write_data_i(aux_q),
          .read_address_i(aux_address_q),
          .read_data_o(aux_o[out*AUX_BITS+:AUX_BITS])
      );
    end
  endgenerate
endmodule

`default_nettype wire
